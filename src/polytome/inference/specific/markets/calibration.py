"""A market as it is, with a constant added to each alternative's utility if its shares are to be known ones."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from polytome.arrays import Floats
from polytome.errors import ConvergenceError, LimitError, OptionError, listing
from polytome.inference.effects.averages import averaged
from polytome.inference.effects.averaging import Averaging, predictions_of
from polytome.inference.effects.marginal import Average
from polytome.inference.effects.scenarios import At, Names, Scenarios, scenarios
from polytome.inference.estimates.joint import Joint
from polytome.models.base import Model
from polytome.models.choice.prediction.predictor import ChoicePredictor
from polytome.models.fitted import Fitted

Known = Mapping[Hashable, float] | None

# Each alternative costs a few passes over the sets.
_MOST_ALTERNATIVES = 200
_SHARE_TOLERANCE = 1e-9
# For derivatives in the constants, which only standard errors use.
_STEP = 1e-6


class Market(NamedTuple):
    plan: Scenarios
    baseline: Scenarios
    """Nothing is set: the same sets as they are, or the means of all columns."""
    average: Average


def market_of(fitted: Fitted[Model], data: object, at: At, by: Names, known: Known) -> Market:
    plan = scenarios(fitted, fitted.model.predictor(fitted), data, at, by, with_baseline=True)
    baseline = replace(plan, targets=(), grid=[()])
    if plan.population.at_means and plan.targets:
        baseline = scenarios(fitted, plan.predictor, data, "means", by)
    if known is None:
        return Market(plan, baseline, averaged)
    people = baseline.people()
    calibration = _Calibration(baseline, _known_shares(plan, known), people / people.sum())
    constants = calibration.constants()
    return Market(_adjusted(plan, constants), _adjusted(baseline, constants), partial(calibration.averaged, constants))


def _known_shares(plan: Scenarios, known: Mapping[Hashable, float]) -> Floats:
    labels = plan.predictor.quantity.labels
    if len(labels) > _MOST_ALTERNATIVES:
        raise LimitError(f"calibrate takes up to {_MOST_ALTERNATIVES} alternatives, not {len(labels):,}. Merge some.")
    given = {plan.alternative(label, "calibrate"): share for label, share in known.items()}
    if lacking := [label for label in labels if not 0 < given.get(label, 0) < np.inf]:
        raise OptionError(
            f"calibrate needs a share above 0 for every alternative. Give one for {listing(lacking)}.", "calibrate"
        )
    shares = np.array([given[label] for label in labels], float)
    return shares / shares.sum()


def _adjusted(plan: Scenarios, constants: Floats) -> Scenarios:
    assert isinstance(plan.predictor, ChoicePredictor)
    return replace(plan, predictor=replace(plan.predictor, calibration=constants))


@dataclass(frozen=True)
class _Calibration:
    baseline: Scenarios
    known: Floats
    group_shares: Floats
    """It is the whole market that has the known shares, and not each group of `by`."""

    @property
    def free(self) -> Floats:
        """(K - 1, K): the alternatives whose constants change. The base's, or else the first's, stays."""
        labels, base = self.baseline.predictor.quantity.labels, self.baseline.fitted.model.base
        return np.delete(np.eye(len(labels)), labels.index(base) if base in labels else 0, axis=0)

    def constants(self) -> Floats:
        def gaps(free: Floats) -> Floats:
            by_group = predictions_of(_adjusted(self.baseline, free @ self.free)).means()[:, 0]
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.log(self.group_shares @ by_group.reshape(-1, len(self.known)) / self.known)
                return self.free @ logs - logs @ (1 - self.free.sum(axis=0))

        start = gaps(np.zeros(len(self.free)))
        if not np.isfinite(start).all():
            raise OptionError(
                "An alternative has no predicted share, since it is never offered or never chosen, so no constant can "
                "give it one. Leave it out of the fit with `subset`.",
                "calibrate",
            )
        if not len(start):
            return np.zeros(1)
        from scipy.optimize import root

        found = root(gaps, np.zeros(len(start)), tol=_SHARE_TOLERANCE / 1000, options={"eps": _STEP**2})
        if not np.abs(found.fun).max() < _SHARE_TOLERANCE:
            raise ConvergenceError(
                "No constants give the shares in `calibrate`. Give each alternative less than the share of the sets "
                "that offer it, and more than the share in which it has no rival."
            )
        return np.asarray(found.x @ self.free)

    def averaged(self, constants: Floats, *parts: Averaging) -> Joint:
        """Other estimates would need other constants, which would take back their effect on the market's shares."""
        with_baseline = [*parts, predictions_of(_adjusted(self.baseline, constants))]

        def values_at(changed: Floats) -> Floats:
            each = [part._replace(plan=_adjusted(part.plan, changed)).means()[:, 0] for part in with_baseline]
            return np.concatenate(each)

        values = values_at(constants)
        slopes = np.array([values_at(constants + _STEP * move) - values for move in self.free]).reshape(-1, len(values))
        overall = np.kron(self.group_shares, self.free)
        own, baseline = np.split(slopes, [len(values) - overall.shape[1]], axis=1)
        by_share = np.linalg.solve(baseline @ overall.T, own).T
        return averaged(*with_baseline).transformed(partial(_at_known, by_share, overall, self.free @ self.known))


def _at_known(by_share: Floats, overall: Floats, known: Floats, values: Floats) -> tuple[Floats, sparse.csr_array]:
    """The first values, moved as the constants would move them to bring the last ones to the known shares."""
    own, baseline = np.split(values, [len(by_share)])
    through_baseline = sparse.csr_array(-by_share) @ sparse.csr_array(overall)
    jacobian = sparse.hstack([sparse.eye_array(len(own)), through_baseline], format="csr")
    return own - by_share @ (overall @ baseline - known), sparse.csr_array(jacobian)
