"""Profile-likelihood intervals, and the likelihood-ratio tests that match them. Under Firth both are penalised."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.progress import show
from polytome.engine.likelihood import Information, Likelihood
from polytome.engine.maximise import maximise
from polytome.engine.optimum import Optimum
from polytome.engine.peaks import SAME_HEIGHT
from polytome.engine.root_climb import solver_by_root
from polytome.engine.separation.detect import pinned, with_divergence
from polytome.errors import ConvergenceError, warn
from polytome.inference.intervals import critical_value
from polytome.inference.refit import Refitter
from polytome.linalg.cholesky import Solver
from polytome.models.base import Model
from polytome.models.fitted import Fitted, once_per_fit, sparing_blas
from polytome.models.summaries import Profile, ProfileTable

# A walk that has not settled in so many steps, or whose squared step grows so much, is left to the search.
_MOST_STEPS = 30
_MOST_GROWTH = 4
# A walk has settled when its squared step, in standard errors, is below this.
_SETTLED = 1e-9
# In a large sample the old curvature serves for as long as each squared step is under this share of the last.
_QUICK_SHRINKAGE = 0.01
# The search doubles its stride so many times at most. Past `_UNBOUNDED` first strides, there is no limit to find.
_MOST_STRIDES = 16
_UNBOUNDED = 1000
# The precision of a limit, as a share of the first stride, which is Wald's margin.
_PRECISION = 1e-8
_PRINTED_LEVEL = 0.95
# A penalised profile seldom passes over more than two ridges on its way to a limit.
_MOST_RIDGES = 5


class Profiler:
    """Profiles of linear forms of theta."""

    def __init__(self, fitted: Fitted[Model]) -> None:
        self.refitter = Refitter(fitted, "a profile-likelihood interval")
        self.top = fitted.estimate.value
        self.start = self.theta = fitted.estimate.theta
        limit = fitted.estimate.limit
        self.covariance = fitted.variance.compact_covariance
        self.likelihood: Likelihood = self.refitter.likelihood
        self.chunks = self.refitter.sample.compact
        self.restrict: Callable[[Floats], Floats] = np.asarray
        self.can_walk = self.likelihood.monotone and not fitted.estimate.at_bound.any()
        if limit is not None and self.likelihood.separable is None:
            self.can_walk = False
        if limit is not None and self.can_walk:
            # Whatever is finite has the profile of the limiting model.
            self.chunks = self.chunks.map(partial(with_divergence, self.likelihood, self.theta, limit))
            limiting, self.start = pinned(self.likelihood, limit.space, self.theta)
            self.likelihood, self.restrict = limiting, limiting.restrict
        if self.can_walk:
            self.solver = self._solver(self.start, self.likelihood.total(self.start, self.chunks, True).information)

    def _solver(self, theta: Floats, information: Information) -> Solver:
        if self.refitter.fitted.has_stiff_rows:
            return solver_by_root(self.likelihood, self.chunks, theta)
        return Solver(information, np.ones(len(theta), bool))

    def deviance(self, form: Floats, value: float) -> float:
        """Twice the fall of the likelihood when the form is held at this value."""
        return max(2 * (self.top - self.refitter.maximum(form[None], np.array([value])).value), 0.0)

    def limits(self, form: Floats, estimate: float, root: float) -> tuple[float, float]:
        """Where the deviance is root². `estimate` may be infinite, or NaN where it is undetermined."""
        ends = []
        for side in (-1.0, 1.0):
            if np.isnan(estimate) or estimate == side * np.inf:
                ends.append(side * np.inf)
                continue
            found = self._walk(self.restrict(form), side, root) if self.can_walk and np.isfinite(estimate) else None
            if self.likelihood.penalised and not self.refitter.has_one_ridge:
                found = self._over_ridges(form, side, root, found)
            elif found is not None and not self._is_on_profile(form, found, root):
                found = None
            if found is None:
                found = self._search(form, bool(np.isfinite(estimate)), side, root)
            ends.append(self._past_other_peaks(form, found, side, root))
        return ends[0], ends[1]

    @cached_property
    def _other_peaks(self) -> tuple[Optimum, ...]:
        refitter, sample = self.refitter, self.refitter.sample
        if not refitter.has_one_ridge:
            with suppress(ConvergenceError):
                return maximise(refitter.likelihood, sample.compact, sample.start, sample.pilot).other_peaks
        return ()

    def _past_other_peaks(self, form: Floats, limit: float, side: float, root: float) -> float:
        """The values that the test accepts form an island around each peak that is high enough. All are covered."""
        for peak in self._other_peaks:
            place = float(form @ peak.theta)
            is_high = 2 * (self.top - peak.value) < root**2
            if is_high and side * (place - limit) > 0 and self.deviance(form, place) < root**2:
                limit = self._search(form, True, side, root, place)
        return limit

    def _is_on_profile(self, form: Floats, limit: float, root: float) -> bool:
        """A walk follows one ridge. Where the likelihood has others, one of them may be higher at its end."""
        if self.refitter.has_one_ridge:
            return True
        try:
            return self.deviance(form, limit) > root**2 - 2 * SAME_HEIGHT
        except ConvergenceError:
            return True

    def _over_ridges(self, form: Floats, side: float, root: float, limit: float | None) -> float | None:
        """Follow a ridge to its limit, search there for a higher ridge, and follow that. None if this does not end.

        It saves a search at every value tried, and needs every restricted maximum to be finite, as under a penalty.
        """
        inside = self.theta

        def deviance_on_ridge(value: float) -> float:
            nonlocal inside
            peak = self.refitter.followed(form[None], np.array([value]), inside)
            deviance = max(2 * (self.top - peak.value), 0.0)
            if deviance < root**2:
                inside = peak.theta
            return deviance

        with suppress(ConvergenceError):
            for _ in range(_MOST_RIDGES):
                if limit is None:
                    limit = self._search(form, True, side, root, float(form @ inside), deviance_on_ridge)
                highest = self.refitter.maximum(form[None], np.array([limit]), inside)
                if 2 * (self.top - highest.value) > root**2 - 2 * SAME_HEIGHT:
                    return limit
                inside, limit = highest.theta, None
        return None

    def _walk(self, form: Floats, side: float, root: float) -> float | None:
        """Venzon and Moolgavkar's method, which solves for the limit and the other parameters at once.

        Each step goes to the limit of a quadratic model, and costs one pass. None means that it did not settle.
        """
        theta, solver = self.start, self.solver
        gradient: Floats = np.zeros(len(theta))
        room, previous = root**2, np.inf
        for iteration in range(_MOST_STEPS):
            along, uphill = solver.solve(form), solver.solve(gradient)
            variance = form @ along
            if (reach := room + gradient @ uphill) < 0 or variance <= 0:
                return None
            step = uphill + side * np.sqrt(reach / variance) * along
            theta = theta + step
            # The limit's error is of second order in the step that is left, given the right curvature.
            length = float(step @ (gradient + side * np.sqrt(reach / variance) * form))
            if length < _SETTLED:
                return float(form @ theta)
            if length > _MOST_GROWTH * previous or (theta < self.likelihood.lower).any():
                return None
            slow = self.refitter.sample.pilot is None or (iteration > 0 and length > _QUICK_SHRINKAGE * previous)
            value, gradient, information = self.likelihood.total(theta, self.chunks, slow)
            if not np.isfinite(value + gradient.sum()):
                return None
            solver = solver if information is None else self._solver(theta, information)
            room, previous = 2 * (value - self.top) + root**2, length
        return None

    def _search(
        self,
        form: Floats,
        finite: bool,
        side: float,
        root: float,
        origin: float | None = None,
        deviance: Callable[[float], float] | None = None,
    ) -> float:
        """Bracket the limit with restricted fits, each of which may be separated, and close in on it.

        `origin` is a value inside the interval to set out from, in place of the estimate. `deviance` replaces the
        profile's own.
        """
        from scipy.optimize import brentq

        deviance = deviance or partial(self.deviance, form)
        overshoot = cache(lambda value: np.sqrt(deviance(value)) - root)
        error = max(float(form @ (self.covariance @ form)), 0.0) ** 0.5 if finite else 0.0
        stride = scale = root * error or float(np.abs(form).max())
        lower = self.refitter.likelihood.lower[form != 0]
        bound = float(lower[0] * form.sum()) if len(lower) == 1 and form.sum() > 0 else -np.inf
        if origin is None:
            origin = float(form @ (self.theta if finite else self.refitter.sample.start))
        here = origin
        inside = finite or overshoot(here) < 0
        for _ in range(_MOST_STRIDES):
            there = max(here + (side if inside else -side) * stride, bound)
            try:
                crossed = (overshoot(there) < 0) != inside
            except ConvergenceError:
                stride /= 3
                continue
            if crossed:
                return float(brentq(overshoot, here, there, xtol=_PRECISION * scale))
            if there == bound:
                return bound
            if stride > _UNBOUNDED * scale:
                return side * np.inf
            here, stride = there, 2 * stride
        raise ConvergenceError("The profile likelihood could not be followed.")


def _linear_rows(fitted: Fitted[Model]) -> list[int]:
    """Those that can be profiled. A linear restriction cannot hold a curved function of theta."""
    parameters = fitted.model.parameters
    unestimated = parameters.aliased | fitted.is_fixed(parameters.loadings)
    return [row for row, role in enumerate(parameters.roles) if role.linear and not unestimated[row]]


@once_per_fit
def _shown_rows(fitted: Fitted[Model]) -> list[int]:
    return [int(row) for row in fitted.model.worth_profiling(fitted, np.array(_linear_rows(fitted)))]


@once_per_fit
def _computed(_: Fitted[Model]) -> dict[float, dict[int, Profile]]:
    """The profiles of a fit that have been computed so far, by level and row."""
    return {}


def _profile(fitted: Fitted[Model], profiler: Profiler, row: int, level: float, deviance: float | None) -> Profile:
    """`deviance` is the same at every level, so it is given if it is known."""
    parameters = fitted.model.parameters
    forms = parameters.rows([row])
    shift = np.broadcast_to(parameters.shift, len(parameters.names))[row]
    estimate = fitted.estimate.values(forms, shift)[0]
    if np.isfinite(estimate) and np.isinf(fitted.values(forms)[0]):
        # The finite estimate only stands in for a limit, along which no profile can be walked.
        return Profile(np.nan, np.nan, np.nan)
    low, high = profiler.limits(forms[0], estimate, critical_value(level, None))
    if deviance is None and parameters.terms[row] is not None:
        # Where the model without the coefficient has no maximum, the row keeps its Wald test.
        with suppress(ConvergenceError):
            deviance = profiler.deviance(forms[0], -shift)
    return Profile(float(low + shift), float(high + shift), np.nan if deviance is None else deviance)


@sparing_blas
def profiles(fitted: Fitted[Model], level: float, every_row: bool) -> dict[int, Profile]:
    """By row of the coefficient table. Without `every_row`, only rows that are worth the passes are given."""
    level = float(level)
    computed = _computed(fitted)
    found = computed.setdefault(level, {})
    shown: tuple[int, ...] = ()
    for table in fitted.summaries.profile_tables:
        if (table.base, table.level) == (fitted.model.base, level):
            found.update(table.profiles)
            shown = table.shown
    if every_row:
        rows = _linear_rows(fitted)
    elif fitted.sample is None:
        rows = list(shown)
    else:
        rows = _shown_rows(fitted)
    if missing := [row for row in rows if row not in found]:
        profiler = Profiler(fitted)
        deviances = {row: profile.deviance for by_row in computed.values() for row, profile in by_row.items()}
        for number, row in enumerate(missing, 1):
            show(f"Profile interval {number} of {len(missing)}")
            try:
                found[row] = _profile(fitted, profiler, row, level, deviances.get(row))
            except ConvergenceError:
                name = fitted.model.parameters.names[row]
                warn(f"The profile of {name!r} did not converge, so it keeps its Wald interval.")
    return {row: found[row] for row in rows if row in found}


def printed_profiles(fitted: Fitted[Model]) -> ProfileTable:
    """Those of a penalised fit's printed table."""
    found = profiles(fitted, _PRINTED_LEVEL, every_row=False)
    return ProfileTable(fitted.model.base, _PRINTED_LEVEL, found, tuple(found))
