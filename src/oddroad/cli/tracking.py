"""Options that `detect` and `scan` share, for the tracker and the camera."""

from typing import Annotated

from typer import Option

_PANEL = "Tracking"

MinFrames = Annotated[int, Option(help="Sightings in a row that confirm a thing.", rich_help_panel=_PANEL)]
MaxGap = Annotated[
    float, Option(help="Seconds that a thing may go unseen and still be the same.", rich_help_panel=_PANEL)
]
Camera = Annotated[
    str | None,
    Option(
        help="For metres: height=1.4,fov=70; or height=1.4,calibration=FILE; or height=1.4 for a bag "
        "with CameraInfo. Add pitch=3 and roll=0, in degrees, if you know them.",
        rich_help_panel=_PANEL,
    ),
]
Corridor = Annotated[float, Option(help="The width of the way ahead, in metres.", rich_help_panel=_PANEL)]
