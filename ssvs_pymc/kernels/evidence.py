"""The evidence of given models, by Gram-Schmidt on their columns.

Orthogonalising the columns themselves, not their Gram matrix, keeps the residual accurate however
good the fit is.
"""

import math

from ssvs_pymc.common.arrays import Floats, Ints
from ssvs_pymc.kernels.jit import entry
from ssvs_pymc.kernels.lanes import LANES, load, splat, store, total
from ssvs_pymc.kernels.linear import DEPENDENT


@entry
def fit_models(
    columns: Floats,
    members: Ints,
    bounds: Ints,
    response: Floats,
    spike: Floats,
    variances: Floats,
    ridged: bool,
    work: Floats,
    out: Floats,
) -> None:
    """The (3, model) `out` gets the log determinant of y's covariance, `rss` and `rank`.

    Model i holds `members[bounds[i, 0]:bounds[i, 1]]`, rows of `columns`. With `ridged` the
    covariance is diag(variances[i] + spike) + A_S A_S', and `rss` its quadratic form in y. Without,
    that is of least squares. `rank` counts the members that the earlier ones do not determine.
    `work` has a row for each member and one for y, each long enough for a column and as many
    numbers again as there are members.
    """
    log_det, rss, rank = out[0], out[1], out[2]
    height, stride = columns.shape[1], work.shape[1]
    for model in range(len(bounds)):
        first, count = bounds[model, 0], bounds[model, 1] - bounds[model, 0]
        logs = splat(0.0)
        for at in range(0, height, LANES):
            log_spread = math.log(variances[model] + load(spike, at))
            weight = math.exp(-0.5 * log_spread)
            logs += log_spread
            for which in range(count):
                values = load(columns, members[first + which] * height + at)
                store(work, which * stride + at, weight * values)
            store(work, count * stride + at, weight * load(response, at))
        for which in range(count + 1):
            for at in range(height, height + count, LANES):
                store(work, which * stride + at, splat(0.0))
        log_det[model] = total(logs)

        for which in range(count + 1):
            # The prior's rows form an identity, so each column reaches one row further down.
            length = height
            if ridged:
                length += min(which + 1, count)
                if which < count:
                    work[which, height + which] = 1.0
            start, sums = which * stride, splat(0.0)
            for at in range(0, length, LANES):
                sums += load(work, start + at) * load(work, start + at)
            rss[model] = norm = total(sums)
            if which == count:
                break
            if norm <= DEPENDENT:
                continue
            rank[model] += 1
            log_det[model] += math.log(norm)
            for later in range((which + 1) * stride, (count + 1) * stride, stride):
                sums = splat(0.0)
                for at in range(0, length, LANES):
                    sums += load(work, start + at) * load(work, later + at)
                factor = total(sums) / norm
                for at in range(0, length, LANES):
                    store(
                        work, later + at, load(work, later + at) - factor * load(work, start + at)
                    )
