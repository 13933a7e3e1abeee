"""A family or a model that declares nothing gets no measure or test that belongs to another."""

from dataclasses import replace

import numpy as np
import pytest
from made_up import Exponential
from pytest import approx

import polytome as pt
from polytome.families.assumptions import Assumption, Remedy
from polytome.models.base import Model
from polytome.models.rowwise.model import RowModel


def as_family(fit, family):
    return pt.Fit(replace(fit._fitted, model=replace(fit._fitted.model, family=family), loglik_constant=0.0))


def test_a_continuous_family(data):
    rows = data.assign(y=data.poisson + 1)
    fit = as_family(pt.poisson("y ~ x + g", rows), Exponential())
    stats = fit.stats()
    assert stats["null_loglik"] == approx(-len(rows) * (np.log(rows.y.mean()) + 1))
    assert not {"mcfadden", "cox_snell", "r_squared", "deviance", "accuracy"} & set(stats.index)
    assert not {"Overdispersion", "Constant variance", "Goodness of fit", "Link"} & set(fit.diagnose().frame.check)
    with pytest.raises(pt.OptionError, match="test_fit is not available"):
        fit.test_fit()


def test_the_advice_is_the_familys(data):
    fit = pt.poisson("negbin ~ x", data)

    class Advising(type(fit._fitted.model.family)):
        assumptions = property(lambda self: {Assumption.POISSON_VARIANCE: Remedy("Ask a statistician.")})

    assert as_family(fit, Advising()).diagnose().warnings.advice.tolist() == ["Ask a statistician."]


def test_a_model_with_the_default_diagnostics(data, monkeypatch):
    monkeypatch.setattr(RowModel, "diagnostics", Model.diagnostics)
    fit = pt.multinomial("multinomial ~ x", data)
    assert "AIC" in str(fit)
    assert np.isnan(fit.stats()["null_loglik"]) and "mcfadden" not in fit.stats()
    assert fit.diagnose().frame.check.tolist() == ["Estimates"]
    for method in (fit.confusion, fit.test_fit):
        with pytest.raises(pt.OptionError, match="not available"):
            method()
