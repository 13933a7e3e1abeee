"""Things that must not change a fit."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catalogue import MODELS, fit, repeated, simulate
from engine.support import assert_same, by_term, numbers
from hypothesis import given, settings
from hypothesis import strategies as st

import polytome as pt

every_model = pytest.mark.parametrize("name", MODELS)
quickly = settings(max_examples=4, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("name", [name for name, entry in MODELS.items() if not entry.simulated])
@quickly
@given(seeds, st.sampled_from([{}, {"vcov": "HC1"}, {"cluster": "school"}]))
def test_frequency_weights_equal_repeated_rows(name, seed, errors):
    data = MODELS[name].data(seed=seed)
    errors = {} if MODELS[name].penalised else errors
    right = "center(x) + poly(z, 2) + f + g"
    weighted = fit(name, data, right, weights="copies", weight_type="frequency", **errors)
    expanded = fit(name, repeated(data), right, **errors)
    assert_same(weighted, expanded)
    assert (weighted.nobs, weighted.loglik) == (expanded.nobs, pytest.approx(expanded.loglik, rel=1e-10, nan_ok=True))


@every_model
@quickly
@given(seeds)
def test_row_order(name, seed):
    data = MODELS[name].data(seed=seed)
    assert_same(fit(name, data), fit(name, data.sample(frac=1, random_state=seed)))


@every_model
@quickly
@given(seeds, st.sampled_from([1e-30, 1e-9, 1e7, 1e40]), st.sampled_from([0, 1e6]))
def test_units_and_origin(name, seed, unit, origin):
    data = MODELS[name].data(seed=seed)
    plain, moved = fit(name, data, "x * g + z"), fit(name, data.assign(x=(data.x + origin) * unit), "x * g + z")
    slopes = plain.coef(intervals="wald").term.str.startswith("x").to_numpy()
    assert_same(numbers(moved)[slopes] * unit, numbers(plain)[slopes])
    assert moved.loglik == pytest.approx(plain.loglik, rel=1e-9, nan_ok=True)


@every_model
@quickly
@given(seeds)
def test_reference_level(name, seed):
    data = MODELS[name].data(seed=seed)
    plain, other = fit(name, data), fit(name, data, reference={"f": "c"})
    assert other.loglik == pytest.approx(plain.loglik, rel=1e-9, nan_ok=True)
    rows, other_rows = (f.coef(intervals="wald").set_index("term")[["estimate", "std_error"]] for f in (plain, other))
    assert_same(other_rows.loc[["f[a]"]].to_numpy() * [-1, 1], rows.loc[["f[c]"]].to_numpy())


@pytest.mark.parametrize("name", [name for name, entry in MODELS.items() if not entry.penalised])
def test_the_scale_of_sampling_weights(name):
    data = MODELS[name].data()
    fits = [
        fit(name, data.assign(weight=data.weight * c), weights="weight", weight_type="sampling") for c in (1e-7, 1e7)
    ]
    assert_same(*fits)


def test_rebase_equals_refitting_and_contrasts_hold_every_pair():
    data = simulate()
    first = fit("multinomial", data)
    assert_same(first.rebase("r"), fit("multinomial", data, base="r"))
    contrasts = first.contrasts()
    assert len(contrasts[["outcome", "versus"]].drop_duplicates()) == 3
    chosen = contrasts.query("outcome == 'r' and versus == 'q'")[["estimate", "std_error"]].to_numpy()
    assert_same(
        chosen, fit("multinomial", data, base="q").coef().query("equation == 'r'")[["estimate", "std_error"]].to_numpy()
    )


def test_dummies_and_counts_equal_one_column():
    data = simulate()
    plain = pt.multinomial("kind ~ f + g", data)
    dummies = pd.concat([data, pd.get_dummies(data.kind)], axis=1)
    assert_same(pt.multinomial("p + q + r ~ f + g", dummies), plain)
    counts = dummies.groupby(["f", "g"], as_index=False)[["p", "q", "r"]].sum()
    grouped = pt.multinomial("p + q + r ~ f + g", counts)
    assert_same(grouped, plain)
    assert grouped.nobs == 6


def test_every_kind_of_data(tmp_path):
    data = simulate()
    data.to_csv(tmp_path / "d.csv", index=False)
    data.to_parquet(tmp_path / "d.parquet")
    others = [
        pl.from_pandas(data),
        pa.Table.from_pandas(data),
        data.to_dict("list"),
        tmp_path / "d.csv",
        tmp_path / "d.parquet",
    ]
    for other in others:
        assert_same(fit("multinomial", other), fit("multinomial", data), 1e-9)


def test_pairwise_and_one_against_rest_are_plain_binary_fits():
    data = simulate()
    pairs = pt.pairwise_logits("kind ~ x + f", data, link="probit")
    assert list(pairs) == ["q vs p", "r vs p", "r vs q"]
    assert_same(pairs["r vs q"], pt.binary("kind ~ x + f", data[data.kind != "p"], event="r", link="probit"))
    assert list(pt.pairwise_logits("kind ~ x", data, base="q")) == ["p vs q", "r vs q"]
    rest = pt.one_vs_rest("kind ~ x + f", data)
    assert_same(rest["q vs rest"], pt.binary("y ~ x + f", data.assign(y=data.kind == "q")))


@pytest.mark.parametrize("values", [(0, 1), (1, 2), (False, True), ("no", "yes"), ("No", "YES"), ("FALSE", "true")])
def test_the_event_is_found_where_it_is_plain(values):
    data = simulate()
    recoded = data.assign(event=[values[event] for event in data.event])
    assert by_term(fit("logit", recoded)) == pytest.approx(by_term(fit("logit", data)))


def test_rows_left_out_of_a_large_table_are_not_copied():
    data = simulate(120_000)
    data.loc[::50, "x"] = np.nan
    options = {"right": "scale(x) + z + f", "cluster": "school"}
    viewed, copied = fit("poisson", data, **options), fit("poisson", data.dropna(), **options)
    for fitted in (viewed, pickle.loads(pickle.dumps(viewed))):
        assert_same(fitted, copied, 1e-9)
        pd.testing.assert_frame_equal(fitted.marginal_effects(by="f"), copied.marginal_effects(by="f"))
        pd.testing.assert_series_equal(fitted.predict().dropna(), copied.predict())


def test_a_later_write_to_the_frame_does_not_reach_the_fit():
    data = simulate()
    fitted = fit("logit", data)
    before = fitted.predict().to_numpy().copy()
    data.loc[:, "x"] = 0.0
    np.testing.assert_array_equal(fitted.predict().to_numpy(), before)
