"""One corpus of English, French, Spanish and Japanese, joined from three sets of pairs."""

import zlib
from pathlib import Path

from data_files import Document, read_documents, split_file, write_documents
from tasks import Tasks

PARTNERS = ("fr", "es", "ja")  # each shares groups with English only
FOUR_LANGUAGES = ("en", *PARTNERS)
_TUNING_ONE_IN = 6


def articles(data: Path, lang: str, partners: tuple[str, ...] = PARTNERS) -> list[Document]:
    """A language's training articles. Each id starts with its set's second language."""
    return [
        document | {"id": f"{partner}-{document['id']}"}
        for partner in partners
        if lang in ("en", partner)
        for document in read_documents(split_file(data / f"wikipedia/en-{partner}", "train", lang))
    ]


def is_for_tuning(document: Document) -> bool:
    return zlib.crc32(document["id"].encode()) % _TUNING_ONE_IN == 0


def model_and_lexicon(tasks: Tasks, for_tuning: bool = False) -> dict[str, Path]:
    """As the options that the applications take. A model for tuning lacks the tuning articles."""
    name = "tuning" if for_tuning else "four"
    corpus = tasks.work / f"corpus-{name}"
    if not corpus.exists():
        inputs = {lang: tasks.work / f"texts-{name}/{lang}.jsonl.gz" for lang in FOUR_LANGUAGES}
        for lang, file in inputs.items():
            found = articles(tasks.data, lang)
            write_documents(file, (x for x in found if not (for_tuning and is_for_tuning(x))))
        tasks.job("prepare", corpus.name, input=inputs)
    model = tasks.model(f"model-{name}", corpus, topics=400)
    lexicon = tasks.work / f"lexicon-{name}"
    if not lexicon.exists():
        tasks.job("lexicon", lexicon.name, model=model, corpus=corpus)
    return {"model": model, "lexicon": lexicon}
