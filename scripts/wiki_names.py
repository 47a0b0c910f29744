"""Write mlptm_spark/text/wiki/wiki_names.json from MediaWiki's languages/messages folder.

python scripts/wiki_names.py MEDIAWIKI/languages/messages
"""

import json
import re
import sys
from pathlib import Path

TARGET = Path(__file__).parent.parent / "mlptm_spark/text/wiki/wiki_names.json"
FRAMES = ("thumbnail", "framed")


def own_names(source: str) -> dict[str, list[str]]:
    def namespace(constant: str) -> list[str]:
        name = re.findall(rf"\b{constant}\s*=>\s*'([^']+)'", source)
        return name + re.findall(rf"'([^']+)'\s*=>\s*{constant}\b", source)

    words = {
        key: [word for word in re.findall(r"'([^']+)'", listed) if not re.search(r"\d", word)]
        for key, listed in re.findall(r"'img_(\w+)'\s*=>\s*\[(.*?)\]", source, re.DOTALL)
    }
    fallback = re.search(r"^\$fallback = '([^']+)'", source, re.MULTILINE)
    return {
        "fallback": fallback[1].replace(",", " ").split() if fallback else [],
        "file": namespace("NS_FILE"),
        "category": namespace("NS_CATEGORY"),
        "frame": [word for key in FRAMES for word in words.pop(key, [])],
        "option": [word for listed in words.values() for word in listed],
    }


def main() -> None:
    languages = {
        file.stem.removeprefix("Messages").lower().replace("_", "-"): own_names(file.read_text())
        for file in sorted(Path(sys.argv[1]).glob("Messages*.php"))
    }
    lines = []
    for code, names in languages.items():
        lists = {
            kind: sorted({word.replace("_", " ").casefold() for word in words})
            for kind, words in names.items()
            if words
        }
        lines.append(f'"{code}": {json.dumps(lists, ensure_ascii=False)}')
    TARGET.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
