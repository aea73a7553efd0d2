"""The one training loop. Each step is seeded by its number, so a resumed run ends as an unbroken one."""

import math
import time
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.tensorboard import SummaryWriter

from oddroad.core.errors import OddroadError
from oddroad.core.files import atomic_path
from oddroad.core.progress import progress_bar
from oddroad.models.tensors import read_tensors
from oddroad.nn.methods.base import Batch, Method
from oddroad.nn.weights import own_state
from oddroad.training.data.batches import TrainingSet
from oddroad.training.muon import Muon
from oddroad.training.schedule import Schedule

CHECKPOINT, LOGS = "checkpoint.safetensors", "logs"
CHECKPOINT_SECONDS = 30
PLATEAU_PATIENCE = 10


class Objective(nn.Module):
    """Distributed training hooks into `forward`, which a method keeps for inference."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        return self.method.losses(batch, progress)


@dataclass
class Position:
    step: float = 0
    best_loss: float = math.inf
    stale_validations: float = 0
    halvings: float = 0


def _with_spare_channels(layer: nn.Conv2d, features: Tensor) -> Tensor:
    spare = (0, -layer.in_channels % 16)
    features, weight = (
        F.pad(t.permute(0, 2, 3, 1), spare).permute(0, 3, 1, 2) for t in (features, layer.weight)
    )
    return F.conv2d(features, weight, layer.bias, layer.stride, layer.padding, layer.dilation)


def use_channels_last(network: nn.Module) -> None:
    """The quicker layout, for every convolution."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            if layer.dilation != (1, 1) and layer.in_channels % 16:
                # In bf16 on a CPU, torch 2.13 reads past its buffers for such a layer's gradient.
                layer.forward = partial(_with_spare_channels, layer)  # type: ignore[method-assign]


def rate_share(schedule: Schedule, progress: float, halvings: float = 0) -> float:
    decays = {
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "poly": (1 - progress) ** 0.9,
        "linear-half": min(1, 2 * (1 - progress)),
        "plateau": 0.5**halvings,
    }
    warming = min(1, (progress + 1 / schedule.steps) / schedule.warmup) if schedule.warmup else 1
    return warming * decays[schedule.decay]


class Trainer:
    def __init__(
        self, method: Method, schedule: Schedule, seed: int, accelerator: Accelerator, folder: Path
    ) -> None:
        self.method, self.schedule, self.seed, self.accelerator = method, schedule, seed, accelerator
        self.folder, self.checkpoint = folder, folder / CHECKPOINT
        by_factor: dict[float, list[nn.Parameter]] = {}
        for name, parameter in method.named_parameters():
            if parameter.requires_grad:
                by_factor.setdefault(method.rate_factor(name), []).append(parameter)
        groups = [{"params": parameters, "factor": factor} for factor, parameters in by_factor.items()]
        self.optimiser: torch.optim.Optimizer
        if schedule.optimiser == "sgd":
            self.optimiser = torch.optim.SGD(
                groups, momentum=schedule.betas[0], weight_decay=schedule.weight_decay
            )
        else:
            self.optimiser = (Muon if schedule.optimiser == "muon" else torch.optim.AdamW)(
                groups, betas=schedule.betas, weight_decay=schedule.weight_decay
            )
        self.position = Position()
        self.best: dict[str, Tensor] = {}

    def run(self, training: TrainingSet, validation: TrainingSet | None) -> None:
        """Leaves the last weights in the method or, with validation crops, those of the lowest loss on them."""
        accelerator, schedule = self.accelerator, self.schedule
        if self.checkpoint.exists():
            self._restore()
        objective = accelerator.prepare(Objective(self.method))
        start, saved = int(self.position.step), time.monotonic()
        main = accelerator.is_main_process
        log = SummaryWriter(str(self.folder / LOGS), purge_step=start, flush_secs=20) if main else None
        with progress_bar(hidden=not main) as bar:
            task = bar.add_task("training", total=schedule.steps, completed=start)
            every = accelerator.num_processes
            numbers = range(start * every + accelerator.process_index, schedule.steps * every, every)
            for number, batch in zip(numbers, training.batches(numbers, self.seed), strict=True):
                step = number // every
                torch.manual_seed(self.seed * 1_000_003 + number)
                losses = self._step(objective, batch, step)
                self.position.step = step + 1
                if validation and ((step + 1) % schedule.validate_every == 0 or step + 1 == schedule.steps):
                    losses["validation"] = self._validate(validation)
                if log:
                    for name, value in losses.items():
                        log.add_scalar(f"loss/{name}", value, step)
                    if time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == schedule.steps:
                        self._save()
                        saved = time.monotonic()
                bar.advance(task)
        if log:
            log.close()
        self.method.load_state_dict(self.best, strict=False)
        self.method.eval()

    def _step(self, objective: nn.Module, batch: Batch, step: int) -> dict[str, float]:
        accelerator, schedule = self.accelerator, self.schedule
        progress = step / schedule.steps
        for group in self.optimiser.param_groups:
            group["lr"] = (
                schedule.rate * group["factor"] * rate_share(schedule, progress, self.position.halvings)
            )
        if not self.method.training:
            self.method.train()
        losses = objective(batch, progress)
        total = torch.stack([loss.float() for loss in losses.values()]).sum()
        if not total.isfinite():
            raise OddroadError(f"the loss is not finite at step {step}: lower train.rate")
        self.optimiser.zero_grad()
        accelerator.backward(total)
        if schedule.clip:
            for group in self.optimiser.param_groups:
                nn.utils.clip_grad_norm_(group["params"], schedule.clip)
        self.optimiser.step()
        return {name: loss.item() for name, loss in losses.items()}

    @torch.no_grad()
    def _validate(self, validation: TrainingSet) -> float:
        self.method.eval()
        with self.accelerator.autocast():
            totals = [sum(self.method.losses(batch, 1.0).values()) for batch in validation.in_order()]
        loss, position = float(sum(totals)) / len(totals), self.position
        position.stale_validations += 1
        if loss < position.best_loss:
            position.best_loss, position.stale_validations = loss, 0
            self.best = {name: tensor.clone() for name, tensor in own_state(self.method).items()}
        elif position.stale_validations >= PLATEAU_PATIENCE:
            position.halvings, position.stale_validations = position.halvings + 1, 0
        return loss

    def _save(self) -> None:
        sections = {
            "weights": own_state(self.method),
            "best": self.best,
            "position": {
                name: torch.tensor(value, dtype=torch.float64)
                for name, value in asdict(self.position).items()
            },
        } | {str(index): state for index, state in self.optimiser.state_dict()["state"].items()}
        tensors = {
            f"{section}/{name}": t.contiguous()
            for section, part in sections.items()
            for name, t in part.items()
        }
        with atomic_path(self.checkpoint) as scratch:
            save_file(tensors, scratch)

    def _restore(self) -> None:
        sections: dict[str, dict[str, Tensor]] = {}
        for key, array in read_tensors(self.checkpoint, "delete it to start again").items():
            section, name = key.split("/")
            sections.setdefault(section, {})[name] = torch.from_numpy(array)
        self.method.load_state_dict(sections.pop("weights"), strict=False)
        self.best = sections.pop("best", {})
        self.position = Position(**{name: value.item() for name, value in sections.pop("position").items()})
        state = {int(index): values for index, values in sections.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
