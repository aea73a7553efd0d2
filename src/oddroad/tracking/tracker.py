"""Frame and time in, a result with ids and metres out."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import Any

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import UsageError
from oddroad.core.result import Result
from oddroad.media.images.stills import ImageInput
from oddroad.tracking.camera import CORRIDOR, Camera, check_number
from oddroad.tracking.observation import observe
from oddroad.tracking.track import Track
from oddroad.tracking.tracks import MAX_GAP, MIN_FRAMES, Tracks


class Tracker:
    """Follows the things in one camera's frames. `Detector.tracker` makes one.

    Args:
        camera: Gives objects their `distance`, `bearing` and `in_corridor`.
        corridor: The width in metres of the strip of ground straight ahead.
        min_frames: Sightings in a row that confirm a thing. With 1, every object is reported at once.
        max_gap: Seconds for which a thing may go unseen and keep its id.
    """

    def __init__(
        self,
        detector: Callable[[Any], Result],
        *,
        camera: Camera | None = None,
        corridor: float | None = CORRIDOR,
        min_frames: int = MIN_FRAMES,
        max_gap: float = MAX_GAP,
    ) -> None:
        if not isinstance(camera, Camera | None):
            raise UsageError(f"camera must be an oddroad.Camera, not {type(camera).__name__}")
        self.detector, self.camera = detector, camera
        self.corridor = CORRIDOR if corridor is None else corridor
        check_number("corridor", self.corridor, 0)
        self.tracks = Tracks(min_frames, max_gap)
        self._started = monotonic()
        self.pending_tracks: list[Track] = []
        """Those of the last result's `pending`. Each gets an id if it is confirmed later."""

    def update(self, frame: ImageInput, time: float | None = None) -> Result:
        """`time` is in seconds from any start. Without it, the moment of the call is taken."""
        time = monotonic() - self._started if time is None else time
        return self.follow(self.detector(frame), time)

    def follow(self, result: Result, time: float) -> Result:
        """As `update`, for a result that the detector has already given."""
        if self.camera:
            self.camera.check_shape(result.score.shape)
        observation = observe(result)
        update = self.tracks.update(observation, time)
        by_status: dict[str, list[DetectedObject]] = defaultdict(list)
        self.pending_tracks = []
        for found, sighting, track, status in zip(
            [*result.objects, *result.faint],
            observation.sightings,
            update.tracks,
            update.statuses,
            strict=True,
        ):
            if status == "pending" and sighting.faint:
                by_status["faint"].append(found)
                continue
            if track:
                found = replace(found, kind_chances=track.kind_chances)
            if track and status == "pending":
                self.pending_tracks.append(track)
            if self.camera and sighting.foot and status != "fixture":
                found = replace(
                    found, **self.camera.locate(sighting.foot, observation.shape, self.corridor)._asdict()
                )
            by_status[status].append(replace(found, id=track.id) if track and status == "reported" else found)
        return replace(
            result,
            time=float(time),
            objects=by_status["reported"],
            pending=by_status["pending"],
            fixtures=by_status["fixture"],
            faint=by_status["faint"],
        )
