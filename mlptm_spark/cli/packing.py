"""Pack this Python, mlptm-spark and what it needs, as installed, for `spark-submit --archives`.

Executors then run the driver's very versions, and need no Python of their own. They need the same
processor family, and a Linux whose C library is no older than this machine's.
"""

import argparse
import io
import re
import subprocess
import sys
import sysconfig
import tarfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import mlptm_spark

_FROM_SPARK = {"pyspark", "py4j"}  # it gives executors its own
_PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
_PACKAGES = Path("lib", _PYTHON, "site-packages")
_STANDARD_LIBRARY = Path(sys.platlibdir, _PYTHON)
_NATIVE_LIBRARIES = Path("native")
_UNUSED_FOLDERS = re.compile(
    r"site-packages|dist-packages|test|idlelib|tkinter|ensurepip|config-.*"
)
_C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|util|resolv)\.so|ld-")  # the node's own is used
_LAUNCHER = f"""#!/bin/sh
home=$(cd "$(dirname "$0")/.." && pwd -P)
export PYTHONHOME="$home" PYTHONNOUSERSITE=1
export LD_LIBRARY_PATH="$home/{_NATIVE_LIBRARIES}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
exec "$home/bin/{_PYTHON}" "$@"
"""
# Debian's Python looks for packages in a folder of another name.
_SITE_CUSTOMIZATION = f"import site, sys\nsite.addsitedir(sys.prefix + '/{_PACKAGES}')\n"


def pack(output: Path, level: int = 1, python: Path | None = None) -> None:
    """With `python`, the archive links to that interpreter, and has none of its own."""
    files = {_PACKAGES / place: file for place, file in _package_files().items()}
    output.parent.mkdir(parents=True, exist_ok=True)
    # Spark unpacks a plain .tar in Java, which keeps neither links nor permissions.
    with tarfile.open(output, "w:gz", compresslevel=level, dereference=True) as archive:
        if python:
            link = tarfile.TarInfo("bin/python")
            link.type = tarfile.SYMTYPE
            link.linkname = str(python)
            archive.addfile(link)
            settings = f"home = {python.parent}\ninclude-system-site-packages = false\n"
            _add_text(archive, "pyvenv.cfg", settings)
        else:
            files |= _interpreter_files()
            _add_text(archive, "bin/python", _LAUNCHER, mode=0o755)
            _add_text(archive, f"{_STANDARD_LIBRARY}/sitecustomize.py", _SITE_CUSTOMIZATION)
        for place, file in sorted(files.items()):
            archive.add(file, str(place))


def _add_text(archive: tarfile.TarFile, name: str, text: str, mode: int = 0o644) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(text.encode())
    entry.mode = mode
    archive.addfile(entry, io.BytesIO(text.encode()))


def _needed(name: str, seen: set[str]) -> Iterator[metadata.Distribution]:
    if (name := canonicalize_name(name)) not in seen:
        seen.add(name)
        yield (distribution := metadata.distribution(name))
        for requirement in map(Requirement, distribution.requires or []):
            extra = "analysers" if any(metadata.distributions(name=requirement.name)) else ""
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                yield from _needed(requirement.name, seen)


def _package_files() -> dict[Path, Path]:
    """By their place in site-packages. An editable install lists no code, so ours is added."""
    package = Path(mlptm_spark.__file__).parent
    found = {file.relative_to(package.parent): file for file in package.rglob("*")}
    for distribution in _needed("mlptm-spark", set(_FROM_SPARK)):
        if distribution.files is None:
            sys.exit(f"{distribution.name} lists no files. Install it with pip.")
        is_ours = distribution.name == "mlptm-spark"
        found |= {
            Path(file): Path(file.locate())
            for file in distribution.files
            if ".." not in file.parts and not (is_ours and file.suffix == ".pth")
        }
    return _with_compiled({x: file for x, file in found.items() if "tests" not in x.parts[:-1]})


def _interpreter_files() -> dict[Path, Path]:
    """By their place in the archive: the program, its standard library, and what those link to."""
    library = Path(sysconfig.get_path("stdlib"))
    places = (file.relative_to(library) for file in _standard_files(library))
    found = _with_compiled({_STANDARD_LIBRARY / place: library / place for place in places})
    program = Path(sys.executable).resolve()
    modules = [file for file in found.values() if file.suffix == ".so" and "_tk" not in file.name]
    linked = {_NATIVE_LIBRARIES / x.name: x for x in _linked_libraries([program, *modules])}
    return found | linked | {Path("bin", _PYTHON): program}


def _standard_files(library: Path) -> Iterator[Path]:
    for entry in library.iterdir():
        if entry.name != "sitecustomize.py" and not _UNUSED_FOLDERS.fullmatch(entry.name):
            yield from (file for file in (entry, *entry.rglob("*")) if file.suffix != ".pyc")


def _linked_libraries(binaries: Iterable[Path]) -> set[Path]:
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    found = map(Path, re.findall(r"=> (/.*) \(0x", listing))
    return {file for file in found if not _C_LIBRARY.match(file.name)}


def _with_compiled(files: dict[Path, Path]) -> dict[Path, Path]:
    """The files that exist, and their compiled forms, which spare every worker the compiling."""
    compiled = {
        Path(cache_from_source(str(place))): Path(cache_from_source(str(file)))
        for place, file in files.items()
        if place.suffix == ".py"
    }
    return {place: file for place, file in (files | compiled).items() if file.is_file()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a .tar.gz file")
    parser.add_argument(
        "--level", type=int, choices=range(10), default=1, help="of gzip (default: 1)"
    )
    parser.add_argument(
        "--python",
        type=Path,
        help="pack no interpreter, and link to the one at this path on the nodes",
    )
    options = parser.parse_args()
    if not options.output.name.endswith((".tar.gz", ".tgz")):
        parser.error("Spark unpacks by the name's ending: give .tar.gz")
    # Only on Linux is an interpreter packed. Elsewhere the nodes must have this one.
    python = options.python or (None if sys.platform == "linux" else Path(sys.executable).resolve())
    try:
        pack(options.output, options.level, python)
    except OSError as error:
        sys.exit(f"{error.filename or options.output}: {error.strerror}.")
    size = options.output.stat().st_size / 1e6
    needs = f"for nodes that have {python}" if python else f"with {_PYTHON}"
    print(f"{options.output}: {size:,.0f} MB, {needs}")
