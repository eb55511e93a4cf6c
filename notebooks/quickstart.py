"""Which baseline measurements predict the progress of diabetes? Data: Efron et al. (2004)."""

from sklearn.datasets import load_diabetes

import ssvs_pymc as ssvs

data = load_diabetes(as_frame=True, scaled=False).frame
fit = ssvs.Regression("target ~ .", data).sample(random_seed=1)
print(fit, fit.top_models(3)[["terms", "probability", "mcse"]].round(4), sep="\n\n")

fit.plot_inclusion().savefig("inclusion.png", dpi=150)
print("\nThe plot is in inclusion.png.")
