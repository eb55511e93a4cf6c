"""The plots show the fit's own numbers, fit their figures, and leave users' text alone."""

import io
import subprocess
import sys

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba

import ssvs_pymc as ssvs

QUIET = {"random_seed": 1, "progressbar": False}
NAMES = [
    "cost $ in $\\bad{",
    "_hidden",
    "~tilde",
    "a" * 90 + "1" + "z" * 90,
    "a" * 90 + "2" + "z" * 90,
]
OF_INDICATORS = ["inclusion", "models", "model_size", "running_inclusion", "jointness"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def reg():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 5)) * [100, 1, 1, 1, 1], columns=NAMES)
    return ssvs.Regression.from_arrays(X, X @ [0.02, -1, 0.45, 0, 0] + rng.normal(size=80))


@pytest.fixture(scope="module")
def fit(reg):
    return reg.sample(**QUIET)


@pytest.fixture(scope="module")
def wide():
    gamma = np.random.default_rng(0).random((2, 200, 5000)) < 0.9 / np.arange(1, 5001)
    return ssvs.Fit.from_gamma(gamma, ssvs.BetaBinomial(1, 5000))


@pytest.fixture(scope="module")
def labelled():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 4))
    y = np.where(X[:, 0] + rng.logistic(size=120) > 0, "cheap", "over $5^^ to $9")
    return ssvs.Regression.from_arrays(X, y, likelihood="logistic").sample(**QUIET)


def rows_of(plot):
    return [label.get_text() for label in plot.get_viz("plot").get_yticklabels()]


def assert_whole(plot):
    """It renders, and nothing hangs over the edge of the figure."""
    assert isinstance(plot, az.PlotCollection)
    figure = plot.get_viz("figure")
    figure.savefig(io.BytesIO(), format="raw")
    drawn, size = figure.get_tightbbox(), figure.get_size_inches()
    assert (drawn.min > -0.02).all()
    assert (drawn.max < size + 0.02).all()
    assert size.max() < 16


@pytest.mark.parametrize("name", [*OF_INDICATORS, "coefficients", "prior", "sensitivity"])
def test_every_plot_draws_awkward_names_for_sampled_and_exact_fits(reg, fit, name):
    assert_whole(getattr(ssvs, f"plot_{name}")(fit))
    with plt.style.context("arviz-variat"):
        assert_whole(getattr(reg.exact(**QUIET), f"plot_{name}")())


@pytest.mark.parametrize("name", OF_INDICATORS)
def test_draws_of_5000_indicators_stay_readable(wide, name):
    plot = getattr(wide, f"plot_{name}")()
    assert_whole(plot)
    assert all(len(ax.get_yticks()) <= 30 for ax in plot.get_viz("figure").axes)


@pytest.mark.parametrize("name", ["coefficients", "prior", "sensitivity"])
def test_plots_say_what_bare_indicators_lack(wide, name):
    with pytest.raises(ValueError, match=r"no coefficients|only the fit of a Regression"):
        getattr(wide, f"plot_{name}")()


def test_inclusion_shows_the_probabilities_under_their_names(fit):
    plot = fit.plot_inclusion()
    widths = [bar.get_width() for bar in plot.get_viz("plot").patches]
    np.testing.assert_allclose(widths, fit.pip.sort_values(ascending=False))
    assert rows_of(plot)[:3] == NAMES[:3]
    assert len(set(rows_of(plot))) == 5
    assert max(map(len, rows_of(plot))) <= 40


def test_a_cut_list_says_so_and_manhattan_shows_all(wide):
    assert "30 of 5,000" in wide.plot_inclusion().get_viz("plot").get_xlabel()
    ax = wide.plot_inclusion(kind="manhattan").get_viz("plot")
    assert len(ax.collections[-1].get_offsets()) == 5000
    assert ax.texts[0].get_text() == "x0"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"var_names": "~tilde"}, ["~tilde"]),
        ({"var_names": ["~_hidden"], "max_terms": 2}, [NAMES[0], "~tilde"]),
        ({"var_names": ["hid", "$"], "filter_vars": "like"}, NAMES[:2]),
        ({"var_names": "^_", "filter_vars": "regex"}, ["_hidden"]),
    ],
)
def test_terms_are_chosen_as_in_arviz(fit, options, expected):
    assert rows_of(fit.plot_inclusion(**options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"var_names": "_hiden"}, "Did you mean '_hidden'"),
        ({"filter_vars": "glob"}, "filter_vars must be"),
        ({"kind": "pie"}, "no kind named"),
        ({"max_terms": 0}, "max_terms must be"),
    ],
)
def test_bad_options_are_refused_before_a_figure_opens(fit, options, message):
    with pytest.raises(ValueError, match=message):
        fit.plot_inclusion(**options)
    assert not plt.get_fignums()


def test_the_map_of_models_has_their_signs_and_probabilities(fit):
    mesh, top = fit.plot_models(count=4).get_viz("plot").collections[0], fit.top_models(4)
    np.testing.assert_allclose(np.diff(mesh.get_coordinates()[0, :, 0]), top["probability"])
    expected = [[1] * 4, [-1] * 4, [int(NAMES[2] in terms) for terms in top["terms"]]]
    assert mesh.get_array().filled(0)[:3].tolist() == expected


def test_coefficients_are_split_into_slab_and_spike(reg, fit):
    def circles(**options):
        return fit.plot_coefficients(**options).get_viz("plot").collections[-2:]

    (slab, spike), posterior = circles(standardize=False), fit.idata["posterior"]
    weak = posterior["beta"].to_numpy()[..., 2][posterior["gamma"].to_numpy()[..., 2] == 1]
    assert slab.get_offsets()[2, 0] == pytest.approx(np.median(weak))
    share = spike.get_sizes()[2] / (spike.get_sizes()[2] + slab.get_sizes()[2])
    assert share == pytest.approx(1 - fit.pip.iloc[2])
    ratio = circles()[0].get_offsets()[0, 0] / slab.get_offsets()[0, 0]
    assert ratio == pytest.approx(reg.design.rows.X[:, 0].std(ddof=1))


def test_running_estimates_end_at_the_chains_means(wide):
    lines = wide.plot_running_inclusion(var_names="x1").get_viz("plot").lines
    means = wide.idata["posterior"]["gamma"].sel(term="x1").mean("draw")
    np.testing.assert_allclose([line.get_ydata()[-1] for line in lines[:2]], means)


def test_families_mark_a_bound_as_a_bound(fit, wide):
    assert_whole(fit.plot_families({NAMES[0]: ssvs.has(NAMES[0]), "_not": ~ssvs.has(NAMES[0])}))
    table = wide.compare_families({"few": ssvs.size(at_most=40), "many": ssvs.size(at_least=41)})
    left, right = ssvs.plot_families(wide, table).get_viz("figure").axes
    np.testing.assert_allclose([bar.get_width() for bar in left.patches], table["posterior"])
    assert [text.get_text().startswith("≤") for text in right.texts[:2]] == [False, True]


def test_the_prior_marks_the_crossing_and_the_tipping_point(reg):
    ax = reg.plot_prior(var_names="_hidden").get_viz("plot")
    lines = {line.get_label(): line for line in ax.lines}
    x, y = lines["Equal density"].get_xydata()[0]
    for name in ("Spike", "Slab"):
        assert np.interp(x, *lines[name].get_data()) == pytest.approx(y, rel=0.02)
    tipping = reg.tipping_points().loc["_hidden", "tipping_effect"]
    assert lines["Tipping point"].get_xdata()[0] == pytest.approx(tipping)
    assert_whole(reg.with_priors(ssvs.PointMass()).plot_prior())
    with pytest.raises(ValueError, match="depends on the model"):
        reg.with_priors(ssvs.GPrior()).plot_prior()


def test_plots_use_the_given_axes_and_the_current_style(fit):
    with plt.style.context("arviz-vibrant"):
        figure, ax = plt.subplots()
        assert fit.plot_model_size(ax=ax).get_viz("figure") is figure
    assert ax.patches[0].get_facecolor() == to_rgba("#008b92")
    assert len(plt.get_fignums()) == 1


def test_importing_the_package_leaves_the_plotting_libraries_alone():
    code = "import sys, ssvs_pymc; print({'matplotlib', 'arviz_plots'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", [*OF_INDICATORS, "coefficients", "prior", "families"])
def test_every_plot_names_the_success_as_plain_text(labelled, name):
    families = [{"in": ssvs.has("x0"), "out": ~ssvs.has("x0")}] if name == "families" else []
    plot = getattr(labelled, f"plot_{name}")(*families)
    assert_whole(plot)
    texts = [text.get_text() for text in plot.get_viz("figure").findobj(plt.Text)]
    assert any(text.endswith("Success: y = 'over $5^^ to $9'") for text in texts)
