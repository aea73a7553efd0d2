"""Objects in other libraries' types."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from oddroad.core.detected_object import DetectedObject
from oddroad.core.errors import OddroadError

if TYPE_CHECKING:
    import supervision


def to_supervision(
    objects: Sequence[DetectedObject], mask_shape: tuple[int, ...] | None
) -> "supervision.Detections":
    try:
        import supervision
    except ImportError:
        raise OddroadError("this needs the supervision package: pip install supervision") from None

    def column(name: str, dtype: type) -> np.ndarray:
        return np.array([getattr(found, name) for found in objects], dtype)

    masks = None if mask_shape is None else column("mask", bool).reshape(len(objects), *mask_shape)
    return supervision.Detections(
        xyxy=column("box", np.float32).reshape(-1, 4),
        mask=masks,
        confidence=(1 + np.tanh(column("score", np.float32) / 2)) / 2,
        class_id=np.zeros(len(objects), int),
        tracker_id=column("id", int) if all(found.id is not None for found in objects) else None,
        data={
            "class_name": np.full(len(objects), "anomaly"),
            "kind": np.array([found.kind or "" for found in objects], str),
            **{
                name: column(name, float)
                for name in ("score", "distance", "distance_uncertainty", "closing_speed", "bearing")
            },
            **{name: column(name, bool) for name in ("on_path", "in_corridor")},
        },
    )
