"""What the report reads from the training corpus: coherence, and examples of each topic."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.engine.batches import (
    Batches,
    by_key,
    joined,
    key_numbers,
    only,
    places_for,
    ranked_within,
    read_batches,
    with_columns,
)
from mlptm_spark.engine.runner import Runner, Shared
from mlptm_spark.evaluation.coherence import coherences
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.reporting.report.marked_passages import Passage, best_passages, marked
from mlptm_spark.reporting.report.repeats import Quoted
from mlptm_spark.reporting.report.topic_facts import CorpusFacts, Examples
from mlptm_spark.storage import schemas
from mlptm_spark.storage.outputs import Output
from mlptm_spark.text.masking import masked, public_link
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.vectors.largest_cells import best_of_rows

_EXAMPLES = 2  # of a topic, in each language
_CANDIDATES = 5  # articles, of which those with the best passages become the examples
_TOPICS_OF_GROUP = 30  # its heaviest; hundreds more may have little but the prior's weight
_MARKED_WORDS = 25
_LONGEST_TITLE = 200
_LONGEST_URL = 2000
_SIDES = pa.schema(map(schemas.EXCERPTS.field, ("group_id", "lang")))
_CANDIDATE = pa.schema([*_SIDES, ("topics", pa.int32()), ("weights", pa.float64())])

TopicWords = dict[tuple[int, str], dict[str, float]]  # by topic id and language, their weights


class _Example(NamedTuple):
    negated_score: float
    group_id: str
    topic: int
    lang: str
    shown: dict[str, Any]
    passage: Passage | None


def corpus_facts(
    runner: Runner, model: TopicModel, output: Output, corpus: Output, shows_passages: bool
) -> CorpusFacts:
    documents = read_batches(
        runner, corpus, "documents", schemas.DOCUMENTS, *_SIDES.names, "tokens"
    )
    coherence = coherences(documents, model, model.vocabulary.languages)
    if not output.has("doc_topics"):
        return CorpusFacts(coherence, {})
    # A corpus without excerpts has the titles, and the other columns are then null.
    table = "excerpts" if corpus.has("excerpts") else "documents"
    articles = read_batches(runner, corpus, table, schemas.EXCERPTS)
    shared = runner.share((model.tokenizer, _topic_words(model), _candidates(output, articles)))
    found = articles.flat_map(partial(_examples, shared, shows_passages)).collect()
    examples: dict[int, Examples] = defaultdict(dict)
    quoted = defaultdict(list)
    for each in _chosen(found):
        examples[each.topic].setdefault(each.lang, []).append(each.shown)
        if each.passage:
            quoted[each.lang].append(each)
    for lang, chosen in quoted.items():
        passages = marked([each.passage for each in chosen if each.passage], lang, model.tokenizer)
        for each, pieces in zip(chosen, passages, strict=True):
            each.shown["passage"] = pieces
    return CorpusFacts(coherence, dict(examples))


def _chosen(found: Sequence[_Example]) -> Iterator[_Example]:
    """The best that repeat no other. Every topic gets its first before any gets its second.

    A topic whose passages are all taken keeps the title of its best article.
    """
    waiting = sorted(found, key=lambda x: (x.negated_score, x.group_id, x.lang, x.topic))
    groups: dict[tuple[int, str], set[str]] = defaultdict(set)
    quoted = Quoted()
    for turn in range(_EXAMPLES):
        for each in waiting:
            own = groups[each.topic, each.lang]
            is_wanted = len(own) == turn and each.group_id not in own
            if is_wanted and (not each.passage or quoted.admits(each.passage.all_words)):
                own.add(each.group_id)
                yield each
    for each in waiting:
        if not (own := groups[each.topic, each.lang]):
            own.add(each.group_id)
            yield each._replace(passage=None)


def _candidates(model: Output, articles: Batches) -> pa.RecordBatch:
    """For each topic and language, the articles of the groups in which the topic weighs most."""
    runner = articles.runner
    places = places_for(runner, _TOPICS_OF_GROUP * model.manifest["counts"]["groups"])
    mixtures = read_batches(runner, model, "doc_topics", schemas.GROUP_TOPICS).map(_heaviest)
    groups = by_key(mixtures, schemas.GROUP_TOPICS, ["group_id"], places)
    cells = groups.zip(by_key(articles, _SIDES, ["group_id"], places)).map(_cells).map(_best)
    return _best(joined(cells.collect(), _CANDIDATE))


def _heaviest(mixtures: pa.RecordBatch) -> pa.RecordBatch:
    lists = {x: pc.list_slice(mixtures[x], 0, _TOPICS_OF_GROUP) for x in ("topics", "weights")}
    return with_columns(mixtures, **lists)


def _cells(both: tuple[pa.RecordBatch, ...]) -> pa.RecordBatch:
    """Rows of `_CANDIDATE`: each side with each topic of its group."""
    mixtures, sides = both
    own = mixtures.take(pc.index_in(sides["group_id"], mixtures["group_id"]))
    rows = sides.take(own["topics"].value_parent_indices())
    return with_columns(rows, topics=own["topics"].flatten(), weights=own["weights"].flatten())


def _best(cells: pa.RecordBatch) -> pa.RecordBatch:
    order = np.argsort(keys := key_numbers(cells, "topics", "lang"))
    # Few cells can be among the best, and only those are sorted.
    starts = np.r_[0, np.cumsum(np.bincount(keys))]
    weights = np.asarray(cells["weights"])
    best, firsts = best_of_rows(weights[order], starts, _CANDIDATES)
    close = cells.filter(weights >= weights[order[best[firsts[1:] - 1]]][keys])
    rows, ranks = ranked_within(
        close, ["topics", "lang"], weights="descending", group_id="ascending"
    )
    return rows.filter(ranks < _CANDIDATES)


def _topic_words(model: TopicModel) -> TopicWords:
    words = {}
    for lang in model.vocabulary.languages:
        tops = model.top_words(lang, _MARKED_WORDS)
        for topic, (ids, shares) in zip(model.topic_ids.tolist(), tops, strict=True):
            own = model.vocabulary.words_of(lang).take(ids).to_pylist()
            words[topic, lang] = dict(zip(own, (shares**0.5).tolist(), strict=True))
    return words


def _examples(
    shared: Shared[tuple[Tokenizer, TopicWords, pa.RecordBatch]],
    shows_passages: bool,
    articles: pa.RecordBatch,
) -> Iterator[_Example]:
    tokenizer, topic_words, candidates = shared.value
    for lang in articles["lang"].unique().to_pylist():
        own = only(articles, lang=lang)
        wanted = only(candidates, lang=lang)
        places = pc.index_in(wanted["group_id"], own["group_id"])
        found = with_columns(own.take(places), topics=wanted["topics"], weights=wanted["weights"])
        rows = found.filter(places.is_valid()).to_pylist()
        passages: Sequence[Sequence[Passage | None]] = [[None]] * len(rows)
        if shows_passages and rows and rows[0]["text"] is not None:
            weights = [topic_words[row["topics"], lang] for row in rows]
            # An earlier release stored them unmasked.
            texts = masked(pa.array(row["text"] for row in rows)).to_pylist()
            passages = [*best_passages(texts, weights, lang, tokenizer)]
        for row, own_passages in zip(rows, passages, strict=True):
            example = {
                "title": masked((row["title"] or "").strip() or row["id"])[:_LONGEST_TITLE],
                "weight": round(row["weights"], 3),
                "url": _link(row),
                "passage": [],
            }
            for passage in own_passages:
                score = (passage.score if passage else 1) * row["weights"]
                yield _Example(-score, row["group_id"], row["topics"], lang, example, passage)


def _link(article: dict[str, Any]) -> str | None:
    """The row's own web address, or else that of a Wikipedia article."""
    url = article["url"] or ""
    if url.lower().startswith(("http://", "https://")) and len(url) <= _LONGEST_URL:
        return public_link(url)
    code = (article["wiki"] or "").removesuffix("wiki").replace("_", "-")
    is_wikipedia = code != article["wiki"] and code.replace("-", "").isalpha() and code.isascii()
    if is_wikipedia and article["title"] and (len(code.partition("-")[0]) <= 3 or code == "simple"):
        return f"https://{code}.wikipedia.org/wiki/{quote(article['title'].replace(' ', '_'))}"
    return None
