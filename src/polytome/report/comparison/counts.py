"""The option `counts`: how many people, and how many events, each level of a factor has."""

from collections.abc import Mapping, Sequence

import numpy as np

from polytome.arrays import Floats
from polytome.data.columns import DataTable
from polytome.design.sample import column_numbers
from polytome.errors import OptionError
from polytome.inference.effects.variables import binary_columns
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.report.estimates.base import Estimates
from polytome.report.labels import Pieces, TermPart

EVERYONE: Pieces = ()
Counts = Mapping[str, Mapping[Pieces, float]]
"""By the heading of a column, and then by line."""


def distinct_counts(models: Sequence[Estimates]) -> list[Counts]:
    """The counts that stand before each model. Models in a run with the same counts share those before the first."""
    found: list[Counts] = []
    shared: dict[str, dict[Pieces, float]] | None = None
    for model in models:
        own = _counts(model.fitted) if model.fitted else None
        if own is not None and shared is not None and _agree(shared, own):
            for heading, counts in own.items():
                shared[heading] |= counts
            own = None
        shared = own or shared
        found.append(own or {})
    if shared is None:
        raise OptionError("`counts` needs a fit in the table, since a frame of results holds no rows.", "counts")
    return found


def _agree(first: Counts, second: Counts) -> bool:
    return list(first) == list(second) and all(
        np.isclose(counts[line], second[heading][line], rtol=1e-12)
        for heading, counts in first.items()
        for line in counts.keys() & second[heading].keys()
    )


def _counts(fitted: Fitted[Model]) -> dict[str, dict[Pieces, float]]:
    """A row counts for its frequency, but never for its sampling weight. A 0/1 column counts its ones."""
    model, completions = fitted.model, fitted.completions
    schema, frequencies = model.schema, fitted.weighting.frequency_column
    indicators = [name for name in binary_columns(completions[0]) if name in schema.variables]

    def sums(table: DataTable) -> tuple[list[str], Floats]:
        tally = model.outcome.tally(model.outcome.encode(table, schema.states))
        if exposure := model.specification.exposure:
            tally[fitted.wording.label(exposure)] = column_numbers(table, exposure)
        amounts = np.array(list(tally.values()), float)
        if frequencies:
            amounts *= column_numbers(table, frequencies)
        parts = [amounts.sum(axis=1, keepdims=True)]
        for name, levels in schema.levels.items():
            codes = schema.codes(name, table)
            parts.append(np.array([np.bincount(codes, row, len(levels)) for row in amounts]))
        parts += [amounts @ column_numbers(table, name)[:, None] for name in indicators]
        return list(tally), np.hstack(parts)

    found = [part for each in completions for part in each.rows("`counts`").tables.results(sums)]
    headings, totals = found[0][0], np.sum([own for _, own in found], axis=0) / len(completions)
    lines = [EVERYONE]
    for name, levels in schema.levels.items():
        lines += [(TermPart(schema.variables[name].factor_column or name, level),) for level in levels]
    lines += [(TermPart(name),) for name in indicators]
    return {heading: dict(zip(lines, row, strict=True)) for heading, row in zip(headings, totals.tolist(), strict=True)}
