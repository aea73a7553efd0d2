import pytest
from PIL import Image
from streets import python, shrunken, street

from oddroad.core.errors import OddroadError
from oddroad.core.schema import Published
from oddroad.models.published import weights_file
from oddroad.nn.methods.segmenter import DINOV2_SMALL


@pytest.fixture
def folder(tmp_path):
    return shrunken("default", tmp_path / "small")


@pytest.mark.slow
def test_offline_use_needs_the_backbone_once(folder, tmp_path):
    code = "from oddroad.cli.app import main; main()"
    Image.fromarray(street()[0]).save(tmp_path / "a.png")
    arguments = ["detect", tmp_path / "a.png", "-o", tmp_path / "out", "-m", folder]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    _, errors = (process := python(code, *arguments, **offline)).communicate()
    assert process.returncode == 1
    assert errors.count("\n") == 1
    assert DINOV2_SMALL.name in errors

    own = tmp_path / "weights" / DINOV2_SMALL.name
    own.mkdir(parents=True)
    (own / "model.safetensors").symlink_to(weights_file(DINOV2_SMALL))
    process = python(code, *arguments, **offline, ODDROAD_WEIGHTS=str(tmp_path / "weights"))
    assert process.wait() == 0


@pytest.mark.parametrize(("scheme", "advice"), [("socks5", "socksio"), ("http", "USER:PASSWORD")])
def test_a_failed_download_names_the_proxy_but_not_its_password(scheme, advice, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("urllib.request.getproxies", lambda: {"https": f"{scheme}://me:secret@proxy.invalid"})
    with pytest.raises(OddroadError, match=f"HTTPS_PROXY.*{advice}") as raised:
        weights_file(Published(name="nobody/nothing"))
    assert "secret" not in str(raised.value)
