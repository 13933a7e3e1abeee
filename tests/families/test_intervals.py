"""The logit's chance of an interval, against arithmetic with a thousand digits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from polytome.families.links import LINKS

BOUNDS = [(-1, 0.5), (-250, -249), (249, 250), (-40, 45), (3, 3 + 1e-9), (-20, -20 + 1e-12), (30, 31)]


def exact_terms(low, high):
    with localcontext(prec=1000):
        below, above = (1 / (1 + (-Decimal(bound)).exp()) for bound in (low, high))
        chance = above - below
        first = [-below * (1 - below) / chance, above * (1 - above) / chance]
        own = [slope**2 - slope * (1 - 2 * cdf) for slope, cdf in zip(first, (below, above), strict=True)]
        return [float(number) for number in (chance.ln(), *first, *own, first[0] * first[1])]


@pytest.mark.parametrize(("low", "high"), BOUNDS)
def test_both_tails_and_narrow_intervals_keep_their_digits(low, high):
    terms = LINKS["logit"].log_interval(np.array([[low], [high]], float), True)
    np.testing.assert_allclose(np.concatenate([part.ravel() for part in terms]), exact_terms(low, high), 1e-12)


def test_infinite_and_crossed_bounds():
    bounds = np.array([[-np.inf, -np.inf, 0, np.inf, -np.inf, 1], [np.inf, 0, np.inf, np.inf, -np.inf, 0]])
    with np.errstate(invalid="ignore"):
        chances = np.exp(LINKS["logit"].log_interval(bounds, False).value)
    np.testing.assert_allclose(chances, [1, 0.5, 0.5, 0, 0, np.nan])
