"""Starts or joins Ray."""

import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from unittest.mock import patch

from oddroad.core.errors import OddroadError, needs_extra

LOCAL = "local"
_CLUSTER_VARIABLE = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
_HOME_VARIABLES = ("HOME", "USERPROFILE")
_OBJECT_STORE_BYTES = 256 * 2**20  # only results pass through it; frames stay in the workers
_was_imported_for_loopback = False
"""Ray reads that variable once, when it is imported."""


@contextmanager
def ray_session(address: str = LOCAL, cpus: int | None = None) -> Iterator[None]:
    """A local Ray listens on loopback and contacts nothing. `cpus` overrides its count of cores."""
    global _was_imported_for_loopback
    # Under `uv run`, Ray would copy the working folder to its workers, recordings and all.
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
    if address == LOCAL or address.startswith(("127.", "localhost:")):
        # Keeps Ray on loopback. Otherwise it finds this machine's address by a socket to a public DNS server.
        settings[_CLUSTER_VARIABLE] = "0"
    if address == LOCAL:
        # Its own token, because Ray would keep one in the home folder, which its processes do not share here.
        settings["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    if "ray" not in sys.modules:
        _was_imported_for_loopback = _CLUSTER_VARIABLE in settings
    with patch.dict(os.environ, settings), tempfile.TemporaryDirectory(prefix="oddroad-ray-") as home:
        try:
            import ray
        except ImportError as error:
            raise needs_extra("--ray", "ray") from error
        try:
            if address == LOCAL:
                _start_local(Path(home), cpus)
            else:
                _check_reachable(address)
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
            raise OddroadError(f"cannot use Ray at {address}: {str(error).splitlines()[0]}") from error
        try:
            yield
        finally:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself keeps trying a wrong address for minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if port.isdigit():
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()


def _start_local(home: Path, cpus: int | None) -> None:
    import ray

    if not _was_imported_for_loopback:
        raise OddroadError("Ray was imported too early to stay on loopback: start it, and pass its address")
    # Even with usage statistics and the dashboard off, Ray asks the cloud metadata addresses where it is
    # running, unless it finds a cluster configuration in the home folder. So it gets an empty one.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    real_home = dict.fromkeys(_HOME_VARIABLES, str(Path.home()))
    os.environ.update(dict.fromkeys(_HOME_VARIABLES, str(home)), PYTHONUSERBASE=site.getuserbase())
    ray.init(
        LOCAL,
        num_cpus=cpus,
        resources={"TPU": 0},  # finding one makes it ask the metadata server too
        object_store_memory=_OBJECT_STORE_BYTES,
        runtime_env={"env_vars": real_home},  # where the workers find the model caches
        include_dashboard=False,
        logging_level=logging.ERROR,
        log_to_driver=False,
    )
    os.environ.update(real_home)
    if not all(ip_address(node["NodeManagerAddress"]).is_loopback for node in ray.nodes()):
        ray.shutdown()
        raise OddroadError("this version of Ray does not stay on loopback: start it, and pass its address")
