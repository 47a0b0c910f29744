import os
import sys
from pathlib import Path

import nbformat
from helpers import ROOT
from nbclient import NotebookClient

NOTEBOOK = ROOT / "examples/topics.ipynb"


def test_the_notebook_runs_without_java(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("import sys; print('pyspark' in sys.modules)"))
    variables = os.environ | {"PATH": str(Path(sys.executable).parent), "JAVA_HOME": str(tmp_path)}
    variables |= {name: str(tmp_path) for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR")}
    client = NotebookClient(notebook, resources={"metadata": {"path": NOTEBOOK.parent}})
    client.execute(env=variables)
    *shown, last = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    pages = [output.get("data", {}).get("text/html", "") for output in shown]
    assert last["text"].strip() == "False"
    assert sum("<iframe" in page for page in pages) == 2
    assert any("<th>label</th>" in page and "battery" in page for page in pages)
    assert any("application/vnd.bokehjs_exec.v0+json" in x.get("data", {}) for x in shown)
