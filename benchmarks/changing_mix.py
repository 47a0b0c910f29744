"""How often `trends` reports a change that is only one of the mix, and finds a real one.

The mixtures are generated, or inferred once from real articles. Each run draws a collection from
them, and takes it through all that the job does after inference.
"""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from data_files import read_documents, split_file
from harness import arguments, show
from tasks import Tasks

from mlptm_spark import load
from mlptm_spark.applications.trends.dates import DateStyle
from mlptm_spark.applications.trends.findings import as_row, findings
from mlptm_spark.applications.trends.grouping import Grouping
from mlptm_spark.applications.trends.plan import Plan
from mlptm_spark.applications.trends.tally import Tally, with_versions
from mlptm_spark.engine.local import LocalRunner

TOPICS = 30
DAYS = 360
DATES = [str(date(2024, 1, 1) + timedelta(day)) for day in range(DAYS)]
Random = np.random.Generator


class Pool(NamedTuple):
    """The texts that collections are drawn from."""

    sources: np.ndarray  # (texts,): numbers from 0
    mixtures: np.ndarray  # (languages, texts, topics)


class Collection(NamedTuple):
    columns: dict[str, Sequence[str]]  # id, lang, date and any others
    mixtures: np.ndarray  # (documents, topics)


class Scenario(NamedTuple):
    """`odds` gives (documents, sources) from each one's time, from 0 to 1, and each source's pull:
    from -1 for the one that fades most, to 1."""

    odds: Callable[[np.ndarray, np.ndarray], np.ndarray]
    is_translated: bool = False
    has_bursts: bool = False


def _drifting(time: np.ndarray, pull: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(3 * pull * (time[:, None] - 0.5)))


def _coming_and_going(time: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """One source has nearly all of the first tenth, and then hardly appears. One starts late."""
    odds = np.ones((len(time), len(pull)))
    odds[:, pull.argmin()] = np.where(time < 0.1, 24 * len(pull), 0.1)
    odds[:, pull.argmax()] = np.where(time < 0.5, 0, len(pull) / 2)
    return odds


SCENARIOS = {
    "drift": Scenario(_drifting),
    "sources come and go": Scenario(_coming_and_going),
    "drift, translated": Scenario(_drifting, is_translated=True),
    "drift, bursts": Scenario(_drifting, has_bursts=True),
}


def generated_pool(random: Random, topics: int = TOPICS) -> Pool:
    """Each source has a prior of its own, so its effect is not additive. Some are tiny."""
    sizes = np.array([3000] * 6 + [60] * 6)
    priors = 0.1 * np.exp(random.normal(0, 0.8, (len(sizes), topics)))
    mixtures = np.vstack([random.dirichlet(x, n) for x, n in zip(priors, sizes, strict=True)])
    return Pool(np.repeat(np.arange(len(sizes)), sizes), np.array([mixtures, mixtures]))


def drawn(
    pool: Pool, scenario: Scenario, size: int, random: Random, doubled: int | None = None
) -> Collection:
    """Within each source, the texts are a random sample at every time.

    The exception is a `doubled` topic, whose share of each source doubles half way. The mix then
    moves against it: the sources that have most of it fade.
    """
    members = [np.flatnonzero(pool.sources == n) for n in range(pool.sources.max() + 1)]
    days = random.integers(DAYS, size=size)
    order = random.random(len(members))
    if doubled is not None:
        order = -np.array([pool.mixtures[0, own, doubled].mean() for own in members])
    pull = np.linspace(-1, 1, len(members))[order.argsort().argsort()]
    odds = scenario.odds(days / DAYS, pull) * [len(own) for own in members]
    sources = (odds.cumsum(axis=1) < random.random((size, 1)) * odds.sum(axis=1)[:, None]).sum(1)
    texts = np.zeros(size, int)
    for source, own in enumerate(members):
        late = None if doubled is None else _doubling(pool.mixtures[0, own, doubled])
        for when, chances in ((days < DAYS // 2, None), (days >= DAYS // 2, late)):
            rows = np.flatnonzero(when & (sources == source))
            texts[rows] = random.choice(own, len(rows), p=chances)
    for _ in range(6 * scenario.has_bursts):  # on one day, 1% of all texts are on one topic
        weights = pool.mixtures[0, :, random.integers(pool.mixtures.shape[2])]
        texts = np.r_[texts, random.choice(np.argsort(-weights)[:50], size // 100)]
        days = np.r_[days, np.full(size // 100, random.integers(DAYS))]
    versions = 1 + scenario.is_translated
    ids = np.tile(np.arange(len(texts)), versions)
    languages = np.repeat(np.arange(versions), len(texts))
    days = np.minimum(days[ids] + languages * random.integers(4, size=len(ids)), DAYS - 1)
    columns = {
        "id": ids.astype(str).tolist(),
        "lang": np.array(["en", "ja"])[languages].tolist(),
        "date": [DATES[day] for day in days],
        "source": [f"source {n}" for n in pool.sources[texts[ids]]],
        "month": [DATES[day][:7] for day in days],  # these two must not hide a change
        "desk": random.choice(list("abcd"), len(ids)).tolist(),
    }
    return Collection(columns, pool.mixtures[languages, texts[ids]])


def _doubling(weights: np.ndarray) -> np.ndarray:
    """The texts' chances that double their mean weight, or come as near as these texts can."""
    by_weight = weights / weights.sum()
    part = min(1, weights.mean() / max(by_weight @ weights - weights.mean(), 1e-12))
    return np.asarray((1 - part) / len(weights) + part * by_weight)


def tallied(collection: Collection, by: Sequence[str], period: str = "month") -> Tally:
    """As the job does it with `--by`, in which `date` has this period."""
    columns, mixtures = collection
    place = by.index("date") if "date" in by else None
    grouping = Grouping(tuple(by), place, DateStyle(period) if "date" in by else None)
    others = [x for x in columns if x not in ("id", "lang", *by)] * grouping.names_only_a_date
    cells = [columns[x] for x in by]
    cells += (own for x in others for own in ([x] * len(mixtures), columns[x]))
    rows = {x: columns[x] for x in ("id", "lang")} | {"values": list(zip(*cells, strict=True))}
    batch = pa.record_batch(rows | {"address": np.arange(len(mixtures))})
    with LocalRunner() as runner:
        heads = runner.distribute([batch])
        plan = Plan.of(grouping, heads, mixtures.shape[1])
        is_multilingual = len(set(columns["lang"])) > 1
        articles = with_versions(plan, heads, heads, len(batch)) if is_multilingual else heads
        topics = np.arange(mixtures.shape[1])
        return Tally.of(plan, articles, lambda _, own: mixtures[own["address"]], topics)


def found_in(collection: Collection, by: Sequence[str]) -> list[dict[str, Any]]:
    tally = tallied(collection, by)
    return [as_row(tally, each) | {"topic": each.topic} for each in findings(tally)]


def rates(
    pool_of: Callable[[Random], Pool], scenario: Scenario, size: int, seeds: range, planted: bool
) -> dict[str, list[bool]]:
    """For each `--by` and run: whether the planted rise was found, or else any rise or fall."""
    outcomes: dict[str, list[bool]] = {"source date": [], "date": []}
    for seed in seeds:
        random = np.random.default_rng([seed, planted])
        pool = pool_of(random)
        topic = int(random.integers(pool.mixtures.shape[2])) if planted else None
        collection = drawn(pool, scenario, size, random, topic)
        for by, own in outcomes.items():
            found = {(x["kind"], x["topic"]) for x in found_in(collection, by.split())}
            is_alarm = any(kind in ("rise", "fall") for kind, _ in found)
            own.append(("rise", topic) in found if planted else is_alarm)
    return outcomes


def real_pool(tasks: Tasks) -> Pool:
    """The English and Japanese articles, with their labels as sources."""
    folder = "wikipedia/en-ja"
    corpus = tasks.corpus(folder, ("en", "ja"))
    model = load(tasks.model(f"model-en-ja-{TOPICS}", corpus, topics=TOPICS))
    mixtures: list[np.ndarray] = []
    for lang in ("ja", "en"):
        articles = read_documents(split_file(tasks.data / folder, "train", lang))
        articles.sort(key=lambda article: article["id"])
        mixtures.insert(0, model.infer([article["text"] for article in articles], lang))
    sources = np.unique([article["label"] for article in articles], return_inverse=True)[1]
    return Pool(sources, np.array(mixtures, float))


def main() -> None:
    parser = arguments()
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument(
        "--documents",
        type=int,
        default=6400,
        help="before any translations; en-ja has about so many",
    )
    parser.add_argument("--seed", type=int, default=20_000, help="tuning used those below this")
    options = parser.parse_args()
    real = real_pool(Tasks(options.data, options.work))
    seeds = range(options.seed, options.seed + options.runs)
    for texts, pool_of in (("generated", generated_pool), ("en-ja", lambda _: real)):
        for name, scenario in SCENARIOS.items():
            for measure, planted in (("false alarms", False), ("doubling found", True)):
                for by, own in rates(pool_of, scenario, options.documents, seeds, planted).items():
                    rate = float(np.mean(own))
                    error = (rate * (1 - rate) / len(own)) ** 0.5
                    show(measure, texts=texts, scenario=name, by=by, rate=rate, error=error)
