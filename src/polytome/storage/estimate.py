"""A model file's account of the estimates and their variance, in the internal parameters."""

import numpy as np
from scipy import sparse

from polytome.design.specification import Specification
from polytome.engine.likelihood import Likelihood
from polytome.engine.separation.cone import Limit
from polytome.engine.variance.base import Covariance, Variance
from polytome.engine.variance.kinds import variance_kind
from polytome.engine.variance.satterthwaite import Satterthwaite
from polytome.linalg.arrowhead import LowRank
from polytome.linalg.small_blocks import diagonal_matrix
from polytome.models.fitted import Convergence, Estimate
from polytome.models.parameters import Parameters
from polytome.storage.facts import Entry, Facts, packed
from polytome.storage.separation import limit_from_signs, reported_forms


def estimate_facts(estimate: Estimate, parameters: Parameters) -> Facts:
    convergence = estimate.convergence
    return {
        "value": estimate.value,
        "convergence": {
            "iterations": convergence.iterations,
            "last_step": convergence.last_step,
            "least_pivot": convergence.least_pivot,
        },
        "at_bound": np.flatnonzero(estimate.at_bound).tolist(),
        "theta": packed(estimate.theta),
        "limit": None if estimate.limit is None else _limit_facts(estimate.limit, parameters),
    }


def read_estimate(facts: Entry, parameters: Parameters) -> Estimate:
    theta = facts["theta"].array(None)
    convergence = facts["convergence"]
    return Estimate(
        theta=theta,
        at_bound=np.isin(np.arange(len(theta)), facts["at_bound"].wholes()),
        limit=facts["limit"].optional(lambda limit: _read_limit(limit, parameters, len(theta))),
        value=facts["value"].number(),
        convergence=Convergence(
            convergence["iterations"].whole(), convergence["last_step"].number(), convergence["least_pivot"].number()
        ),
    )


def _limit_facts(limit: Limit, parameters: Parameters) -> Facts:
    if limit.undetermined is not None:
        return {"signs": limit.signs(reported_forms(parameters)).tolist()}
    return {"space": packed(limit.space), "facets": packed(limit.constraints), "interior": packed(limit.interior)}


def _read_limit(facts: Entry, parameters: Parameters, size: int) -> Limit:
    if "signs" in facts:
        return limit_from_signs(reported_forms(parameters), np.array(facts["signs"].numbers(), float))
    interior = facts["interior"].array(None)
    return Limit(facts["space"].array(size, len(interior)), facts["facets"].array(None, len(interior)), interior)


def variance_facts(variance: Variance) -> Facts:
    changes = {"changes": packed(np.array(variance.changes))} if isinstance(variance, Satterthwaite) else {}
    return {
        **changes,
        "df": variance.df,
        "psus": variance.psus,
        "strata": variance.strata,
        "cluster_counts": variance.cluster_counts,
        "covariance": _covariance_facts(variance.compact_covariance),
        "unestimable": None if variance.unestimable is None else _covariance_facts(variance.unestimable),
    }


def read_variance(facts: Entry, specification: Specification, likelihood: Likelihood) -> Variance:
    size = likelihood.size
    if "changes" in facts:
        changes = tuple(facts["changes"].array(None, size, size))
        covariance = _read_covariance(facts["covariance"], size)
        return Satterthwaite(specification, covariance, facts["df"].number(), changes=changes)
    return variance_kind(specification, likelihood.quasi_likelihood)(
        specification,
        _read_covariance(facts["covariance"], size),
        df=facts["df"].optional(Entry.number),
        psus=facts["psus"].optional(Entry.whole),
        strata=facts["strata"].optional(Entry.whole),
        unestimable=facts["unestimable"].optional(lambda part: _read_covariance(part, size)),
        quasi_likelihood=likelihood.quasi_likelihood,
        cluster_counts=facts.get("cluster_counts", []).wholes(),
    )


def _covariance_facts(covariance: Covariance) -> Facts:
    if isinstance(covariance, LowRank):
        above = sparse.triu(covariance.own, 1)
        return {
            "diagonal": packed(covariance.own.diagonal()),
            "within_levels": packed(np.array([above.row, above.col, above.data])),
            "factor": packed(covariance.shared),
        }
    return {"matrix": packed(covariance)}


def _read_covariance(facts: Entry, size: int) -> Covariance:
    if "matrix" in facts:
        return facts["matrix"].array(size, size)
    own = diagonal_matrix(facts["diagonal"].array(size))
    if "within_levels" in facts:
        rows, columns, values = facts["within_levels"].array(3, None)
        above = sparse.csr_array((values, (rows.astype(int), columns.astype(int))), own.shape)
        own = own + above + above.T
    return LowRank(own, facts["factor"].array(None, size))
