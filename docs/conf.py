"""The manual as a site. From the project's folder: sphinx-build -W -c docs . build/site"""

import json
import shutil
import subprocess
import sys
from pkgutil import resolve_name

from sphinx.ext.napoleon import GoogleDocstring

import oddroad.tracking.lens_files  # before autodoc rewrites an annotation that pydantic needs for it

project, release, copyright = "oddroad", oddroad.__version__, "The oddroad authors"
# The site's root is the project's, so that the pages' links hold in a clone too.
root_doc, include_patterns = "README", ["*.md", "docs/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme, html_title, html_copy_source = "furo", f"oddroad {release}", False
myst_heading_anchors, myst_enable_extensions = 3, ["html_image"]
default_role, smartquotes = "literal", False  # they would join the dashes of options
autodoc_member_order, autodoc_typehints, add_module_names = "bysource", "none", False
autodoc_default_options = {"exclude-members": "model_config"}
autodoc_preserve_defaults, toc_object_entries_show_parents = True, "hide"

CALLED = "Camera", "Detector", "Finder", "Scores", "Tracker"
CONTENTS = {
    "Tutorials": "tutorials/logs tutorials/robot tutorials/research terms",
    "Mining logs": "detect inputs kinds scan review find handover adapt finetune",
    "Building on it": "api live deployment",
    "Research": "models papers evaluation training benchmarks",
    "Reference": "reference/commands reference/python reference/formats reference/recipes reference/rules",
    "The project": "support architecture ../CONTRIBUTING ../LICENSES ../CHANGELOG",
}


def generate(app, name, source):
    if name == root_doc:
        for caption, pages in CONTENTS.items():
            entries = "".join(f"docs/{page}\n" for page in pages.split())
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"
    elif name == "docs/reference/commands":
        command = [sys.executable, "-m", "typer", "oddroad.cli.app", "utils", "docs", "--name", "oddroad"]
        helps = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
        source[0] += helps[helps.index("\n## ") :]


def hide_signature(app, what, name, thing, options, signature, returns):
    """Of a class that is described by its fields, and that users do not call."""
    if what == "class" and signature and name.split(".")[-1] not in CALLED:
        return "", None


def complete_docstring(app, what, name, thing, options, lines):
    """Napoleon would take a field's first words for its type, and autodoc sees no default of pydantic's."""
    if what in ("class", "function", "method"):
        lines[:] = GoogleDocstring(lines).lines()
    elif what == "attribute":
        owner, _, key = name.rpartition(".")
        field = getattr(resolve_name(owner), "model_fields", {}).get(key)
        if field and isinstance(field.default, int | float | str | tuple) and field.default not in ((), ""):
            lines += ["", f"By default `{json.dumps(field.default)}`.", ""]


def add_index(app, error):
    if not error:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", generate)
    app.connect("autodoc-process-signature", hide_signature)
    app.connect("autodoc-process-docstring", complete_docstring)
    app.connect("build-finished", add_index)
