import numpy as np
import pytest
from helpers import write_model
from report_pages import MARKUP, report_of

from mlptm_spark.text.words.tokenizer import Tokenizer

SIX = {
    "ar": ["كتاب", "مدرسة"],
    "en": ["study", "mail", "various", "period"],
    "fr": ["œufs", "école", "aujourd", "hui"],
    "ja": ["京都", "大学"],
    "ko": ["문서", "하이퍼링크"],
    "ru": ["достопримечательность", "книга"],
}


@pytest.fixture(params=[(1280, "light"), (390, "dark")], ids=["desk", "dark phone"])
def on_each_screen(request, visit):
    """`visit`, which afterwards also checks that the page fits the screen."""
    width, scheme = request.param
    pages = []

    def opened(file, fragment="", **options):
        pages.append(visit(file, fragment, width, **options))
        pages[-1].emulate_media(color_scheme=scheme)
        return pages[-1]

    yield opened
    assert pages[-1].evaluate("document.documentElement.scrollWidth") <= width


@pytest.fixture(scope="session")
def six(tmp_path_factory):
    """Sixty topics in six languages, of which the largest has the lowest id.

    A language's word n of `SIX` is in topic n + 1. Topic 9 is English alone.
    """
    folder = tmp_path_factory.mktemp("six")
    counts = {}
    for lang, words in SIX.items():
        sizes = (200 - np.arange(60)) * ((np.arange(60) != 9) | (lang == "en"))
        own = {f"{lang}{k}x": size * np.eye(60)[k] for k, size in enumerate(sizes) if size}
        counts[lang] = own | {word: 0.4 * sizes * np.eye(60)[n + 1] for n, word in enumerate(words)}
        counts[lang][f"{lang}common"] = 0.2 * sizes
    counts["en"][MARKUP] = np.eye(60)[0]
    counts["ar"] |= {"".join(x): np.eye(60)[1] for x in zip("بتث", ["رسالة"] * 3, strict=True)}
    tokenizer = Tokenizer.create("auto", dict.fromkeys(SIX, ("the",)), stem=True)
    counts["en"]["running"] = np.eye(60)[7]
    counts["en"]["cities"] = np.eye(60)[8]
    return report_of(write_model(folder / "model", counts, tokenizer))
