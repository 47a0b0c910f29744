"""The two ways in which `cluster` builds a dendrogram.

Both return the merges, as `linkage` describes them, and how many to make for the best
silhouette.
"""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from mlptm_spark.applications.cluster import complete_linkage
from mlptm_spark.applications.cluster.cuts import GRANULARITIES, choose_cut
from mlptm_spark.applications.cluster.earlier_events import SortedDocuments
from mlptm_spark.applications.cluster.linkage import Linkage, fully_merged
from mlptm_spark.applications.cluster.neighbour_graph import neighbour_graph
from mlptm_spark.applications.cluster.spread_linkage import average_linkage
from mlptm_spark.applications.common.bundles import NumberedBlock
from mlptm_spark.applications.common.embedding import DocumentEmbedder, encode_counts
from mlptm_spark.engine.runner import Dataset, Shared
from mlptm_spark.errors import InputError
from mlptm_spark.model.encoder import Encoder, require_mixtures
from mlptm_spark.text.words.tokenizer import Tokenizer
from mlptm_spark.vectors.words import count_words


def by_average_linkage(
    documents: SortedDocuments,
    earlier_events: np.ndarray,
    embedder: Shared[DocumentEmbedder],
    all_pairs: bool,
) -> tuple[np.ndarray, int]:
    """`--method auto`. The first merges make the earlier events."""
    size = len(earlier_events)
    start = Linkage(earlier_events)
    if not documents.new:
        return fully_merged(start.finish(csr_array((1, 1))), size), start.given_merges
    graph = neighbour_graph(embedder, documents.new, documents.earlier, all_pairs)
    dendrograms = [
        average_linkage(graph.edges, number, Linkage(earlier_events), documents.new_count)
        for number in range(len(GRANULARITIES))
    ]
    collections = documents.collections
    _, codes = np.unique([each.lang for each in collections], return_inverse=True)
    languages = np.repeat(np.int16(codes), [each.counts["documents"] for each in collections])
    merges, merge_count = choose_cut(dendrograms, graph.samples, languages, start.given_merges)
    return fully_merged(merges, size), merge_count


def by_complete_linkage(
    blocks: Dataset[NumberedBlock], size: int, model: Encoder, method: str, names_given: bool
) -> tuple[np.ndarray, int]:
    """The paper's methods `topics`, `names` and `topics+names`, wholly on the driver."""
    if size > complete_linkage.MAX_DOCUMENTS:
        raise InputError(
            f"--method {method} compares all pairs at once, and takes at most "
            f"{complete_linkage.MAX_DOCUMENTS:,} documents, not {size:,}. "
            "The method auto has no such limit."
        )
    parts = blocks.collect()
    langs = [part.lang for part in parts for _ in part.numbers]
    table = pa.concat_batches([part.documents for part in parts])
    words = [text.split() for text in table["words"].to_pylist()]
    distances = np.zeros((size, size))
    if "names" in method:
        names = _names(model.tokenizer, langs, table, words, names_given)
        distances = complete_linkage.name_distances(names)
        for number, own in enumerate(names):  # as in the paper, topics see no names
            parts_of_names = set(" ".join(own).split())
            words[number] = [word for word in words[number] if word not in parts_of_names]
    if "topics" in method:
        texts = pa.array(map(" ".join, words))
        counts = ((part.lang, count_words(texts.take(part.numbers))) for part in parts)
        mixtures = np.vstack([encode_counts(model, lang, own) for lang, own in counts])
        mixtures[~mixtures.any(axis=1)] = require_mixtures(model, "--method topics").prior_mixture
        distances = np.maximum(distances, complete_linkage.topic_distances(mixtures))
    merges = complete_linkage.complete_linkage(distances)
    return merges, int(complete_linkage.silhouettes(distances, merges).argmax())


def _names(
    tokenizer: Tokenizer,
    langs: list[str],
    table: pa.RecordBatch,
    words: list[list[str]],
    names_given: bool,
) -> list[list[str]]:
    """Each document's names: those of --names-column, or else its shared capitalized words."""
    if names_given:
        given = zip(langs, table["values"].to_pylist(), strict=True)
        return [[tokenizer.spelling(name, lang) for name in names] for lang, names in given]
    shared = complete_linkage.shared_names(tokenizer, langs, table["text"].to_pylist(), words)
    if not shared:
        raise InputError(
            "No capitalized word is shared by the languages. Give the names with --names-column."
        )
    return [[word for word in own if word in shared] for own in words]
