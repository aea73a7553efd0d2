"""Groups a scan's events, and orders them by kind, place, score, variety and what verdicts teach.

- Animals, debris and the unnamed come first. But each other kind's five best groups on the path wait behind at
  most 200 of them.
- Going down by place and score, an event joins the group of its own kind whose best event it is most like, from
  a likeness of 0.75. It is compared with the best 20,000 groups only, which bounds the time.
- Roadworks that follow one another within 10 s, or share a photo, are one group whatever they look like.
- Each group's best event comes before any other member. A thing is higher on the path and for its score, and
  lower the more often it recurs or the more it is like a better one.
- From a likeness of 0.55 to a judged thing, an event rises if that was accepted, and otherwise sinks. From
  0.65, the page suggests that thing's label.
"""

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
