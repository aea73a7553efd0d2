"""The base of every checked description: recipes, settings and `model.json`."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from oddroad.core.errors import OddroadError


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, origin: object, error: type[OddroadError] = OddroadError) -> Self:
        """Raises `error` with one line that names `origin` and the first wrong field."""
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            raise error(
                f"{origin}: {'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}"
            ) from None


class Published(Schema):
    """Third-party weights: a repository on the Hugging Face hub, or a folder with `model.safetensors`."""

    name: str
    revision: str = "main"
