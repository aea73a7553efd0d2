"""Groups a scan's events, and orders them by kind, place, score, variety and what verdicts teach."""

from dataclasses import replace

import numpy as np

from oddroad.events.event import Event, by_place_and_score
from oddroad.events.folder import ScanFolder
from oddroad.review.lookalikes import arrange
from oddroad.review.stretches import stretches
from oddroad.review.teaching import Examples


def rank(scan: ScanFolder) -> ScanFolder:
    events, space = sorted(scan.events, key=by_place_and_score), scan.embeddings.space
    ids = [event.id for event in events]
    vectors = scan.embeddings.stacked(ids)
    leaders, merits = arrange(events, vectors, stretches(events, scan.summary["recordings"]))
    groups = [ids[leader] if vector.any() else None for leader, vector in zip(leaders, vectors, strict=True)]
    # Copying an event is slow, and teaching reads the groups only of the judged.
    events = [replace(one, group=groups[row]) if one.verdict else one for row, one in enumerate(events)]
    priorities = merits + Examples.of(events, vectors, space, scan.log).shifts()
    order = np.argsort(-priorities, kind="stable")
    ranked = [  # in half the time of `replace`
        Event(**vars(events[row]) | {"rank": place, "group": groups[row]})
        for place, row in enumerate(order, 1)
    ]
    embeddings = replace(scan.embeddings, merits=dict(zip(ids, merits.tolist(), strict=True)))
    return replace(scan, events=ranked, embeddings=embeddings)
