"""Opening a saved fit."""

import os
from collections.abc import Mapping
from typing import Any

from ssvs_pymc.fit import Fit
from ssvs_pymc.nuts.result import ShrinkageFit
from ssvs_pymc.regression import Regression
from ssvs_pymc.saving.file import Kinds, read_result


def load(
    path: str | os.PathLike[str], context: Mapping[str, Any] | None = None
) -> Fit | ShrinkageFit:
    """Open a file written by `Fit.save` or `ShrinkageFit.save`, as the same kind of fit.

    Parameters
    ----------
    path : the file. It is checked for damage, read whole and closed.
    context : the user's own functions that the formula calls, by name. Only prediction needs them,
        and NumPy's and formulaic's need not be given.
    """
    return read_result(path, context, Kinds(Regression, Fit, ShrinkageFit))
