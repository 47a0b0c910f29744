"""Spark ML's `fit` over Spark Connect, beside a classic session with as many cores."""

import json
import os
import sys

from clusters.base import HOST, QUICK_JVM
from clusters.connect import connect_server
from harness import arguments, show, timed

CLIENT = """
import json, sys, time, psutil
from pyspark.sql import SparkSession, functions as F
from mlptm_spark import MultilingualLDA

address, folder, java_options = sys.argv[1:]
builder = SparkSession.builder
if address.startswith("sc:"):
    spark = builder.remote(address).getOrCreate()
else:
    builder = builder.master(address).config("spark.ui.enabled", "false")
    spark = builder.config("spark.driver.extraJavaOptions", java_options).getOrCreate()
files = {lang: spark.read.json(f"{folder}/train.{lang}.jsonl.gz") for lang in ("en", "fr")}
en, fr = (rows.withColumn("lang", F.lit(lang)) for lang, rows in files.items())
started = time.perf_counter()
model = MultilingualLDA(groupCol="id").fit(en.union(fr))
figures = {"seconds": time.perf_counter() - started, "fingerprint": model._manifest["fingerprint"]}
print(json.dumps(figures | {"client_gigabytes": psutil.Process().memory_info().rss / 1e9}))
"""


def main() -> None:
    """The sessions' starts are not timed."""
    options = arguments().parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    os.environ |= {"SPARK_LOCAL_IP": HOST, "PYSPARK_PYTHON": sys.executable}
    cores = os.cpu_count() or 1

    def fit(name: str, address: str) -> None:
        folder = options.data.resolve() / "wikipedia/en-fr"
        _, client = timed(sys.executable, "-c", CLIENT, address, folder, QUICK_JVM)
        show(name, **json.loads(client.stdout.splitlines()[-1]))

    fit("classic", f"local[{cores}]")
    with connect_server(options.work, cores) as address:
        fit("Connect", address)
