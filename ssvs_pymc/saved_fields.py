"""The records of a saved file, and their fields. These lists are the format, not the live classes.

Changing one needs a new format number, a migration, and a new file in tests/saved/.
"""

from typing import Any

SAVED_FIELDS = {
    "Design": ("terms", "constant", "formula", "outcome", "encoder"),
    "Terms": ("names", "columns", "term_of_column", "parents"),
    "Outcome": ("name", "kind", "labels", "sources"),
    "FormulaEncoder": ("response", "plain", "variables", "blocks", "order"),
    "MatrixEncoder": ("names", "named", "kept"),
    "Variable": ("expression", "names", "levels", "contrasts"),
    "Block": ("name", "parts", "every_level", "picks", "start", "cells"),
    "Expression": ("name", "columns", "code", "memory", "by_row"),
    "Memory": ("constants", "states", "foreign"),
    "Rows": ("X", "y", "weights", "offset", "trials"),
    "Scatter": ("count", "total_weight", "log_weights", "mean", "factor"),
    "Scales": ("spike", "slab", "nu", "lam", "mixed", "mixing", "correlation"),
    "ZellnerSlab": ("t", "stretch", "hyperprior"),
    "Bernoulli": ("p", "expected_size", "max_size"),
    "BetaBinomial": ("a", "b", "expected_size", "max_size"),
}


def saved_values(record: object) -> dict[str, Any]:
    kind = type(record).__name__
    if kind not in SAVED_FIELDS:
        raise TypeError(f"A {kind} can't be saved.")
    return {name: getattr(record, name) for name in SAVED_FIELDS[kind]}
