"""Other models of the same rows: another family, another link, or a numeric column as a factor."""

from dataclasses import replace

import numpy as np

from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.design.matrix import Matrix, Storage
from polytome.design.sample import column_numbers
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.optimum import Optimum
from polytome.errors import ConvergenceError, LimitError
from polytome.families.base import Family
from polytome.linalg.arrowhead import Covariance
from polytome.models.diagnostics.answers import AddedTerms, OtherLink
from polytome.models.fitted import Fitted
from polytome.models.influence import inverse_information
from polytome.models.rowwise.diagnostics.observations import observer, sum_over_blocks
from polytome.models.rowwise.likelihood import RowLikelihood
from polytome.models.rowwise.start import starting_values
from polytome.models.rowwise.structure import RowStructure

# A departure from a straight line that a sample of this size cannot show is too small to matter.
_SCREENED_ROWS = 20_000
# The score test inverts a dense information matrix for each column, which takes seconds beyond this order.
_MOST_PARAMETERS = 2_000
# An eigenvalue of the information below this share of the largest is rounding.
_SINGULAR = 1e-12
# Nanoseconds for each pass. A dearer refit with another link would be most of the time that `diagnose` takes.
_MOST_INTEGRATION = 4e7


def _refit(fitted: Fitted[RowStructure], family: Family) -> Optimum:
    sample, likelihood = fitted.rows("refitting"), replace(fitted.model, family=family).likelihood
    start = starting_values(likelihood, sample.pilot or sample.compact)
    return maximise(likelihood, sample.compact, start, sample.pilot)


def unpenalised_maximum(fitted: Fitted[RowStructure], family: Family) -> float:
    """That of a family on the same rows and terms."""
    if family == fitted.model.family and not fitted.model.specification.penalty:
        return fitted.estimate.value
    return _refit(fitted, family).value


def unscaled_covariance(fitted: Fitted[RowStructure]) -> Covariance:
    """The inverse of the information, whatever errors were asked for."""
    if not fitted.variance.holds_under_misfit and not fitted.model.criterion.scale_parameters:
        return fitted.variance.compact_covariance
    return inverse_information(fitted)


def other_links(fitted: Fitted[RowStructure]) -> list[OtherLink]:
    family, sample = fitted.model.family, fitted.rows("comparing links")
    own_maximum = unpenalised_maximum(fitted, family)
    found = []
    for link, other in family.by_link().items():
        if other == family:
            continue
        if other.integration_cost * sample.compact.reduce(len) > _MOST_INTEGRATION:
            raise LimitError(f"On these data the {link} is slow to fit. Refit with link={link!r}, and compare AIC.")
        try:
            optimum = _refit(fitted, other)
        except ConvergenceError:
            continue
        estimate = replace(fitted.estimate, theta=optimum.theta, limit=optimum.limit)
        rival = replace(fitted, model=replace(fitted.model, family=other), estimate=estimate)
        moved = _probability_moved(fitted, rival, sample.pilot or sample.compact)
        found.append(OtherLink(link, optimum.value - own_maximum, moved))
    return found


def _probability_moved(first: Fitted[RowStructure], second: Fitted[RowStructure], chunks: Chunks[Chunk]) -> float:
    """The mean total variation distance between two fits' predictions."""
    observe_first, observe_second = observer(first), observer(second)

    def sums(block: Chunk) -> tuple[float, float]:
        one, other = observe_first(block)[0], observe_second(block)[0]
        distances = np.abs(one.predicted - other.predicted).sum(axis=0) / 2
        return distances @ one.people, one.people.sum()

    moved, people = sum_over_blocks(chunks, sums, first.model.likelihood.block_rows())
    return float(moved / people)


def screening_rows(fitted: Fitted[RowStructure]) -> Chunks[DataTable]:
    """The rows used or, of many, a fixed random sample."""
    tables, share = fitted.rows("screening").tables, _SCREENED_ROWS / fitted.row_counts.used
    if share >= 1:
        return tables
    return tables.map(lambda table: table.take(np.flatnonzero(np.random.default_rng(0).random(table.rows) < share)))


def with_dummies(
    fitted: Fitted[RowStructure], tables: Chunks[DataTable], column: str, values: list[float]
) -> AddedTerms | None:
    """None under separation, in a very wide model, and for a column that is aliased."""
    model, unit, survey = fitted.model, fitted.weight_unit, fitted.rows("screening").survey
    if fitted.estimate.limit is not None or fitted.rank > _MOST_PARAMETERS:
        return None
    likelihood = _widened(model, column, len(values))
    added = likelihood.layout.features >= model.design.storage.size
    if not added.any():
        return None

    def encode(table: DataTable) -> Chunk:
        chunk = model.encode(table, unit)
        dummies = column_numbers(table, column) == np.array(values)[:, None]
        own = chunk.matrix
        x = Matrix(likelihood.storage, np.concatenate([own.dense, dummies]), own.cells, own.multipliers)
        return replace(chunk, x=x, units=None if survey is None else survey.codes(table))

    chunks = tables.map(encode)
    theta = np.zeros(likelihood.size)
    theta[~added] = fitted.estimate.theta
    free = np.ones(likelihood.size, bool)
    free[~added] = ~fitted.estimate.at_bound
    total = likelihood.total(theta, chunks, True)
    # A sample may lack a rare level, and the dummies may repeat other columns.
    inverse = np.zeros((likelihood.size, likelihood.size))
    inverse[np.ix_(free, free)] = np.linalg.pinv(
        np.asarray(total.information)[np.ix_(free, free)], _SINGULAR, hermitian=True
    )
    covariance = fitted.variance.sandwich(fitted.scores(likelihood, theta, inverse, chunks))
    return AddedTerms(inverse @ total.gradient, covariance, np.eye(likelihood.size)[added])


def _widened(model: RowStructure, column: str, count: int) -> RowLikelihood:
    """With `count` more dense features, in each equation that holds the column."""
    old = model.design.storage
    size = old.size + count
    added = np.arange(old.size, size)
    # A code of `size` marks a cell that has no feature.
    groups = tuple(np.where(group == old.size, size, group) for group in old.groups)
    own = [feature for feature, name in enumerate(model.schema.names) if name == column]
    wide = [np.append(features, added) if np.isin(own, features).any() else features for features in model.layout.wide]
    storage = Storage(size, np.append(old.dense, added), groups)
    return RowLikelihood(model.family, replace(model.layout, wide=tuple(wide)), storage)
