"""One simulated survey, the models that are fitted to it, and ways to cut it up."""

import warnings
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from catalogue import MODELS
from pyarrow import parquet

import polytome as pt

ROWS = 600


@cache
def survey(rows=ROWS):
    rng = np.random.default_rng(7)
    x, z = rng.normal(size=(2, rows))
    group = rng.choice(["a", "b", "c"], rows).astype(object)
    group[-rows // 10 :] = "A late level"
    index = 0.6 * x + 0.5 * (group == "b")
    psu = rng.integers(40, size=rows)
    mean = np.exp(0.5 + 0.5 * index) * rng.gamma(2, 0.5, rows)
    frame = pd.DataFrame(
        {
            "x": x,
            "z": np.where(rng.random(rows) < 0.05, np.nan, z),
            "huge": np.sort(rng.lognormal(0, 1, rows)) * 1e9,
            "twice": 2 * x + 1,
            "group": group,
            "code": np.sort(rng.integers(1, 6, rows))[::-1],
            "choice": np.array(["bus", "car", "rail"])[
                (np.outer(index, [0, 1, -1]) + rng.gumbel(size=(rows, 3))).argmax(1)
            ],
            "grade": np.digitize(index + rng.logistic(size=rows), [-1, 0, 1.5]),
            "event": (index + rng.logistic(size=rows) > 0).astype(int),
            "successes": rng.binomial(5, 1 / (1 + np.exp(-index))),
            "count": rng.poisson(mean) * (rng.random(rows) > 0.3),
            "amount": index + rng.normal(size=rows),
            "time": rng.uniform(0.5, 2, rows),
            "copies": rng.integers(0, 4, rows),
            "psu": psu,
            "school": [f"s{number}" for number in psu],
            "stratum": psu % 4,
            "population": 30 + psu % 4,
        }
    )
    return frame.assign(
        rare=frame.event.where(frame.group != "c", 0),
        picky=frame.choice.where((frame.group != "A late level") | (frame.choice != "rail"), "car"),
    )


DESIGN = {"weights": "time", "weight_type": "sampling", "cluster": "psu", "strata": "stratum", "fpc": "population"}
# What stands here for the outcomes of the catalogue.
OUTCOMES = {
    "kind": "choice",
    "n0 + n1 + n2": "successes + count + copies",
    "rank": "grade",
    "event": "event",
    "wins": "successes",
    "count": "count",
    "padded": "count",
    "score": "amount",
}


def case(model, right="x + group", outcome=None, **options):
    """A model of the catalogue, with further options, and its right side."""
    entry = MODELS[model]
    return replace(entry, outcome=outcome or OUTCOMES[entry.outcome], options={**entry.options, **options}), right


# Awkward terms, weights and errors. Every model is streamed as it stands by tests/api/contract.
CASES = {
    "multinomial": case("multinomial", "x * group + z"),
    "grouped": case("multinomial-counts"),
    "table of counts": case("multinomial", "group + C(code)"),
    "ordered": case("ordered", link="probit", vcov="HC1"),
    "nonparallel": case("ordered", nonparallel="x"),
    "adjacent": case("adjacent"),
    "continuation": case("continuation", link="logit"),
    "transforms": case("logit", "bs(x, df=5) + poly(z, 2) + scale(time) + huge"),
    "binomial": case("binomial", trials=5, link="cloglog"),
    "frequencies": case("poisson", "x + z", exposure="time", weights="copies", weight_type="frequency"),
    "negbin": case("negbin", cluster="school"),
    "zero inflated": case("zero-inflated", zero="x"),
    "hurdle": case("hurdle", zero="x + group", vcov="HC0"),
    "linear": case("linear", "x + huge + group", vcov="HC3", weights="time", weight_type="analytic"),
    "survey": case("multinomial", "x + z + group", **DESIGN, subset="code != 3"),
    "strata only": case("logit", "x", weights="time", weight_type="sampling", strata="stratum"),
    "aliased": case("logit", "x + twice + group + I(2 * huge) + huge", offset="time"),
    "separated": case("logit", "x + group", "rare", cluster="psu"),
    "separated multinomial": case("multinomial", "x + group", "picky"),
    "firth": case("logit-firth", "x + group", "rare"),
    "recoded": case("logit", "code", recode={"code": {1: "low", 2: "low", 3: "mid", 4: "high", 5: "high"}}),
}


def fit_case(name, data, **more):
    entry, right = CASES[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        return entry.fit(data, right, **more)


@cache
def in_memory(name):
    return fit_case(name, survey())


def cut(frame, cuts):
    return [frame.iloc[start:stop] for start, stop in pairwise([0, *sorted(cuts), len(frame)])]


def write_parts(folder, frames, kind="parquet"):
    for number, frame in enumerate(frames):
        if kind == "csv":
            frame.to_csv(folder / f"part-{number}.csv", index=False)
        else:
            parquet.write_table(pa.Table.from_pandas(frame, preserve_index=False), folder / f"part-{number}.parquet")
    return folder


def as_dask(frames):
    import dask.dataframe as dd

    return dd.from_map(lambda number: frames[number], range(len(frames)), meta=frames[0].iloc[:0])


def is_streamed(fit):
    return not fit._fitted.sample.chunks.in_memory


def assert_same(fit, expected):
    """To 1e-6 standard errors."""
    found, wanted = fit.coef(intervals="wald"), expected.coef(intervals="wald")
    pd.testing.assert_frame_equal(found[["equation", "term", "status"]], wanted[["equation", "term", "status"]])
    finite = np.isfinite(wanted.std_error)
    np.testing.assert_array_equal(found.estimate[~finite], wanted.estimate[~finite])
    for column in ("estimate", "std_error"):
        assert (abs(found[column] - wanted[column]) / wanted.std_error)[finite].max() < 1e-6
    np.testing.assert_allclose(fit.loglik, expected.loglik, rtol=0, atol=1e-7)
    assert (fit.nobs, fit.notes) == (expected.nobs, expected.notes)
