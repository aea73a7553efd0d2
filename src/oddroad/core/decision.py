"""A model's threshold, and how it was set."""

from pydantic import PositiveFloat

from oddroad.core.errors import UsageError
from oddroad.core.schema import Schema


class Decision(Schema):
    """From scores to objects."""

    threshold: float = 0
    outline: float | None = None
    """An object that passes the threshold is outlined at this score, if it is lower."""
    false_alarm_curve: tuple[tuple[float, float], ...] = ()
    """(threshold, false on-path objects a clean frame), with the thresholds falling."""
    spread: PositiveFloat = 1
    """The standard deviation of scores on clean frames."""

    @property
    def level(self) -> float:
        """The score at which objects are outlined."""
        return self.threshold if self.outline is None else min(self.outline, self.threshold)

    def threshold_for(self, false_alarms: float) -> float:
        curve = self.false_alarm_curve
        if not curve:
            raise UsageError("this model was not calibrated on clean frames: give a threshold instead")
        if not 0 <= false_alarms <= curve[-1][1]:
            raise UsageError(f"this model was calibrated for 0 to {curve[-1][1]:.3g} false alarms a frame")
        return min(threshold for threshold, rate in curve if rate <= false_alarms)
