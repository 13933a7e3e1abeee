"""Errors from the spread of the replicates' estimates about the full sample's."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.block_sizes import LIKELIHOOD_NUMBERS
from polytome.chunks.threads import sum_blocks
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.engine.likelihood import Chunk, Reweighting
from polytome.engine.variance.base import Covariance, Procedure, Variance, WaldReference
from polytome.engine.variance.clustered import Clustered, DesignBased
from polytome.engine.variance.replicates.refitting import refit, score_changes
from polytome.engine.variance.replicates.schemes import Scheme, scheme_of
from polytome.engine.variance.replicates.trouble import failure_notes, refuse_separation, without_lost_directions
from polytome.engine.variance.residual import ResidualVariance
from polytome.engine.variance.scores import Scores
from polytome.engine.variance.unestimable import unestimable_part
from polytome.engine.variance.whitening import unestimable_by_root
from polytome.errors import OptionError
from polytome.linalg.roots import from_root, root_of_sum

# Replicates are dependent if an eigenvalue of their cross-product is below this share of the largest.
_DEPENDENT = 1e-10
# Replicate weights are usually independent already in one row of so many.
_STRIDE = 31
# Replicate weights whose totals average more than this factor away from the full weight's are on another scale.
_OTHER_SCALE = 2.0


@dataclass(frozen=True)
class Replicated(Variance):
    """The sum of each replicate's squared deviation from the full sample's estimate, times its multiplier."""

    @classmethod
    def estimate(cls, specification: Specification, scores: Scores, residual: ResidualVariance | None) -> Self:
        dispersion = 1.0 if residual is None else residual.dispersion
        scheme = scheme_of(specification, scores.survey, scores.weight_unit)
        if scores.penalised is not None:
            refuse_separation(scores)
        refits = refit(cls.prepared(specification, scores), scheme, dispersion)
        notes = failure_notes(refits, scheme, may_leave_out=specification.is_bootstrap)
        deviations, lost, lost_notes = without_lost_directions(scores, refits, scheme)
        weighted = deviations * np.sqrt(refits.variance_scales(scheme.scales))[:, None]
        gradients, marked = np.asarray(refits.gradients), replace(scores, replicate_scales=scheme.scales)
        middle = _weighted_products(gradients, scheme.scales)
        covariance: Covariance
        if (root := scores.root) is None:
            covariance = weighted.T @ weighted
            unestimable = unestimable_part(marked, middle, covariance, dispersion)
        else:
            covariance = from_root(root_of_sum(weighted))
            unestimable = unestimable_by_root(marked, root, _weighted_products(gradients @ root.T, scheme.scales))
        if lost is not None:
            scale = max(dispersion, float(np.vdot(np.asarray(scores.inverse), middle)) / len(middle))
            unestimable = scale * lost if unestimable is None else scale * lost + np.asarray(unestimable)
        variance = cls(
            specification,
            covariance,
            unestimable=unestimable,
            quasi_likelihood=scores.likelihood.quasi_likelihood,
            refits=refits,
            notes=(*notes, *lost_notes),
        )
        return variance._with_design(scores, scheme, residual)

    @classmethod
    def prepared(cls, specification: Specification, scores: Scores) -> Scores:
        """The rows as the replicates are fitted on them."""
        return scores

    @abstractmethod
    def _with_design(self, scores: Scores, scheme: Scheme, residual: ResidualVariance | None) -> Self:
        """With its degrees of freedom, and the numbers of units."""

    @classmethod
    def _score_variance(cls, specification: Specification, scores: Scores) -> Floats:
        scheme = scheme_of(specification, scores.survey, scores.weight_unit)
        return _weighted_products(score_changes(scores, scheme), scheme.scales)

    def wald_reference(self, restrictions: int) -> WaldReference | None:
        if self.specification.design_based:
            return WaldReference.of_design(self.df or 0, restrictions)
        return super().wald_reference(restrictions)

    def obstacle(self, procedure: Procedure) -> str | None:
        spec = self.specification
        if spec.weighting.by_sampling:
            return "sampling weights"
        if procedure is Procedure.INFORMATION_CRITERIA:
            return None
        if spec.survey:
            return "a survey design"
        if spec.cluster:
            return "clusters"
        return None if procedure is Procedure.GOODNESS_OF_FIT else f"robust errors (vcov={spec.vcov!r})"

    @property
    def why_unestimable(self) -> str:
        instead = ", or use intervals='percentile'" if self.specification.is_bootstrap else ""
        return (
            "Replicates give no error for what is infinite or undetermined in any of them, or rests on a single row "
            f"or cluster. Merge rare levels with `recode`{instead}."
        )


@dataclass(frozen=True)
class ReplicateWeighted(Replicated):
    """From a survey's own replicate weights."""

    subset_name: ClassVar[str] = "Subpopulation"

    def _with_design(self, scores: Scores, scheme: Scheme, residual: ResidualVariance | None) -> Self:
        notes, refits = self.notes, self.refits
        assert refits is not None
        share = float(np.mean(np.asarray(refits.shares)))
        if not 1 / _OTHER_SCALE < share < _OTHER_SCALE:
            notes += (
                f"The replicate weights average {share:.3g} times {self.specification.weights!r}. They must be whole "
                "weights: if they are factors, multiply each by that column first.",
            )
        if scores.chunks.in_memory:
            refits = replace(refits, checksums=scores.chunks.reduce(weight_checksums))
        return replace(self, df=_independent_replicates(scores, scheme), notes=notes, refits=refits)

    def too_many(self, restrictions: int) -> str | None:
        most = int(self.df or 0)
        if restrictions <= most:
            return None
        return f"The replicate weights support at most {most:,} restrictions, and this test needs {restrictions:,}."

    @property
    def name(self) -> str:
        return "from replicate weights"

    @property
    def why_no_tests(self) -> str | None:
        if self.df:
            return None
        return (
            "The replicate weights are in proportion to the full weights in the rows used, so they leave no degrees "
            "of freedom for tests or intervals."
        )

    def _details(self) -> list[str]:
        replication = self.specification.replication
        assert replication is not None
        first, *_, last = columns = replication.columns
        df = f"t tests on {self.df:,.0f} design degrees of freedom" if self.df else "no design degrees of freedom"
        return [replication.title, f"{len(columns):,} replicates ({first} to {last})", df]


@dataclass(frozen=True)
class Resampled(Replicated):
    """The jackknife or the bootstrap, of rows, clusters or a survey's PSUs."""

    @classmethod
    def prepared(cls, specification: Specification, scores: Scores) -> Scores:
        if specification.cluster:
            return scores
        survey = scores.design
        drawn = scores.chunks.reduce(partial(_observations_by_unit, len(survey.strata), scores.frequencies))
        if not np.array_equal(drawn, survey.copies_used):
            raise OptionError(f"This model's rows are not independent, so vcov={specification.vcov!r} needs `cluster`.")
        if 2 * np.count_nonzero(drawn) > scores.chunks.reduce(len):
            return scores
        return replace(scores, chunks=scores.chunks.map(_merged_by_unit))

    def _with_design(self, scores: Scores, scheme: Scheme, residual: ResidualVariance | None) -> Self:
        survey = scores.design
        return replace(self, df=self._own_df(survey, residual), psus=int(survey.psus.sum()), strata=len(survey.psus))

    def _own_df(self, survey: Survey, residual: ResidualVariance | None) -> float | None:
        """Those of the sandwich that it stands in for. A jackknife of clusters always has t tests, as in Stata."""
        spec = self.specification
        if spec.survey or (spec.cluster and spec.vcov == "jackknife"):
            return survey.df
        if spec.cluster:
            return Clustered._degrees_of_freedom(survey, residual)
        return None if residual is None else residual.df

    @property
    def _linearised(self) -> Variance | None:
        """The sandwich for the same clusters or design, whose limits and words hold here too."""
        spec = self.specification
        if not (spec.survey or spec.cluster):
            return None
        kind = DesignBased if spec.survey else Clustered
        return kind(spec, self.compact_covariance, self.df, self.psus, self.strata)

    def too_many(self, restrictions: int) -> str | None:
        spec = self.specification
        if spec.vcov == "bootstrap" and restrictions >= spec.bootstrap_size:
            return f"{spec.bootstrap_size:,} replications are too few for a test of {restrictions:,} restrictions."
        return None if self._linearised is None else self._linearised.too_many(restrictions)

    @property
    def name(self) -> str:
        spec = self.specification
        return f"by the {spec.vcov} of {spec.cluster}" if spec.cluster else f"by the {spec.vcov}"

    @property
    def why_no_tests(self) -> str | None:
        return None if self._linearised is None else self._linearised.why_no_tests

    @property
    def caution(self) -> str | None:
        return None if self._linearised is None else self._linearised.caution

    def _details(self) -> list[str]:
        spec = self.specification
        draws = [f"{spec.bootstrap_size:,} replications, seed {spec.seed}"] if spec.vcov == "bootstrap" else []
        return [*draws, *(self._linearised._details() if self._linearised else super()._details())]


def weight_checksums(chunk: Chunk) -> Floats:
    """A number for each column of replicate weights, which changes with their values and with their order."""
    replicates, marks = chunk.replicates, np.sqrt(np.arange(1.0, len(chunk) + 1))
    assert replicates is not None
    return np.array([replicates.values(np.array([place]))[0] @ marks for place in range(len(replicates.columns))])


def _weighted_products(deviations: Floats, scales: Floats) -> Floats:
    scaled = deviations * np.sqrt(scales)[:, None]
    return scaled.T @ scaled


def _observations_by_unit(count: int, frequencies: bool, chunk: Chunk) -> Floats:
    units = np.asarray(chunk.units)
    known = units >= 0
    weights = chunk.weights[known] if frequencies and chunk.weights is not None else None
    return np.bincount(units[known], weights, count).astype(float)


def _merged_by_unit(chunk: Chunk) -> Chunk:
    """The rows of a unit are equal, so one of them can have the weight of all."""
    _, first, codes = np.unique(np.asarray(chunk.units), return_index=True, return_inverse=True)
    return replace(chunk.take(first), weights=np.bincount(codes, chunk.weights).astype(float))


def _independent_replicates(scores: Scores, scheme: Scheme) -> int:
    """The rank of the weights in the rows used, less one. It is the PSUs less the strata that they were made from."""
    count = len(scheme.scales)
    weights = scheme.weights(np.arange(count))
    for stride in (_STRIDE, 1):
        amounts = np.linalg.eigvalsh(scores.chunks.reduce(partial(_weight_products, weights, stride)))
        rank = int(np.count_nonzero(amounts > _DEPENDENT * amounts[-1]))
        if rank >= count:
            break
    return min(rank, count) - 1


def _weight_products(weights: Reweighting, stride: int, chunk: Chunk) -> Floats:
    """The cross-product of the full weights and those of the replicates, over the full weights."""
    sample = chunk.take(slice(0, len(chunk), stride))

    def of_block(rows: slice) -> Floats:
        block = sample.take(rows)
        factors = np.vstack([np.ones(len(block)), weights.of(block) / np.asarray(block.weights)])
        return factors @ factors.T

    return sum_blocks(of_block, len(sample), max(LIKELIHOOD_NUMBERS // len(weights), 1))
