"""Fitting: every model, link and kind of error, and shapes that nothing was tuned to.

A case gives polytome's contender and those of the peers that are quickest at that job. Peers that give no standard
errors are timed without them. Each fit returns its log-likelihood.
"""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor
from simulation import right_side, table
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import python, r

import polytome as pt

SMALL, MEDIUM, LARGE = 5_000, 50_000, 500_000
MOST_DENSE_LEVELS = 250


def ours(model, frame, right=None, data=None, **options):
    def fit():
        result = getattr(pt, model)(f"y ~ {right or right_side(frame)}", frame if data is None else data, **options)
        result.coef(intervals="wald")
        return result.loglik

    return python(fit)


def statsmodels(model, frame, right=None, **options):
    return python(
        lambda: float(getattr(smf, model)(f"y ~ {right or right_side(frame)}", frame).fit(disp=0, **options).llf)
    )


def sklearn(frame, solver, weights=None):
    names = right_side(frame).split(" + ")
    numbers, factors = ([name for name in names if name[0] == letter] for letter in "xf")
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(drop="first"), factors)),
        LogisticRegression(C=np.inf, solver=solver, tol=1e-6, max_iter=5000),
    )

    def measure():
        seconds, _ = python(lambda: pipeline.fit(frame, frame.y, logisticregression__sample_weight=weights))()
        logs = pipeline.predict_log_proba(frame)[np.arange(len(frame)), frame.y]
        return seconds, float(logs.sum() if weights is None else logs @ weights)

    return measure


def sklearns(frame, solvers=("newton-cholesky", "lbfgs"), weights=None):
    return {f"scikit-learn {solver}": sklearn(frame, solver, weights) for solver in solvers}


def glum(family, frame):
    x = frame[right_side(frame).split(" + ")]
    return python(lambda: GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True).fit(x, frame.y))


def fixest(function, frame, arguments="", right=None):
    """Factors are absorbed, so fixest gives no errors for them."""
    absorbed = right or right_side(frame).replace(" + f0", " | f0")
    return r("fixest", f"summary({function}(y ~ {absorbed}, d{arguments}))", frame)


def multinomial(rows, solvers=("newton-cholesky", "lbfgs"), convert=None, **shape):
    frame = table("multinomial", rows, **shape)
    data = convert(frame) if convert else frame
    return ours("multinomial", frame, data=data), sklearns(data if hasattr(data, "iloc") else frame, solvers)


def binary(rows, link="logit", **shape):
    frame = table("binary", rows, **shape)
    if link == "loglog":
        return ours("binary", frame, link=link), {
            "R fixest": fixest("feglm", frame.assign(y=1 - frame.y), ", binomial('cloglog')")
        }
    peers = {"R fixest": fixest("feglm", frame, f", binomial('{link}')")}
    if link == "logit":
        peers |= {"glum": glum("binomial", frame), **sklearns(frame)}
    return ours("binary", frame, link=link), peers


def binomial(rows):
    frame = table("binomial", rows)
    peer = r("stats", f"summary(glm(cbind(y, 10 - y) ~ {right_side(frame)}, binomial, d))", frame, check=None)
    return ours("binomial", frame, trials=10), {"R glm": peer, "glum": glum("binomial", frame.assign(y=frame.y / 10))}


def ordered(rows, **options):
    frame = table("ordered", rows)
    right, link = right_side(frame), options.get("link", "logit")
    if family := options.get("family"):
        call = f"vglm(ordered(y) ~ {right}, {'acat' if family == 'adjacent' else 'sratio'}(parallel = TRUE), d)"
        return ours("ordered", frame, **options), {"R VGAM": r("VGAM", call, frame)}
    terms = f"{right} - x0, nominal = ~ x0" if "nonparallel" in options else right
    return ours("ordered", frame, **options), {
        "R ordinal": r("ordinal", f"clm(ordered(y) ~ {terms}, data = d, link = '{link}')", frame)
    }


def simple(model, rows, errors=None, **shape):
    frame = table(model, rows, **shape)
    options, arguments = errors or ({}, "")
    function = {"poisson": "fepois", "negbin": "fenegbin", "linear": "feols"}[model]
    peers = {"R fixest": fixest(function, frame, arguments)}
    if model == "negbin":
        peers["statsmodels"] = statsmodels("negativebinomial", frame, method="newton")
    elif not errors and max(shape.get("factors") or [0]) < 1000:
        peers["glum"] = glum("normal" if model == "linear" else model, frame)
    return ours(model, frame, **options), peers


def two_part(model, rows):
    frame = table("zeros", rows)
    call = f"{'hurdle' if model == 'hurdle' else 'zeroinfl'}(y ~ {right_side(frame)} | x0, d)"
    return ours(model, frame, dist="poisson", zero="x0"), {"R pscl": r("pscl", call, frame)}


def wide_two_part(model, rows, levels, dist="poisson", zero="x0"):
    """pscl expands the factor to a dense matrix, so it is a peer only up to a few hundred levels."""
    frame = table("zeros" if dist == "poisson" else "negbin zeros", rows, factors=(4, levels))
    call = f"{'hurdle' if model == 'hurdle' else 'zeroinfl'}(y ~ {right_side(frame)} | {zero}, d, dist = '{dist}')"
    peers = {"R pscl": r("pscl", call, frame)} if levels <= MOST_DENSE_LEVELS else {}
    return ours(model, frame, dist=dist, zero=zero), peers


def wide_negbin(rows, levels):
    frame = table("negbin", rows, factors=(4, levels))
    return ours("negbin", frame), {"R fixest": fixest("fenegbin", frame)}


def truncated(rows):
    frame = table("poisson", rows).query("y > 0")
    peer = r("VGAM", f"vglm(y ~ {right_side(frame)}, pospoisson, d)", frame)
    return ours("zero_truncated", frame, dist="poisson"), {"R VGAM": peer}


def frequency_weights(rows):
    frame = table("multinomial", rows)
    return ours("multinomial", frame, weights="w", weight_type="frequency"), sklearns(frame, weights=frame.w.to_numpy())


def survey(rows):
    frame = table("binary", rows)
    sample = "svydesign(~psu, strata = ~stratum, weights = ~w, data = d)"
    call = f"svyglm(y ~ {right_side(frame)}, {sample}, family = quasibinomial)"
    design = {"weights": "w", "weight_type": "sampling", "cluster": "psu", "strata": "stratum"}
    return ours("binary", frame, **design), {"R survey": r("survey", call, frame, check=None)}


def firth(rows):
    frame = table("binary", rows)
    peer = r("logistf", f"logistf(y ~ {right_side(frame)}, d, pl = FALSE)", frame, check=None)
    return ours("binary", frame, penalty="firth"), {"R logistf": peer}


def separated(rows):
    frame = table("multinomial", rows).query("not (f1 == 'level0005' and y == 2)")
    return ours("multinomial", frame), sklearns(frame)


def terms(right, in_r, rows):
    frame = table("binary", rows, factors=(8, 12))
    peer = r("fixest splines", f"summary(feglm(y ~ {in_r}, d, binomial))", frame)
    return ours("binary", frame, right), {"R fixest": peer, "statsmodels": statsmodels("logit", frame, right)}


def real(model, peer, outcome, right, frame, **options):
    frame = frame.assign(y=frame[outcome].cat.codes if frame[outcome].dtype == "category" else frame[outcome])
    return ours(model, frame, right), {"statsmodels": statsmodels(peer, frame, right, **options)}


def with_codebook(frame):
    """As `pt.read` gives a survey file: among 800 questions, each with its labels."""
    questions = [f"q{number}" for number in range(800)]
    wide = frame.join(pd.DataFrame(1, frame.index, questions))
    wide.attrs["value_labels"] = {name: [[code, f"Answer {code}"] for code in range(5)] for name in questions}
    return wide


def as_text(frame):
    return frame.astype({name: str for name in frame if name[0] == "f"})


CASES = {}
for size in (SMALL, LARGE):
    slow = min(size, MEDIUM)
    CASES |= {
        f"multinomial, {size:,} rows": partial(multinomial, size),
        f"binary logit, {size:,} rows": partial(binary, size),
        f"binary probit, {size:,} rows": partial(binary, size, "probit"),
        f"binomial, {size:,} rows": partial(binomial, size),
        f"ordered logit, {size:,} rows": partial(ordered, size),
        **{f"{model}, {size:,} rows": partial(simple, model, size) for model in ("poisson", "negbin", "linear")},
        **{f"{model}, {slow:,} rows": partial(two_part, model, slow) for model in ("zero_inflated", "hurdle")},
        f"zero_truncated, {slow:,} rows": partial(truncated, slow),
        f"frequency weights, {size:,} rows": partial(frequency_weights, size),
        f"poisson, HC1, {size:,} rows": partial(simple, "poisson", size, ({"vcov": "HC1"}, ", vcov = 'hetero'")),
        f"linear, clustered, {size:,} rows": partial(simple, "linear", size, ({"cluster": "psu"}, ", vcov = ~psu")),
        f"survey design, {slow:,} rows": partial(survey, slow),
        f"Firth, {slow:,} rows": partial(firth, slow),
        f"separated multinomial, {size:,} rows": partial(separated, size),
    }
CASES |= {
    f"multinomial, {MEDIUM:,} rows": partial(multinomial, MEDIUM),
    f"binary logit, {MEDIUM:,} rows": partial(binary, MEDIUM),
    **{f"binary {link}, {MEDIUM:,} rows": partial(binary, MEDIUM, link) for link in ("cloglog", "loglog", "cauchit")},
    **{
        f"ordered {link}, {MEDIUM:,} rows": partial(ordered, MEDIUM, link=link)
        for link in ("probit", "cloglog", "loglog", "cauchit")
    },
    **{
        f"ordered {family}, {MEDIUM:,} rows": partial(ordered, MEDIUM, family=family)
        for family in ("adjacent", "continuation")
    },
    f"partial proportional odds, {MEDIUM:,} rows": partial(ordered, MEDIUM, nonparallel="x0"),
    "200 numeric columns, binary, 100,000 rows": partial(binary, 100_000, numbers=200, factors=()),
    "200 numeric columns, multinomial, 50,000 rows": partial(multinomial, MEDIUM, numbers=200, factors=()),
    "200 numeric columns, linear, 100,000 rows": partial(simple, "linear", 100_000, numbers=200, factors=()),
    "100 outcomes, 50,000 rows": partial(multinomial, MEDIUM, ("lbfgs",), numbers=10, factors=(), outcomes=100),
    "5,000 levels, poisson, 1,000,000 rows": partial(simple, "poisson", 1_000_000, factors=(8, 5000)),
    "5,000 levels, linear, 1,000,000 rows": partial(simple, "linear", 1_000_000, factors=(8, 5000)),
    "5,000 levels, negbin, 500,000 rows": partial(wide_negbin, LARGE, 5000),
    "5,000 levels, multinomial, 500,000 rows": partial(multinomial, LARGE, (), factors=(4, 5000)),
    "250 levels, zero_inflated, 10,000 rows": partial(wide_two_part, "zero_inflated", 10_000, 250),
    "5,000 levels, zero_inflated, 500,000 rows": partial(wide_two_part, "zero_inflated", LARGE, 5000),
    **{
        f"{levels:,} levels in both parts, {model} {dist}, {100 * levels:,} rows": partial(
            wide_two_part, model, 100 * levels, levels, dist, "x0 + f1"
        )
        for levels in (1000, 5000)
        for model in ("zero_inflated", "hurdle")
        for dist in ("poisson", "negbin")
    },
    "12 factors, multinomial, 200,000 rows": partial(multinomial, 200_000, factors=(5,) * 12),
    "factor by factor, 200,000 rows": partial(terms, "x0 + x1 + f0 * f1", "x0 + x1 | f0^f1", 200_000),
    "factor by number, 200,000 rows": partial(terms, "(x0 + x1) * f0 + f1", "1 | f0[x0, x1] + f1", 200_000),
    "splines, 200,000 rows": partial(
        terms, "bs(x0, df=6) + bs(x1, df=5) + f0", "bs(x0, df=6) + bs(x1, df=5) | f0", 200_000
    ),
    "text columns, 500,000 rows": partial(multinomial, LARGE, convert=as_text),
    "polars frame, 500,000 rows": partial(multinomial, LARGE, convert=pl.from_pandas),
    "labelled survey, 800 columns, 5,000 rows": partial(multinomial, SMALL, convert=with_codebook),
    "election study, multinomial": lambda: real(
        "multinomial", "mnlogit", "party_id", "age + income + vote", pt.datasets.anes96()
    ),
    "health insurance, negbin": lambda: real(
        "negbin",
        "negativebinomial",
        "visits",
        "C(coinsurance) + diseases + health",
        pt.datasets.randhie(),
        method="newton",
    ),
}
