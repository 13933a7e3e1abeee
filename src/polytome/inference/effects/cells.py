"""The table of averages over scenarios and groups, or of the differences between them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polytome.data.columns import label_of
from polytome.errors import OptionError
from polytome.inference.effects.scenarios import Scenarios, check_size
from polytome.inference.estimates.frame import KeyColumn
from polytome.inference.estimates.joint import Joint
from polytome.inference.estimates.scales import DIFFERENCE, RATIO, IntervalScale
from polytome.inference.estimates.table import EstimateTable
from polytome.inference.intervals import NUMBER_COLUMNS
from polytome.inference.labels import labels_of

Cell = tuple[str | float, ...]
"""A scenario's values, and then a group's labels."""


def cell_table(
    plan: Scenarios,
    joint: Joint,
    labels: Mapping[str, Sequence[str | None]],
    scale: IntervalScale,
    *,
    content: str,
    title: str,
    pairwise: bool = False,
) -> EstimateTable:
    """A row for each scenario, group and label or, with `pairwise`, for each comparison of two."""
    cells = [(*values, *group) for values in plan.grid for group in plan.population.groups]
    count = len(joint.values) // len(cells)
    keys: dict[str, KeyColumn] = {}
    if pairwise:
        joint, cells, versus = _compared(plan, joint, cells, scale)
        keys["versus"] = [text for text in versus for _ in range(count)]
        scale = RATIO if scale == RATIO else DIFFERENCE
        title += ": pairwise ratios" if scale == RATIO else ": pairwise differences"
    keys |= {name: list(values) * len(cells) for name, values in labels.items()}
    front = _cell_columns(plan, cells, count, [*keys, *NUMBER_COLUMNS])
    fitted = plan.fitted
    about = {
        "model": fitted.model.title,
        "outcome": fitted.model.outcome.name,
        "quantity": plan.predictor.quantity.name,
        "quantity_in_words": fitted.wording.quantity(plan.predictor.quantity.name),
        "outcomes_column": fitted.wording.equation_column or fitted.model.outcome.name,
        "nobs": round(fitted.nobs),
        "df": fitted.variance.df,
        "variable_labels": labels_of(fitted),
        "at": list(front)[: len(plan.targets)],
        "by": list(front)[len(plan.targets) :],
        "at_means": plan.population.at_means,
    }
    return _with_note(plan, EstimateTable({**front, **keys}, joint, content, title, scale, about))


def _with_note(plan: Scenarios, table: EstimateTable) -> EstimateTable:
    """Say why errors are missing, where they are."""
    variance, joint = plan.fitted.variance, table.joint
    note = variance.why_no_tests
    if variance.unestimable is not None and (np.isfinite(joint.values) & np.isnan(joint.uncertainty().errors)).any():
        note = variance.why_unestimable
    return replace(table, about={**table.about, "note": note}) if note else table


def _cell_columns(plan: Scenarios, cells: Sequence[Cell], count: int, taken: Sequence[str]) -> dict[str, KeyColumn]:
    """A column for each name in `at` and `by`, under a heading that is not taken."""
    by = plan.population.by
    named = [*(("at", target.name) for target in plan.targets), *(("by", name) for name in by)]
    columns: dict[str, KeyColumn] = {}
    for (option, name), values in zip(named, zip(*cells, strict=True), strict=True):
        heading = f"at_{name}" if option == "at" and name in by else name
        while heading in taken or heading in columns:
            heading = f"{option}_{heading}"
        if any(isinstance(value, str) for value in values):
            columns[heading] = [label_of(value) for value in values for _ in range(count)]
        else:
            columns[heading] = np.repeat(values, count)
    return columns


def _compared(
    plan: Scenarios, joint: Joint, cells: Sequence[Cell], scale: IntervalScale
) -> tuple[Joint, list[Cell], list[str]]:
    """Each cell against each earlier one; the later cells; and words for the earlier ones. Ratios are divided."""
    if len(cells) < 2:
        raise OptionError("pairwise=True compares groups or values, so it needs `by`, or a list in `at`.", "pairwise")
    places = np.arange(len(joint.values)).reshape(len(cells), -1)
    check_size(len(cells) * (len(cells) - 1) // 2 * places.shape[1], len(plan.fitted.estimate.theta))
    earlier, later = np.triu_indices(len(cells), 1)
    varying = [index for index, values in enumerate(zip(*cells, strict=True)) if len(set(values)) > 1]
    texts = [", ".join(label_of(cell[index]) for index in varying) for cell in cells]
    compare = joint.ratios if scale == RATIO else joint.differences
    compared = compare(places[later].ravel(), places[earlier].ravel())
    return compared, [cells[cell] for cell in later.tolist()], [texts[cell] for cell in earlier.tolist()]
