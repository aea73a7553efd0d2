import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from review.browsing import THINGS
from review.fleet import record, scanned

expect.set_options(timeout=15_000)


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        # Playwright turns off background networking itself; this also leaves no name to look up.
        arguments = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        # The address bar's popups are pages of each window, and took half of a test's time.
        arguments += [
            "--disable-gpu",
            "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,MediaRouter",
        ]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


@pytest.fixture
def tab(browser):
    """Opens an address, or a file, in a new tab of one profile."""
    context, faults = browser.new_context(), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    own = ("file:", "data:", "blob:", "http://127.0.0.1:")
    context.on("request", lambda request: request.url.startswith(own) or faults.append(request))

    def opened(address):
        page = context.new_page()
        page.goto(address if isinstance(address, str) else address.as_uri())
        expect(page.locator("#tally")).to_contain_text("event")
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    scanned(record(folder / ("long-" * 20) / "front.mp4", THINGS), folder / "out", clips=2)
    return folder


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original / "out", tmp_path / "out")
