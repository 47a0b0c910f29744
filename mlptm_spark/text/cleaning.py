"""What must be mended before a text is split at spaces: markup, quoted mail and broken words."""

import re
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlptm_spark.text import line_ends, mail, masking
from mlptm_spark.text.html_fragments import without_html

_SOFT_HYPHEN = "\N{SOFT HYPHEN}"
_BROKEN_WORD = re.compile(rf"{_SOFT_HYPHEN}[ \t]*+[\r\n\f\x85\u2028]\s*+")
# A link's target, in its place or defined on a line of its own. `a[i](x)` is none.
_MARKDOWN_HINT = r"\]\([^)\s]*[./#]|(?m:^ {0,3}\[[^\]\n]{1,99}\]: *[^\s]*[./#][^\s])"
_MARKDOWN_LINK = re.compile(_MARKDOWN_HINT.replace("]*", "]{0,999}"))
# A user's name as Twitter, Mastodon, Slack and Reddit write it, and the mark of a retweet.
_MENTION = re.compile(
    r"(?:\bRT:? *+)?(?<![\w.@/+-])(?:@\w[\w.@-]{0,80}+(?:\|[\w .-]{1,40}>)?|/?u/[\w-]{3,20}+):?",
    re.ASCII,
)
_MENTION_HINT = r"(?:^|[^\w.@+-])(?:@|u/)\w"

# Only a text with one of these signs is cleaned. Arrow finds them far faster than Python could.
_SIGNS_IN_RULES_3 = f"<[a-zA-Z/!?]|&[a-zA-Z#]|{_SOFT_HYPHEN}"
_SIGNS = "|".join(
    (_SIGNS_IN_RULES_3, _MARKDOWN_HINT, _MENTION_HINT, line_ends.HINT, mail.HINT, masking.HINT)
)


def clean(text: str, rules: int) -> str:
    """By that version of the tokenizer's rules, which is 3 or later."""
    if rules < 5:
        return _without_soft_breaks(without_html(text, ends_unseen=False))
    marked_up = mail.own_text(line_ends.unescaped(text))
    if "]" in marked_up and _MARKDOWN_LINK.search(marked_up):
        marked_up = markdown_as_html(marked_up)
    if (text := without_html(marked_up, ends_unseen=True)) != marked_up:
        text = mail.own_text(text)
    text = masking.without_credentials(text)
    if "@" in text or "u/" in text:
        text = _MENTION.sub(" ", text)
    return line_ends.unwrapped(_without_soft_breaks(text))


def clean_all(texts: pa.Array, rules: int) -> pa.Array:
    """`clean` for many texts, of which most need nothing."""
    signs = _SIGNS if rules > 4 else _SIGNS_IN_RULES_3
    selected = np.asarray(pc.match_substring_regex(texts, signs).fill_null(False))
    if not selected.any():
        return texts
    cleaned = [clean(text, rules) for text in texts.filter(selected).to_pylist()]
    return pc.replace_with_mask(texts, pa.array(selected), pa.array(cleaned, texts.type))


def markdown_as_html(text: str) -> str:
    return str(_markdown().render(text))


def _without_soft_breaks(text: str) -> str:
    return _BROKEN_WORD.sub("", text) if _SOFT_HYPHEN in text else text


@cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    # An indented line is more often prose than code.
    return MarkdownIt("commonmark").enable("table").disable("code")
