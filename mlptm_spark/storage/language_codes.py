"""One language has several codes, such as zh_CN and zh-CN. A job uses its model's."""

from collections.abc import Collection
from typing import Any, TypeVar

from mlptm_spark.settings.base import Settings, split_language
from mlptm_spark.text.languages.codes import standard_code

AnySettings = TypeVar("AnySettings", bound=Settings)


def matching_code(lang: str, known: Collection[str]) -> str:
    """The known code of the same language, or else the code as it is."""
    if lang in known:
        return lang
    return next((code for code in known if standard_code(code) == standard_code(lang)), lang)


def with_known_codes(settings: AnySettings, known: Collection[str]) -> AnySettings:
    """With every language code spelled as among the known ones."""

    def with_known_code(entry: str) -> str:
        lang, path = split_language(entry)
        return f"{matching_code(lang, known)}={path}" if lang else entry

    changed: dict[str, Any] = {}
    for name, value in settings:
        usage = settings.usage(name)
        if usage.role == "files" and isinstance(value, dict):
            changed[name] = {}
            for lang, paths in value.items():
                changed[name].setdefault(matching_code(lang, known), []).extend(paths)
        elif usage.role == "files" and isinstance(value, list):
            changed[name] = list(map(with_known_code, value))
        elif usage.metavar == "LANG" and isinstance(value, str):
            changed[name] = matching_code(value, known)
    update = {name: new for name, new in changed.items() if new != getattr(settings, name)}
    return settings.model_copy(update=update)
