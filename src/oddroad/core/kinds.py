"""The kinds of thing."""

from typing import Literal, get_args

Kind = Literal["animal", "debris", "roadworks", "vehicle", "person", "furniture", "surface", "artefact"]
KINDS: tuple[Kind, ...] = get_args(Kind)
HAZARDS: tuple[Kind, ...] = ("animal", "debris")
HARMLESS: tuple[Kind, ...] = ("roadworks", "furniture", "surface", "artefact")
"""What users set aside, so nothing is called so while it may be a hazard."""
