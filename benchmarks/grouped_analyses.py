"""Effects and tests after a mixed model or a survey's fit, with a factor of many levels. `run.py` times these cases."""

from functools import partial

import grouped
import numpy as np
from timing import python, r

import polytome as pt

TERMS = ["x0", "x1", "x2", "region"]
FIXED = f"y ~ {' + '.join(TERMS)}"
CROSSED = " + (1 | group) + (1 | item)"
REGIONS, STRATA = 20, 10
R_FITS = {"linear": "lmer({}, d)", "binary": "glmer({}, d, binomial, nAGQ = 0)"}
"""What is timed afterwards does not depend on how well R's fit has integrated."""


def table(model, rows):
    frame, rng = grouped.table(model, rows), np.random.default_rng(1)
    regions = rng.choice([f"region{number:02}" for number in range(REGIONS)], rows)
    return frame.assign(region=regions, w=rng.lognormal(0, 0.5, rows), stratum=frame.group % STRATA)


def mixed_effects(model, rows):
    """R sets the random effects to zero. We average over them, which for a logit is more work."""
    # marginaleffects keeps the name "group" for itself.
    frame, formula = table(model, rows).rename(columns={"group": "person"}), f"{FIXED} + (1 | person)"
    call = f"avg_slopes(m, variables = c{tuple(TERMS)}, re.form = NA)"
    peer = r("lme4 marginaleffects", call, frame, f"m <- {R_FITS[model].format(formula)}", check=None)
    return python(getattr(pt, model)(formula, frame).marginal_effects), {"R marginaleffects": peer}


def survey_effects(rows):
    """R holds the rows fixed. We allow for their sampling too."""
    frame = table("binary", rows)
    fit = pt.binary(FIXED, frame, weights="w", weight_type="sampling", strata="stratum", cluster="group")
    before = (
        f"m <- svyglm({FIXED}, svydesign(~group, strata = ~stratum, weights = ~w, data = d), family = quasibinomial)"
    )
    peer = r("survey marginaleffects", "avg_slopes(m, newdata = d, wts = 'w')", frame, before, check=None)
    return python(fit.marginal_effects), {"R marginaleffects": peer}


def term_tests(rows):
    frame, formula = table("binary", rows), grouped.FIXED + CROSSED
    peer = r("glmmTMB", "drop1(m, test = 'Chisq')", frame, f"m <- glmmTMB({formula}, d, family = binomial)", check=None)
    return python(pt.binary(formula, frame).test_terms), {"R glmmTMB": peer}


def crude_fits(rows):
    frame = table("linear", rows)
    call = f"lapply(c{tuple(TERMS)}, function(term) summary(lmer(paste('y ~', term, '{CROSSED}'), d)))"
    return python(pt.linear(FIXED + CROSSED, frame).unadjusted), {"R lme4": r("lme4", call, frame, check=None)}


JOBS = {
    "marginal effects, linear mixed": partial(mixed_effects, "linear"),
    "marginal effects, mixed logit": partial(mixed_effects, "binary"),
    "marginal effects, survey logit": survey_effects,
    "test_terms, crossed logit": term_tests,
    "unadjusted, crossed linear": crude_fits,
}
CASES = {f"{name}, {rows:,} rows": partial(case, rows) for name, case in JOBS.items() for rows in (1_000, 10_000)}
