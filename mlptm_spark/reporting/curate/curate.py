"""The `curate` job: a new model, in which topics are renamed, merged, split or hidden."""

from __future__ import annotations

from contextlib import suppress

from mlptm_spark.errors import InputError, NeedsSpark
from mlptm_spark.kinds.opening import open_model, open_topic_model
from mlptm_spark.model.curation import Curation, trained_topics
from mlptm_spark.model.encoder import Encoder
from mlptm_spark.model.model_folder import own_corpus
from mlptm_spark.reporting.curate.edits import Edited, Edits, edited, read_edits
from mlptm_spark.settings.presenting import CurateSettings
from mlptm_spark.storage import schemas
from mlptm_spark.storage.drafts import Draft, job_output
from mlptm_spark.storage.driver import Session
from mlptm_spark.storage.input_paths import find_one_file
from mlptm_spark.storage.locations import Location
from mlptm_spark.storage.manifests import COPY_AGAIN, Manifest, manifest_header
from mlptm_spark.storage.outputs import Output, find_output
from mlptm_spark.storage.paths import locate
from mlptm_spark.storage.sharing import note_corpus

# The tables that a merge or split writes anew, and what holds figures of the topics as they were.
_CHANGED_TABLES = (
    *("topic_words", "topics", "doc_topics", "topic_pivots", schemas.STORED_FACTS),
    *("withheld_scores", schemas.OWN_LEXICON),
)
_COMPARED_WORDS = 15
_LEAST_SAME_SHARE = 0.2


def curate(spark: Session, settings: CurateSettings) -> Manifest:
    """Write the edited model, and return its manifest. Local paths need no session."""
    model, output = open_model(spark, settings.model)
    file = find_one_file(spark, settings.edits, "--edits")
    edits = read_edits(file, model.vocabulary.languages)
    topics = set(model.topic_ids.tolist())
    next_topic = output.manifest.get("next_topic", max(topics) + 1)
    after = edited(Curation.of(output.manifest), edits, topics, next_topic, file)
    curation, merged, parts, gone = after
    if faults := output.faults():
        raise InputError(f"{faults[0]}. {COPY_AGAIN}")
    words = _words_of(model, edits.topics)
    _refuse_other_topics(find_output(locate(spark, settings.output)), edits, words, file)
    manifest = {x: own for x, own in output.manifest.items() if x not in ("curation", "edits")}
    with job_output(spark, settings, "model") as draft:
        for name in output.manifest["files"]:
            if not ((merged or parts) and name.partition("/")[0] in _CHANGED_TABLES):
                (draft.folder / name).write((output.folder / name).read())
        if merged or parts:
            manifest |= _reshaped(spark, settings, after, draft)
        with suppress(NeedsSpark):
            if corpus := own_corpus(spark, output, settings.corpus):
                note_corpus(locate(spark, settings.output), corpus.folder)
        made = {
            "inputs": manifest["inputs"] | draft.provenance["inputs"],
            "next_topic": next_topic + sum(map(len, parts.values())),
            "edits": {
                "merged": len(merged),
                "split": {str(topic): ids for topic, ids in parts.items()},
                "gone": gone,
                "digest": edits.digest,
                "words": words,
            },
        }
        return draft.finish(manifest | manifest_header("model") | made | curation.manifest_entry())


def _reshaped(spark: Session, settings: CurateSettings, after: Edited, draft: Draft) -> Manifest:
    """Write the tables that merges and splits change, and return the manifest's new entries."""
    # These load the sampler.
    from mlptm_spark.reporting.curate.reshaping import write_reshaped
    from mlptm_spark.reporting.curate.splitting import split_topic

    model, output = open_topic_model(spark, settings.model, "A split" if after.parts else "A merge")
    corpus = own_corpus(spark, output, settings.corpus) if after.parts else None
    splits = {}
    for topic, ids in after.parts.items():
        if corpus is None:
            raise InputError(
                f"A split needs the corpus that {settings.model} was trained on, which is gone or "
                "has changed. If it has moved, give it as --corpus."
            )
        members = [topic, *(x for x, heir in after.merged.items() if heir == topic)]
        splits[topic] = split_topic(model, output, corpus, members, ids)
    entries = write_reshaped(model, output, after.merged, splits, after.curation, draft)
    return entries | {"trained_topics": trained_topics(output.manifest)}


def _words_of(model: Encoder, topics: set[int]) -> dict[str, list[str]]:
    """By id, the top words of the first language."""
    lang = model.vocabulary.languages[0]
    tops = zip(model.topic_ids.tolist(), model.top_words(lang, _COMPARED_WORDS), strict=True)
    words = model.vocabulary.words_of(lang)
    return {str(x): words.take(ids).to_pylist() for x, (ids, _) in tops if x in topics}


def _refuse_other_topics(
    replaced: Output | None, edits: Edits, words: dict[str, list[str]], file: Location
) -> None:
    """A model that is trained anew gives the same ids to other topics."""
    earlier = replaced.manifest.get("edits", {}) if replaced else {}
    if not replaced or earlier.get("digest") != edits.digest:
        return
    for topic in sorted(words.keys() & earlier["words"].keys()):
        before = earlier["words"][topic]
        if len({*before} & {*words[topic]}) < _LEAST_SAME_SHARE * len(before):
            raise InputError(
                f"{file} was written for another model: its topic {topic} was "
                f"{' '.join(before[:4])}, and now is {' '.join(words[topic][:4])}. "
                f"Correct the ids or, to apply the edits all the same, delete {replaced.folder}."
            )


def summary(result: Manifest) -> str:
    curation = Curation.of(result)
    lines = [
        f"{result['topics']:,} topics: {len(curation.labels):,} have your labels, and "
        f"{len(curation.hidden):,} are hidden."
    ]
    changes = [f"{merged:,} went into others"] if (merged := result["edits"]["merged"]) else []
    for topic, ids in result["edits"].get("split", {}).items():
        changes.append(f"topic {topic} became {', '.join(map(str, ids))}")
    if changes:
        lines.append(
            f"{'; '.join(changes).capitalize()}, so make the model's lexicons, indexes and "
            "classifiers again."
        )
    if gone := result["edits"]["gone"]:
        lines.append(f"Edits of topics that are gone: {', '.join(map(str, gone))}.")
    return "\n".join(lines)
