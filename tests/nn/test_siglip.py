"""The wrapper of SigLIP 2, around a tiny network with random weights."""

import numpy as np
import pytest

from oddroad import OddroadError
from oddroad.nn.siglip import NAME, Siglip

pytestmark = pytest.mark.slow


def test_embeddings_are_those_of_transformers_and_a_damaged_model_is_named(tmp_path, monkeypatch):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import SiglipConfig, SiglipModel

    small = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = SiglipModel(SiglipConfig(text_config=small | {"vocab_size": 4}, vision_config=small)).eval()
    model.save_pretrained(folder := tmp_path / NAME)
    tokenizer = Tokenizer(models.WordLevel({"<pad>": 0, "<unk>": 1, "a": 2, "deer": 3}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    monkeypatch.setenv("ODDROAD_WEIGHTS", str(tmp_path))

    red = torch.tensor([1.0, -1, -1]).view(1, 3, 1, 1).expand(1, 3, 224, 224)
    with torch.no_grad():
        expected = model(input_ids=torch.tensor([[2, 3] + [0] * 62, [3] * 64]), pixel_values=red)
    wrapper = Siglip(pytest.fail)
    assert wrapper.embed_phrases(["A Deer", "deer " * 99]) == pytest.approx(expected.text_embeds, abs=1e-5)
    picture = np.full((30, 50, 3), (255, 0, 0), np.uint8)
    assert wrapper.embed_pictures([picture]) == pytest.approx(expected.image_embeds, abs=1e-5)

    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(OddroadError, match="is damaged"):
        Siglip()
