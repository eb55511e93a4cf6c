"""Made the files in format-1/. It must run on commit 132f3f6, whose output they freeze.

PYTHONPATH=<a checkout of 132f3f6>:tests python tests/saved/make_format_1.py
"""

import itertools
import json
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pymc as pm
from saved import answers
from scipy import sparse
from scipy.special import expit

import ssvs_pymc as ssvs

FOLDER = Path(__file__).parent / "format-1"
RUN = {"draws": 100, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
ROWS = 60
NEW_ROWS = 3
KINDS = (answers.stored, answers.derived, answers.evidences)


def simulate():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(ROWS, 3)).round(3), columns=list("abc"))
    signal = 0.8 * data["a"] + 0.25 * data["b"]
    data["f"] = list("uvw") * (ROWS // 3)
    data["offset"] = rng.uniform(-0.5, 0.5, ROWS).round(3)
    data["trials"] = rng.integers(1, 6, ROWS)
    data["frequency"] = rng.integers(1, 4, ROWS)
    data["precision"] = rng.uniform(0.5, 1.5, ROWS).round(3)
    data["survey"] = rng.uniform(2, 6, ROWS).round(3)
    data["y"] = signal + data["offset"] + rng.standard_t(5, ROWS)
    data["successes"] = rng.binomial(data["trials"], expit(signal + data["offset"]))
    data["count"] = rng.poisson(np.exp(signal + data["offset"]) * rng.gamma(4, 1 / 4, ROWS))
    data["ill"] = rng.binomial(1, expit(signal))
    data["group"] = np.where(data["ill"], "case", "control")
    return data


def freeze(name, fit, question, kinds=KINDS, folder=FOLDER):
    fit.save(folder / f"{name}.nc")
    loaded = ssvs.load(folder / f"{name}.nc")
    expected = {"question": question}
    for kind in kinds:
        found = kind(loaded, question)
        expected[kind.__name__] = {key: np.asarray(own).tolist() for key, own in found.items()}
    (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


def about_table(formula, data, options):
    new = data.head(NEW_ROWS)
    given = {
        name: new[options[name]].tolist()
        for name in ("weights", "offset", "trials")
        if name in options
    }
    y = new[formula.split(" ~")[0]].tolist()
    return {"new": new.to_dict("list"), "y": y, "given": given, "term": "b"}


def about_arrays(X, y, term):
    return {"new": X[:NEW_ROWS].tolist(), "y": y[:NEW_ROWS].tolist(), "given": {}, "term": term}


def freeze_formula(name, formula, data, **options):
    fit = ssvs.Regression(formula, data, **options).sample(**RUN)
    freeze(name, fit, about_table(formula, data, options))


def freeze_likelihoods(data):
    counted = {"offset": "offset", "weights": "frequency"}
    for name, response, options in [
        ("gaussian", "y", {"offset": "offset", "weights": "precision"}),
        ("student_t", "y", {"offset": "offset", "weights": "precision"}),
        ("logistic", "successes", counted | {"trials": "trials"}),
        ("probit", "successes", counted | {"trials": "trials"}),
        ("poisson", "count", counted),
        ("negative_binomial", "count", counted),
    ]:
        freeze_formula(name, f"{response} ~ a + b + f", data, likelihood=name, **options)
    freeze_formula("text-labels", "group ~ a + b + c", data, likelihood="logistic")
    freeze_formula(
        "survey-weights", "ill ~ a + b + c", data, likelihood="logistic", weights="survey"
    )
    cells = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=list("abc"))
    ill = np.array([0, 0, 3, 6, 3, 6, 6, 9])
    table = pd.concat([cells.assign(y=1, w=ill), cells.assign(y=0, w=20 - ill)]).query("w > 0")
    table = table.reset_index(drop=True)
    freeze_formula("frequency-table", "y ~ a*b*c", table, likelihood="logistic", weights="w")


def freeze_priors(data):
    for name, options in {
        "general-r": {"prior": ssvs.GeorgeMcCulloch(R="design")},
        "mixture-of-g": {"prior": ssvs.ZellnerSiow()},
        "robust": {"prior": ssvs.Robust(), "always": "a"},
        "bernoulli-expected-size": {"model_prior": ssvs.Bernoulli(expected_size=3)},
        "bernoulli-small-size": {"model_prior": ssvs.Bernoulli(expected_size=2)},
        "beta-binomial-expected-size": {"model_prior": ssvs.BetaBinomial(expected_size=3)},
        "beta-binomial-small-size": {"model_prior": ssvs.BetaBinomial(expected_size=2)},
    }.items():
        freeze_formula(name, "y ~ (a + b + f)**2", data, **options)
    overlapping = ssvs.Regression("y ~ a + bs(a, df=4) + b", data, prior=ssvs.GPrior())
    freeze("overlap-exact", overlapping.exact(**RUN), {}, [answers.stored])
    freeze("overlap-sampled", overlapping.sample(**RUN), {}, [answers.stored])


def freeze_formulas(data):
    whole = data.assign(j=data["trials"] - 3, k=data["frequency"] - 2)
    freeze_formula("unbracketed-and", "y ~ a + b + I(j > 0 & k < 1)", whole)
    freeze_formula("self-interaction", "y ~ a:a + b", data)


def freeze_containers(data):
    X, y = data[["a", "b", "c", "offset"]].to_numpy(), data["y"].to_numpy()
    grouped = ssvs.Regression.from_arrays(X, y, groups={"pair": [1, 3]})
    freeze("arrays-with-groups", grouped.sample(**RUN), about_arrays(X, y, "pair"))
    thinned = np.where(abs(X) > 0.4, X, 0)
    fit = ssvs.Regression.from_arrays(sparse.csr_array(thinned), y).sample(**RUN)
    freeze("sparse-rows", fit, about_arrays(thinned, y, "x1"))
    fit = ssvs.Regression("y ~ a + b + f", dd.from_pandas(data, npartitions=3)).sample(**RUN)
    assert not fit.regression.design.has_rows
    freeze("dask", fit, about_table("y ~ a + b + f", data, {}))

    rng = np.random.default_rng(1)
    X = rng.integers(-1, 2, (20, 510)).astype(float)
    y = 3 * X[:, 0] + 2 * X[:, 1] + 0.3 * rng.normal(size=20)
    with mock.patch("ssvs_pymc.regression.MOST_STORED_CELLS", 100):
        wide = ssvs.Regression.from_arrays(X, y, prior=ssvs.PointMass())
        fit = wide.sample(**RUN | {"draws": 15})
    assert "all_terms" in fit.idata.children
    freeze("sparse-draws", fit, about_arrays(X, y, "x1"))


def freeze_other_samplers(data):
    with pm.Model() as model:
        mean = pm.Normal("intercept", 0, 10) + ssvs.spike_slab("beta", data[["a", "b", "f"]])
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=data["y"])
        idata = pm.sample(tune=200, **RUN)
    freeze("own-model", ssvs.Fit.from_idata(idata, model, "beta"), {"term": "b"})

    prior = ssvs.GeorgeMcCulloch.semiautomatic(1, 10)
    fit = ssvs.Regression("y ~ a + b + f", data, prior=prior).sample_nuts(
        "marginal", tune=200, **RUN
    )
    freeze("marginal-nuts", fit, about_table("y ~ a + b + f", data, {}))

    gamma = np.random.default_rng(2).random((2, 100, 3)) < [0.9, 0.5, 0.1]
    bare = ssvs.Fit.from_gamma(gamma, ssvs.BetaBinomial(), list("abc"))
    freeze("bare-indicators", bare, {"term": "b"})


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for part in (
        freeze_likelihoods,
        freeze_priors,
        freeze_formulas,
        freeze_containers,
        freeze_other_samplers,
    ):
        part(simulate())
