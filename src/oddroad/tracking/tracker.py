"""Frame and time in, a result with ids and metres out."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import Any

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import UsageError
from oddroad.core.result import Pose, Result
from oddroad.media.images.stills import ImageInput
from oddroad.tracking.camera import CORRIDOR, Camera, check_number, check_pose
from oddroad.tracking.observation import Sighting, observe
from oddroad.tracking.pitch import PitchEstimator
from oddroad.tracking.track import Track
from oddroad.tracking.tracks import MAX_GAP, MIN_FRAMES, Tracks

_GIVEN_PITCH, _MOUNTED_PITCH = 0.1, 0.5
"""The uncertainty in degrees of a pitch given with its frame, and of the camera's, which misses every bump."""


class Tracker:
    """Follows the things in one camera's frames. `Detector.tracker` makes one.

    Args:
        camera: Gives objects their places in metres, and their closing speeds.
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
        self._started, self._estimator = monotonic(), PitchEstimator()
        self.pending_tracks: list[Track] = []
        """Those of the last result's `pending`. Each gets an id if it is confirmed later."""

    def update(
        self,
        frame: ImageInput,
        time: float | None = None,
        *,
        pitch: float | None = None,
        roll: float | None = None,
    ) -> Result:
        """`time` is in seconds from any start. Without it, the moment of the call is taken.

        `pitch` and `roll` are this frame's, in degrees, in place of the camera's.
        """
        time = monotonic() - self._started if time is None else time
        return self.follow(self.detector(frame), time, pitch=pitch, roll=roll)

    def follow(
        self, result: Result, time: float, *, pitch: float | None = None, roll: float | None = None
    ) -> Result:
        """As `update`, for a result that the detector has already given."""
        check_pose(pitch, roll)
        if self.camera:
            self.camera.posed(None, result.rotate).check_shape(result.score.shape)
        elif pitch is not None or roll is not None:
            raise UsageError("a pitch or roll needs a camera: detector.tracker(camera=oddroad.Camera(...))")
        observation = observe(result)
        update = self.tracks.update(observation, time)
        pose = self._pose(result, float(time), pitch, roll)
        camera = self.camera and self.camera.posed(pose, result.rotate)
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
            if camera and pose and track and sighting.foot:
                found = self._placed(found, sighting, track, camera, pose)
            by_status[status].append(replace(found, id=track.id) if track and status == "reported" else found)
        return replace(
            result,
            time=float(time),
            pose=pose,
            objects=by_status["reported"],
            pending=by_status["pending"],
            fixtures=by_status["fixture"],
            faint=by_status["faint"],
        )

    def _pose(self, result: Result, time: float, pitch: float | None, roll: float | None) -> Pose | None:
        if self.camera is None:
            return None
        roll = float(self.camera.roll if roll is None else roll)
        if pitch is not None:
            return Pose(float(pitch), roll, _GIVEN_PITCH)
        if self.camera.pitch is not None:
            return Pose(float(self.camera.pitch), roll, _MOUNTED_PITCH)
        level = self.camera.posed(Pose(0, roll, 0), result.rotate)
        return self._estimator.update(level, result, self.tracks.view, time)

    def _placed(
        self, found: DetectedObject, sighting: Sighting, track: Track, camera: Camera, pose: Pose
    ) -> DetectedObject:
        place = camera.locate(sighting.foot, found.frame_shape, self.corridor)
        if place.distance is None:
            return found
        uncertainty = camera.distance_uncertainty(place.distance, pose.pitch_uncertainty)
        # A foot below the frame would seem to have stopped.
        if found.box[3] < found.frame_shape[0]:
            track.add_distance(place.distance, uncertainty)
        return replace(
            found, **place._asdict(), distance_uncertainty=uncertainty, closing_speed=track.closing_speed
        )
