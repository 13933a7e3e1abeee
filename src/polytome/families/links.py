"""Links, as distribution functions F. All work is in logs, and is accurate in both tails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from polytome.arrays import Bools, Floats
from polytome.families.records import NOT_COMPUTED, Terms

# exp(-300) is far below rounding in any sum, and its square is still a normal number.
NEGLIGIBLE_LOG = -300.0
_NEGLIGIBLE_SINGLE_LOG = -40.0
# Beyond this cut, 1 - F is small enough for F(high) - F(low) to start losing digits.
_UPPER_TAIL = 4
# Across a narrower interval, as under a huge spread, the trapezoid rule keeps more digits than a difference of log F.
_NARROW = 1e-5
MODERATE_ODDS = 9.0
"""Within these log odds, y - p keeps twelve digits."""


@dataclass(frozen=True)
class Link:
    log_cdf: Callable[[Floats, bool], Terms]
    """log F(z), its derivative and, if asked, minus its second derivative, all shaped like z."""
    quantile: Callable[[Floats], Floats]
    mirror_name: str
    """The link whose distribution is this one's reflection: 1 - F(z) = mirror(-z)."""
    safe_step: float
    variance: float
    log_concave: bool = True
    """Whether the density is, which makes the likelihood of every model with this link concave."""

    @property
    def mirror(self) -> "Link":
        return LINKS[self.mirror_name]

    def shifted(self, z: Floats, shifts: Floats) -> Iterator[tuple[Floats, Floats]]:
        """F and its density at z (M, n) plus each of the shifts (k, M)."""
        for shift in shifts:
            log_cdf, hazard, _ = self.log_cdf(z + shift[:, None], False)
            cdf = np.exp(log_cdf, out=log_cdf)
            yield cdf, cdf * hazard

    def log_survival(self, z: Floats, information: bool) -> Terms:
        """log(1 - F(z)), with derivatives in z."""
        terms = self.mirror.log_cdf(-z, information)
        return terms._replace(first=np.negative(terms.first, out=terms.first))

    def log_bernoulli(self, event: Bools, z: Floats, information: bool) -> Terms:
        """log F(z) where the event happened, and log(1 - F(z)) elsewhere."""
        if self.mirror is self:
            sign = event.astype(z.dtype)
            sign += sign
            sign -= 1.0
            terms = self.log_cdf(sign * z, information)
            return terms._replace(first=np.multiply(terms.first, sign, out=terms.first))
        sides = zip(self.log_cdf(z, information), self.log_survival(z, information), strict=True)
        return Terms(*(NOT_COMPUTED if yes is None else np.where(event, yes, no) for yes, no in sides))

    def log_interval(self, bounds: Floats, information: bool) -> Terms:
        """log(F(high) - F(low)) for bounds (2, n). The information is for (low, low), (high, high) and (low, high)."""
        value, slopes, curvature = _log_difference(self, bounds, information)
        # Far to the right both values of F round to one, so take the difference in the other tail.
        if len(far := np.flatnonzero(bounds[0] > _UPPER_TAIL)):
            mirrored = _log_difference(self.mirror, -bounds[::-1, far], information)
            value[far], slopes[:, far] = mirrored.value, -mirrored.first[::-1]
            if information:
                curvature[:, far] = mirrored.information[[1, 0, 2]]
        return Terms(value, slopes, curvature)


class _Logit(Link):
    def log_interval(self, bounds: Floats, information: bool) -> Terms:
        """Here F(high) - F(low) = (1 - F(low)) F(high) (1 - exp(low - high)), in which nothing cancels."""
        with np.errstate(invalid="ignore"):
            gap = np.fmax(bounds[0] - bounds[1], _least_log(bounds))
        logs, hazards, densities = _logit(bounds * np.array([[-1], [1]], bounds.dtype), information)
        # It is negative where the cuts cross, which makes the logarithm NaN.
        share = -np.expm1(gap)
        value = np.log(share) + logs[0] + logs[1]
        widening = np.exp(gap) / share
        hazards += widening
        np.negative(hazards[0], out=hazards[0])
        if not information:
            return Terms(value, hazards)
        packed = np.empty((3, len(gap)))
        np.divide(-widening, share, out=packed[2])
        np.subtract(densities, packed[2], out=packed[:2])
        return Terms(value, hazards, packed)

    def shifted(self, z: Floats, shifts: Floats) -> Iterator[tuple[Floats, Floats]]:
        """A shift multiplies the odds, so one exponential serves them all."""
        odds = np.exp(-z.clip(NEGLIGIBLE_LOG, -NEGLIGIBLE_LOG))
        for ratio in np.exp(-shifts):
            density = odds * ratio[:, None]
            cdf = density + 1.0
            np.divide(1.0, cdf, out=cdf)
            density *= cdf
            density *= cdf
            yield cdf, density


def _log_difference(link: Link, bounds: Floats, information: bool) -> Terms:
    log_cdf, hazard, curvature = link.log_cdf(bounds, information)
    gap = np.maximum(log_cdf[0] - log_cdf[1], NEGLIGIBLE_LOG)
    if len(close := np.flatnonzero(gap > -_NARROW)):
        with np.errstate(invalid="ignore"):
            widths = bounds[1, close] - bounds[0, close]
            by_trapezoid = -widths * hazard[:, close].mean(axis=0)
        gap[close] = np.where(np.abs(widths) < _NARROW, by_trapezoid, gap[close])
    # The interval's share of F(high). It is negative where the cuts cross, which makes the logarithm NaN.
    share = -np.expm1(gap)
    weights = np.empty_like(bounds)
    np.divide(1.0, share, out=weights[1])
    np.multiply(np.exp(gap), -weights[1], out=weights[0])
    first = weights * hazard
    if not information:
        return Terms(log_cdf[1] + np.log(share), first)
    packed = np.empty((3, len(gap)))
    np.multiply(first[0], first[1], out=packed[2])
    np.subtract(weights * curvature, hazard * hazard * (weights[0] * weights[1]), out=packed[:2])
    return Terms(log_cdf[1] + np.log(share), first, packed)


def _least_log(z: Floats) -> float:
    return _NEGLIGIBLE_SINGLE_LOG if z.dtype == np.float32 else NEGLIGIBLE_LOG


def _logit(z: Floats, information: bool) -> Terms:
    least = _least_log(z)
    extreme = z.size and not least < z.min() <= z.max() < -least
    odds = np.negative(z.clip(least, -least) if extreme else z)
    np.exp(odds, out=odds)
    total = odds + 1.0
    # This is -log1p(odds), in less time: the logarithm of the sum, and what rounding took from that sum.
    value = total - 1.0
    value -= odds
    value /= total
    value -= np.log(total)
    if extreme:
        np.minimum(value, z, out=value)
    first = np.divide(odds, total, out=odds)
    return Terms(value, first, np.divide(first, total, out=total) if information else NOT_COMPUTED)


def moderate_logit_terms(events: Floats, trials: Floats | None, z: Floats, information: bool) -> Terms:
    """The textbook form for z (1, n), in a fifth of the time of the two sides in logs. None is one trial."""
    expected = np.exp(z)
    total = expected + 1.0
    expected /= total
    log_total = np.log(total[0])
    if trials is not None:
        expected *= trials
        log_total *= trials
    events = events.astype(z.dtype, copy=False)
    value = events * z[0]
    value -= log_total
    return Terms(value, events - expected, np.divide(expected, total, out=total) if information else NOT_COMPUTED)


def _probit(z: Floats, information: bool) -> Terms:
    z = z.clip(-1e6, 1e6)
    # With erfcx, neither the tail nor the ratio of density to tail underflows.
    scaled_tail = 0.5 * special.erfcx(np.abs(z) * np.sqrt(0.5))
    exponent = -0.5 * z * z
    kernel = np.exp(np.maximum(exponent, NEGLIGIBLE_LOG))
    tail = scaled_tail * kernel
    left = z < 0
    value = np.where(left, np.log(scaled_tail) + exponent, np.log1p(-tail))
    first = np.where(left, 1 / scaled_tail, kernel / (1 - tail)) * (1 / np.sqrt(2 * np.pi))
    return Terms(value, first, first * (first + z) if information else NOT_COMPUTED)


def _cloglog(z: Floats, information: bool) -> Terms:
    hazard = np.exp(z.clip(NEGLIGIBLE_LOG, np.log(-NEGLIGIBLE_LOG)))
    survival, cdf = np.exp(-hazard), -np.expm1(-hazard)
    value = np.minimum(np.where(z < 0, np.log(cdf), np.log1p(-survival)), z)
    first = hazard * survival / cdf
    return Terms(value, first, first * (hazard / cdf - 1) if information else NOT_COMPUTED)


def _loglog(z: Floats, information: bool) -> Terms:
    # The cap keeps squares of the derivative finite; F is exactly zero long before it.
    hazard = np.exp(-z.clip(-100.0, -NEGLIGIBLE_LOG))
    return Terms(-hazard, hazard, hazard.copy() if information else NOT_COMPUTED)


def _cauchit(z: Floats, information: bool) -> Terms:
    tail = np.arctan2(1.0, np.abs(z)) / np.pi
    left = z < 0
    value = np.where(left, np.log(tail), np.log1p(-tail))
    z = z.clip(-1e100, 1e100)
    spread = 1 + z * z
    first = 1 / (np.pi * spread * np.where(left, np.maximum(tail, 1e-101), 1 - tail))
    return Terms(value, first, first * (first + 2 * z / spread) if information else NOT_COMPUTED)


# A score's logarithm changes at the rate 1 (logit), z (probit) or exp(z) (extreme value): hence the safe steps.
LINKS = {
    "logit": _Logit(_logit, special.logit, "logit", 0.1, np.pi**2 / 3),
    "probit": Link(_probit, special.ndtri, "probit", 0.01, 1.0),
    "cloglog": Link(_cloglog, lambda p: np.log(-np.log1p(-p)), "loglog", 0.001, np.pi**2 / 6),
    "loglog": Link(_loglog, lambda p: -np.log(-np.log(p)), "cloglog", 0.001, np.pi**2 / 6),
    "cauchit": Link(_cauchit, lambda p: np.tan(np.pi * (p - 0.5)), "cauchit", 0.1, np.inf, log_concave=False),
}

USUAL_LINKS = ("logit", "probit", "cloglog", "loglog")
"""Those that `diagnose` tries in place of a fit's own."""


def finite_variance(link: str) -> float | None:
    """That of the link's latent error. The Cauchy distribution has none."""
    variance = LINKS[link].variance
    return variance if np.isfinite(variance) else None
