"""Any fit of choices as a choice model's. Matched sets with one event each are choices among unlabelled rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from polytome.chunks.pieces import Pieces
from polytome.data.columns import DataTable
from polytome.design.sample import column_numbers, kept
from polytome.errors import OptionError
from polytome.inference.specific.narrowing import narrowed
from polytome.models.base import Model
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.options import POSITION, ChoiceOptions
from polytome.models.fitted import Fitted, once_per_fit


def as_choices(fitted: Fitted[Model], method: str) -> Fitted[ChoiceModel]:
    """The fit, for a method that only choice models have."""
    refusal = fitted.model.refusal(method, "choice models")
    return narrowed(_unlabelled(fitted) if fitted.model.unlabelled_sets else fitted, ChoiceModel, refusal)


@once_per_fit
def _unlabelled(fitted: Fitted[Model]) -> Fitted[Model]:
    """Both models have the same likelihood in the same parameters."""
    matched, sample = fitted.model, fitted.sample
    assert matched.unlabelled_sets is not None
    options = ChoiceOptions(matched.unlabelled_sets, POSITION, constants=False)
    terms = tuple(term.name for term in matched.schema.terms)
    model = ChoiceModel(matched.specification, matched.outcome, matched.design, options, attributes=terms)
    if sample is None:
        return replace(fitted, model=model)
    tables = sample.source.map(partial(_used_and_numbered, matched, model))
    largest = int(max(tables.results(lambda table: column_numbers(table, POSITION).max(initial=0))))
    model = replace(model, outcomes=tuple(map(str, range(1, largest + 1))))
    if tables.reduce(partial(_sets_of_several_events, model)):
        raise OptionError(
            "Some matched sets have several events, so they are not choices of one alternative. Use the odds ratios "
            "of coef(exponentiate=True), or give each choice its own `group`."
        )
    chunks = Pieces(tables.view(partial(model.encode, weight_unit=fitted.weight_unit, survey=sample.survey)))
    return replace(fitted, model=model, sample=replace(sample, tables=tables, chunks=chunks, compact=chunks))


def _used_and_numbered(matched: Model, model: ChoiceModel, raw: DataTable) -> DataTable:
    table, keep, _ = matched.selection.choose(raw)
    return kept(model.identifiers.numbered(table), keep)


def _sets_of_several_events(model: ChoiceModel, table: DataTable) -> int:
    if not table.rows:
        return 0
    events = np.bincount(model.identifiers.sets(table).codes, model.chosen(table))
    return int(np.count_nonzero(events > 1))
