"""The identity of a user's own objects, which may be of any type."""

import copyreg
import hashlib
import inspect
import pickle
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from typing import Any

from oddroad.core.cache import identity


class _ContentPickler(pickle.Pickler):
    """Its bytes are only digested. What pickle would write by name, address or hash order goes in by content."""

    def persistent_id(self, part: Any) -> str | None:
        if isinstance(part, Path):
            return identity(part)
        if isinstance(part, set | frozenset):
            return identity(sorted(map(object_identity, part)))
        if inspect.isfunction(part) or inspect.isclass(part) or inspect.ismodule(part):
            source = getattr(inspect.getmodule(part), "__file__", None)
            return identity(getattr(part, "__qualname__", part.__name__), source and Path(source))
        if hasattr(part, "detach") and hasattr(part, "numpy"):  # a tensor; torch may not be installed
            return identity((part.float() if part.is_floating_point() else part).numpy(force=True))
        return None

    def reducer_override(self, part: Any) -> Any:
        """What hides its state counts by its type, so that what is beside it is still seen."""
        if isinstance(part, MappingProxyType):
            return dict, (dict(part),)
        if type(part) in copyreg.dispatch_table:
            return NotImplemented
        try:
            return part.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        except Exception:  # such things raise whatever they like
            return tuple, ([type(part)],)


def object_identity(part: object) -> str:
    """By its state and its classes' source files. Of what hides its state, such as a lock, only the class."""
    digest = hashlib.sha256()
    with suppress(Exception):  # a state may be too deep, or name what cannot be found
        _ContentPickler(SimpleNamespace(write=digest.update)).dump(part)
    return digest.hexdigest()[:16]
