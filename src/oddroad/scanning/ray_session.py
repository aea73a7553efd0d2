"""Starts or joins Ray."""

import logging
import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oddroad.errors import OddroadError, UsageError

LOCAL = "local"
_OBJECT_STORE_BYTES = 256 * 2**20  # only results pass through it; frames stay in the workers


@contextmanager
def ray_session(address: str = LOCAL, cpus: int | None = None) -> Iterator[dict[str, str]]:
    """Yields the environment variables that a worker must set before it loads a model.

    A local Ray listens on loopback and contacts nothing. `cpus` overrides its count of cores.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address == LOCAL or address.startswith(("127.", "localhost:")):
        # Keeps Ray on loopback. Otherwise it finds this machine's address by a socket to a public DNS server.
        settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with _environment(settings), tempfile.TemporaryDirectory(prefix="oddroad-ray-") as home:
        try:
            import ray
        except ImportError as error:
            raise UsageError("--ray needs Ray: install oddroad with its `ray` extra") from error
        try:
            if address == LOCAL:
                _start_local(Path(home), cpus)
            else:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError, ImportError) as error:
            raise OddroadError(f"cannot use Ray at {address}: {str(error).splitlines()[0]}") from error
        try:
            yield {"HOME": str(Path.home()), "USERPROFILE": str(Path.home())} if address == LOCAL else {}
        finally:
            ray.shutdown()


def _start_local(home: Path, cpus: int | None) -> None:
    import ray
    from ray._private import ray_constants

    if ray_constants.ENABLE_RAY_CLUSTER:
        raise OddroadError("Ray was imported too early to stay on loopback: start it, and pass its address")
    # Even with usage statistics and the dashboard off, Ray asks the cloud metadata addresses where it is
    # running, unless it finds a cluster configuration in the home folder. So it gets an empty one.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    with _environment({"HOME": str(home), "USERPROFILE": str(home), "PYTHONUSERBASE": site.getuserbase()}):
        ray.init(
            LOCAL,
            num_cpus=cpus,
            resources={"TPU": 0},  # finding one makes it ask the metadata server too
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
