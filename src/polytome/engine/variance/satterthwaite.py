"""Satterthwaite's degrees of freedom, for a covariance that rests on several estimated variances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from polytome.arrays import Floats
from polytome.engine.variance.base import Covariance, Procedure, Uncertainty
from polytome.engine.variance.independent import ModelBased
from polytome.linalg.forms import Forms, dense

# A t distribution with no more degrees of freedom than this has no variance, and an F no mean to match.
_FEWEST_WITH_MEAN = 2.0


@dataclass(frozen=True)
class Satterthwaite(ModelBased):
    """A quantity whose variance v is estimated with the variance w has 2 v² / w degrees of freedom.

    The fit's own `df` are the fewest that any coefficient has.
    """

    changes: tuple[Floats, ...] = ()
    """How the covariance changes over one standard error of each of some uncorrelated parameters of the variances."""

    df_differ: ClassVar[bool] = True

    def with_covariance(self, covariance: Floats) -> Self:
        return replace(self, compact_covariance=covariance, changes=())

    @property
    def parts(self) -> tuple[Covariance, ...]:
        return (self.compact_covariance, *self.changes)

    def uncertainty(self, by_part: Sequence[Floats], averages: bool = False) -> Uncertainty:
        variances = np.maximum(by_part[0], 0.0)
        with np.errstate(all="ignore"):
            shares = np.reshape(by_part[1:], (len(self.changes), *variances.shape)) / variances
            # The estimated variances themselves, and what is known exactly, keep the normal distribution.
            df = 2 / np.nan_to_num((shares**2).sum(axis=0), nan=0.0)
        return Uncertainty(np.sqrt(variances), df)

    def joint_df(self, forms: Forms, restrictions: int) -> float | None:
        """Those of the F that has the mean of uncorrelated contrasts' squared t (Fai and Cornelius 1996)."""
        given, tested = np.split(dense(forms), [-restrictions])
        with_given = given @ self.covariance
        tested = tested - np.linalg.solve(with_given @ given.T, with_given @ tested.T).T @ given
        if not np.isfinite(tested).all():
            return self.df
        contrasts = np.linalg.eigh(tested @ self.covariance @ tested.T)[1].T @ tested
        df = np.asarray(self.of_forms(contrasts).df)
        if df.min() <= _FEWEST_WITH_MEAN:
            return float(df.min())
        excess = (2 / (df - 2)).mean()
        return float(2 + 2 / excess) if excess else None

    def obstacle(self, procedure: Procedure) -> str | None:
        if procedure is Procedure.LIKELIHOOD_RATIO and self.specification.method != "ml":
            return "REML, only with method='ml'"
        return None

    def _details(self) -> list[str]:
        return ["t tests on Satterthwaite's degrees of freedom"]
