"""Designs with random effects for stress.py: few or tiny groups, and variances from none to large."""

from dataclasses import replace

import numpy as np
import pandas as pd
import reference as ref
from designs import FAMILIES, Design, draw_outcomes, numbers_like
from reference import Floats

# Firth's penalty and a quasi-likelihood take no random effects, and the probit's reference would be too slow.
ROTATION = [name for name in FAMILIES if not name.startswith(("firth", "fractional", "multinomial probit"))]
SLOPE_SHARE = 0.15


def design_of(seed: int) -> Design:
    rng, name = np.random.default_rng(seed), ROTATION[seed % len(ROTATION)]
    family = FAMILIES[name]
    sizes = 1 + rng.poisson(rng.choice([1.5, 4, 8]), rng.integers(8, 40))
    groups = np.repeat(np.arange(len(sizes)), sizes)
    x = numbers_like(rng, groups.shape).clip(-6, 6)
    columns = np.column_stack([np.ones(len(x)), x])
    options = dict(family.options)
    blocks = [columns] * family.equations
    if family.model == "ordered":
        blocks = [block[:, 1:] for block in blocks]
        options |= {"scale": "x"} if family.equations == 2 else {}
    elif family.model in ("hurdle", "zero_inflated"):
        blocks[1], options["zero"] = columns[:, :1], "1"
    elif family.model == "linear":
        options["method"] = "ml"
    blocks += [columns[:, :1]] * len(family.scalars)
    design = np.concatenate([np.eye(len(blocks))[:, [i], None] * block for i, block in enumerate(blocks)], axis=2)
    split = design.shape[2] - len(family.scalars)
    fixed = np.append(rng.normal(0, 0.3, split), family.scalars)

    # A grid in two dimensions is too coarse for the sharp likelihoods of counts.
    few_outcomes = family.outcomes is not None and len(family.outcomes) <= 4
    has_slope = few_outcomes and family.model != "multinomial" and rng.random() < SLOPE_SHARE
    loadings = np.zeros((len(blocks), len(x), 2 if has_slope or family.model == "multinomial" else 1))
    loadings[0] = columns[:, : loadings.shape[2]]
    if family.model == "multinomial":
        loadings[:] = np.eye(2)[:, None]
    cholesky = np.diag([rng.choice([0, 0.3, 1, 2 if few_outcomes else 0.7]), rng.choice([0, 0.5])][: loadings.shape[2]])
    effects = rng.normal(size=(len(sizes), len(cholesky))) @ cholesky.T
    with np.errstate(all="ignore"):
        eta = design @ fixed + (loadings * effects[groups]).sum(axis=2)
        y = draw_outcomes(rng, family.log_probability, family.outcomes, eta.clip(-8, 3.5))
    if few_outcomes:
        y[-len(family.outcomes) :] = family.outcomes

    def from_table(estimates: Floats) -> Floats:
        own, spreads = np.split(estimates, [len(fixed)])
        if "scale" in options:
            # The table has the thresholds between the slope and the scale.
            own = own[[0, 3, 1, 2]]
        if len(spreads) > 1:
            first, second, correlation = spreads
            spreads = np.array([first, correlation * second, second * np.sqrt(1 - correlation**2)])
        return np.concatenate([own[:split], family.from_table(own[split:]), spreads])

    # A coarse grid finds the peaks, and a fine one judges them.
    step = {1: 0.2 if few_outcomes else 0.08, 2: 0.55}[len(cholesky)]
    objective = ref.RandomEffects(family.log_probability, y, design, loadings, np.cumsum(sizes) - sizes, step)
    accurate = replace(objective, step=step / 6)
    truth = np.append(fixed, (cholesky + 0.2 * np.eye(len(cholesky)))[np.tril_indices(len(cholesky))])
    formula = "y ~ x + (1 + x | g)" if has_slope else "y ~ x + (1 | g)"
    data = pd.DataFrame({"y": y, "x": x, "g": groups})
    return Design(name, family.model, formula, data, options, objective, truth, from_table, False, 2e-3, accurate)
