"""Every method of `Fit` on absorbed effects and matched sets agrees with a twin model, or is clearly refused.

The twin of an absorbed fit has dummies. That of matched sets with one event each is a choice model.
"""

import re

import pandas as pd
import pytest
from api.contract.calls import CALLS
from api.contract.cases import RIGHT, Case, close
from api.contract.refusals import WAY_FORWARD
from api.contract.test_every_method import COMPUTED, DRAWN, answers, assert_equal

import polytome as pt

ABSORBED = ["school", "copies"]
BY_ROW = {"predict", "predict new", "residuals response", "residuals new", "residuals pearson"}
FROM_THE_DISTRIBUTION = {"residuals deviance", "residuals quantile", "simulate"}
OF_SLOPES = {"wald", "linear_combination", "loglik", "nobs", "aic", "bic"}
EFFECTS = {"marginal_effects slope", "marginal_effects step", "marginal_effects factor"}
SAME = {
    "linear": {*BY_ROW, *FROM_THE_DISTRIBUTION, *OF_SLOPES, *EFFECTS},
    "negbin": {*BY_ROW, *FROM_THE_DISTRIBUTION, *OF_SLOPES, "predict counts"},
    "logit": {*BY_ROW, *FROM_THE_DISTRIBUTION, *OF_SLOPES, "classify", "classify new"},
    "conditional": {*BY_ROW, *OF_SLOPES, "coef", "vcov", "test_terms"},
}
"""The calls whose answer is the twin's."""
CHECKED = {"formula", "name", "convergence", "coef", "plot_coef", "save"}
"""Those that their usual check applies to."""
NAMING_AN_ALTERNATIVE = {"shares scaled", "shares calibrated", "logsums", "consumer_surplus"}


def with_twin(name, folder):
    case = Case(name, "plain", folder)
    if name == "conditional":
        twin = case.refit(constants=False)
        return case, case.refit(alternative=None), twin
    # Every level then has both outcomes.
    case.data = case.data.assign(school=case.data.school % 6)
    return case, case.refit(absorb=ABSORBED), case.refit(f"{RIGHT} + C(school) + C(copies)")


@pytest.fixture(scope="module", params=SAME)
def fits(request, tmp_path_factory):
    case, fit, twin = with_twin(request.param, tmp_path_factory.mktemp("fixed"))
    case.fit = fit
    return case, fit, twin, answers(fit, case, COMPUTED)


def test_each_method_is_right_or_refused(fits):
    case, fit, twin, found = fits
    wanted = answers(twin, case, SAME[case.name])
    for name, result in (found | answers(fit, case, DRAWN)).items():
        if name in wanted:
            assert_equal(result, wanted[name])
        elif name in CHECKED or (name == "absorbed_effects" and case.observes in ("amount", "count")):
            CALLS[name].check(case, result)
        elif isinstance(result, pt.PolytomeError) and name not in NAMING_AN_ALTERNATIVE:
            assert re.search(WAY_FORWARD, str(result)), name
    for name in ("predictions average", "predictions at", "predictions by", "confusion"):
        assert isinstance(found[name], pt.OptionError)
    assert isinstance(found["shares"], pt.OptionError) == (case.name != "conditional")
    close(found["test_terms"].statistic, twin.test_terms().statistic[:3], 1e-5)
    close(found["stats"].model_df, 4)


def test_a_loaded_model_answers_alike(fits):
    case, fit, _, found = fits
    fit.save(case.folder / "model.json")
    again = answers(pt.load(case.folder / "model.json", case.data), case, COMPUTED)
    for name, result in found.items():
        if isinstance(result, pd.DataFrame | pd.Series | str):
            assert_equal(again[name], result)


def test_the_likelihood_ratio_of_two_fits(fits):
    case, fit, _, found = fits
    smaller = case.refit("x + g", **({"alternative": None} if case.chooses else {"absorb": ABSORBED}))
    close(pt.lr_test(smaller, fit).statistic, found["test_terms"].statistic[1], 1e-5)
    with pytest.raises(pt.OptionError):
        pt.lr_test(case.refit("x"), fit)
