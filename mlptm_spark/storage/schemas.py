"""The tables that users read, and the version of each kind of folder."""

import pyarrow as pa

_LATER_VERSIONS = {
    "checkpoint": 5,
    **dict.fromkeys(("classify", "cluster", "corpus", "index", "lexicon", "model"), 2),
    "search": 3,
    "trends": 2,
}


def format_version(folder_kind: str) -> int:
    """The version in which this release writes a kind of output. Every kind starts at 1."""
    return _LATER_VERSIONS.get(folder_kind, 1)


_TEXT = pa.string()
_DOCUMENT = [("lang", _TEXT), ("id", _TEXT), ("title", _TEXT)]
_WORD = [("lang", _TEXT), ("word_id", pa.int32()), ("word", _TEXT)]
_RANKED_WORD = [("lang", _TEXT), ("rank", pa.int32()), ("word", _TEXT)]
_MIXTURE = [("topics", pa.list_(pa.int32())), ("weights", pa.list_(pa.float64()))]
_TOKEN_COUNTS = [("known_tokens", pa.int32()), ("unknown_tokens", pa.int32())]

_TOKENS = [("tokens", pa.list_(pa.int32())), ("test_tokens", pa.list_(pa.int32()))]  # word ids
_LINES = ("line_lengths", pa.list_(pa.int32()))  # null with --test-tokens
DOCUMENTS = pa.schema([("group_id", _TEXT), ("split", _TEXT), *_DOCUMENT, *_TOKENS, _LINES])
VOCABULARY = pa.schema([*_WORD, ("count", pa.int64()), ("doc_count", pa.int64())])
SPELLED_VOCABULARY = pa.schema([*VOCABULARY, ("spelling", _TEXT), ("forms", pa.list_(_TEXT))])
EXCERPTS = pa.schema(
    [("group_id", _TEXT), *_DOCUMENT, ("url", _TEXT), ("wiki", _TEXT), ("text", _TEXT)]
)
PHRASES = pa.schema(
    [("lang", _TEXT), ("phrase", _TEXT), ("word_ids", pa.list_(pa.int32())), ("count", pa.int64())]
)
TOPIC_WORDS = pa.schema([*_WORD, ("topic", pa.int32()), ("count", pa.float64())])
TOPICS = pa.schema(
    [
        ("topic", pa.int32()),
        *((name, pa.float64()) for name in ("alpha", "tokens", "stability")),
        ("parent", pa.int32()),
    ]
)
SINGULAR_VALUES = pa.schema([("topic", pa.int32()), ("singular_value", pa.float64())])
WORD_WEIGHTS = pa.schema([*_WORD, ("weights", pa.list_(pa.float32()))])
TOPIC_TRANSLATIONS = pa.schema(
    [
        ("topic", pa.int32()),
        *(("source_word", _TEXT), ("target_word", _TEXT)),
        *(("count", pa.float32()), ("probability", pa.float32())),
    ]
)
WORD_ALIGNMENTS = pa.schema(
    [
        ("group_id", _TEXT),
        *(("line", pa.int32()), ("topic", pa.int32())),
        *(("source_words", pa.list_(_TEXT)), ("target_words", pa.list_(_TEXT))),
        ("links", pa.list_(pa.int32())),
    ]
)
GROUP_TOPICS = pa.schema([("group_id", _TEXT), *_MIXTURE])  # a model's table `doc_topics`
_PIVOT = [("lang", _TEXT), ("tokens", pa.int64()), ("share", pa.float64())]
GROUP_PIVOTS = pa.schema([("group_id", _TEXT), *_PIVOT])
TOPIC_PIVOTS = pa.schema([("topic", pa.int32()), *_PIVOT])
DRIFT = pa.schema(
    [
        ("topic", pa.int32()),
        ("change", _TEXT),
        ("similarity", pa.float64()),
        ("nearest_before", pa.int32()),
        ("share_before", pa.float64()),
        ("share", pa.float64()),
    ]
)
WITHHELD_SCORES = pa.schema(
    [("group_id", _TEXT), ("lang", _TEXT), ("tokens", pa.int64()), ("log_likelihood", pa.float64())]
)
# The table `doc_topics` of `infer`, for a model with mixtures and for one with other vectors.
DOCUMENT_TOPICS = pa.schema([*_DOCUMENT, *_MIXTURE, *_TOKEN_COUNTS])
DOCUMENT_VECTORS = pa.schema([*_DOCUMENT, ("vector", pa.list_(pa.float64())), *_TOKEN_COUNTS])
ASSIGNMENTS = pa.schema(  # what `transform` adds to a row
    [
        *(("topic", pa.int32()), ("label", _TEXT)),
        *(("weight", pa.float64()), ("fit", pa.float64())),
        *_MIXTURE,
    ]
)
REPORT_FACTS = pa.schema(
    [("topic", pa.int32()), ("coherence", pa.map_(_TEXT, pa.float64())), ("examples", _TEXT)]
)
STORED_FACTS = "report_facts"  # the table of a model that has left its corpus behind
OWN_LEXICON = "lexicon"  # a subfolder of a model that was saved from Python
# A model's tables that grow with its corpus.
TABLES_OF_GROUPS = ("doc_topics", "doc_pivots", "alignments", "withheld_scores")
TOP_WORDS = pa.schema(
    [
        ("topic", pa.int32()),
        *_RANKED_WORD,
        ("probability", pa.float64()),
        ("spelling", _TEXT),
        ("label", _TEXT),
    ]
)
TOPIC_LABELS = pa.schema(
    [("topic", pa.int32()), ("lang", _TEXT), ("label", _TEXT), ("phrases", pa.list_(_TEXT))]
)
FINDINGS = pa.schema(
    [
        ("kind", _TEXT),
        ("topic", pa.int32()),
        ("label", _TEXT),
        ("column", _TEXT),
        *(
            x
            for side in ("lower", "higher")
            for x in ((side, _TEXT), (f"{side}_share", pa.float64()))
        ),
        ("compared", _TEXT),  # the column of `lower` and `higher`
        ("value", _TEXT),  # of `column`, which causes a mix
        *(
            (f"{side}_{figure}", pa.float64())
            for figure in ("raw", "standardised", "of_value")
            for side in ("lower", "higher")
        ),
        *(("low", pa.float64()), ("high", pa.float64())),  # of the standardised difference
    ]
)
METRICS = pa.schema(
    [("model", _TEXT), ("metric", _TEXT), ("languages", _TEXT), ("value", pa.float64())]
)
COMPARISONS = pa.schema(
    [
        *((name, _TEXT) for name in ("metric", "languages", "first", "second")),
        ("documents", pa.int64()),
        ("better", _TEXT),
        ("p_value", pa.float64()),
    ]
)
COHERENCE = pa.schema(
    [("model", _TEXT), ("topic", pa.int32()), ("languages", _TEXT), ("npmi", pa.float64())]
)


_RANKED = [("rank", pa.int32()), ("score", pa.float64())]
_WORD_PAIR = [
    (f"{side}_{name}", _TEXT) for side in ("source", "target") for name in ("lang", "word")
]
DICTIONARY = pa.schema([*_WORD_PAIR, ("weight", pa.float32()), ("origin", _TEXT)])
LEXICON = pa.schema([*_WORD_PAIR, *_RANKED])
TRANSLATIONS = pa.schema([*_WORD_PAIR, ("weight", pa.float32())])
MATCHES = pa.schema(
    [
        ("source_id", _TEXT),
        ("target_id", _TEXT),
        *_RANKED,
        ("source_title", _TEXT),
        ("target_title", _TEXT),
        ("confidence", pa.float64()),
        ("source_lang", _TEXT),
        ("target_lang", _TEXT),
    ]
)
CLUSTERS = pa.schema([("lang", _TEXT), ("id", _TEXT), ("cluster", pa.int32()), ("title", _TEXT)])
CLUSTER_DOCUMENTS = pa.schema(
    [("lang", _TEXT), ("id", _TEXT), ("words", _TEXT), ("names", pa.list_(_TEXT))]
)
CLUSTER_WORDS = pa.schema([("cluster", pa.int32()), *_RANKED_WORD, ("weight", pa.float64())])
LABELS = pa.schema(
    [("lang", _TEXT), ("id", _TEXT), ("label", _TEXT), ("score", pa.float64()), ("title", _TEXT)]
)
CLASSIFIER = pa.schema([("label", _TEXT), ("feature", _TEXT), ("weight", pa.float32())])
RESULTS = pa.schema(
    [
        ("query_id", _TEXT),
        ("doc_id", _TEXT),
        *_RANKED,
        ("title", _TEXT),
        ("query_lang", _TEXT),
        ("doc_lang", _TEXT),
        ("searched_langs", pa.list_(_TEXT)),
    ]
)
# The tables of `index`.
INDEX_DOCUMENTS = pa.schema(
    [
        *_DOCUMENT,
        ("words", _TEXT),
        ("tokens", pa.int32()),
        ("topics", pa.list_(pa.int32())),
        ("weights", pa.list_(pa.float32())),
    ]
)
INDEX_WORDS = pa.schema(
    [
        ("lang", _TEXT),
        ("word", _TEXT),
        ("count", pa.int64()),
        ("unaccented", _TEXT),
        ("skeleton", _TEXT),
    ]
)
