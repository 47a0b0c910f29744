"""What must be mended before a text is split at spaces: markup, quoted mail and broken words."""

import re
from functools import cache, partial
from typing import Any

from mlptm_spark.text import masking
from mlptm_spark.text.hints import Texts, changed_again, changed_where, narrowed
from mlptm_spark.text.html.fragments import without_html
from mlptm_spark.text.words import line_ends, mail

_SOFT_HYPHEN = "\N{SOFT HYPHEN}"
_BROKEN_WORD = re.compile(rf"{_SOFT_HYPHEN}[ \t]*+[\r\n\f\x85\u2028]\s*+")
# A link's target, in its place or defined on a line of its own. `a[i](x)` is none.
_MARKDOWN_HINT = r"\]\([^)\s]*[./#]|(?m:^ {0,3}\[[^\]\n]+\]: *[^\s]*[./#][^\s])"
_MARKDOWN_LINK = re.compile(_MARKDOWN_HINT.replace("]*", "]{0,999}").replace("]+", "]{1,99}"))
# A user's name as Twitter, Mastodon, Slack and Reddit write it, and the mark of a retweet.
_MENTION = re.compile(
    r"(?:\bRT:? *+)?(?<![\w.@/+-])(?:@\w[\w.@-]{0,80}+(?:\|[\w .-]{1,40}>)?|/?u/[\w-]{3,20}+):?",
    re.ASCII,
)
_MENTION_HINT = r"(?:^|[^\w.@+-])(?:@|u/)\w"

_HTML_HINT = "<[a-zA-Z/!?]|&[a-zA-Z#]"
_BEFORE_HTML_HINT = "|".join((_MARKDOWN_HINT, line_ends.ESCAPE_HINT, mail.HINT))
_MARKUP_HINT = f"{_HTML_HINT}|{_BEFORE_HTML_HINT}"
_BREAK_HINT = "|".join((_SOFT_HYPHEN, _MENTION_HINT, line_ends.WRAP_HINT))


def clean(texts: Texts, rules: int) -> Texts:
    """By that version of the tokenizer's rules, which is 3 or later."""
    if rules < 5:
        plain = changed_where(texts, _HTML_HINT, partial(without_html, ends_unseen=False))
        return changed_where(plain, _SOFT_HYPHEN, _without_soft_breaks)
    plain = masking.without_credentials(narrowed(texts, _MARKUP_HINT, _without_markup))
    return changed_where(plain, _BREAK_HINT, _without_mentions_and_breaks)


def _without_markup(texts: Texts) -> Texts:
    marked_up = changed_where(texts, _BEFORE_HTML_HINT, _own_as_html)
    plain = changed_where(marked_up, _HTML_HINT, partial(without_html, ends_unseen=True))
    return changed_again(plain, marked_up, _own_texts)


def _own_texts(texts: Texts) -> Texts:
    return changed_where(texts, mail.HINT, mail.own_text)


def _own_as_html(text: str) -> str:
    own = mail.own_text(line_ends.unescaped(text))
    return markdown_as_html(own) if "]" in own and _MARKDOWN_LINK.search(own) else own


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
