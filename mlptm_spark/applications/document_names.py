"""A document's name in TREC files and gold answers: its id, or `LANG:id` if languages share it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from pyspark import RDD
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mlptm_spark.applications.collection import Collection


@dataclass(frozen=True)
class DocumentNames:
    collections: Sequence[Collection]

    def names(self) -> RDD[str]:
        if len(self.collections) == 1:
            return self.collections[0].ids()
        return self.named(self.keys, "lang", "id").rdd.map(lambda row: row.id)

    def named(self, frame: DataFrame, lang: str, identifier: str) -> DataFrame:
        """The frame with names in its column of ids. `lang` is the column of their languages."""
        if len(self.collections) == 1:
            return frame
        marked = self._shared.select(F.col("id").alias(identifier), F.lit(True).alias("is_shared"))
        name = F.when(F.col("is_shared"), _qualified(lang, identifier)).otherwise(F.col(identifier))
        return frame.join(marked, identifier, "left").withColumn(identifier, name).drop("is_shared")

    def respelled(self, typed: Iterable[str]) -> dict[str, str]:
        """The names of the documents that users wrote as `LANG:id`, though the id would do."""
        starts = tuple(f"{each.lang}:" for each in self.collections)
        if not (wanted := {name for name in typed if name.startswith(starts)}):
            return {}
        spelled = self.keys.withColumn("typed", _qualified("lang", "id"))
        rows = self.named(spelled, "lang", "id").rdd
        found = rows.filter(lambda row: row.typed in wanted or row.id in wanted).collect()
        names = {row.id for row in found}
        return {row.typed: row.id for row in found if row.typed not in names}

    @cached_property
    def keys(self) -> DataFrame:
        """The columns `lang` and `id` of all the documents."""
        return reduce(DataFrame.union, (each.keys() for each in self.collections))

    @cached_property
    def _shared(self) -> DataFrame:
        return self.keys.groupBy("id").count().where("count > 1")


def _qualified(lang: str, identifier: str) -> Column:
    return F.concat_ws(":", lang, identifier)
