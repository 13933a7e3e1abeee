"""Predictive mean matching: a gap takes the value of a row with a similar prediction (Little 1988)."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from polytome.arrays import Floats, Ints

DONORS = 5
"""The candidates for each gap. Fewer repeat the same values, and more match badly in small samples."""
# Predictions are in standard deviations. Rows that are alike have to tie, whatever the rounding of their products.
_DECIMALS = 9


def draw_regression(
    gram: Floats, moments: Floats, squares: float, rows: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The coefficients of least squares, and a draw from their posterior, given X'X, X'y and y'y.

    Each slope has a prior at zero that is worth one row, which settles collinear columns.
    """
    prior = np.ones(len(gram))
    prior[0] = 0.0
    factor = cholesky(gram + np.diag(prior), check_finite=False)
    estimate = cho_solve((factor, False), moments, check_finite=False)
    residual_squares = max(squares - estimate @ moments, 0.0)
    sigma = np.sqrt(residual_squares / rng.chisquare(max(rows - len(gram), 1)))
    noise = solve_triangular(factor, rng.standard_normal(len(gram)), check_finite=False)
    return estimate, estimate + sigma * noise


def match(offered: Floats, wanted: Floats, rng: np.random.Generator) -> Ints:
    """For each wanted prediction, the position of one of the nearest that are offered."""
    offered = offered.round(_DECIMALS)
    ranking = np.argsort(offered)
    ranked = offered[ranking]
    donors = min(DONORS, len(ranked))
    # A window of neighbours gives way to the next where the wanted value passes the middle of their outer ends.
    first = np.searchsorted((ranked[:-donors] + ranked[donors:]) / 2, wanted)
    chosen: Ints = first + rng.integers(donors, size=len(wanted))
    if (ranked[1:] == ranked[:-1]).any():
        chosen = _among_ties(ranked, chosen, rng)
    return ranking[chosen]


def _among_ties(ranked: Floats, chosen: Ints, rng: np.random.Generator) -> Ints:
    """Any row that ties with the chosen one, as the rows of a cell do where all predictors are categories.

    Drawn coefficients do not move a gap within its cell, so a Bayesian bootstrap gives the cell its uncertainty.
    """
    starts = np.searchsorted(ranked, ranked[chosen], "left")
    stops = np.searchsorted(ranked, ranked[chosen], "right")
    edges = np.append(0.0, np.cumsum(rng.standard_exponential(len(ranked))))
    points = rng.uniform(edges[starts], edges[stops])
    return (np.searchsorted(edges, points, "right") - 1).clip(starts, stops - 1)
