"""What people call the two columns of a table of pairs, such as `fr_id` and `en_id`."""

import re

from mlptm_spark.text.languages.codes import CODES_OF_NAMES, standard_code

SOURCE = "source"
TARGET = "target"
EITHER = "either"

# Words in a column's name that say nothing of its role.
_FILLERS = set("id ids word words term doc document article text page mot wort palabra".split())
_ROLES = {
    **dict.fromkeys(("source", "src", "query"), SOURCE),
    **dict.fromkeys(("target", "tgt", "trg", "translation", "counterpart", "match"), TARGET),
    **dict.fromkeys(("cible", "traduction", "übersetzung", "traducción"), TARGET),
}


def role_of(name: str, source_lang: str, target_lang: str | None) -> str | None:
    """SOURCE, TARGET, EITHER for a name such as `id`, or None for any other text."""
    parts = re.split(r"[_ .()-]+", name.strip("() "))
    if not (rest := "-".join(part for part in parts if part not in _FILLERS)):
        return EITHER if name else None
    code = standard_code(CODES_OF_NAMES.get(rest, rest))
    for role, lang in ((SOURCE, source_lang), (TARGET, target_lang)):
        if lang and code in (standard_code(lang), standard_code(lang).partition("-")[0]):
            return role
    return _ROLES.get(rest)


def pair_columns(names: list[str], source_lang: str, target_lang: str) -> tuple[int, int] | None:
    """The places of the source's and the target's column, or None if the names are no header."""
    roles = [role_of(name, source_lang, target_lang) for name in names]
    if TARGET not in roles:
        return (0, 1) if len(names) > 1 and names[0] in ("source_id", "source_word") else None
    source = next((role for role in (SOURCE, EITHER) if role in roles), None)
    return (roles.index(source), roles.index(TARGET)) if source else None
