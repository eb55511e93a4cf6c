"""What users of R and its relatives write in a formula, and what to write here instead."""

import re

from ssvs_pymc.design.formula.syntax import QUOTED

_TRIALS = "Make the successes the response, and pass the number of attempts as trials="
_FUNCTIONS = {
    r"cbind|prop|proportion": f"{_TRIALS}, with likelihood='logistic'",
    r"offset": "Take it out of the formula, and pass its values, or a column of them, as offset=",
    r"(as[._])?(factor|ordered)|as\.character": "For a factor, write C(), as in C(g)",
    r"relevel": "For a factor's reference level, write C(g, Treatment('level'))",
    r"interaction": "For the combinations of two factors, write a:b",
    r"ns|rcs": "For a natural spline, write cr(x, df=4)",
    r"s|te": "For a smooth term, write a basis such as bs(x, df=5)",
    r"if_?else": "Write np.where(condition, a, b)",
    r"pmin|pmax": "Write np.minimum or np.maximum",
    r"cut": "Write pd.cut, with the edges of the bins",
    r"c": "Write a list, as in [1, 2]",
    r"as\.(numeric|integer|double)": "Numbers and booleans need no conversion: write I()",
    r"mean|median|sd|var": "Write a method, as in x.mean() or x.std()",
    r"is\.na": "Missing values never reach a formula: add such a column to the data",
    r"xor": "Write (a > 0) != (b > 0)",
}
_SYNTAX = {
    r"%in%": "for %in%, write g in ['a', 'b']",
    r"%%": "for %%, write %",
    r"&&|\|\|": "for && and ||, write & and |",
    r"!(?!=)": "for !, write ~, as in ~(a > 0)",
    r"\$": "name a column alone, without its table and $",
}


def refuse_foreign_function(function: str, text: str) -> None:
    for names, remedy in _FUNCTIONS.items():
        if re.fullmatch(names, function):
            raise ValueError(
                f"There is no function named {function!r}, which {text} calls. {remedy}."
            )


def foreign_syntax(text: str) -> str | None:
    """The remedy for code that Python can't read, if it looks like R's."""
    bare = re.sub(QUOTED, "", text)
    return next((remedy for signs, remedy in _SYNTAX.items() if re.search(signs, bare)), None)
