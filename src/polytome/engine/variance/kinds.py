"""Which kind of variance a fit's options ask for."""

from polytome.design.specification import Specification
from polytome.engine.variance.base import Variance
from polytome.engine.variance.clustered import Clustered, DesignBased
from polytome.engine.variance.independent import ModelBased, Robust
from polytome.engine.variance.replicates.variance import Replicated, ReplicateWeighted, Resampled
from polytome.engine.variance.residual import ResidualVariance
from polytome.engine.variance.scores import Scores
from polytome.engine.variance.two_way import TwoWay
from polytome.engine.variance.whitening import unwhitened, whitened
from polytome.errors import DataError


def variance_kind(specification: Specification, quasi_likelihood: bool) -> type[Variance]:
    if specification.replication is not None:
        return ReplicateWeighted
    if specification.resamples:
        return Resampled
    if specification.survey:
        return DesignBased
    if specification.second_cluster:
        return TwoWay
    if specification.cluster:
        return Clustered
    if specification.vcov is None:
        return Robust if quasi_likelihood else ModelBased
    return ModelBased if specification.vcov == "model" else Robust


def estimate_variance(specification: Specification, scores: Scores, maximum: float) -> Variance:
    """The variance that the options ask for. `maximum` is that of the likelihood, in its own units."""
    residual = None
    if scores.likelihood.quadratic:
        residual = ResidualVariance(maximum, scores.observations - scores.parameters)
        if residual.df < 1:
            raise DataError(
                f"{scores.parameters:,} coefficients fit {scores.observations:,.0f} rows exactly, so errors are "
                "unknown. Use fewer terms."
            )
    kind = variance_kind(specification, scores.likelihood.quasi_likelihood)
    # Replicates report their own estimates of theta, so they cannot change its basis.
    if (root := scores.root) is None or issubclass(kind, Replicated):
        return kind.estimate(specification, scores, residual)
    return unwhitened(kind.estimate(specification, whitened(scores, root), residual), root)
