"""From the conditional logit to the nested logit, whose likelihood may have several peaks, or none."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.constrained import Constrained
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import Optimum
from polytome.engine.newton import Point, ascend
from polytome.errors import ConvergenceError, OptionError, listing
from polytome.formula.levels import find_label
from polytome.models.choice.likelihoods.base import row_offsets
from polytome.models.choice.likelihoods.climb import FLAT, Climb, holding, marked, reach
from polytome.models.choice.model import ChoiceModel

_LEAST_LAMBDA, _MOST_LAMBDA = 1e-4, 1e3
_SCOUTING_STEPS = 40


def _learn_nests(model: ChoiceModel, chunks: Chunks[Chunk]) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """The nests whose dissimilarity the data can show, and a warning for each other that has several members."""
    nests: dict[str, tuple[str, ...]] = {}
    homes: dict[str, str] = {}
    for nest, members in model.specification.own["nests"].items():
        nests[nest] = tuple(find_label(x, model.outcomes, f"In the nest {nest!r}, the alternative") for x in members)
        for label in nests[nest]:
            if homes.setdefault(label, nest) != nest:
                raise OptionError(f"{label!r} is in two nests, {homes[label]!r} and {nest!r}. Put it in one only.")
    if not (nests := {nest: members for nest, members in nests.items() if len(members) > 1}):
        raise OptionError("No nest has two alternatives, so this is the conditional logit. Use `conditional_logit`.")
    insides = [np.isin(model.outcomes, members) for members in nests.values()]

    def tally(chunk: Chunk) -> Floats:
        possible = np.isfinite(row_offsets(chunk))
        counts = np.array([(inside[chunk.x.alternatives] & possible).sum(axis=1) for inside in insides])
        return np.array([counts > 1, (counts > 0) & (counts < possible.sum(axis=1))]).sum(axis=(2, 3))

    paired, rivalled = chunks.reduce(tally)
    if not rivalled.any():
        raise OptionError(
            "Every choice set lies within one nest, so a dissimilarity would only rescale the coefficients. Leave "
            "some alternatives outside the nest."
        )
    lonely = [nest for nest, count in zip(nests, paired, strict=True) if not count]
    warnings = [
        f"No choice set has two alternatives of the nest {nest!r} that could be chosen, so it has no dissimilarity."
        for nest in lonely
    ]
    return {nest: members for nest, members in nests.items() if nest not in lonely}, warnings


def _runs_away(name: str, log_lambda: float) -> ConvergenceError:
    reason = (
        "runs to 0: the nest's alternatives act as perfect substitutes, so no estimate exists. Merge them into one "
        "alternative"
        if log_lambda < 0
        else "grows without limit, so the data do not support this nest. Remove it"
    )
    return ConvergenceError(f"{name} {reason}, or choose other `nests`.")


def _out_of_range(logs: Floats) -> Bools:
    return (logs < np.log(_LEAST_LAMBDA)) | (logs > np.log(_MOST_LAMBDA))


class _Lead(NamedTuple):
    """Where a rough climb ended. `information` is None unless that is near a peak."""

    theta: Floats
    value: float
    information: Floats | None

    def covers(self, point: Point, likelihood: Constrained) -> bool:
        """Whether a point is on the way to this peak: it steps to within a standard error."""
        gap = point.theta + point.step - self.theta[likelihood.free]
        return self.information is not None and bool(gap @ self.information @ gap < 1)


def _scout(likelihood: Constrained, chunks: Chunks[Chunk], theta: Floats, split: int) -> list[_Lead]:
    """The likelihood may have several peaks. Find them roughly, and any slope that leads higher still."""
    leads: list[_Lead] = []
    for start in (theta[likelihood.free], *likelihood.restarts(theta[likelihood.free])):
        lead = None
        with suppress(ConvergenceError):
            for point in islice(ascend(likelihood, chunks, start), _SCOUTING_STEPS):
                lead = _Lead(likelihood.expand(point.theta), point.total.value, None)
                if any(known.covers(point, likelihood) for known in leads):
                    lead = None
                elif point.solver.least_pivot > FLAT and point.decrement < 0.5 and np.abs(point.step).max() < 0.2:
                    lead = _Lead(likelihood.expand(point.theta + point.step), lead.value, point.total.information)
                if lead is None or lead.information is not None or _out_of_range(lead.theta[split:]).any():
                    break
        leads += [lead] if lead else []
    highest = max((lead.value for lead in leads), default=0.0)
    return [lead for lead in leads if lead.information is not None or lead.value == highest]


def _peak(
    model: ChoiceModel, likelihood: Constrained, chunks: Chunks[Chunk], theta: Floats, guess: Floats | None
) -> Point:
    """Climb to a maximum at which every lambda is finite and identified, or say why there is none."""
    names, split = model.dissimilarities, len(model.features)
    path: list[Floats] = []

    def refuse(wrong: Bools) -> None:
        if wrong.any():
            raise _runs_away(names[wrong.argmax()], path[-1][wrong.argmax()])

    def watch(theta: Floats) -> None:
        path.append(theta[split:])
        refuse(_out_of_range(path[-1]))

    try:
        point = reach(likelihood, chunks, theta, watch, guess)
    except ConvergenceError:
        # Where the coefficients shrink or grow along with a lambda, the climb creeps and never arrives.
        if len(path) > _SCOUTING_STEPS:
            refuse((np.abs(path[-1]) > np.log(50)) & (np.abs(path[-1]) > np.abs(path[-20])))
        raise
    optimum = Optimum(point, limiting=likelihood)
    if point.solver.least_pivot <= FLAT or (optimum.inverse.diagonal()[split:] > 1e6).any():
        # Once the choices within a nest are all predicted, the likelihood is flat in its lambda from there to 0.
        nearer = optimum.theta - np.eye(len(theta))[split:]
        values = np.array([model.likelihood.total(each, chunks, False).value for each in nearer])
        refuse((values > optimum.value - 1e-6) & (path[-1] < 0))
        raise ConvergenceError(
            f"The data do not identify {listing(names)}. Add an attribute that varies within the nests and from set "
            "to set, or choose other `nests`."
        )
    return point


def _spelt(model: ChoiceModel, theta: Floats) -> str:
    values = np.exp(theta[len(model.features) :])
    return ", ".join(f"{name} = {value:.3g}" for name, value in zip(model.dissimilarities, values, strict=True))


def climb_nested(model: ChoiceModel, plain: Optimum, chunks: Chunks[Chunk], pilot: Chunks[Chunk] | None) -> Climb:
    chunks = marked(model, plain, chunks)
    nests, warnings = _learn_nests(model, chunks)
    model = replace(model, nests=nests)
    names, split = model.dissimilarities, len(model.features)
    if not names:
        return Climb(model, plain, np.zeros(split), warnings=warnings)

    limit = plain.limit and replace(plain.limit, space=np.pad(plain.limit.space, [(0, len(names)), (0, 0)]))
    start = np.pad(plain.theta, (0, len(names)))
    inner, theta = holding(model.likelihood, limit, start, np.zeros(len(start), bool))
    sampled = pilot if limit is None else None
    leads = _scout(inner, sampled or chunks, theta, split)
    if all(lead.information is None for lead in leads):
        # A sample may lie on a boundary that all the sets do not.
        leads = [_Lead(theta, -np.inf, None), *([] if sampled else leads)]
    peaks, failures = [], []
    for lead in leads:
        try:
            point = _peak(model, inner, chunks, lead.theta, lead.information if sampled else None)
            peaks.append(Optimum(point, limit, inner, start))
        except ConvergenceError as error:
            failures.append((lead.theta, error))
    if not peaks:
        raise failures[0][1]
    best = max(peaks, key=lambda peak: peak.value)

    warnings += [
        f"{name} = {value:.3g} is above 1: the alternatives in the nest are poorer substitutes for each other than "
        "for those outside, and the model does not agree with utility maximisation for all values of the attributes. "
        "See `test_nests`, or choose other `nests`."
        for name, value in zip(names, np.exp(best.theta[split:]), strict=True)
        if value > 1
    ]
    warnings += [
        f"This is only a local maximum. The likelihood is higher at {_spelt(model, place)}, where it rises towards a "
        "boundary and no estimate exists. Add constants or attributes, or choose other `nests`."
        for place, _ in failures
        if model.likelihood.total(place, chunks, False).value > best.value
    ][:1]
    lower = dict.fromkeys(_spelt(model, peak.theta) for peak in peaks if peak.value < best.value - 1e-4)
    notes = [f"The likelihood has another, lower maximum at {place}." for place in lower]
    return Climb(replace(model, estimates=best.theta), best, start, warnings=warnings, notes=notes)
