"""Helpers for the tests that drive the page in headless Chromium."""

import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect
from review.fleet import CONE, DOG, SKIP, thing

from oddroad.events.folder import ScanFolder

# The ranking: the skip, the dog, the thing of 12, the cones. The last two are seen together.
THINGS = [thing(SKIP, 0), thing(DOG, 4), thing(CONE, 8), thing(CONE, 12, left=4), thing(12, 12, left=80)]
CURRENT = "article[aria-current=true]"


@contextmanager
def served(folder, *options):
    with subprocess.Popen(
        [sys.executable, "-m", "oddroad", "review", folder, *options], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip(), server
        finally:
            server.kill()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def tally(page, text):
    expect(page.locator("#tally")).to_have_text(text)


def saved(page):
    expect(page.locator("#saved")).to_have_text("Saved")


def exported(page):
    with page.expect_download() as download:
        page.click("#export")
    return download.value.path()


def said(folder):
    """By rank, what the folder holds of each event that has anything."""
    opinions = {
        event.rank: (event.verdict, event.label, event.note) for event in ScanFolder.open(folder).events
    }
    return {rank: opinion for rank, opinion in opinions.items() if any(opinion)}
