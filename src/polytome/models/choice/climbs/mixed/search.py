"""The search for a mixed logit's highest peak, and for the spreads that are zero there."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.extremes import find_tails, weight_sums
from polytome.engine.likelihood import Chunk
from polytome.engine.optimum import Optimum
from polytome.engine.peaks import find_candidates
from polytome.engine.separation.cone import Limit
from polytome.errors import ConvergenceError, listing
from polytome.models.choice.anchoring import FEW_DRAWS, anchored, approach, mixed_of, steady_anchor, steered
from polytome.models.choice.climbs.base import FLAT, Climb, holding, marked, reach
from polytome.models.choice.climbs.given import given
from polytome.models.choice.climbs.mixed.draws import FEWEST_CHOSEN_DRAWS, draws_needed, first_draws, simulation_error
from polytome.models.choice.climbs.mixed.notes import mixing_notes, mixing_warnings
from polytome.models.choice.climbs.mixed.start import mixed_limit, safe_start, wide_tastes, wrong_sign
from polytome.models.choice.climbs.mixed.tastes import learn_mixing, require_distinct_spreads
from polytome.models.choice.likelihoods.mixed import Care
from polytome.models.choice.model import ChoiceModel

# Maxima within two standard errors of each other are one peak. Draws are fitted again if a climb goes further.
_SAME_PEAK = 2.0**2
_MOST_NEW_ANCHORS = 5
_MOST_PIVOTINGS = 3
# At a far value, simulation noise makes ripples that are too sharp for that, but they are still shallow.
_RIPPLE_HEIGHT = 0.5
# A spread whose standard error is under this share of it leaves no room for a rival peak of much wider tastes.
_FIRM_SHARE = 0.2
# A rough climb leaves a spread of zero within this many standard errors of there.
_POSSIBLY_ZERO = 2.0
# A spread is set to zero only if that costs less log-likelihood than a 5% test would notice.
_NEGLIGIBLE_FALL = 2


def climb_mixed(model: ChoiceModel, plain: Optimum, chunks: Chunks[Chunk], variances: Floats) -> Climb:
    model = replace(model, mixing=learn_mixing(model, chunks, variances))
    limit = plain.limit and mixed_limit(model, plain.limit)
    chunks = marked(model, plain, chunks)
    starts, fixed = given(model, safe_start(model, plain))
    require_distinct_spreads(model, chunks, fixed)
    search, rough = MixedSearch(model, chunks, limit, fixed, model.options.draws).pivoted(starts[-1])
    if search.model is not model:
        starts = given(search.model, safe_start(search.model, plain)).starts
    return search.highest([*starts[:-1], rough])._replace(start=starts[-1])


@dataclass(frozen=True)
class MixedSearch:
    model: ChoiceModel
    chunks: Chunks[Chunk]
    limit: Limit | None
    fixed: Bools
    """The parameters that the user holds."""
    draws: int | None
    """None to choose their number."""

    def pivoted(self, theta: Floats) -> tuple["MixedSearch", Floats]:
        """The search with its correlated coefficients in the order that rough climbs suggest, and where those ended."""
        search, random = self, self.model.mixed.random
        covarying = random.mixing.covarying
        if len(covarying) < 2 or self.fixed[np.isin(random.columns - 1, covarying)].any():
            return search, theta
        with suppress(ConvergenceError):
            for _ in range(_MOST_PIVOTINGS):
                before = search.model.mixed.mixing
                mixing, theta = before.pivoted(search.approached(theta).theta)
                model = replace(self.model, mixing=mixing)
                search = replace(self, model=model, fixed=np.isin(np.arange(len(theta)), model.fixed_places))
                if mixing.covarying == before.covarying:
                    break
        return search, theta

    def highest(self, starts: list[Floats]) -> Climb:
        """Look for peaks with few draws, and climb each with enough. The last start is the safe one."""
        likelihood, safe = self.model.mixed, starts[-1]
        climbs: list[Climb] = []
        failures: list[ConvergenceError] = []

        def climb_from(start: Floats) -> None:
            try:
                rough = self.approached(np.where(self.fixed, safe, start))
                if not any(self._same_peak(rough, climb.optimum.theta) for climb in climbs):
                    climbs.append(self.settled(rough))
            except ConvergenceError as error:
                failures.append(error)

        for start in (*starts, *self._starts_for_stray_values(safe)):
            climb_from(start)
        best = max((climb.optimum for climb in climbs), key=lambda optimum: optimum.value, default=None)
        if best is None or not self._is_firm(best):
            climb_from(wide_tastes(likelihood, safe if best is None else best.theta))
        if not climbs:
            raise failures[0]
        top, *others = sorted(climbs, key=lambda climb: -climb.optimum.value)
        peaks = [climb.optimum for climb in others if top.optimum.value - climb.optimum.value > _RIPPLE_HEIGHT]
        return top._replace(optimum=replace(top.optimum, other_peaks=tuple(peaks)))

    def _starts_for_stray_values(self, start: Floats) -> list[Floats]:
        """Far values make peaks of their own, which the general search finds with the population's draws."""
        likelihood = self.model.mixed
        if not find_tails(likelihood.covariates, self.chunks).stray.any():
            return []
        # Correlations would fit the noise of so few draws.
        correlations = likelihood.random.columns > 0
        correlations[likelihood.random.diagonal] = False
        inner, start = holding(likelihood, self.limit, start, self.fixed | correlations)
        candidates = find_candidates(inner, self.chunks, [start[inner.free]])
        return [inner.expand(candidate.theta) for candidate in candidates]

    def _is_firm(self, optimum: Optimum) -> bool:
        diagonal = self.model.mixed.random.diagonal
        diagonal = diagonal[~self.fixed[diagonal]]
        # Large weights shrink the standard errors, but it is the number of people that smooths a likelihood.
        weights = weight_sums(self.chunks)
        variances = optimum.inverse.diagonal()[diagonal] * weights.squares / weights.total
        return bool((variances < (_FIRM_SHARE * optimum.theta[diagonal]) ** 2).all())

    def _same_peak(self, peak: Optimum, theta: Floats) -> bool:
        """The sign of a column of L means nothing."""
        random = self.model.mixed.random
        gap = peak.theta - theta * random.column_signs(theta) * random.column_signs(peak.theta)
        return bool(abs(gap @ _information(peak) @ gap) < _SAME_PEAK)

    def approached(self, start: Floats) -> Optimum:
        """Where a climb with few draws ends. The signs of L's columns matter to the draws, so they are made alike."""
        random = self.model.mixed.random
        inner, start = holding(self.model.likelihood, self.limit, start, self._held(start)[0])
        point = approach(inner, self.chunks, start[inner.free], self._watch)
        if (signs := random.column_signs(inner.expand(point.theta))[inner.free]).min(initial=1.0) < 0:
            point = approach(inner, self.chunks, signs * point.theta, self._watch)
        return Optimum(point, limiting=inner)

    def _held(self, theta: Floats, zero: Bools | None = None) -> tuple[Bools, Bools]:
        """The parameters that are held, and those of them that load on the draws of a spread of zero."""
        random = self.model.mixed.random
        idle = self.fixed[random.diagonal] & (theta[random.diagonal] == 0)
        unused = np.append(False, idle if zero is None else idle | zero)[random.columns]
        return self.fixed | unused, unused

    def _watch(self, theta: Floats) -> None:
        random = self.model.mixed.random
        for coefficient in np.flatnonzero(random.vanishing(theta)).tolist():
            raise wrong_sign(self.model, coefficient)
        if (wild := random.exploding(theta)).any():
            raise ConvergenceError(
                f"The spread of {listing(np.array(self.model.random_names)[wild])} grows without limit, so no estimate "
                "exists. Make fewer coefficients random, or give `panel` if people made several choices."
            )

    def settled(self, rough: Optimum) -> Climb:
        """Climb to the maximum with enough draws, holding at zero the spreads that the data do not support."""
        assert rough.limiting is not None
        theta = start = rough.limiting.expand(steady_anchor(rough.limiting, self.chunks, rough.point))
        information = _information(rough)
        zero = np.zeros(len(self.model.random_names), bool)
        draws, new_anchors = self.draws or self._first_draws(rough, start), 0
        while True:
            held, unused = self._held(theta, zero)
            inner, anchor = holding(self.model.likelihood, self.limit, theta * ~unused, held)
            inner, chunks = anchored(inner, self.chunks, anchor[inner.free], draws, Care.EXACT)
            near = steered(inner, chunks, anchor[inner.free], inner.restrict_matrix(information))
            point = reach(inner, chunks, near, self._watch, quasi_newton=True)
            optimum = Optimum(point, self.limit, inner, start)
            theta = optimum.theta
            information = _information(optimum)
            if not self._same_peak(optimum, anchor) and new_anchors < _MOST_NEW_ANCHORS:
                new_anchors += 1
            elif (unsupported := self._unsupported_spreads(optimum, draws)).any():
                zero |= unsupported
            elif point.solver.least_pivot <= FLAT:
                raise ConvergenceError(
                    f"The data do not identify the distribution of {listing(self.model.random_names)}. Make fewer "
                    "coefficients random, or give `panel` if people made several choices."
                )
            else:
                error = simulation_error(self.model, inner, chunks, theta, optimum.inverse)
                if self.draws or (needed := draws_needed(draws, error)) <= draws:
                    break
                draws = needed
        model = replace(self.model, mixing=replace(mixed_of(inner).mixing, error=error), estimates=theta)
        return Climb(model, optimum, start, held, mixing_warnings(model, theta, zero), mixing_notes(model))

    def _first_draws(self, rough: Optimum, theta: Floats) -> int:
        """The number that the error of a few suggests. Near a spread of zero that error misleads."""
        assert rough.limiting is not None
        if self._small_spreads(theta, rough.inverse, _POSSIBLY_ZERO).any():
            return FEWEST_CHOSEN_DRAWS
        inner, chunks = anchored(rough.limiting, self.chunks, theta[rough.limiting.free], FEW_DRAWS, Care.ROUGH)
        return first_draws(simulation_error(self.model, inner, chunks, theta, rough.inverse))

    def _small_spreads(self, theta: Floats, inverse: Floats, errors: float) -> Bools:
        """Which free entries of the diagonal of L are within so many standard errors of zero."""
        diagonal = self.model.mixed.random.diagonal
        return np.asarray(theta[diagonal] ** 2 < errors**2 * inverse.diagonal()[diagonal])

    def _unsupported_spreads(self, optimum: Optimum, draws: int) -> Bools:
        """Which free spreads are within a standard error of zero, and have their maximum there.

        Simulation noise tilts the likelihood at a spread of zero, so its maximum is never exactly there. The curvature
        decides: it is the score for the variance.
        """
        likelihood = self.model.mixed
        small = self._small_spreads(optimum.theta, optimum.inverse, 1.0)
        unsupported = np.zeros(len(small), bool)
        for index in np.flatnonzero(small):
            own = likelihood.random.columns == 1 + index
            without = likelihood.anchored(optimum.theta * ~own, draws, Care.ROUGH)
            value, _, information = without.total(without.anchor, self.chunks.view(without.with_proposals), True)
            is_maximum = np.linalg.eigvalsh(np.asarray(information)[np.ix_(own, own)])[0] > 0
            unsupported[index] = is_maximum and value > optimum.value - _NEGLIGIBLE_FALL
        return unsupported


def _information(optimum: Optimum) -> Floats:
    """In all parameters, with zeros for those that are held."""
    assert optimum.limiting is not None
    return np.asarray(optimum.limiting.expand_covariance(np.asarray(optimum.point.total.information)))
