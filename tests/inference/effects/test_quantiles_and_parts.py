"""Quantiles as values of a column, ratios, and the parts of a two-part model."""

import numpy as np
import pytest
from catalogue import simulate
from numpy.testing import assert_allclose
from scipy.special import expit

import polytome as pt

DATA = simulate()
NAMES, SHARES = ["min", "q1", "median", "p90", "max"], [0, 0.25, 0.5, 0.9, 1]


@pytest.mark.parametrize("weight_type", [None, "frequency", "sampling"])
@pytest.mark.parametrize("streamed", [False, True])
def test_quantiles_honour_weights(weight_type, streamed, tmp_path):
    for number, rows in enumerate((DATA[:150], DATA[150:])):
        rows.to_parquet(tmp_path / f"{number}.parquet")
    options = {"weights": weight_type and "copies", "weight_type": weight_type, "memory": 1 if streamed else None}
    fit = pt.binary("event ~ x + f", tmp_path, **options)
    values = DATA.x.repeat(DATA.copies if weight_type else 1)
    wanted = np.quantile(values, [*SHARES, 0.75], method="inverted_cdf" if weight_type == "sampling" else "linear")
    assert_allclose(fit.predictions(at={"x": NAMES}).x, wanted[:-1])
    across = fit.marginal_effects("x", change=(wanted[1], wanted[-1]))
    assert_allclose(fit.marginal_effects(change="iqr").estimate[0], across.estimate[0])


def test_a_level_called_median_is_that_level():
    fit = pt.binary("event ~ f", DATA.assign(f=DATA.f.astype(str).replace("b", "median")))
    assert_allclose(fit.predictions(at={"f": "median"}).estimate, DATA.event[DATA.f == "b"].mean())


def test_a_poisson_ratio_is_the_rate_ratio():
    fit = pt.poisson("count ~ x + f", DATA)
    columns = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]
    assert_allclose(fit.marginal_effects(compare="ratio")[columns], fit.coef(exponentiate=True)[columns][1:])
    with pytest.raises(pt.OptionError, match="Give a step"):
        fit.marginal_effects("x", change="derivative", compare="ratio")
    with pytest.raises(pt.OptionError, match="above zero"):
        pt.linear("I(x - 9) ~ f", DATA).marginal_effects(compare="ratio")


@pytest.mark.parametrize("model", [pt.hurdle, pt.zero_inflated])
@pytest.mark.parametrize("distribution", ["poisson", "negbin"])
def test_the_parts_multiply_to_the_mean(model, distribution):
    fit = model("padded ~ x + f", DATA, zero="z", dist=distribution)
    zero, count = (fit.predict(kind=kind) for kind in ("zero", "count"))
    assert_allclose((1 - zero) * count, fit.predict())
    intercept, slope = fit.coef().query("equation == 'zero'").estimate
    assert_allclose(fit.predict(kind="positive") if model is pt.hurdle else zero, expit(intercept + slope * DATA.z))
    for kind, name in (("zero", "z"), ("count", "x")):
        slope, step = (fit.marginal_effects(name, kind=kind, change=change) for change in (None, 1e-6))
        assert_allclose(slope[["estimate", "std_error"]], step[["estimate", "std_error"]] / 1e-6, 1e-4)


def test_a_hurdles_first_part_is_a_logit():
    found = pt.hurdle("padded ~ x + f", DATA, dist="poisson").marginal_effects(kind="positive")
    wanted = pt.binary("I(padded > 0) ~ x + f", DATA).marginal_effects()
    assert_allclose(found[["estimate", "std_error"]], wanted[["estimate", "std_error"]], 1e-6)
