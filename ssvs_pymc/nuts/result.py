"""Draws under a prior that shrinks coefficients and has no models to choose between."""

from ssvs_pymc.base_fit import BaseFit
from ssvs_pymc.results.report import SHOWN_TERMS, success_notes


class ShrinkageFit(BaseFit):
    """The result of `Regression.sample_nuts` under a horseshoe or the relaxed prior.

    `summary`, `save` and the methods that predict are those of `Fit`. There is no `log_bf`, and
    `pip` is the probability that a relaxed gamma is above 0.5.

    Attributes
    ----------
    idata : the draws as an `xarray.DataTree`, with the statistics of NUTS.
    regression : what was fitted.
    """

    has_models = False

    def __repr__(self) -> str:
        chains, draws = self.stored.shape
        table = self.summary().drop(columns=["term", "ess", "r_hat"])
        text = table.to_string(
            max_rows=SHOWN_TERMS, float_format="{:.3g}".format, index_names=False
        )
        headline = f"Fit under the {self.method} prior ({chains} chains of {draws:,} draws)"
        return "\n".join([headline, text, *success_notes(self.success)])
