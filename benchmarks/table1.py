"""Table 1 of 20 columns, beside a multinomial fit on them, and the log link beside the logit."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from timing import python, r

import polytome as pt

NUMBERS = [f"x{k}" for k in range(10)]
FACTORS = [f"f{k}" for k in range(10)]
DESIGN = {"weights": "w", "weight_type": "sampling", "strata": "stratum", "cluster": "psu"}
R_ROWS = 50_000
R_DESIGN = "s <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d)"
R_TABLE = """{
    for (x in paste0("x", 0:9)) {
        svyby(reformulate(x), ~y, s, svymean)
        regTermTest(svyglm(reformulate("y", x), s), "y")
    }
    for (f in paste0("f", 0:9)) svychisq(reformulate(c(f, "y")), s)
}"""


def sample(rows):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=rows) for name in NUMBERS}
    columns |= {name: pd.Categorical.from_codes(rng.integers(4, size=rows), list("abcd")) for name in FACTORS}
    utility = np.outer(columns["x0"] + columns["x1"], [0, 0.3, -0.3]) + rng.gumbel(size=(rows, 3))
    psu = rng.integers(200, size=rows)
    return pd.DataFrame(columns).assign(
        y=pd.Categorical.from_codes(utility.argmax(axis=1), list("pqr")),
        event=(rng.random(rows) < 0.1 * np.exp(0.2 * columns["x0"])).astype(int),
        w=rng.uniform(0.5, 2, rows),
        psu=psu,
        stratum=psu // 4,
    )


def seconds(function, *arguments, **options):
    return python(partial(function, *arguments, **options))()[0]


def main(rows=1_000_000):
    frame, columns = sample(rows), NUMBERS + FACTORS
    right = " + ".join(columns)
    print(f"{rows:,} rows{'Table 1':>22}{'multinomial':>13}{'ratio':>7}")
    for name, design, options in [
        ("means", {}, {}),
        ("medians", {}, {"medians": True}),
        ("survey", DESIGN, {}),
        ("survey, medians", DESIGN, {"medians": True}),
    ]:
        table = seconds(pt.table1, frame, columns, "y", **design, **options)
        fit = seconds(pt.multinomial, f"y ~ {right}", frame, **design)
        print(f"{name:<28}{table:>8.3f}{fit:>13.3f}{table / fit:>7.2f}")
    log, logit = (seconds(pt.binary, f"event ~ {right}", frame, link=link) for link in ("log", "logit"))
    print(f"binary: log link {log:.3f} s, logit {logit:.3f} s")
    small = frame[:R_ROWS]
    ours = seconds(pt.table1, small, columns, "y", **DESIGN)
    try:
        theirs, _ = r("survey", R_TABLE, small, before=R_DESIGN, check=None)()
    except FileNotFoundError as error:
        print(error)
    else:
        print(f"survey, {len(small):,} rows: {ours:.3f} s, R's survey {theirs:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
