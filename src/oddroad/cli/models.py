"""`oddroad models`."""

import json
from typing import Annotated

from rich import box
from rich.table import Table
from typer import Option

from oddroad.cli.console import out
from oddroad.models.folder import bundled_names, find_model
from oddroad.scorers import ScorerOptions


def models(as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False) -> None:
    """List the bundled models, with their scope, figures and terms."""
    infos = {name: find_model(name).info for name in bundled_names()}
    if as_json:
        print(json.dumps({name: info.model_dump(mode="json") for name, info in infos.items()}))
        return
    table = Table("model", "scope", "what it is, and AP / FPR95 in %", box=box.SIMPLE_HEAD)
    table.columns[0].no_wrap = True
    for name, info in sorted(
        infos.items(), key=lambda item: (item[0] != ScorerOptions.model, item[1].scope == "part")
    ):
        figures = [
            f"  {data:24}{100 * ap:5.1f} / {100 * fpr:.2f}" for data, (ap, fpr) in info.figures.items()
        ]
        table.add_row(name, info.scope, "\n".join([info.description, *figures]))
    out.print(table)
    out.print("Road figures are on half of each validation set. A part detects nothing by itself.")
    for terms in sorted({info.terms for info in infos.values()}):
        names = [name for name, info in infos.items() if info.terms == terms]
        out.print(f"Terms of {'every model' if len(names) == len(infos) else ', '.join(names)}: {terms}")
