"""Designs with absorbed effects or matched sets, for stress.py."""

from itertools import combinations

import numpy as np
import pandas as pd
import reference as ref
from designs import FAMILIES, Design, add_strays, draw_outcomes, numbers_like

ROTATION = [f"absorbed {name}" for name in ("linear", "poisson", "negbin", "nb1", "binary logit", "binary probit")]
ROTATION += ["absorbed binary cloglog", "matched sets"]


def _absorbed_design(name: str, rows: int, rng: np.random.Generator) -> Design:
    """Two factors, which the reference has as dummies. Each level has two outcomes, so that none is left out."""
    family = FAMILIES[name.removeprefix("absorbed ")]
    codes = [rng.integers(0, levels, rows) for levels in (rng.integers(2, 3 + rows // 12), rng.integers(2, 5))]
    anchors = np.arange(2 * (1 + max(own.max() for own in codes))) // 2
    codes = [np.append(anchors % (own.max() + 1), own) for own in codes]
    x = numbers_like(rng, (2, len(codes[0])))
    dummies = [np.eye(own.max() + 1)[own] for own in codes]
    columns, scalars = np.hstack([x.T, dummies[0], dummies[1][:, 1:]]), len(family.scalars)
    design = np.pad(columns[None], [(0, scalars), (0, 0), (0, scalars)])
    design[1:, :, -1] = 1
    truth = np.append(rng.normal(0, 0.7, columns.shape[1]), family.scalars)
    y = draw_outcomes(rng, family.log_probability, family.outcomes, (design @ truth).clip(-8, 4.5))
    y[: len(anchors)] = np.arange(len(anchors)) % 2
    add_strays(rng, x)
    design[0, :, :2] = x.T
    data = pd.DataFrame({"y": y, "x0": x[0], "x1": x[1], "a": codes[0], "b": codes[1]})
    objective = ref.Objective(family.log_probability, y, design, np.zeros(design.shape[:2]), np.ones(len(y)))
    options = family.options | {"absorb": ["a", "b"]}
    return Design(name, family.model, "y ~ x0 + x1", data, options, objective, truth, np.asarray, family.concave)


def _matched_design(name: str, sets: int, rng: np.random.Generator) -> Design:
    """Two events among five rows. To the reference, that is a choice of one of the ten ways to place them."""
    placings = np.array([np.isin(range(5), pair) for pair in combinations(range(5), 2)])
    x, truth = numbers_like(rng, (5, sets, 2)), rng.normal(0, 0.7, 2)
    y = draw_outcomes(rng, ref.softmax, range(10), np.tensordot(placings, x, 1) @ truth).astype(int)
    add_strays(rng, x)
    data = pd.DataFrame(x.reshape(-1, 2), columns=["x0", "x1"])
    data = data.assign(set=np.tile(np.arange(sets), 5), y=placings[y].T.ravel())
    objective = ref.Objective(ref.softmax, y, np.tensordot(placings, x, 1), np.zeros((10, sets)), np.ones(sets))
    return Design(name, "conditional_logit", "y ~ x0 + x1", data, {"group": "set"}, objective, truth, np.asarray, True)


def design_of(seed: int) -> Design:
    rng, name = np.random.default_rng(seed), ROTATION[seed % len(ROTATION)]
    with np.errstate(all="ignore"):
        return (_matched_design if name == "matched sets" else _absorbed_design)(
            name, int(30 * 10 ** rng.random()), rng
        )
