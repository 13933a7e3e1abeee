"""How a choice model's predictions agree with the choices made."""

from functools import partial
from typing import Any

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import Table
from polytome.design.sample import column_numbers
from polytome.engine.variance.base import Procedure
from polytome.errors import LimitError
from polytome.inference.diagnostics.calibration import share_calibration
from polytome.inference.diagnostics.classification import Scored, confusion_frame
from polytome.inference.intervals import critical_value, tidy
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.predict import Block, Chooser, Offer, offer_of
from polytome.models.fitted import Fitted

_MOST_CONFUSED = 2_000


def likeliest(chooser: Chooser, offer: Offer) -> Ints:
    """Each set's likeliest row, or -1 where the data do not determine it."""

    def of_block(block: Block) -> tuple[Ints, Ints]:
        shares = chooser.respond(block, False)[0]
        best = block.rows[shares.argmax(axis=0), np.arange(shares.shape[1])]
        return offer.sets.codes[block.rows[0]], np.where(np.isnan(shares).any(axis=0), -1, best)

    found = np.empty(len(offer.sets.first), np.intp)
    for sets, rows in chooser.blocks(offer, of_block, False):
        found[sets] = rows
    return found


def _tally(fitted: Fitted[ChoiceModel], purpose: str, whole: bool) -> Floats:
    """Weighted sets by the alternative chosen, and by the likeliest or, if not `whole`, by whether that was it."""
    model, chooser, count = fitted.model, Chooser(fitted.model, fitted.estimate), len(fitted.model.outcomes)
    width = count if whole else 2

    def of_table(table: Table) -> Any:
        offer, rows = offer_of(model, table), np.flatnonzero(model.chosen(table))
        observed, predicted = offer.codes[rows], offer.codes[likeliest(chooser, offer)[offer.sets.codes[rows]]]
        cells = observed.astype(np.intp) * width + (predicted if whole else predicted == observed)
        weights = column_numbers(table, name)[rows] if (name := model.specification.weights) else None
        return np.bincount(cells, weights, count * width).reshape(count, width)

    return fitted.rows(purpose).tables.reduce(of_table) / fitted.weight_unit


def confusion_table(fitted: Fitted[Any]) -> Any:
    if (count := len(fitted.model.outcomes)) > _MOST_CONFUSED:
        raise LimitError(f"There are {count:,} alternatives, and the limit is {_MOST_CONFUSED:,}. See `stats`.")
    return confusion_frame(fitted, _tally(fitted, "confusion", True), fitted.model.outcomes)


def choice_agreement(fitted: Fitted[ChoiceModel]) -> dict[str, float]:
    counts = _tally(fitted, "stats", False) * fitted.weight_unit
    correct, total = float(counts[:, 1].sum()), float(counts.sum())
    modal = float(counts.sum(axis=1).max())
    return {"weight": total, "correct": correct, "accuracy": correct / total, "relative_accuracy": correct / modal}


def calibration_table(fitted: Fitted[Any], groups: int, level: float) -> Any:
    """As for row-wise models. Each alternative is judged on the sets that offer it."""
    model, chooser, unit = fitted.model, Chooser(fitted.model, fitted.estimate), fitted.weight_unit
    independent = fitted.variance.allows(Procedure.GOODNESS_OF_FIT) and not model.identifiers.panel
    z = critical_value(level, None) if independent else np.nan

    def predicted(table: Table) -> tuple[Ints, Scored]:
        offer, name = offer_of(model, table), model.specification.weights
        shares, weights = chooser.by_row(offer), column_numbers(table, name) / unit if name else offer.weights
        return offer.codes, Scored(
            model.chosen(table).astype(np.int8), weights, shares, np.vstack([1 - shares, shares])
        )

    def rows_of(alternative: int, part: tuple[Ints, Scored]) -> Scored:
        return Scored(*(values[..., part[0] == alternative] for values in part[1]))

    scored = fitted.rows("calibration").tables.map(predicted)
    parts = [share_calibration(scored.view(partial(rows_of, k)), 1, groups, z) for k in range(len(model.outcomes))]
    people, *shares = np.concatenate(parts, axis=1)
    outcomes = [name for name, part in zip(model.outcomes, parts, strict=True) for _ in part[0]]
    columns = dict(zip(("predicted", "observed", "conf_low", "conf_high"), shares, strict=True))
    return tidy({"outcome": outcomes, "people": people * unit, **columns})
