#!/usr/bin/env python3
"""Set up `.venv` with the package, and with Java if this machine has none. Then, as asked:

sample            run the pipeline on the sample wiki
setup             add the tools for development
test [ARGUMENTS]  add them, and run pytest
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / "bin" / "python"
OLDEST_PYTHON = (3, 11)

FIND_JAVA = "from mlptm_spark.engine.spark.java import java_home; java_home()"
INSTALL_JAVA = """
import asyncio, sys, rattler

async def install():
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], ["openjdk 17.*"], virtual_packages=machine)
    await rattler.install(packages, sys.prefix + "/jdk", show_progress=False)

asyncio.run(install())
"""


def step(doing: str, *command: object) -> None:
    print(f"{doing} ...", file=sys.stderr)
    if subprocess.run([str(part) for part in command], cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit(f"{doing} failed: see the message above.")


def pip_install(doing: str, *requirement: str) -> None:
    step(doing, PYTHON, "-m", "pip", "install", "--quiet", "-c", "constraints.txt", *requirement)


def set_up(with_tools: bool) -> None:
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    wanted = hashlib.sha256(pins + bytes(ROOT)).hexdigest()
    stamps = [ENVIRONMENT / name for name in ("installed", "tools-installed")][: 1 + with_tools]
    if not all(stamp.exists() and stamp.read_text() == wanted for stamp in stamps):
        step("Creating .venv", sys.executable, "-m", "venv", ENVIRONMENT)
        installing = "Installing mlptm-spark, Spark and numba"
        pip_install(installing, "--no-compile", "-e", ".[dev]" if with_tools else ".")
        if with_tools:  # the sample imports too little of the libraries for this to pay
            # Sooner than pip's own compiling, which takes one core and includes their tests.
            compiling = [PYTHON, "-W", "ignore", "-m", "compileall", "-qq", "-j0", "-x", "/tests?/"]
            subprocess.run([*map(str, compiling), str(ENVIRONMENT / "lib")], check=False)
        for stamp in stamps:
            stamp.write_text(wanted)
    if subprocess.run([PYTHON, "-c", FIND_JAVA], capture_output=True).returncode:
        pip_install("No usable Java was found. Installing a conda client", "py-rattler")
        step("Installing OpenJDK 17 from conda-forge into .venv/jdk", PYTHON, "-c", INSTALL_JAVA)


def main() -> None:
    commands = {
        "setup": [],
        "sample": [str(PYTHON.with_name("mlptm")), "run", "conf/sample.toml"],
        "test": [str(PYTHON), "-m", "pytest", "-n2", "--dist=loadfile", "--no-loadscope-reorder"],
    }
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"mlptm-spark needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    set_up(with_tools=sys.argv[1] != "sample")
    if command := commands[sys.argv[1]]:
        os.chdir(ROOT)
        os.execv(command[0], command + sys.argv[2:])


if __name__ == "__main__":
    main()
