"""From a recipe to a model folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from oddroad.core.cache import identity
from oddroad.core.decision import Decision
from oddroad.core.errors import UsageError
from oddroad.core.names import counted
from oddroad.core.progress import progress_bar
from oddroad.core.sample import Sample
from oddroad.detector import DetectorOptions
from oddroad.models.folder import (
    FILES,
    INT8_RANGES,
    KIND_HEAD,
    PAVEMENT_HEAD,
    ModelFolder,
    find_model,
    write_model,
)
from oddroad.models.info import ModelInfo
from oddroad.models.published import published_identity
from oddroad.models.tensors import Arrays, packed_weights
from oddroad.nn.eager import choose_device
from oddroad.nn.floats import has_fast_bfloat16
from oddroad.nn.graphs import graph_fault, make_graph
from oddroad.nn.methods import build_method
from oddroad.nn.methods.base import Method
from oddroad.nn.tracing.nodes import Untraceable
from oddroad.nn.weights import as_arrays, load_own_state, load_published_parts, own_state, pretrained_parts
from oddroad.training.calibration import calibrate, calibrate_on_held_out, int8_ranges
from oddroad.training.data.batches import TrainingSet
from oddroad.training.data.hold_out import HoldOut
from oddroad.training.data.teacher import Teacher
from oddroad.training.loop import CHECKPOINT, LOGS, Trainer, use_channels_last
from oddroad.training.recipe import Recipe
from oddroad.training.schedule import Schedule
from oddroad.writers.output import OutputFolder, claim_folder

WORK = "training"
"""The folder within a model folder for its checkpoint and logs, which the model does not need."""


def assemble(recipe: Recipe, parts: dict[str, ModelFolder]) -> Method:
    for name, folder in parts.items():
        if name not in folder.info.settings:
            raise UsageError(f"parts.{name}: the model {folder.name} has no such part")
    settings = recipe.settings | {name: folder.info.settings[name] for name, folder in parts.items()}
    torch.manual_seed(recipe.seed)
    method = build_method(recipe.method, settings, "recipe", UsageError)
    load_published_parts(method, training=True)
    for name, part in method.named_children():
        if name in parts:
            load_own_state(part, parts[name], f"{name}.")
        elif name in settings or name == "segmenter":
            own = [
                p for key, p in part.named_parameters() if not key.startswith(tuple(pretrained_parts(part)))
            ]
            if own and not any(parameter.requires_grad for parameter in own):
                raise UsageError(f"{recipe.method} keeps its {name} frozen: name a trained one under [parts]")
    if recipe.weights:
        load_own_state(method, find_model(recipe.weights), spare=True)
    if recipe.only_takes_weights:
        method.requires_grad_(False)
    trainable = any(parameter.requires_grad for parameter in method.parameters())
    if trainable != (recipe.train.steps > 0):
        raise UsageError(f"train.steps must be {'above 0' if trainable else '0'} for {recipe.method}")
    return method.eval()


@contextmanager
def _claim(output: Path, run_key: str, overwrite: bool) -> Iterator[OutputFolder]:
    """Only the same run may go on in a folder that already holds a model or a run."""
    marker = f"{WORK}/run"
    with claim_folder(output, "model", writes=[*FILES, marker], overwrite=overwrite, adds=True) as claimed:
        if claimed.has_earlier and not (claimed.owns(marker) and (output / marker).read_text() == run_key):
            raise UsageError(f"{output} holds another model or run: name a new folder, or pass --overwrite")
        claimed.reserve(f"{WORK}/{CHECKPOINT}", f"{WORK}/{LOGS}/events.out.tfevents.*")
        claimed.write_text(marker, run_key)
        yield claimed


def _fill(examples: TrainingSet, accelerator: Accelerator) -> None:
    missing = examples.missing()
    accelerator.wait_for_everyone()
    if share := missing[accelerator.process_index :: accelerator.num_processes]:
        with progress_bar(hidden=not accelerator.is_main_process) as bar:
            made = examples.examples(share, examples.schedule.workers)
            for _ in bar.track(made, len(share), description="caching crops"):
                pass
    accelerator.wait_for_everyone()


def _ranges(recipe: Recipe, method: Method, device: torch.device) -> Arrays | None:
    if not (recipe.int8 and (backbone := method.token_backbone())):
        return None
    crops = TrainingSet(recipe.crops, recipe.data, method, device, Schedule(steps=0, cache=False))
    return int8_ranges(backbone, crops, recipe.int8)


def save_model(method: Method, info: ModelInfo, extras: dict[str, bytes], path: Path) -> ModelFolder:
    """With a graph only if that gives what the method's code gives. Otherwise it declares why it is eager only."""
    weights, reason = as_arrays(own_state(method)), method.eager_only()
    folder = write_model(path, info, weights, None, extras)
    try:
        graph = None if reason else make_graph(info.method, info.settings)
    except Untraceable as error:
        graph, reason = None, str(error)
    if graph and info.scope != "part":
        reason = graph_fault(graph, folder)
    if reason or info.scope == "part":
        info = info.model_copy(update={"supports": (), "eager_only": reason})
    return write_model(path, info, weights, None if reason else graph, extras)


def train(recipe: Recipe, output: Path, device: str = "auto", *, overwrite: bool = False) -> str | None:
    """Trains, or goes on training, the model in `output`. Returns what its user should know of it."""
    chosen = choose_device(DetectorOptions(device=device).device)
    if chosen.index:
        raise UsageError("choose GPUs for training with CUDA_VISIBLE_DEVICES, and --device cuda")
    accelerator = Accelerator(
        cpu=chosen.type == "cpu",
        mixed_precision="bf16" if has_fast_bfloat16(chosen) else "no",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)],
    )
    parts = {name: find_model(model) for name, model in recipe.parts.items()}
    method = assemble(recipe, parts).to(accelerator.device)
    use_channels_last(method)
    holds_out = method.scope != "part" and not recipe.clean and recipe.hold_out
    hold_out = HoldOut(recipe.crops, recipe.data, recipe.hold_out) if holds_out else None
    # A frozen backbone is quantised first: its tokens are then quicker to make, and as they will be in use.
    ranges = _ranges(recipe, method, accelerator.device) if method.frozen_backbone() else None
    training, validation, fitting = (
        TrainingSet(specs, recipe.data, method, accelerator.device, recipe.train, withheld, ranges)
        for specs, withheld in (
            (recipe.crops, hold_out),
            (recipe.validation, None),
            (recipe.fitting, hold_out),
        )
    )
    if recipe.teacher:
        training.teacher = Teacher(
            find_model(recipe.teacher), recipe.crops, recipe.data, accelerator.device, hold_out
        )
    clean = [sample for source in recipe.clean for sample in source.read(recipe.data)]
    described = recipe.model_dump(mode="json", exclude={"data", "parts"}, exclude_defaults=True)
    backbones = tuple({part.source: None for part in pretrained_parts(method).values()})
    weights = [folder.weights_hash for folder in parts.values()] + list(map(published_identity, backbones))
    weights += [find_model(model).weights_hash for model in (recipe.weights, recipe.teacher) if model]
    run_key = identity(described, training.data_keys, weights, accelerator.num_processes)
    layouts = {source.layout for spec in recipe.crops for source in spec.sources}
    layouts |= {"coco" for spec in recipe.crops if spec.outliers or spec.known_objects}
    info = ModelInfo(
        method=recipe.method,
        description=recipe.description,
        scope=method.scope,
        settings=method.settings.model_dump(mode="json"),
        backbones=backbones,
        pixels=recipe.pixels,
        resizing=recipe.resizing,
        # A graph holds neither of the two, so what is made from the graph would be another model.
        supports=() if recipe.companion or recipe.outliner else method.supports,
        companion=recipe.companion,
        outliner=recipe.outliner,
        cut_points=method.cut_points(),
        decision=Decision(outline=method.outline if recipe.outline is None else recipe.outline),
        training_data=tuple(sorted(layouts.union(*(folder.info.training_data for folder in parts.values())))),
        terms=recipe.terms,
        recipe=described | {"parts": {name: folder.weights_hash for name, folder in parts.items()}},
    )
    with _claim(output, run_key, overwrite) if accelerator.is_main_process else nullcontext() as claimed:
        for examples in () if recipe.only_takes_weights else (training, validation, fitting):
            _fill(examples, accelerator)
        if recipe.train.steps:
            trainer = Trainer(method, recipe.train, recipe.seed, accelerator, output / WORK)
            trainer.run(training, validation if recipe.validation else None)
        accelerator.wait_for_everyone()
        if claimed is None:
            return None
        if not recipe.only_takes_weights:
            torch.manual_seed(recipe.seed)
            with torch.no_grad():
                method.finish(next(one for one in (fitting, validation, training) if one.places).in_order())
        inherited = find_model(recipe.weights).extras if recipe.weights else {}
        extras = {name: content for name, content in inherited.items() if name in (KIND_HEAD, PAVEMENT_HEAD)}
        if ranges := ranges or _ranges(recipe, method, accelerator.device):
            extras[INT8_RANGES] = packed_weights(ranges)
        with claimed.writing_folder() as path:
            folder = save_model(method, info, extras, path)
            lines = [_set_threshold(folder, clean, hold_out, recipe, device)]
        if reason := folder.info.eager_only:
            lines.append(f"It has no graph, so it needs PyTorch and cannot be exported: {reason}")
        return "\n".join(filter(None, lines)) or None


def _set_threshold(
    folder: ModelFolder, clean: Sequence[Sample], hold_out: HoldOut | None, recipe: Recipe, device: str
) -> str | None:
    false_alarms, lowest = recipe.false_alarms, recipe.lowest_threshold
    if hold_out:
        samples = hold_out.samples(road_only=folder.info.scope == "road")
        decision, figures = calibrate_on_held_out(folder, samples, false_alarms, device)
        summary = f"On {counted(figures.frames, 'held-out picture')}, it {figures}"
    elif clean and folder.info.scope != "part":
        decision = calibrate(folder, clean, false_alarms, device)
        if lowest is not None:
            decision = decision.model_copy(update={"threshold": max(decision.threshold, lowest)})
        summary = (
            f"Threshold {decision.threshold:.2f}: at most {false_alarms:g} false on-path objects a frame, "
            f"on {counted(len(clean), 'clean frame')}"
        )
    else:
        return None
    folder.info.model_copy(update={"decision": decision}).write(folder.path)
    return summary
