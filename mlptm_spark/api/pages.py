"""The report and the trends, as objects that show themselves in a notebook."""

from __future__ import annotations

import html
from os import PathLike, fspath
from typing import Any

from mlptm_spark.api.rows import as_pandas
from mlptm_spark.api.scratch import Snapshot, errors_in_python_terms
from mlptm_spark.errors import InputError
from mlptm_spark.settings.presenting import split_period
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.paths import locate_for_writing
from mlptm_spark.storage.report_files import is_html_path, write_page

_HEIGHT = 720  # pixels
_HEAD_BYTES = 1000
_TABLES = ("trends", "findings", "standardised")


class Report:
    """What `LocalModel.report` returns. It shows itself in a notebook, without a network."""

    def __init__(self, page: bytes) -> None:
        self._page = page

    def __repr__(self) -> str:
        return "<report: save(PATH) writes it as a web page>"

    def _repr_html_(self) -> str:
        return _framed(self._page, "Topics")

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the web page. With `overwrite` it replaces a report, but never another file."""
        with errors_in_python_terms():
            write_page(locate_for_writing(fspath(path)), self._page, overwrite)


class Trends:
    """What `LocalModel.trends` returns. It shows its page in a notebook, without a network."""

    def __init__(self, output: Output) -> None:
        self._output = Snapshot.of(output)
        self._tables = {name: output.table(name) for name in _TABLES if output.has(name)}

    def __repr__(self) -> str:
        return f"<trends with {len(self._tables['findings']):,} findings: see table and findings>"

    def _repr_html_(self) -> str:
        return _framed(self._output.files["trends.html"], "Trends")

    @property
    def table(self) -> Any:
        """The table `trends` in pandas: each topic's share for each combination of values."""
        return as_pandas(self._tables["trends"])

    @property
    def findings(self) -> Any:
        """The table `findings` in pandas: the rises, falls, gaps and mixes, largest first."""
        return as_pandas(self._tables["findings"])

    def chart(self, topic: int | str | None = None) -> Any:
        """A Bokeh figure of one topic's shares: by default, the first finding's or the largest.

        If a mix was kept fixed over time, it also has the whole collection's line with that mix.
        """
        from mlptm_spark.api.charts import share_chart  # it loads Bokeh

        table = self.table
        if topic is None:
            largest = (table["share"] * table["documents"]).groupby(table["topic"]).sum().idxmax()
            topic = next(iter(self.findings["topic"]), largest)
        if not len(
            own := table[table["topic_label" if isinstance(topic, str) else "topic"] == topic]
        ):
            raise InputError(f"The trends have no topic {topic!r}.")
        by = dict(map(split_period, self._output.manifest["settings"]["by"]))
        date = next((column for column, period in by.items() if period), None)
        others = [column for column in by if column != date]
        if not (date and self._output.manifest["mix"]["fixed"]):
            return share_chart(own, date, others)
        whole = as_pandas(self._tables["standardised"])
        return share_chart(own, date, others, whole[whole["topic"] == own["topic"].iloc[0]])

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the job's folder or, if the path ends in `.html`, the page alone."""
        target = locate_for_writing(fspath(path))
        if not is_html_path(target.name):
            with errors_in_python_terms():
                return self._output.write(target, overwrite)
        if target.exists() and b"<title>Trends</title>" not in target.read(_HEAD_BYTES):
            raise InputError(f"{target} is no page of trends, so it is never replaced.")
        if target.exists() and not overwrite:
            raise InputError(f"{target} exists. To replace it, give overwrite=True.")
        target.write(self._output.files["trends.html"])


def _framed(page: bytes, title: str) -> str:
    """In a sandbox, where it cannot reach the notebook. Its links would start at the notebook."""
    own = page.decode("utf-8-sig").replace("<title>", '<base href="about:srcdoc"><title>', 1)
    return (
        f'<iframe title="{title}" sandbox="allow-scripts" srcdoc="{html.escape(own)}" '
        f'style="width: 100%; height: {_HEIGHT}px; border: 0"></iframe>'
    )
