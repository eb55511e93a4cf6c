"""The same regression under priors that NUTS can sample, and a comparison of the samplers."""

from ssvs_pymc.nuts.comparison import compare_samplers
from ssvs_pymc.nuts.result import ShrinkageFit
from ssvs_pymc.nuts.sampling import sample_nuts

__all__ = ["ShrinkageFit", "compare_samplers", "sample_nuts"]
