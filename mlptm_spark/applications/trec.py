"""Results as trec_eval reads them. Its fields end at white space, so an id cannot hold any."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from pyspark import RDD
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mlptm_spark.errors import InputError


@dataclass(frozen=True)
class TrecNames:
    """The names that ids have in a run file.

    White space is written as `_`. Where two ids would then have one name, those with white space
    are percent-encoded instead, and `encoded` holds these exceptions.
    """

    encoded: dict[str, str]

    @classmethod
    def of(cls, ids: RDD[str]) -> Self:
        if not ids.filter(lambda own_id: own_id != _with_underscores(own_id)).count():
            return cls({})
        alike = ids.filter(lambda x: "_" in _with_underscores(x)).groupBy(_with_underscores)
        clashing = alike.values().map(list).filter(lambda names: len(names) > 1).flatMap(iter)
        encoded = {x: quote(x, safe="") for x in clashing.collect() if x != _with_underscores(x)}
        names = set(encoded.values())
        if names and (taken := ids.filter(names.__contains__).collect()):
            raise InputError(
                f"The id {taken[0]!r} cannot be told from another in a TREC run file. Change it."
            )
        return cls(encoded)

    def name(self, identifier: str) -> str:
        return self.encoded.get(identifier) or _with_underscores(identifier)

    def column(self, id_column: str) -> Column:
        """A Spark expression that applies `self.name` to a column of ids."""
        if self.encoded:
            return F.udf(self.name, useArrow=False)(id_column)
        return F.regexp_replace(id_column, r"(?U)[\s\x1c-\x1f]", "_")


def run_lines(named_results: DataFrame, tag: str) -> DataFrame:
    """From results whose ids are TREC names, the lines of a run file in one partition."""
    ordered = named_results.repartition(1).sortWithinPartitions("query_id", "rank")
    fields = ("query_id", F.lit("Q0"), "doc_id", "rank", "score", F.lit(tag))
    return ordered.select(F.concat_ws(" ", *fields))


def _with_underscores(identifier: str) -> str:
    return re.sub(r"\s", "_", identifier)
