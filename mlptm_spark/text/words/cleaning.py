"""What must be mended before a text is split at spaces: markup, quoted mail and broken words."""

import re
from functools import cache, partial
from typing import Any

import pyarrow as pa

from mlptm_spark.text import masking
from mlptm_spark.text.hints import changed_where
from mlptm_spark.text.html.fragments import without_html
from mlptm_spark.text.words import line_ends, mail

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

_HTML_HINT = "<[a-zA-Z/!?]|&[a-zA-Z#]"
_MARKUP_HINT = "|".join((_HTML_HINT, _MARKDOWN_HINT, line_ends.ESCAPE_HINT, mail.HINT))
_BREAK_HINT = "|".join((_SOFT_HYPHEN, _MENTION_HINT, line_ends.WRAP_HINT))


def clean(text: str, rules: int) -> str:
    """By that version of the tokenizer's rules, which is 3 or later."""
    if rules < 5:
        return _without_soft_breaks(without_html(text, ends_unseen=False))
    return _without_mentions_and_breaks(masking.without_credentials(_without_markup(text)))


def clean_all(texts: pa.Array, rules: int) -> pa.Array:
    """`clean` for many texts, of which most need nothing."""
    if rules < 5:
        return changed_where(texts, f"{_HTML_HINT}|{_SOFT_HYPHEN}", partial(clean, rules=rules))
    plain = masking.all_without_credentials(changed_where(texts, _MARKUP_HINT, _without_markup))
    return changed_where(plain, _BREAK_HINT, _without_mentions_and_breaks)


def _without_markup(text: str) -> str:
    marked_up = mail.own_text(line_ends.unescaped(text))
    if "]" in marked_up and _MARKDOWN_LINK.search(marked_up):
        marked_up = markdown_as_html(marked_up)
    text = without_html(marked_up, ends_unseen=True)
    return text if text == marked_up else mail.own_text(text)


def _without_mentions_and_breaks(text: str) -> str:
    if "@" in text or "u/" in text:
        text = _MENTION.sub(" ", text)
    return line_ends.unwrapped(_without_soft_breaks(text))


def markdown_as_html(text: str) -> str:
    return str(_markdown().render(text))


def _without_soft_breaks(text: str) -> str:
    return _BROKEN_WORD.sub("", text) if _SOFT_HYPHEN in text else text


@cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    # An indented line is more often prose than code.
    return MarkdownIt("commonmark").enable("table").disable("code")
