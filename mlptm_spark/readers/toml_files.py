"""A user's TOML file."""

import tomllib
from typing import Any

from mlptm_spark.errors import InputError
from mlptm_spark.storage.locations import Location

_LARGEST = 10 << 20  # bytes


def read_toml(file: Location, name: str) -> dict[str, Any]:
    """`name` is the file's in a message."""
    try:
        content = file.read(_LARGEST + 1)
        if len(content) > _LARGEST:
            raise InputError(f"{name} is larger than {_LARGEST >> 20} MB. Is it the right file?")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 at byte {error.start}. Save it so.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None
