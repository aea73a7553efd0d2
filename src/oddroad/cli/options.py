"""Options shared by the commands that run a model. Each is a field of `DetectorOptions`."""

from pathlib import Path
from typing import Annotated

from typer import Option

PANEL = "Model"

Model = Annotated[
    str, Option("--model", "-m", help="A model's name, folder or exported file.", rich_help_panel=PANEL)
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.", rich_help_panel=PANEL)]
Runtime = Annotated[str, Option(help="auto, eager, compiled or onnx.", rich_help_panel=PANEL)]
Threshold = Annotated[
    float | None, Option(help="Use this threshold in place of the model's own.", rich_help_panel=PANEL)
]
FalseAlarms = Annotated[
    float | None,
    Option(
        help="Set the threshold for this many false on-path objects a clean frame.", rich_help_panel=PANEL
    ),
]
InpaintFilter = Annotated[
    bool,
    Option("--inpaint-filter", help="Lower the score of what inpainting explains.", rich_help_panel=PANEL),
]
Inpainter = Annotated[Path | None, Option(help="Your own inpainter, as an ONNX file.", rich_help_panel=PANEL)]
IgnoreMask = Annotated[
    Path | None, Option(help="An image that is white where nothing is reported.", rich_help_panel=PANEL)
]
Segmenter = Annotated[
    str | None,
    Option(help="Your own segmenter: a transformers name or folder, or an ONNX file.", rich_help_panel=PANEL),
]
ClassMap = Annotated[
    Path | None, Option(help="JSON that names that segmenter's classes in our terms.", rich_help_panel=PANEL)
]
