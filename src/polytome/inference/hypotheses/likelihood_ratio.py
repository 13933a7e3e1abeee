"""The likelihood-ratio test of two fits, once it is shown that they share their rows and that one holds the other.

The two fits' chunks cannot be laid side by side, so each is reduced to a sketch: sums of its rows with pseudo-random
multipliers, in pseudo-random buckets. A linear relation between columns holds in the sketches just if it holds in
the rows, bar a coincidence, and sketches add up over chunks.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special

from polytome.arrays import Array, Floats, Ints
from polytome.data.columns import Categorical, Table
from polytome.engine.separation.cone import general_position
from polytome.engine.variance.base import Procedure
from polytome.errors import DataError, OptionError, listing
from polytome.inference.coefficients import parameter_labels
from polytome.inference.hypotheses.result import anova_f, verdict_table
from polytome.inference.refit import Maximum, ratio_verdict
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel

_NOT_NESTED = "The models are not nested: {}. Compare them by AIC or BIC instead."


class _Hashes(NamedTuple):
    buckets: Ints
    multipliers: Floats
    size: int

    def sums(self, values: Array | float) -> Floats:
        return np.bincount(self.buckets, self.multipliers * values, self.size).astype(float)


def _sketch(fitted: Fitted[Any], size: int, function: Callable[[Any, Table, _Hashes], Any]) -> Any:
    """The sum over a fit's tables of a function of its model. A row is known by its place among those used."""
    model, tables = fitted.model, fitted.rows("lr_test").tables
    starts, seen = {}, 0
    for origins, rows in tables.results(lambda table: (table.origins, table.rows)):
        starts[origins], seen = seen, seen + rows

    def of_table(table: Table) -> Any:
        keys = pd.util.hash_array(starts[table.origins] + 1 + np.arange(table.rows, dtype=np.int64))
        return function(model, table, _Hashes((keys % np.uint64(size)).astype(np.intp), keys / 2.0**63 - 1, size))

    return tables.reduce(of_table)


def _require_same(what: str, first: Floats, second: Floats) -> None:
    if np.abs(first - second).max() > 1e-9 * np.abs(first).max():
        raise DataError(
            f"The two fits differ in {what}, so their likelihoods cannot be compared. Fit both to the same rows in the "
            "same order, with the same outcome and weights."
        )


def _check_row_models(smaller: Fitted[RowModel], larger: Fitted[RowModel]) -> bool:
    if set(smaller.model.outcomes) != set(larger.model.outcomes):
        raise DataError("The two fits have different outcome categories. Give both the same outcome and `recode`.")
    if (nesting := larger.model.family.nesting(smaller.model.family)) is None:
        reason = f"one is {smaller.model.title!r} and the other {larger.model.title!r}"
        raise OptionError(
            _NOT_NESTED.format(reason if smaller.model.title != larger.model.title else "their distributions differ")
        )
    count = 2 * larger.model.schema.size + 64

    def sums(model: RowModel, table: Table, hashes: _Hashes) -> tuple[Floats, ...]:
        chunk = model.encode(table)
        keys = general_position(len(model.outcomes) or 2)
        if model.outcomes:
            keys = keys[np.argsort(np.argsort(model.outcomes))]
        y = keys @ chunk.y if chunk.y.ndim > 1 else keys[chunk.y] if model.outcomes else chunk.y
        offset = np.outer(model.layout.offset_loadings, hashes.sums(0.0 if chunk.offset is None else chunk.offset))
        x = chunk.x.unit_sums(hashes.multipliers[None], hashes.buckets, count)[0]
        return hashes.sums(y), hashes.sums(1.0 if chunk.weights is None else chunk.weights), offset, x

    small_model, large_model = smaller.model, larger.model
    small, large = _sketch(smaller, count, sums), _sketch(larger, count, sums)
    _require_same("their rows or their outcome", small[0], large[0])
    _require_same("their weights", small[1], large[1])

    def columns(model: RowModel, x: Floats) -> Floats:
        """Each parameter's sketched effect on the predictors: (predictors, buckets, size)."""
        effects = model.layout.loadings[:, None, model.layout.equations] * x[model.layout.features].T
        return effects / np.maximum(np.linalg.norm(effects, axis=(0, 1)), 1e-300)

    # If the larger model reproduces the smaller one at a point in general position, it does so everywhere.
    mapping = nesting.predictors
    anywhere = mapping @ (columns(small_model, small[3]) @ general_position(smaller.rank))
    offsets = mapping @ small[2] - large[2]
    targets = np.column_stack([anywhere.ravel(), offsets.ravel()])
    span = columns(large_model, large[3]).reshape(-1, larger.rank)
    misses = np.linalg.norm(targets - span @ linalg.lstsq(span, targets, 1e-12, lapack_driver="gelsy")[0], axis=0)
    if misses[0] > 1e-6 * np.linalg.norm(anywhere):
        alone = [name for name in small_model.schema.term_names if name not in large_model.schema.term_names]
        what = listing(dict.fromkeys(alone)) or "all of the smaller one, on these rows"
        raise OptionError(_NOT_NESTED.format(f"the larger one cannot reproduce {what}"))
    if misses[1] > 1e-6 * (np.linalg.norm(small[2]) + np.linalg.norm(large[2])):
        raise OptionError(_NOT_NESTED.format("their offsets or exposures differ"))
    return nesting.on_bound


def _check_by_names(smaller: Fitted[Any], larger: Fitted[Any]) -> bool:
    """For choice models: the same values in every shared column, and no parameter that the larger one lacks."""
    specs = [fitted.model.specification for fitted in (smaller, larger)]
    outcomes = {spec.formula.partition("~")[0].strip() for spec in specs}
    if (
        len(outcomes) > 1
        or len({(f.model.specification.weights, f.model.options.group) for f in (smaller, larger)}) > 1
    ):
        raise DataError("The two fits differ in their outcome, choice sets or weights. Give both the same.")

    def sums(names: list[str], table: Table, hashes: _Hashes) -> Floats:
        columns = [table[name] for name in names]
        values = [
            (pd.util.hash_array(np.array(column.labels, object)) / 2.0**64)[column.codes]
            if isinstance(column, Categorical)
            else np.nan_to_num(column.values)
            for column in columns
        ]
        return np.array([hashes.sums(column) for column in values])

    held = [fitted.rows("lr_test").tables.reduce(lambda table: list(table.columns)) for fitted in (smaller, larger)]
    shared = sorted(set(held[0]) & set(held[1]))
    pair = [_sketch(fitted, 16, lambda _, table, hashes: sums(shared, table, hashes)) for fitted in (smaller, larger)]
    for name, first, second in zip(shared, *pair, strict=True):
        _require_same(f"the column {name!r}", first, second)
    own, all_labels = (parameter_labels(fitted.model.parameters) for fitted in (smaller, larger))
    if alone := [label for label in own if label not in all_labels]:
        raise OptionError(_NOT_NESTED.format(f"only the smaller one has {listing(alone)}"))
    for option in ("nests", "random"):
        mine, theirs = (getattr(fitted.model.options, option) for fitted in (smaller, larger))
        if any(theirs.get(key) != value for key, value in mine.items()):
            raise OptionError(_NOT_NESTED.format(f"they differ in `{option}`"))
    return any(label.startswith("sd[") for label in set(all_labels) - set(own))


def ratio_table(first: Fitted[Any], second: Fitted[Any]) -> Any:
    smaller, larger = sorted((first, second), key=lambda fitted: fitted.rank)
    for fitted in (smaller, larger):
        procedure = Procedure.ANOVA_F if fitted.model.likelihood.quadratic else Procedure.LIKELIHOOD_RATIO
        fitted.variance.require(procedure, "A likelihood-ratio test", "`wald` on the larger model")
        if fitted.model.specification.penalty:
            raise OptionError("Firth fits have different penalties. Use `test_terms` on the larger model.")
    if (first.row_counts.used, first.nobs) != (second.row_counts.used, second.nobs):
        raise DataError(
            f"The fits use {first.nobs:,.0f} and {second.nobs:,.0f} observations, in {first.row_counts.used:,} and "
            f"{second.row_counts.used:,} rows. Give both the same weights and rows: first drop "
            "those that are missing a "
            "value in either model."
        )
    rowwise = [isinstance(fitted.model, RowModel) for fitted in (smaller, larger)]
    if rowwise[0] != rowwise[1]:
        raise OptionError(_NOT_NESTED.format("only one is a choice model"))
    boundary = (_check_row_models if rowwise[0] else _check_by_names)(smaller, larger)
    if not (df := larger.rank - smaller.rank):
        raise OptionError("The two fits are the same model, so there is nothing to test. Add a term to one.")
    if larger.model.likelihood.quadratic:
        verdict = anova_f(larger.residual_variance, smaller.estimate.value, df)
    else:
        tops = (Maximum(f.estimate.theta, f.loglik, f.estimate.limit) for f in (larger, smaller))
        verdict = ratio_verdict(next(tops), next(tops), df)
    if boundary and np.isfinite(verdict.statistic):
        # Self and Liang (1987). With several parameters at a bound, this mixture errs towards not rejecting.
        fewer = special.chdtrc(df - 1, verdict.statistic) if df > 1 else 0.0
        p_value = 1.0 if verdict.statistic < 1e-8 else (fewer + verdict.p_value) / 2
        note = (
            f"The smaller model is on a boundary: p is from an equal mixture of {df - 1} and {df} degrees of freedom."
        )
        verdict = verdict._replace(p_value=float(p_value), note=note)
    logliks = {"loglik_smaller": np.array([smaller.loglik]), "loglik_larger": np.array([larger.loglik])}
    return verdict_table({}, [verdict], "lr", **logliks)
