"""The code and the recipes of docs/from-r.md."""

import re
from pathlib import Path

TEXT = (Path(__file__).parents[2] / "docs" / "from-r.md").read_text()


def run():
    """The names that the page's Python defines."""
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL):
        exec(block, names)
    return names


def recipes(function):
    """The arguments of `Regression` by those of an R function, as text."""
    table = TEXT.partition(f"| `{function}` | `Regression` |\n")[2].partition("\n\n")[0]
    return dict(re.findall(r"^\| `(.*)` \| `(.*)` \|$", table, re.MULTILINE))
