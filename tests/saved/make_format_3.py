"""Made the file in format-3/. It must run on the commit that added it.

PYTHONPATH=.:tests python tests/saved/make_format_3.py
"""

from pathlib import Path

from saved.make_format_1 import RUN, about_table, freeze, simulate

import ssvs_pymc as ssvs

if __name__ == "__main__":
    folder, formula, data = Path(__file__).parent / "format-3", "y ~ a * f + b + c", simulate()
    folder.mkdir(exist_ok=True)
    fit = ssvs.Regression(formula, data).sample(**RUN)
    freeze("learned-default", fit, about_table(formula, data, {}), folder=folder)
