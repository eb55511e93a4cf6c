"""Made the file in format-2/. It must run on the commit that added it.

PYTHONPATH=.:tests python tests/saved/make_format_2.py
"""

from pathlib import Path

from saved import answers
from saved.make_format_1 import RUN, about_table, freeze, simulate

import ssvs_pymc as ssvs

if __name__ == "__main__":
    folder, formula, data = Path(__file__).parent / "format-2", "y ~ a + b + f", simulate()
    folder.mkdir(exist_ok=True)
    fit = ssvs.Regression(formula, data).sample_nuts("relaxed", tune=200, **RUN)
    freeze("relaxed", fit, about_table(formula, data, {}), [answers.shrinkage], folder)
