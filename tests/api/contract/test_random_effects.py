"""Every method of `Fit` on models with random effects is right, or is refused with a way forward."""

import re
from functools import lru_cache

import pytest
from api.contract.calls import CALLS
from api.contract.grouped import OWN_CHECKS, PUPILS, RANDOM, GroupedCase
from api.contract.refusals import expected_refusals
from api.contract.test_every_method import COMPUTED, DRAWN, answers, assert_equal
from catalogue import repeated

import polytome as pt

OWN_METHODS = {"random_effects", "plot_random_effects", "icc", "test_variances", "for_group"}
REFUSED = {
    "test_fit",
    "test_iia",
    "test_parallel",
    "residuals pearson",
    "residuals deviance",
    "residuals quantile",
}
FURTHER_REFUSALS = {"clustered": {"test_variances"}, "rowless": {"random_effects", "test_variances", "for_group"}}
WAY_FORWARD = r" is for |\b(Use|See|see|Give|Pass|Load|Leave|Fit|Add|Run)\b|so it needs"
QUICK = ["loglik", "coef", "vcov", "predict", "random_effects", "for_group", "marginal_effects factor", "icc"]


def judged(fit, case, variant, names):
    """The results of the calls that are not refused, once the others have been checked."""
    found = answers(fit, case, names)
    refused = {name for name, result in found.items() if isinstance(result, pt.PolytomeError)}
    wanted = (expected_refusals(case, variant) - OWN_METHODS) | REFUSED | FURTHER_REFUSALS.get(variant, set())
    # Whether a ratio of means is refused depends on their signs.
    assert refused - {"marginal_effects ratio"} == (wanted & found.keys()) - {"marginal_effects ratio"}
    assert all(re.search(WAY_FORWARD, str(found[name])) for name in refused)
    return {name: result for name, result in found.items() if name not in refused}


def assert_right(case, found):
    for name, result in found.items():
        try:
            OWN_CHECKS.get(name, CALLS[name].check)(case, result)
        except Exception as error:
            error.add_note(f"In the call {name!r}.")
            raise


@lru_cache
def plain(name, folder):
    case = GroupedCase(name, "plain", folder)
    return case, judged(case.fit, case, "plain", COMPUTED)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("grouped")


@pytest.mark.parametrize("name", RANDOM)
def test_plain(name, folder):
    assert_right(*plain(name, folder))


@pytest.mark.parametrize(("name", "calls"), [("ordered", DRAWN), ("negbin", ["plot_fit"])])
def test_plots_and_report(name, calls, folder):
    case, _ = plain(name, folder)
    assert_right(case, judged(case.fit, case, "plain", calls))


@pytest.mark.parametrize("variant", ["weighted", "clustered"])
def test_weights_and_clusters(variant, folder):
    case = GroupedCase("ordered", variant, folder)
    assert_right(case, judged(case.fit, case, variant, QUICK))
    if variant == "weighted":
        assert_equal(case.refit(data=repeated(case.data), weights=None, weight_type=None).coef(), case.fit.coef())


@pytest.mark.parametrize("name", ["ordered", "multinomial"])
def test_separation(name, folder):
    case = GroupedCase(name, "separated", folder)
    assert_right(case, judged(case.fit, case, "separated", ["loglik", "notes", "predict", "random_effects", "save"]))


@pytest.mark.parametrize("variant", ["streamed", "loaded", "rowless"])
@pytest.mark.parametrize("name", ["ordered", "linear"])
def test_other_ways_of_holding_the_rows(name, variant, folder):
    case, wanted = plain(name, folder)
    if variant == "streamed":
        (parts := folder / name).mkdir()
        for number, rows in case.data.groupby(case.data.index < 5 * PUPILS):
            rows.to_parquet(parts / f"{number}.parquet", index=False)
        fit = case.refit(data=parts, memory=1)
        assert not fit._fitted.sample.chunks.in_memory
    else:
        case.fit.save(folder / "model.json")
        fit = pt.load(folder / "model.json", case.data if variant == "loaded" else None)
    unlike = ("convergence", "diagnose", *(["test_terms"] if variant == "rowless" else []))
    for call, result in judged(fit, case, variant, [call for call in wanted if call not in unlike]).items():
        assert_equal(result, wanted[call])
