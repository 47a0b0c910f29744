"""The settings of download and refresh, the jobs that a scheduler starts."""

import re
from datetime import date as Date
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from mlptm_spark.settings.base import LANGUAGE, Entries, Path, Settings, Usage, option

Execution = Usage(role="execution")


class DownloadSettings(Settings):
    """Fetch the dumps that prepare needs, from Wikimedia or a mirror."""

    example = "--languages en fr --contact you@example.org --output dumps"

    languages: Annotated[Entries, Usage("LANG", repeats=True)] = option(
        "the Wikipedias, such as en fr", min_length=1
    )
    output: Annotated[Path, Usage("DIR", "destination")] = option(
        "the folder to fetch into; the files go to DIR/DATE"
    )
    date: Annotated[str, Usage("YYYYMMDD")] = option(
        "the dumps' date; latest means the newest that is finished for all the languages",
        default="latest",
    )
    mirror: Annotated[str, Usage("URL")] = option(
        "the address of the dumps site, which holds folders such as enwiki/",
        default="https://dumps.wikimedia.org",
    )
    contact: Annotated[str | None, Usage("ADDRESS", "execution")] = option(
        "your e-mail or web address, which Wikimedia's own site requires", default=None
    )
    dry_run: Annotated[bool, Execution] = option(
        "fetch nothing, but print the date, the number of files and their size", default=False
    )

    @field_validator("languages")
    @classmethod
    def _split_languages(cls, entries: list[str]) -> list[str]:
        languages = " ".join(entries).replace(",", " ").lower().split() or entries
        if wrong := [lang for lang in languages if not re.fullmatch(LANGUAGE, lang)]:
            raise ValueError(f"{wrong[0]!r} is no language code")
        return list(dict.fromkeys(languages))

    @field_validator("date", mode="before")
    @classmethod
    def _read_date(cls, value: Any) -> str:
        if (text := str(value).lower()) == "latest":
            return text
        try:
            return f"{Date.fromisoformat(text):%Y%m%d}"
        except ValueError:
            raise ValueError(f"{value} is not latest, or a date such as 20260901") from None

    @model_validator(mode="after")
    def _check_site(self) -> Self:
        address = urlsplit(self.mirror)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(f"--mirror {self.mirror} is no http or https address.")
        if address.username:
            raise ValueError("--mirror would be recorded with its password. Use a .netrc file.")
        if self.contact and not re.fullmatch(r"[!-~][ -~]*", self.contact):
            raise ValueError("--contact must be one line of ASCII.")
        if address.hostname.endswith(".wikimedia.org") and not self.contact:
            raise ValueError(
                "Wikimedia requires a way to reach whoever runs a tool. Add --contact with your "
                "e-mail or web address, or give a --mirror."
            )
        return self


class RefreshSettings(Settings):
    """Bring a model up to date with new dumps, and publish it unless it is clearly worse."""

    example = "conf/sample.toml --output output/versions --json"

    config: Annotated[Path, Usage("CONFIG.toml", "execution")] = option("the pipeline file")
    output: Annotated[Path | None, Usage("DIR", "destination")] = option(
        "the folder that holds the versions (default: output/NAME-versions)", default=None
    )
    keep: int = option("how many of the newest versions to keep", default=3, ge=2)
    perplexity_tolerance: float = option(
        "the share by which the new model's perplexity may exceed the current one's",
        default=0.02,
        ge=0,
    )
    mrr_tolerance: float = option(
        "how far the new model's MRR may be below the current one's", default=0.03, ge=0, le=1
    )
    sweeps: int | None = option(
        "sweeps that update the current model (default: a fifth of sweeps under [train], but at "
        "least 10; if that is not set, 24, or 48 for npsymcorrlda)",
        default=None,
        ge=1,
    )
    from_scratch: bool = option(
        "train a new model by the newest tokenizer rules, and give every topic a new id",
        default=False,
    )
    skip_gate: bool = option(
        "publish the new version without comparing it with the current one", default=False
    )
    skip_report: bool = option("write no report of the model", default=False)
    rollback: Annotated[
        Literal["previous"] | int | None, Usage("VERSION", value_if_bare="previous")
    ] = option(
        "train nothing, but make this version current (default: the one before)", default=None
    )
