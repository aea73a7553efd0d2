"""The base of every checked description: recipes, settings and `model.json`."""

from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from oddroad.core.errors import OddroadError

Content = TypeVar("Content")


def first_fault(invalid: ValidationError) -> str:
    first = invalid.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}"


def read_json(path: Path, form: type[Content]) -> Content:
    """Raises one line that names the file and the first wrong field."""
    try:
        return TypeAdapter(form).validate_json(path.read_text("utf-8-sig", "replace"))
    except OSError as error:
        raise OddroadError(f"{path}: {error.strerror}") from None
    except ValidationError as invalid:
        raise OddroadError(f"{path}: {first_fault(invalid)}") from None


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, origin: object, error: type[OddroadError] = OddroadError) -> Self:
        """Raises `error` with one line that names `origin` and the first wrong field."""
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            raise error(f"{origin}: {first_fault(invalid)}") from None


class Published(Schema):
    """Third-party weights: a repository on the Hugging Face hub, or a folder with `model.safetensors`."""

    name: str
    revision: str = "main"
