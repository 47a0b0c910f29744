"""The settings of the jobs that hand a model to people and to other tools."""

from typing import Annotated

from pydantic import Field, field_validator

from mlptm_spark.errors import suggestion
from mlptm_spark.settings.base import Destination, Entries, Model, Path, Settings, Usage

_FORMATS = ["csv", "word2vec", "pyldavis"]


class ReportSettings(Settings):
    """Write one web page that shows a model's topics, languages side by side."""

    example = "--model model --output report.html"

    model: Model
    output: Annotated[Path, Usage("FILE.html", "destination")] = Field(
        description="the page to write; a name that does not end in .html is a folder, which gets"
        " report.html"
    )
    corpus: Annotated[Path | None, Usage("CORPUS", "output")] = Field(
        default=None,
        description="where the model's training corpus now is, for coherence and top articles",
    )
    top: int = Field(
        default=15,
        ge=1,
        le=100,
        description="the number of words to show for each topic and language",
    )


class ExportSettings(Settings):
    """Write a model for spreadsheets, gensim and pyLDAvis."""

    example = "--model model --format csv word2vec --output exported"

    model: Model
    output: Destination
    format: Annotated[Entries, Usage("|".join(_FORMATS), repeats=True)] = Field(
        default=_FORMATS, min_length=1, description="what to write"
    )
    top: int = Field(
        default=20,
        ge=1,
        description="the number of words that the CSV lists for each topic and language",
    )
    max_words: int | None = Field(
        default=None,
        ge=1,
        description="write vectors and pyLDAvis arrays only for the N commonest words of each "
        "language",
    )

    @field_validator("format")
    @classmethod
    def _name_formats(cls, typed: list[str]) -> list[str]:
        names = {name.strip().lower() for entry in typed for name in entry.split(",")}
        if unknown := sorted(names.difference(_FORMATS)):
            raise ValueError(f"there is no {unknown[0]!r}. {suggestion(unknown[0], _FORMATS)[:-1]}")
        return [name for name in _FORMATS if name in names]
