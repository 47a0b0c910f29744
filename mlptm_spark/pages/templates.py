"""Filling a page's template, so that the page is one file that needs no network."""

import re
from importlib.resources import files
from importlib.resources.abc import Traversable

from mlptm_spark.storage.report_files import script_json


def filled_page(folder: Traversable, template: str, **values: object) -> str:
    """Replace each `{{ name }}` by that value as JSON, or else by the file of that name.

    The file is in `folder`, among those that all pages share, or among BokehJS's.
    """
    bokeh = files("bokeh") / "server" / "static" / "js"  # it starts in a fifth of plotly's time
    folders = (folder, files(__package__), bokeh)

    def substitute(placeholder: re.Match[str]) -> str:
        if (name := placeholder[1]) in values:
            return script_json(values[name])
        return next(x / name for x in folders if (x / name).is_file()).read_text("utf-8")

    return re.sub(r"\{\{ (\S+) \}\}", substitute, (folder / template).read_text("utf-8"))
