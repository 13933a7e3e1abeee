"""The variance of estimates that are means over imputed data sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from polytome.arrays import Floats
from polytome.engine.variance.base import Covariance, Procedure, Uncertainty, Variance, WaldReference
from polytome.engine.variance.rubin import d1_reference, rubin
from polytome.errors import OptionError
from polytome.linalg.arrowhead import LowRank
from polytome.linalg.forms import Forms


@dataclass(frozen=True, kw_only=True)
class PooledVariance(Variance):
    """It wraps any kind of variance. Its own `df` only says that tests are t and F: each quantity has its own."""

    within: Variance
    """Of the data sets' kind, with their mean covariance."""
    deviations: Floats
    """(data sets, parameters): each one's estimates less their mean."""

    @classmethod
    def of(cls, variances: Sequence[Variance], deviations: Floats) -> Self:
        first, count = variances[0], len(variances)
        unestimable = [each.unestimable for each in variances if each.unestimable is not None]
        dfs = [each.df for each in variances if each.df is not None]
        within = replace(
            first,
            compact_covariance=_sum([each.compact_covariance * (1 / count) for each in variances]),
            unestimable=_sum([part * (1 / count) for part in unestimable]) if unestimable else None,
            df=float(np.mean(dfs)) if dfs else None,
        )
        total = _sum([within.compact_covariance, _between(deviations) * (1 + 1 / count)])
        return cls(
            first.specification,
            total,
            np.inf if within.df is None else within.df,
            first.psus,
            first.strata,
            within.unestimable,
            first.quasi_likelihood,
            cluster_counts=first.cluster_counts,
            within=within,
            deviations=deviations,
        )

    @property
    def count(self) -> int:
        return len(self.deviations)

    @cached_property
    def parts(self) -> tuple[Covariance, ...]:
        between = _between(self.deviations)
        is_compact = isinstance(self.compact_covariance, LowRank)
        return *self.within.parts, between if is_compact else np.asarray(between)

    def uncertainty(self, by_part: Sequence[Floats], averages: bool = False) -> Uncertainty:
        errors, complete_df = self.within.uncertainty(by_part[:-1], averages)
        pooled = rubin(errors**2, np.maximum(by_part[-1], 0.0), self.count, complete_df)
        return Uncertainty(pooled.errors, pooled.df)

    def with_covariance(self, covariance: Floats) -> Self:
        """It says which procedures are valid. No data set's estimates of those parameters are known."""
        within, deviations = self.within.with_covariance(covariance), np.zeros((self.count, len(covariance)))
        return replace(super().with_covariance(covariance), within=within, deviations=deviations)

    # Joint tests

    @property
    def wald_covariance(self) -> Covariance:
        """The variance between a few data sets is too noisy to invert, so only its trace enters the test."""
        return self.within.compact_covariance

    def reference_of(self, forms: Forms, restrictions: int, wald_size: Callable[[Floats], float]) -> WaldReference:
        trace = sum(map(wald_size, self.deviations)) / (self.count - 1)
        return d1_reference(trace, restrictions, self.count, self.within.joint_df(forms, restrictions))

    def wald_reference(self, restrictions: int) -> WaldReference:
        raise OptionError("This test cannot be pooled over imputed data sets. Use `wald` or `test_terms`.")

    def too_many(self, restrictions: int) -> str | None:
        return self.within.too_many(restrictions)

    def obstacle(self, procedure: Procedure) -> str:
        return "imputed data"

    # In words

    @property
    def name(self) -> str:
        return f"{self.within.name}, pooled over {self.count:,} imputations"

    @property
    def description(self) -> str:
        return f"pooled over {self.count:,} imputed data sets by Rubin's rules; in each, {self.within.description}"

    @property
    def why_unestimable(self) -> str:
        return self.within.why_unestimable

    @property
    def why_no_tests(self) -> str | None:
        return self.within.why_no_tests

    @property
    def caution(self) -> str | None:
        return self.within.caution


def _between(deviations: Floats) -> LowRank:
    return LowRank(csr_array((deviations.shape[1],) * 2), deviations / np.sqrt(len(deviations) - 1))


def _sum(parts: Sequence[Covariance]) -> Covariance:
    """That of a wide factor stays compact."""
    compact = [part for part in parts if isinstance(part, LowRank)]
    if len(compact) < len(parts):
        return np.asarray(sum(map(np.asarray, parts)))
    return LowRank(sum(part.own for part in compact), np.vstack([part.shared for part in compact]))
