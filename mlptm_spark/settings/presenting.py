"""The settings of report and export, which hand a model to people and to other tools."""

from typing import Annotated

from pydantic import field_validator

from mlptm_spark.errors import suggestion
from mlptm_spark.settings.base import Destination, Entries, Model, Path, Settings, Usage, option

_FORMATS = ["csv", "word2vec", "pyldavis"]


class ReportSettings(Settings):
    """Write one web page that shows a model's topics, languages side by side."""

    example = "--model model --output report.html"

    model: Model
    output: Annotated[Path, Usage("FILE.html", "destination")] = option(
        "the page to write; a name that does not end in .html is a folder, which gets report.html"
    )
    corpus: Annotated[Path | None, Usage("CORPUS", "earlier")] = option(
        "where the model's training corpus now is, for coherence and top articles", default=None
    )
    top: int = option(
        "the number of words to show for each topic and language", default=15, ge=1, le=100
    )


class ExportSettings(Settings):
    """Write a model for spreadsheets, gensim and pyLDAvis."""

    example = "--model model --format csv word2vec --output exported"

    model: Model
    output: Destination
    format: Annotated[Entries, Usage("|".join(_FORMATS), repeats=True)] = option(
        "what to write", default=_FORMATS, min_length=1
    )
    top: int = option(
        "the number of words that the CSV lists for each topic and language", default=20, ge=1
    )
    max_words: int | None = option(
        "write vectors and pyLDAvis arrays only for the N commonest words of each language",
        default=None,
        ge=1,
    )

    @field_validator("format")
    @classmethod
    def _name_formats(cls, typed: list[str]) -> list[str]:
        names = {name.strip().lower() for entry in typed for name in entry.split(",")}
        if unknown := sorted(names.difference(_FORMATS)):
            raise ValueError(f"there is no {unknown[0]!r}. {suggestion(unknown[0], _FORMATS)[:-1]}")
        return [name for name in _FORMATS if name in names]
