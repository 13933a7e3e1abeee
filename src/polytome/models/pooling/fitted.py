"""The fit that stands for those of several imputed data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn, TypeVar

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.data.names import in_expression, match_name
from polytome.design.stacks import are_aligned, data_sets, named_sets, one_set
from polytome.engine.variance.base import Covariance, Variance
from polytome.engine.variance.pooled import PooledVariance
from polytome.engine.variance.rubin import mean_of
from polytome.errors import DataError, OptionError
from polytome.linalg.forms import Forms, dense
from polytome.models.base import Model
from polytome.models.fitted import Convergence, Estimate, Fitted
from polytome.models.parameters import Parameters
from polytome.models.pooling.shared import require_same_parameters
from polytome.readers.source import Memory, Source

M = TypeVar("M", bound=Model)


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledFitted(Fitted[M]):
    """It has the first data set's model, and the theta at which that reports the mean of each coefficient.

    That serves coefficients and their tests. It has no rows and no likelihood, so whatever else is asked of it is
    either worked out for each of its `completions` and pooled, or refused.
    """

    fits: Mapping[str, Fitted[M]]
    """By the label of each data set."""
    conversions: Sequence[Floats | None]
    """For each, the matrix that takes changes in its theta to changes in this one, or None if they are the same."""

    @property
    def completions(self) -> Sequence[Fitted[M]]:
        return list(self.fits.values())

    def with_completions(self, fits: Sequence[Fitted[M]]) -> Fitted[M]:
        again = pooled(dict(zip(self.fits, fits, strict=True)))
        return replace(again, notes=self.notes, caveats=self.caveats, summaries=self.summaries)

    def analyses(self, data: object) -> Sequence[tuple[Fitted[M], object]]:
        spec = self.model.specification
        assert spec.imputation is not None
        source = None if data is None else self.model.selection.new_source(data)
        name = None if source is None else match_name(source.numbering or spec.imputation, source.names)
        if source is None or name is None:
            return [(fit, source) for fit in self.completions]
        selection = replace(self.model.selection, specification=replace(spec, imputation=name, subset=None))
        try:
            labels = data_sets(source.chunks([name], None, None), selection)
        except DataError:
            labels = {}
        if not labels.keys() >= self.fits.keys():
            # Rows that are not the whole stack, such as those of one data set, are the same new rows for every fit.
            return [(fit, source) for fit in self.completions]
        return [(fit, _OneSet(source, name, label)) for label, fit in self.fits.items()]

    def require_aligned_rows(self, purpose: str) -> None:
        first, *others = (next(fit.rows(purpose).source.results(lambda table: table)) for fit in self.completions)
        tables = zip(list(self.fits)[1:], others, strict=True)
        if apart := [label for label, table in tables if table.rows == first.rows and not are_aligned(first, table)]:
            raise DataError(
                f"{purpose} pools each row over the data sets, but {named_sets(apart)} and the first have their rows "
                "in different orders. Sort each by the rows' identifier, or pass rows as data=."
            )

    def require_one_data_set(self, purpose: str) -> NoReturn:
        name = self.model.specification.imputation or ""
        column = in_expression(name)
        raise OptionError(
            f"This cannot be pooled over imputed data sets: {purpose}. Coefficients, predictions, effects, `wald` and "
            "`test_terms` can. Otherwise fit one data set, with no `imputation` and with "
            f"subset='{column} == {next(iter(self.fits))}'."
        )

    def rows(self, purpose: str) -> NoReturn:
        self.require_one_data_set(purpose)

    def values(self, forms: Forms, shift: Floats | float = 0.0) -> Floats:
        values = self.estimate.values(forms, shift)
        for fit, conversion in zip(self.completions, self.conversions, strict=True):
            own = fit.values(forms if conversion is None else forms @ conversion)
            with np.errstate(invalid="ignore"):
                values += np.where(np.isfinite(own), 0.0, own)
        return values


class _OneSet(Source):
    """One data set of a stack."""

    def __init__(self, source: Source, name: str, label: str) -> None:
        self.source, self.name, self.label, self.names = source, name, label, source.names

    def load(self, names: Sequence[str]) -> DataTable:
        return next(self.chunks(names, None, None).results(lambda table: table))

    def chunks(self, names: Sequence[str], memory: Memory, together: str | None) -> Chunks[DataTable]:
        stack = self.source.chunks(list(dict.fromkeys([*names, self.name])), memory, together)
        return one_set(stack, self.name, self.label)


class _Converted(NamedTuple):
    """One data set's estimates, in the parameters of the first."""

    theta: Floats
    variance: Variance
    conversion: Floats | None


def pooled(fits: Mapping[str, Fitted[M]]) -> PooledFitted[M]:
    require_same_parameters({label: fit.model for label, fit in fits.items()})
    each = list(fits.values())
    first = each[0]
    converted = [_converted(fit, first) for fit in each]
    thetas = [own.theta for own in converted]
    theta = mean_of(thetas)
    bounds = [fit.estimate.at_bound for fit in each if len(fit.estimate.at_bound) == len(theta)]
    searches = [fit.estimate.convergence for fit in each]
    worst = Convergence(
        max(search.iterations for search in searches),
        max(search.last_step for search in searches),
        min(search.least_pivot for search in searches),
    )
    return PooledFitted(
        first.model,
        Estimate(theta, np.any(bounds, axis=0), None, np.nan, worst),
        PooledVariance.of([own.variance for own in converted], np.array(thetas) - theta),
        first.row_counts,
        loglik=np.nan,
        nobs=first.nobs,
        people=first.people,
        rank=first.rank,
        weight_unit=first.weight_unit,
        fits=dict(fits),
        conversions=[own.conversion for own in converted],
    )


def _converted(fit: Fitted[M], first: Fitted[M]) -> _Converted:
    """A fit may refine its own internal parameters, and what is reported may be curved in them.

    So they are converted by way of the reported parameters, on whose scale Rubin's rules apply.
    """
    own, target = fit.model.parameters, first.model.parameters
    theta, variance = fit.estimate.theta, fit.variance
    if _are_same(own, target):
        return _Converted(theta, variance, None)
    rows = ~target.aliased
    target_forms, own_forms = target.rows(rows), own.rows(rows)
    sizes = np.abs(target_forms).max(axis=1)
    sizes[sizes == 0] = 1.0
    inverse = np.linalg.pinv(target_forms / sizes[:, None]) / sizes
    gap = (own.loadings @ theta + own.shift) - (target.loadings @ first.estimate.theta + target.shift)
    conversion = inverse @ own_forms

    def moved(covariance: Covariance) -> Floats:
        return conversion @ (covariance @ conversion.T)

    unestimable = None if variance.unestimable is None else moved(variance.unestimable)
    variance = replace(variance, compact_covariance=moved(variance.compact_covariance), unestimable=unestimable)
    return _Converted(
        first.estimate.theta + inverse @ np.nan_to_num(gap[rows], posinf=0, neginf=0), variance, conversion
    )


def _are_same(left: Parameters, right: Parameters) -> bool:
    if left.loadings.shape != right.loadings.shape or not np.array_equal(left.shift, right.shift):
        return False
    return not dense(abs(left.loadings - right.loadings).sum(axis=0)).any()
