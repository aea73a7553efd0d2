"""Third-party weights, from a folder or the Hugging Face hub. This is the product's only download."""

import logging
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from oddroad.core.cache import Cache, identity
from oddroad.core.errors import OddroadError
from oddroad.core.schema import Published
from oddroad.models.tensors import Arrays, read_tensors

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

FILE = "model.safetensors"
FOLDER_VARIABLE = "ODDROAD_WEIGHTS"


def weights_file(source: Published) -> Path:
    """A name means the hub's repository, whatever is in the working directory. A folder is ./NAME or absolute."""
    own = Path(source.name) / FILE
    if own.is_absolute() or source.name.startswith(".") or source.name.count("/") > 1:
        return own
    if (root := os.environ.get(FOLDER_VARIABLE)) and (root / own).is_file():
        return root / own

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        cached = try_to_load_from_cache(source.name, FILE, revision=source.revision)
        return Path(
            cached
            if isinstance(cached, str)
            else hf_hub_download(source.name, FILE, revision=source.revision)
        )
    except Exception as error:  # the hub's client and its HTTP library share no base class
        fix = f"connect once, or put its {FILE} in DIR/{source.name}/ and set {FOLDER_VARIABLE}=DIR"
        if own.is_file():
            fix = f"for the folder of that name, write ./{source.name}"
        raise OddroadError(
            f"cannot download {source.name} ({type(error).__name__}){_proxy_advice()}: {fix}"
        ) from None


def _proxy_advice() -> str:
    """It never shows the address, which may hold a password."""
    import urllib.request

    proxies = urllib.request.getproxies()
    for scheme in ("https", "all"):
        if scheme in proxies:
            need = (
                "the package socksio"
                if proxies[scheme].startswith("socks")
                else "http://USER:PASSWORD@HOST:PORT"
            )
            return f" through the proxy in {scheme.upper()}_PROXY, which may need {need}"
    return ""


def published_identity(source: Published) -> str:
    """Of the file's content. It is hundreds of megabytes, so it is read again only once it has been touched."""
    path = weights_file(source).resolve()
    if not path.is_file():
        raise OddroadError(f"{path} is missing")
    status = path.stat()
    seen = identity(str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return Cache("identities").get_or_make(seen, lambda: identity(path).encode()).decode()


def _from_transformers_dinov2(weights: Arrays) -> Arrays:
    """Under our names, with each layer scale folded into its layer."""
    positions = weights["embeddings.position_embeddings"]
    prefix = [weights["embeddings.cls_token"] + positions[:, :1]]
    if "embeddings.register_tokens" in weights:
        prefix.append(weights["embeddings.register_tokens"])
    side = math.isqrt(positions.shape[1] - 1)
    state = {
        "prefix": np.concatenate(prefix, 1),
        "positions": positions[:, 1:].transpose(0, 2, 1).reshape(1, -1, side, side),
    }
    for kind in ("weight", "bias"):
        state[f"patches.{kind}"] = weights[f"embeddings.patch_embeddings.projection.{kind}"]
        state[f"norm.{kind}"] = weights[f"layernorm.{kind}"]
    for name, array in weights.items():
        if match := re.fullmatch(r"encoder\.layer\.(\d+)\.(?:.*\.)?(\w+)\.(weight|bias)", name):
            block, layer, kind = match.groups()
            if scale_name := {"dense": "layer_scale1", "fc2": "layer_scale2"}.get(layer):
                scale = weights[f"encoder.layer.{block}.{scale_name}.lambda1"]
                array = array * (scale[:, None] if kind == "weight" else scale)
            state[f"blocks.{block}.{layer}.{kind}"] = array
    return state


def read_published(source: Published, kind: str, shapes: Mapping[str, tuple[int, ...]]) -> Arrays:
    """The tensors named in `shapes`. `kind` is dinov2, or plain for a checkpoint that uses our names."""
    path, fix = weights_file(source).resolve(), f"delete it, and {source.name} is downloaded again"
    try:
        if kind == "dinov2":
            weights = _from_transformers_dinov2(read_tensors(path, fix))
        else:
            weights = read_tensors(path, fix, shapes.__contains__)
    except KeyError:
        weights = {}
    if any(name not in weights or weights[name].shape != shape for name, shape in shapes.items()):
        raise OddroadError(f"{source.name} does not have the layers that the settings say")
    return {name: weights[name] for name in shapes}
