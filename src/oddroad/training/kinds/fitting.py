"""Fitting the head to examples, and its figures on those that were held out."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from oddroad.core.kind_head import KindHead
from oddroad.core.kinds import HARMLESS, HAZARDS, KINDS, name_kind
from oddroad.models.tensors import Arrays

WIDTH, DROPOUT, STEPS, BATCH, RATE = 384, 0.4, 3000, 256, 2e-3
REPORTED = 0.5
"""Figures are of objects that score above this, as reported ones do."""


def fit_head(examples: Arrays, seed: int) -> KindHead:
    """`examples` has a column for each field of `Example`."""
    torch.manual_seed(seed)
    embeddings, kinds = torch.from_numpy(examples["embedding"]).float(), torch.from_numpy(examples["kind"])
    deviation, mean = torch.std_mean(embeddings, 0)
    # Only what is flagged is ever named, so the rest counts by how near it came.
    weights = np.where(examples["is_flagged"], 1, 0.15 + 0.5 / (1 + np.exp(-1 - examples["score"])))
    hidden, output = nn.Linear(len(mean), WIDTH), nn.Linear(WIDTH, len(KINDS))
    network = nn.Sequential(nn.Dropout(DROPOUT), hidden, nn.ReLU(), nn.Dropout(DROPOUT), output)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
    for batch in torch.multinomial(torch.from_numpy(weights), STEPS * BATCH, True).view(STEPS, BATCH):
        optimiser.zero_grad()
        F.cross_entropy(network((embeddings[batch] - mean) / deviation), kinds[batch]).backward()
        optimiser.step()
        schedule.step()
    scaled = hidden.weight / deviation
    arrays = scaled.T, hidden.bias - scaled @ mean, output.weight.T, output.bias
    return KindHead(*(array.detach().numpy() for array in arrays))


def figures(head: KindHead, examples: Arrays) -> str:
    reported = examples["is_flagged"] & (examples["score"] > REPORTED)
    truth = np.array(KINDS)[examples["kind"][reported]]
    named = np.array([str(name_kind(chances)) for chances in head(examples["embedding"][reported]).tolist()])
    return (
        f"of {len(truth)} objects, {(named == truth).mean():.1%} right and {(named == 'None').mean():.1%} unnamed; "
        f"{np.isin(named[np.isin(truth, HAZARDS)], HARMLESS).mean():.1%} of hazards called harmless"
    )
