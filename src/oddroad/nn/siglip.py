"""SigLIP 2 (Tschannen et al., 2025), which embeds pictures and phrases in one space."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oddroad.core.errors import OddroadError, installed, needs_extra
from oddroad.models.published import FOLDER_VARIABLE  # which also turns the hub's telemetry off

NAME, REVISION = "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
SIZE = "1.5 GB"
PROMPT = "this is a photo of {}."
_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
_SIDE, _TOKENS = 224, 64


class Siglip:
    """Embeddings are rows of length 1. A pair's logit is its cosine times `scale`, but for a constant."""

    def __init__(self, notify: Callable[[str], object] = lambda message: None) -> None:
        """`notify` is told of a download before it begins."""
        require_extra()
        folder = cached_folder() or _download(notify)
        from safetensors import SafetensorError
        from tokenizers import Tokenizer
        from transformers import SiglipModel
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()  # it warns of token ids in the configuration, which are not used
        try:
            self._model = SiglipModel.from_pretrained(folder, use_safetensors=True, local_files_only=True)
            self._tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        except (OSError, ValueError, SafetensorError):
            raise OddroadError(f"{NAME} is damaged: delete {folder} and what it links to") from None
        self._model.requires_grad_(False)
        # As in training. The embedding is read at the last position, so other padding gives another one.
        self._tokenizer.enable_padding(length=_TOKENS)
        self._tokenizer.enable_truncation(_TOKENS)
        self.scale = self._model.logit_scale.exp().item()

    def embed_pictures(self, pictures: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        """Each is RGB, of any size, and is stretched to a square."""
        import torch

        squares = [Image.fromarray(one).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR) for one in pictures]
        pixels = torch.from_numpy(np.array(squares)).permute(0, 3, 1, 2) / 127.5 - 1
        return torch.nn.functional.normalize(self._model.vision_model(pixels).pooler_output).numpy()

    def embed_phrases(self, phrases: Sequence[str]) -> NDArray[np.float32]:
        import torch

        encodings = self._tokenizer.encode_batch([phrase.lower() for phrase in phrases])  # as in training
        tokens = torch.tensor([encoding.ids for encoding in encodings])
        return torch.nn.functional.normalize(self._model.text_model(tokens).pooler_output).numpy()


def require_extra() -> None:
    if not (installed("torch") and installed("transformers")):
        raise needs_extra("a search by words", "words")


def cached_folder() -> Path | None:
    """Where the model's files are, if none has to be downloaded. It does not use the network."""
    from huggingface_hub import try_to_load_from_cache

    if (root := os.environ.get(FOLDER_VARIABLE)) and Path(root, NAME).is_dir():
        return Path(root, NAME)
    paths = [try_to_load_from_cache(NAME, file, revision=REVISION) for file in _FILES]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _download(notify: Callable[[str], object]) -> Path:
    from huggingface_hub import hf_hub_download

    notify(f"downloading {NAME} ({SIZE}, Apache-2.0) from Hugging Face, once, to search by words")
    try:
        paths = [hf_hub_download(NAME, file, revision=REVISION) for file in _FILES]
    except Exception as error:  # the hub's client and its HTTP library share no base class
        fix = f"connect once, or put {', '.join(_FILES)} in DIR/{NAME}/ and set {FOLDER_VARIABLE}=DIR"
        raise OddroadError(f"cannot download {NAME} ({type(error).__name__}): {fix}") from None
    return Path(paths[0]).parent
