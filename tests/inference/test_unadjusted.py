import pickle

import numpy as np
import pandas as pd
import pytest

import polytome as pt

NUMBERS = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]


def people():
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.normal(size=400), "z": rng.normal(size=400), "g": rng.choice(list("abc"), 400)})
    data["count"] = rng.negative_binomial(2, 2 / (2 + np.exp(0.5 + data.x / 2 + data.z / 3)))
    data = data.assign(y=data["count"] > 1, grade=data["count"].clip(0, 2), w=rng.integers(1, 4, 400))
    data = data.assign(psu=np.arange(400) // 20, time=rng.uniform(1, 2, 400))
    return data.assign(z=data.z.mask(rng.random(400) < 0.1))


def assert_rows_of(crude, alone, terms):
    found, wanted = (frame[frame.term.str.fullmatch(terms)] for frame in (crude, alone.coef()))
    assert len(found) == len(wanted) > 0 and found.term.tolist() == wanted.term.tolist()
    np.testing.assert_allclose(found[NUMBERS], wanted[NUMBERS], rtol=1e-4, atol=1e-6)


def test_a_crude_odds_ratio_is_that_of_the_table_of_complete_rows():
    data = people()
    crude = pt.binary("y ~ g + z", data, reference={"g": "c"}).unadjusted(exponentiate=True)
    cells = pd.crosstab(data.dropna().g, data.y).loc[["c", "a"]].to_numpy()
    ratio = cells[0, 0] * cells[1, 1] / cells[0, 1] / cells[1, 0]
    assert crude.term.tolist() == ["g[a]", "g[b]", "z"]
    assert crude.estimate[0] == pytest.approx(ratio)
    assert crude.conf_high[0] == pytest.approx(ratio * np.exp(1.959964 * np.sqrt((1 / cells).sum())))


@pytest.mark.parametrize(
    ("model", "outcome", "options"),
    [
        (pt.binary, "y", {"weights": "w", "weight_type": "sampling", "cluster": "psu"}),
        (pt.binary, "y", {"penalty": "firth"}),
        (pt.binary, "y", {"cluster": "psu", "vcov": "jackknife"}),
        (pt.negbin, "count", {"exposure": "time", "weights": "w", "weight_type": "frequency"}),
        (pt.multinomial, "grade", {"base": 1}),
        (pt.ordered, "grade", {"family": "adjacent"}),
        (pt.hurdle, "count", {"dist": "poisson"}),
        (pt.linear, "time", {"vcov": "HC3"}),
    ],
)
def test_each_term_is_fitted_alone_with_the_same_options(model, outcome, options):
    data = people()
    crude = model(f"{outcome} ~ x + g + z + I(x**2)", data, **options).unadjusted()
    for formula, terms in (("x + I(x**2)", r"x|I\(.*"), ("g", r"g\[.\]")):
        assert_rows_of(crude, model(f"{outcome} ~ {formula}", data, subset="not missing(z)", **options), terms)


def test_an_interaction_keeps_its_parts_and_they_stand_alone():
    data = people().dropna()
    crude = pt.poisson("count ~ x * g + z", data).unadjusted()
    assert_rows_of(crude, pt.poisson("count ~ x * g", data), "x:.*")
    assert_rows_of(crude, pt.poisson("count ~ x", data), "x")


def test_a_term_is_alone_in_each_equation_that_has_it():
    data = people().dropna()
    crude = pt.ordered("grade ~ x + z", data, scale="z").unadjusted()
    assert_rows_of(crude, pt.ordered("grade ~ z", data, scale="z"), "z")
    assert_rows_of(crude, pt.ordered("grade ~ x", data), "x")
    assert_rows_of(pt.ordered("grade ~ x + z", data, nonparallel="z").unadjusted(), pt.ordered("grade ~ x", data), "x")
    assert_rows_of(pt.linear("time ~ 0 + g + x", data).unadjusted(), pt.linear("time ~ x", data), "x")


def test_a_choice_model_keeps_its_constants():
    trips, names = pt.datasets.travel_mode(), {"group": "traveller", "alternative": "mode"}
    crude = pt.conditional_logit("chosen ~ cost + wait", trips, individual="income", **names).unadjusted()
    assert_rows_of(crude, pt.conditional_logit("chosen ~ cost", trips, **names), "cost")
    assert_rows_of(crude, pt.conditional_logit("chosen ~ 1", trips, individual="income", **names), "income")


@pytest.mark.parametrize(("groups", "options"), [(" + (1 | psu)", {}), ("", {"absorb": "psu"})])
def test_groups_stay_in_each_model(groups, options):
    data = people().dropna()
    data["count"] += data.psu % 3
    crude = pt.poisson(f"count ~ x + z{groups}", data, **options).unadjusted()
    assert_rows_of(crude, pt.poisson(f"count ~ z{groups}", data, **options), "z")


def test_imputed_data_sets_are_pooled():
    stack = pd.concat([people().fillna({"z": fill}).assign(copy=fill + 2) for fill in (-1, 0, 1)])
    crude = pt.binary("y ~ x + z", stack, imputation="copy").unadjusted()
    assert_rows_of(crude, pt.binary("y ~ z", stack, imputation="copy"), "z")


def test_pickled_loaded_and_streamed_fits(tmp_path):
    people().to_csv(path := tmp_path / "d.csv", index=False)
    fit = pt.poisson("count ~ x + g + z", path)
    fit.save(tmp_path / "m.json")
    streamed = pt.poisson(fit.formula, path, memory=4000)
    for other in (pickle.loads(pickle.dumps(fit)), pt.load(tmp_path / "m.json", path), streamed):
        np.testing.assert_allclose(other.unadjusted()[NUMBERS], fit.unadjusted()[NUMBERS], rtol=1e-6)
    pickled = pickle.dumps(fit.unadjusted())
    assert b"DataTable" not in pickled
    assert str(pt.table(pickle.loads(pickled), exponentiate=True)) == str(pt.table(fit.unadjusted(), exponentiate=True))
    with pytest.raises(pt.OptionError, match="no predictors"):
        pt.poisson("count ~ 1", path).unadjusted()
