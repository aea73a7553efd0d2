"""Options shared by the commands that run a model. Each is a field of `DetectorOptions`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from oddroad.detector import DetectorOptions

PANEL = "Model"
_option = functools.partial(Option, rich_help_panel=PANEL)

Model = Annotated[str, _option("--model", "-m", help="A model's name, folder or exported file.")]
Device = Annotated[str, _option(help="auto, cpu, cuda or cuda:N.")]
IgnoreMask = Annotated[Path | None, _option(help="An image that is white where nothing is reported.")]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Start afresh: replace what oddroad wrote there before, and nothing else."),
]

_MODEL_OPTIONS = {
    "model": Model,
    "device": Device,
    "runtime": Annotated[str, _option(help="auto, eager, compiled or onnx.")],
    "threshold": Annotated[float | None, _option(help="Use this threshold in place of the model's own.")],
    "false_alarms": Annotated[
        float | None, _option(help="Set the threshold for this many false on-path objects a clean frame.")
    ],
    "inpaint_filter": Annotated[
        bool, _option("--inpaint-filter", help="Lower the score of what inpainting explains.")
    ],
    "inpainter": Annotated[Path | None, _option(help="Your own inpainter, as an ONNX file.")],
    "ignore_mask": IgnoreMask,
    "rotate": Annotated[int, _option(help="Turn each frame clockwise first, by 90, 180 or 270 degrees.")],
    "surface": Annotated[str, _option(help="What is driven on: road, pavement or both.")],
    "segmenter": Annotated[
        str | None, _option(help="Your own segmenter: a transformers name or folder, or an ONNX file.")
    ],
    "class_map": Annotated[
        Path | None, _option(help="JSON that names that segmenter's classes in our terms.")
    ],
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
