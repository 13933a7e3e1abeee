"""What would change under another link, or with a numeric column as a factor."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.chunks.threads import sum_blocks
from polytome.data.columns import Table
from polytome.design.matrix import Storage
from polytome.design.sample import column_numbers
from polytome.engine.likelihood import Chunk
from polytome.errors import ConvergenceError
from polytome.families.binomial import Binomial
from polytome.families.ordered import Cuts
from polytome.inference.diagnostics.classification import scorer
from polytome.inference.diagnostics.goodness_of_fit import refit_family
from polytome.inference.hypotheses.result import OtherModel, wald_test
from polytome.models.fitted import Fitted
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.model import RowModel
from polytome.models.significance import HypothesisTest, untestable

_LINKS = ("logit", "probit", "cloglog", "loglog")
_SCREENED_ROWS = 20_000


class OtherLink(NamedTuple):
    link: str
    gain: float
    """In log-likelihood, over the fit's own link."""
    change: float
    """The share of probability that moves between outcomes, on average."""


def other_links(fitted: Fitted[RowModel]) -> list[OtherLink]:
    """Those of the usual links that have a maximum."""
    family, sample = fitted.model.family, fitted.rows("comparing links")
    assert isinstance(family, Binomial | Cuts)
    own = refit_family(fitted, family).value if fitted.model.specification.penalty else fitted.estimate.value
    found = []
    for link in _LINKS:
        if link == family.link:
            continue
        other = replace(family, link=link)
        try:
            optimum = refit_family(fitted, other)
        except ConvergenceError:
            continue
        estimate = replace(fitted.estimate, theta=optimum.theta, limit=optimum.limit)
        rival = replace(fitted, model=replace(fitted.model, family=other), estimate=estimate)
        found.append(OtherLink(link, optimum.value - own, _moved(fitted, rival, sample.pilot or sample.compact)))
    return found


def _moved(first: Fitted[RowModel], second: Fitted[RowModel], chunks: Chunks[Chunk]) -> float:
    one, other, size = scorer(first), scorer(second), first.model.likelihood.block_rows()

    def sums(block: Chunk) -> tuple[float, float]:
        scored = one(block)
        return np.abs(scored.predicted - other(block).predicted).sum(axis=0) @ scored.people / 2, scored.people.sum()

    moved, people = chunks.reduce(lambda chunk: sum_blocks(lambda rows: sums(chunk.take(rows)), len(chunk), size))
    return float(moved / people)


def screening_rows(fitted: Fitted[RowModel]) -> Chunks[Table]:
    """The rows used or, of many, a fixed random sample: a departure that it cannot show is too small to matter."""
    tables, share = fitted.rows("screening").tables, _SCREENED_ROWS / fitted.row_counts.used
    if share >= 1:
        return tables
    return tables.map(lambda table: table.take(np.flatnonzero(np.random.default_rng(0).random(table.rows) < share)))


def straight_line_test(
    fitted: Fitted[RowModel], tables: Chunks[Table], column: str, values: list[float]
) -> HypothesisTest:
    """A robust score test of a numeric column's straight line, against a dummy for each of its inner `values` too."""
    model, unit, survey = fitted.model, fitted.weight_unit, fitted.rows("screening").survey
    old, layout = model.design.storage, model.layout
    added = old.size + np.arange(len(values))
    size = old.size + len(values)
    storage = Storage(size, np.append(old.dense, added), tuple(np.where(g == old.size, size, g) for g in old.groups))
    own = [feature for feature, name in enumerate(model.schema.names) if name == column]
    wide = tuple(np.append(features, added) if np.isin(own, features).any() else features for features in layout.wide)
    likelihood = RowLikelihood(model.family, replace(layout, wide=wide), storage)

    def encode(table: Table) -> Chunk:
        chunk = model.encode(table, unit)
        dummies = column_numbers(table, column) == np.array(values)[:, None]
        x = replace(chunk.x, storage=storage, dense=np.concatenate([chunk.x.dense, dummies]))
        return replace(chunk, x=x, units=None if survey is None else survey.codes(table))

    new, chunks = likelihood.layout.features >= old.size, tables.map(encode)
    theta, free = np.zeros(likelihood.size), np.ones(likelihood.size, bool)
    theta[~new], free[~new] = fitted.estimate.theta, ~fitted.estimate.at_bound
    total, inverse = likelihood.total(theta, chunks, True), np.zeros((likelihood.size,) * 2)
    information = np.asarray(total.information)
    # A sample may lack a rare level, and the dummies may repeat other columns.
    inverse[np.ix_(free, free)] = np.linalg.pinv(information[np.ix_(free, free)], 1e-12, hermitian=True)
    if not new.any():
        return untestable(0, "The column is aliased.")
    covariance = fitted.variance.sandwich(fitted.scores(likelihood, theta, inverse, chunks))
    step: Floats = inverse @ total.gradient
    return wald_test(
        fitted, np.eye(likelihood.size)[new], at=OtherModel(step, fitted.variance.with_covariance(covariance))
    )
