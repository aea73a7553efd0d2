"""Third-party weights, from a folder or the Hugging Face hub. This is the product's only download."""

import logging
import os
from pathlib import Path
from typing import Any

from oddroad.core.errors import OddroadError
from oddroad.core.schema import Published

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

FILE = "model.safetensors"
FOLDER_VARIABLE = "ODDROAD_WEIGHTS"


def weights_file(source: Published) -> Path:
    folders = [Path(source.name)]
    if root := os.environ.get(FOLDER_VARIABLE):
        folders.append(Path(root) / source.name)
    for folder in folders:
        if (folder / FILE).is_file():
            return folder / FILE

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(source.name, FILE, revision=source.revision), str):
        return Path(cached)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(source.name, FILE, revision=source.revision))
    except Exception as error:  # the hub's client and its HTTP library share no base class
        raise OddroadError(
            f"cannot download {source.name} ({type(error).__name__}): connect once, or put its {FILE} in "
            f"DIR/{source.name}/ and set {FOLDER_VARIABLE}=DIR"
        ) from None


def read_tensors(path: Path, fix: str) -> dict[str, Any]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(path)
    except (SafetensorError, OSError):
        raise OddroadError(f"{path} is missing, damaged or cut short: {fix}") from None


def read_published(source: Published) -> dict[str, Any]:
    return read_tensors(weights_file(source).resolve(), f"delete it, and {source.name} is downloaded again")
