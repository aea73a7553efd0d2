"""From a recipe to a model folder."""

from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from oddroad.core.errors import UsageError
from oddroad.core.files import short_digest, write_text
from oddroad.core.progress import progress_bar
from oddroad.models.folder import INFO, Decision, ModelFolder, ModelInfo, find_model
from oddroad.nn.eager import choose_device, has_fast_bfloat16
from oddroad.nn.methods import build_method
from oddroad.nn.methods.base import Method
from oddroad.nn.weights import load_own_state, load_published_parts, pretrained_parts, save_weights
from oddroad.training.calibration import calibrate, save_int8_ranges
from oddroad.training.examples import TrainingSet
from oddroad.training.loop import Trainer, use_channels_last
from oddroad.training.recipe import Recipe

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
    trainable = any(parameter.requires_grad for parameter in method.parameters())
    if trainable != (recipe.train.steps > 0):
        raise UsageError(f"train.steps must be {'above 0' if trainable else '0'} for {recipe.method}")
    return method.eval()


def _claim(output: Path, run_key: str) -> None:
    """Only the same run may go on in a folder that already holds something."""
    marker = output / WORK / "run"
    if marker.is_file() and marker.read_text() == run_key:
        return
    if marker.is_file() or (output / INFO).exists():
        raise UsageError(f"{output} holds another model or run: name a new folder, or delete it")
    write_text(marker, run_key)


def _fill(sets: list[TrainingSet], accelerator: Accelerator) -> None:
    missing = [(store, number) for each in sets for store in each.sets for number in store.missing()]
    accelerator.wait_for_everyone()
    with progress_bar(hidden=not (missing and accelerator.is_main_process)) as bar:
        share = missing[accelerator.process_index :: accelerator.num_processes]
        for store, number in bar.track(share, description="caching crops"):
            store[number]
    accelerator.wait_for_everyone()


def train(recipe: Recipe, output: Path, device: str = "auto") -> None:
    """Trains, or goes on training, the model in `output`."""
    chosen = choose_device(device)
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
    training, validation = (
        TrainingSet(specs, recipe.data, method, accelerator.device, recipe.train.cache)
        for specs in (recipe.crops, recipe.validation)
    )
    clean = [sample for source in recipe.clean for sample in source.read(recipe.data)]
    described = recipe.model_dump(mode="json", exclude={"data", "parts"}, exclude_defaults=True)
    sources = [store.key for store in training.sets] + [folder.weights_hash for folder in parts.values()]
    with accelerator.main_process_first():
        _claim(output, short_digest(described, sources, accelerator.num_processes))
    _fill([training, validation], accelerator)
    if recipe.train.steps:
        trainer = Trainer(method, recipe.train, recipe.seed, accelerator, output / WORK)
        trainer.run(training, validation if recipe.validation else None)
    accelerator.wait_for_everyone()
    if not accelerator.is_main_process:
        return

    with torch.no_grad():
        method.finish((validation if recipe.validation else training).in_order(recipe.train.batch))
    save_weights(method, output)
    layouts = {source.layout for spec in recipe.crops for source in spec.sources}
    layouts |= {"coco" for spec in recipe.crops if spec.outliers or spec.known_objects}
    info = ModelInfo(
        method=recipe.method,
        description=recipe.description,
        scope=method.scope,
        settings=method.settings.model_dump(mode="json"),
        backbones=tuple({part.source: None for part in pretrained_parts(method).values()}),
        pixels=recipe.pixels,
        decision=Decision(outline=method.outline),
        training_data=tuple(sorted(layouts.union(*(folder.info.training_data for folder in parts.values())))),
        terms=recipe.terms,
        recipe=described | {"parts": {name: folder.weights_hash for name, folder in parts.items()}},
    )
    if recipe.int8 and (backbone := method.frozen_backbone()):
        save_int8_ranges(backbone, training, recipe.int8, output)
    if method.scope != "part" and clean:
        decision = calibrate(ModelFolder(output, info), clean, recipe.false_alarms, device)
        info = info.model_copy(update={"decision": decision})
    info.write(output)
