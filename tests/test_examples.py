"""The code in the manual, the README and the notebooks runs. Select with `pytest -m examples`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if BLOCK.search(page.read_text())
]

pytestmark = pytest.mark.examples


@pytest.mark.filterwarnings("error::ssvs_pymc.SamplingWarning")
@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, page.name, "exec"), names)
    plt.close("all")
    assert any("ssvs" in name.lower() for name in names), "a page imports what it uses"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_has_its_outputs_and_runs(path, tmp_path):
    import nbclient
    import nbformat

    def kinds_of_output(notebook):
        return {output.output_type for cell in notebook.cells for output in cell.get("outputs", [])}

    notebook = nbformat.read(path, as_version=4)
    assert "display_data" in kinds_of_output(notebook)
    assert "site-packages" not in path.read_text()
    nbclient.execute(notebook, cwd=tmp_path, timeout=900)
    assert "error" not in kinds_of_output(notebook)
