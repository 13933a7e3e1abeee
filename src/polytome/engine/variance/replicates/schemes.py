"""The weights of each replicate: read from a survey's columns, or made by leaving out or drawing the sample's units.

No scheme holds a weight for every replicate and row. They are worked out for a block of rows at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.design.replication import Replication
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.engine.likelihood import Reweighting, Weighted
from polytome.errors import OptionError

# A batch of bootstrap samples holds at most this many counts.
_MOST_COUNTS = 8_000_000


class Scheme(ABC):
    scales: Floats
    """What each replicate's squared deviation from the full sample's estimate is multiplied by."""

    @abstractmethod
    def weights(self, which: Ints) -> Reweighting:
        """Those of some replicates."""

    @abstractmethod
    def name(self, replicate: int) -> str:
        """What a message calls it."""

    def batches(self, most: int) -> Iterator[tuple[Ints, Reweighting]]:
        """All the replicates, at most so many at a time."""
        for start in range(0, len(self.scales), most):
            which = np.arange(start, min(start + most, len(self.scales)))
            yield which, self.weights(which)


def scheme_of(specification: Specification, survey: Survey | None, weight_unit: float) -> Scheme:
    if specification.replication is not None:
        return _Columns(specification.replication, weight_unit)
    if specification.vcov == "bootstrap":
        return _Samples(specification.bootstrap_size) if survey is None else _Bootstrap(survey)
    assert survey is not None, "the jackknife needs the sample's units"
    return _Jackknife(survey)


# A survey's own replicate weights


class _Columns(Scheme):
    def __init__(self, replication: Replication, weight_unit: float) -> None:
        self.columns, self.scales, self.weight_unit = replication.columns, replication.scales, weight_unit

    def weights(self, which: Ints) -> Reweighting:
        return _Read(which, self.weight_unit)

    def name(self, replicate: int) -> str:
        return self.columns[replicate]


@dataclass(frozen=True)
class _Read(Reweighting):
    columns: Ints
    weight_unit: float

    def __len__(self) -> int:
        return len(self.columns)

    def take(self, which: Ints | slice) -> Self:
        return replace(self, columns=self.columns[which])

    def of(self, observations: Weighted) -> Floats:
        if observations.replicates is None:
            raise OptionError("This model takes no replicate weights. Leave out `replicates`.", "replicates")
        return observations.replicates.values(self.columns, 1 / self.weight_unit)


# The jackknife


class _Jackknife(Scheme):
    """Leaves out one PSU at a time, and weights up the rest of its stratum. Equal rows share a replicate."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        order = survey.order
        self.left_out = order[survey.varies[survey.strata[order]]]
        strata = survey.strata[self.left_out]
        remaining = 1 - 1 / survey.psus[strata]
        # A stratum's factor has G / (G - 1) in it, and the jackknife's is (G - 1) / G.
        self.scales = survey.copies[self.left_out] * survey.factors[strata] * remaining**2

    def weights(self, which: Ints) -> Reweighting:
        survey, units = self.survey, self.left_out[which]
        psus = survey.psus[survey.strata[units]]
        # A penalty would count for less against rows that were weighted up.
        growth = np.ones(len(units)) if survey.specification.penalty else psus / (psus - 1)
        return _LeftOut(units, 1 - 1 / survey.copies[units], growth, survey.strata)

    def name(self, replicate: int) -> str:
        return self.survey.name_of(int(self.left_out[replicate]))


@dataclass(frozen=True)
class _LeftOut(Reweighting):
    units: Ints
    kept: Floats
    """The share of that unit's weight that stays, which is not zero if it has several copies."""
    growth: Floats
    """What its stratum's weights are multiplied by."""
    strata: Ints
    """The stratum of every unit of the sample."""

    def __len__(self) -> int:
        return len(self.units)

    def take(self, which: Ints | slice) -> Self:
        return replace(self, units=self.units[which], kept=self.kept[which], growth=self.growth[which])

    def of(self, observations: Weighted) -> Floats:
        units = np.asarray(observations.units)
        in_stratum = self.strata[units] == self.strata[self.units, None]
        multipliers = np.where(in_stratum, self.growth[:, None], 1.0)
        np.multiply(multipliers, self.kept[:, None], out=multipliers, where=units == self.units[:, None])
        return multipliers if observations.weights is None else multipliers * observations.weights


# The bootstrap


class _Samples(Scheme):
    """All that is known of a bootstrap without its rows, as in a loaded model."""

    def __init__(self, count: int) -> None:
        self.scales = np.full(count, 1 / count)

    def weights(self, which: Ints) -> Reweighting:
        raise OptionError("A loaded model holds no rows to draw from. Load it with data=.")

    def name(self, replicate: int) -> str:
        return f"sample {replicate + 1}"


class _Bootstrap(_Samples):
    """Draws as many units as there are. In a survey it draws one fewer in each stratum (Rao, Wu and Yue 1992).

    Each replicate has its own stream of random numbers, and the units stand in an order that the rows' does not
    change. So the draws depend on nothing but the seed.
    """

    def __init__(self, survey: Survey) -> None:
        spec = survey.specification
        self.survey, self.seed = survey, spec.seed
        self.draws = survey.psus - 1 if spec.survey else survey.psus
        # The share of the variance of independent draws that each stratum has. Any excess over 1 goes into the scale.
        shares = survey.factors * (1 - 1 / survey.psus)
        excess = max(float(shares.max()), 1.0)
        self.spread = np.sqrt(shares / excess) if spec.survey else np.ones(1)
        self.scales = np.full(spec.bootstrap_size, excess / spec.bootstrap_size)
        order = survey.order
        by_stratum = order[np.argsort(survey.strata[order], kind="stable")]
        members = np.split(by_stratum, np.cumsum(np.bincount(survey.strata))[:-1])
        in_order = dict.fromkeys(survey.strata[order].tolist())
        self.members = {stratum: members[stratum] for stratum in in_order if survey.varies[stratum]}

    def weights(self, which: Ints) -> Reweighting:
        survey = self.survey
        counts = np.zeros((len(which), len(survey.strata)), np.min_scalar_type(int(survey.psus.max())))
        for stream, (stratum, units) in enumerate(self.members.items()):
            copies, draws = survey.copies[units], int(self.draws[stratum])
            chances = None if (copies == 1).all() else copies / copies.sum()
            for row, replicate in zip(counts, which.tolist(), strict=True):
                rng = np.random.default_rng([self.seed, replicate, stream])
                if chances is None:
                    row[units] = np.bincount(rng.integers(len(units), size=draws), minlength=len(units))
                else:
                    row[units] = rng.multinomial(draws, chances)
        per_draw = self.spread * survey.psus / np.maximum(self.draws, 1)
        return _Drawn(counts, per_draw[survey.strata] / survey.copies, 1 - self.spread[survey.strata])

    def batches(self, most: int) -> Iterator[tuple[Ints, Reweighting]]:
        return super().batches(min(most, max(_MOST_COUNTS // len(self.survey.strata), 1)))


@dataclass(frozen=True)
class _Drawn(Reweighting):
    counts: Array
    """(replicates, units): how often each was drawn."""
    per_draw: Floats
    undrawn: Floats
    """A unit's multiplier is `undrawn`, plus `per_draw` for each time that it is drawn."""

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, which: Ints | slice) -> Self:
        return replace(self, counts=self.counts[which])

    def of(self, observations: Weighted) -> Floats:
        units = np.asarray(observations.units)
        own = 1.0 if observations.weights is None else observations.weights
        weights = self.counts.take(units, axis=1) * (self.per_draw[units] * own)
        weights += self.undrawn[units] * own
        return weights
