"""Options shared by the commands that run a model. Each is a field of `DetectorOptions`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from oddroad.detector import DetectorOptions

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
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Start afresh: replace what oddroad wrote there before, and nothing else."),
]

_MODEL_OPTIONS = {
    "model": Model,
    "device": Device,
    "runtime": Runtime,
    "threshold": Threshold,
    "false_alarms": FalseAlarms,
    "inpaint_filter": InpaintFilter,
    "inpainter": Inpainter,
    "ignore_mask": IgnoreMask,
    "segmenter": Segmenter,
    "class_map": ClassMap,
}
Command = Callable[..., None]


def with_model_options(*, but: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    declared = {name: option for name, option in _MODEL_OPTIONS.items() if name not in but}
    return with_options("detector_options", DetectorOptions, declared)


def with_options(argument: str, holder: type, declared: dict[str, Any]) -> Callable[[Command], Command]:
    """Gives a command these options, each a field of `holder`, and hands them to it as that one `argument`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            arguments[argument] = holder(**{name: arguments.pop(name) for name in declared})
            command(**arguments)

        own = [one for one in inspect.signature(command).parameters.values() if one.name != argument]
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=getattr(holder(), name), annotation=option
            )
            for name, option in declared.items()
        ]
        run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in own + added}
        return run

    return decorate
