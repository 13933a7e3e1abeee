"""What a paper needs beyond a fit, beside statsmodels and R. `run.py` times these cases.

Where a peer lacks the feature, its time is that of the calls which a user would have to combine.
"""

from functools import partial

import grouped
import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fits import ours
from simulation import right_side, table
from statsmodels.iolib.summary2 import summary_col
from timing import python, r

import polytome as pt

CRUDE = "y ~ x0 + f0"


def cohort(rows):
    """The risks are low enough that the peers' log link finds its way."""
    frame = table("binary", rows)
    return frame.assign(y=frame.y * (np.random.default_rng(0).random(rows) < 0.3))


def logits(rows):
    frame = table("binary", rows)
    formula = f"y ~ {right_side(frame)}"
    return frame, formula, pt.binary(formula, frame), smf.logit(formula, frame).fit(disp=0)


def log_link(rows):
    frame = cohort(rows)
    family = sm.families.Binomial(sm.families.links.Log())
    peer = python(lambda: float(smf.glm(f"y ~ {right_side(frame)}", frame, family=family).fit().llf))
    call = f"summary(m <- glm(y ~ {right_side(frame)}, binomial('log'), d, mustart = rep(mean(y), nrow(d))))"
    return ours("binary", frame, link="log"), {"statsmodels": peer, "R glm": r("stats", call, frame, check="logLik(m)")}


def unadjusted(rows):
    frame, _, fit, _ = logits(rows)
    terms = right_side(frame).split(" + ")
    each_alone = f"summary(feglm(y ~ sw({', '.join(terms)}), d, binomial))"
    return python(fit.unadjusted), {
        "statsmodels": python(lambda: [smf.logit(f"y ~ {term}", frame).fit(disp=0).bse for term in terms]),
        "R fixest": r("fixest", each_alone, frame, check=None),
    }


def trend(rows):
    _, _, fit, result = logits(rows)

    def by_contrast():
        is_level = result.params.index.str.startswith("f1")
        contrast = np.zeros(len(is_level))
        contrast[is_level] = np.arange(1, is_level.sum() + 1) - is_level.sum() / 2
        return result.wald_test(contrast, scalar=True)

    return python(partial(fit.test_trend, "f1")), {"statsmodels": python(by_contrast)}


def risk_ratios(rows):
    frame, formula, fit, _ = logits(rows)
    call = "avg_comparisons(m, variables = c('x0', 'f0'), comparison = 'lnratioavg', transform = exp)"
    peer = r("marginaleffects", call, frame, f"m <- glm({formula}, binomial, d)", check=None)
    mine = python(partial(fit.marginal_effects, ["x0", "f0"], change="unit", compare="ratio"))
    return mine, {"R marginaleffects": peer}


def two_models(rows):
    """statsmodels gives each model's effects, and no test of their difference."""
    frame, _, fit, result = logits(rows)
    results = [smf.logit(CRUDE, frame).fit(disp=0), result]
    peer = python(lambda: [each.get_margeff(dummy=True) for each in results])
    return python(partial(pt.compare, pt.binary(CRUDE, frame), fit)), {"statsmodels": peer}


def same_sample(rows):
    frame = table("binary", rows)
    frame = frame.assign(x4=frame.x4.where(frame.w > 1))
    fit = pt.binary(f"y ~ {right_side(frame)}", frame)
    peer = python(lambda: float(smf.logit(CRUDE, frame.dropna()).fit(disp=0).llf))
    return ours("binary", frame, CRUDE.removeprefix("y ~ "), sample=fit), {"statsmodels": peer}


def wide_table():
    _, _, fit, result = logits(5_000)
    return python(lambda: pt.table([fit] * 2, layout="wide", exponentiate=True).to_html()), {
        "statsmodels": python(lambda: summary_col([result] * 2).as_html())
    }


def group_effects(rows):
    frame, formula = grouped.table("linear", rows), f"{grouped.FIXED} + (1 + x0 | group)"
    peer = r("lme4", "as.data.frame(ranef(m))", frame, f"m <- lmer({formula}, d)", check=None)
    return python(pt.linear(formula, frame).random_effects), {"R lme4": peer}


JOBS = {
    "binary, log link": log_link,
    "a fit on another's sample": same_sample,
    "unadjusted": unadjusted,
    "risk ratios of two predictors": risk_ratios,
    "effects compared between two fits": two_models,
    "random_effects": group_effects,
}
CASES = {f"{name}, {rows:,} rows": partial(case, rows) for name, case in JOBS.items() for rows in (1_000, 100_000)}
CASES |= {"test_trend": partial(trend, 5_000), "wide table of two models, HTML": wide_table}
