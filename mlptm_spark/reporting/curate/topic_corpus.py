"""The tokens of one topic, as a corpus of their own."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from mlptm_spark.corpus.withholding import TRAIN
from mlptm_spark.model.topic_model import TopicModel
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import Manifest
from mlptm_spark.storage.outputs import Output
from mlptm_spark.storage.provenance import fingerprint
from mlptm_spark.strings.tokens import Tokens

_LEAST_WEIGHT = 0.01  # a group with less of the topic has hardly more than its prior
_WEIGHTS_AT_ONCE = 2_000_000  # documents times topics


def weights_of(mixtures: pa.Table, topic_ids: np.ndarray) -> csr_array:
    """Rows of `doc_topics` as (groups, topics)."""
    topics, weights = (mixtures[name].combine_chunks() for name in ("topics", "weights"))
    columns = np.searchsorted(topic_ids, topics.flatten())
    cells = (np.asarray(topics.value_parent_indices()), columns)
    return csr_array((np.asarray(weights.flatten()), cells), shape=(len(mixtures), len(topic_ids)))


def topic_sides(model: TopicModel, output: Output, corpus: Output, is_own: np.ndarray) -> pa.Table:
    """`group_id`, `lang` and `tokens` of the training documents, with only the topic's tokens.

    The topic is those of the model's that `is_own` marks, since merges may be making it. Each token
    is drawn by its chance of having the topic.
    """
    ids = []
    matrices = []
    for part in output.parts("doc_topics"):
        weights = weights_of(part, model.topic_ids)
        rows = np.flatnonzero(weights @ is_own >= _LEAST_WEIGHT)
        ids.append(part["group_id"].combine_chunks().take(rows))
        matrices.append(weights[rows])
    group_ids = pa.concat_arrays(ids)
    mixtures = vstack(matrices, format="csr")
    names = ["group_id", "lang", "tokens"]
    random = np.random.default_rng(0)
    found = [pa.schema(map(schemas.DOCUMENTS.field, names)).empty_table()]
    for table in corpus.parts("documents", names):
        table = table.append_column("row", pc.index_in(table["group_id"], group_ids))
        found += _drawn(model, table.filter(pc.field("row").is_valid()), mixtures, is_own, random)
    return pa.concat_tables(x.cast(found[0].schema) for x in found)


def _drawn(
    model: TopicModel,
    documents: pa.Table,
    mixtures: csr_array,
    is_own: np.ndarray,
    random: np.random.Generator,
) -> Iterator[pa.Table]:
    for lang in model.vocabulary.languages:
        own = documents.filter(pc.field("lang") == lang)
        for sides in own.to_batches(max(1, _WEIGHTS_AT_ONCE // len(is_own))):
            counts = Tokens.of_lists(sides["tokens"], len(model.vocabulary.words_of(lang))).counts()
            whole = mixtures[np.asarray(sides["row"])].toarray().astype(np.float32)
            part, both = (
                model.token_probabilities(lang, counts, x) for x in (whole * is_own, whole)
            )
            shares = np.repeat(whole @ is_own / whole.sum(axis=1), np.diff(counts.indptr))
            kept = random.binomial(counts.data.astype(int), np.clip(shares * part / both, 0, 1))
            starts = np.r_[0, np.cumsum(kept)][counts.indptr].astype(np.int32)
            tokens = pa.ListArray.from_arrays(starts, np.repeat(counts.indices, kept))
            drawn = pa.table(
                {"group_id": sides["group_id"], "lang": sides["lang"], "tokens": tokens}
            )
            yield drawn.filter(np.diff(starts) > 0)


def write_corpus(
    sides: pa.Table, model: TopicModel, corpus: Output, folder: Location
) -> np.ndarray:
    """As much of a corpus as `train` reads. Returns each of its words' index in the model."""
    vocabulary = model.vocabulary
    draft = Draft(folder, "corpus")
    indices = []
    languages: Manifest = {}
    present = sides["lang"].unique().to_pylist()
    for part, lang in enumerate(x for x in vocabulary.languages if x in present):
        own = sides.filter(pc.field("lang") == lang)
        tokens = own["tokens"].combine_chunks()
        ids, new_ids, counts = np.unique(tokens.flatten(), return_inverse=True, return_counts=True)
        indices.append(vocabulary.span(lang).start + ids)
        documents = {
            "group_id": own["group_id"],
            "split": pa.repeat(TRAIN, len(own)),
            "lang": own["lang"],
            "tokens": pa.ListArray.from_arrays(tokens.offsets, new_ids.astype(np.int32)),
        }
        draft.write_table("documents", pa.table(documents), part)
        langs, _, words = vocabulary.columns_of(indices[-1])
        columns = [langs, np.arange(len(ids)), words, counts, counts]
        draft.write_table("vocabulary", pa.table(columns, schema=schemas.VOCABULARY), part)
        kept = {"articles": len(own), "tokens": len(new_ids), "test_articles": 0, "test_tokens": 0}
        languages[lang] = {"kept": kept}
    totals = {"languages": languages, "groups": {TRAIN: len(sides["group_id"].unique())}}
    draft.finish(
        {
            "languages": list(languages),
            "tokenizer": corpus.manifest["tokenizer"],
            "settings": {"min_languages": 1, "test_tokens": 0},
            "counts": totals,
            "fingerprint": fingerprint(corpus.manifest["fingerprint"], totals),
        }
    )
    return np.concatenate(indices)
