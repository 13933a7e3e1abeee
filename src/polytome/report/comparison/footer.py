"""What stands under a table of models: what tells them apart, their measures of fit, and notes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real

from polytome.data.columns import label_of
from polytome.errors import OptionError, suggestion
from polytome.inference.diagnostics.measures import MEASURE_LABELS, all_measures
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.variance_notes import variance_notes
from polytome.report.estimates import Estimates, as_list, at_limit_of_model
from polytome.report.summary import known_measures, measure_cell, measure_name
from polytome.report.tables.numbers import Precision, count_cell
from polytome.report.tables.table import Cell, Row

_USUAL = ("nobs", "clusters", "loglik", "mcfadden", "r_squared", "adj_r_squared", "aic", "bic")


def model_names(models: Sequence[Estimates], names: Sequence[str | None]) -> list[str]:
    """A model with no name is called by its kind, or by its number if another is of the same kind."""
    kinds = [model.title for model, name in zip(models, names, strict=True) if name is None]
    defaults = [model.title for model in models]
    if len(set(kinds)) < len(kinds):
        defaults = [f"Model {number}" for number in range(1, len(models) + 1)]
    return [default if name is None else name for name, default in zip(names, defaults, strict=True)]


def footer(
    models: Sequence[Estimates],
    names: Sequence[str],
    exponentiate: bool,
    stats: Sequence[str] | Mapping[str, str] | None,
    extra: Mapping[str, Sequence[object]],
) -> tuple[list[Row], list[str]]:
    """A trait that all the models share is a note, and one that differs is a row."""
    lines: list[tuple[str, list[Cell]]] = []
    shared = []
    traits = [_traits(model, name, exponentiate) for model, name in zip(models, names, strict=True)]
    for trait in traits[0]:
        values = [found[trait] for found in traits]
        given = set(filter(None, values))
        if trait in ("Model", "Estimates") and values == list(names):
            continue
        lacking = any(model.fitted and not value for model, value in zip(models, values, strict=True))
        if len(given) > 1 or (given and lacking):
            lines.append((trait, [Cell(value or "") for value in values]))
        elif given and not given <= {"model-based", "Coefficient"}:
            shared.append(f"{trait}: {given.pop()}.")
    for label, own in extra.items():
        if isinstance(own, str) or len(own) != len(models):
            raise OptionError(
                f"rows[{label!r}] needs a list with a value for each of the {len(models)} models.", "rows"
            )
        lines.append((str(label), list(map(_own_cell, own))))
    lines += _measures(models, stats)
    spans = [len(model.columns) for model in models]
    rows = [
        Row((Cell(label), *(replace(cell, span=span) for cell, span in zip(cells, spans, strict=True))), rule=not index)
        for index, (label, cells) in enumerate(lines)
    ]
    return rows, [" ".join(shared), *_remarks(models, names, exponentiate)]


def _traits(model: Estimates, name: str, exponentiate: bool) -> dict[str, str | None]:
    """None where a trait does not apply, or the model's name already tells it."""
    traits: dict[str, str | None] = dict.fromkeys(
        ("Model", "Outcome", "Event", "Base outcome", "Estimates", "Standard errors", "Weights")
    )
    if (fitted := model.fitted) is None:
        outcome = model.about.get("outcome")
        return traits | {
            "Model": model.about.get("model"),
            "Outcome": model.labels.get(outcome or "", outcome),
            "Estimates": model.title,
        }
    spec, event = fitted.model.specification, fitted.wording.event
    return traits | {
        "Model": f"{model.title} (Firth)" if spec.penalty else model.title,
        "Outcome": fitted.wording.outcome_name,
        "Event": None if name.startswith(f"{event} vs ") else event,
        "Base outcome": fitted.model.base,
        "Estimates": fitted.wording.estimate_name(exponentiate),
        "Standard errors": fitted.variance.name,
        "Weights": str(spec.weighting) if spec.weights else None,
    }


def _own_cell(value: object) -> Cell:
    if isinstance(value, Real) and not isinstance(value, bool):
        return count_cell(float(value)) if float(value).is_integer() else Precision(3).cell(float(value))
    return Cell("" if value is None else label_of(value))


def _measures(
    models: Sequence[Estimates], stats: Sequence[str] | Mapping[str, str] | None
) -> Iterator[tuple[str, list[Cell]]]:
    keys = list(_USUAL) if stats is None else as_list(stats or None)
    for key in keys:
        if key not in MEASURE_LABELS and key != "clusters":
            raise OptionError(
                f"stats has no measure {key!r}. {suggestion(key, [*MEASURE_LABELS, 'clusters'])}", "stats"
            )
    fits = [model.fitted for model in models]
    found = [
        _values(model.fitted, keys, stats is None)
        if model.fitted and keys
        else {"nobs": model.about.get("nobs", math.nan)}
        for model in models
    ]
    pseudo = all(fitted.weighting.by_sampling for fitted in fits if fitted)
    for key in keys:
        values = [own.get(key, math.nan) for own in found]
        if not all(map(math.isnan, values)):
            name = "Clusters" if key == "clusters" else measure_name(key, pseudo)
            yield stats[key] if isinstance(stats, Mapping) else name, [measure_cell(key, value) for value in values]


def _values(fitted: Fitted[Model], keys: Sequence[str], usual: bool) -> dict[str, float]:
    values = known_measures(fitted)
    values["clusters"] = fitted.variance.clusters or math.nan
    if usual and "r_squared" in values:
        return {key: values[key] for key in ("nobs", "clusters", "r_squared", "adj_r_squared")}
    # The other measures take a pass over the rows.
    return values if usual or set(keys) <= set(values) else {**all_measures(fitted), **values}


def _remarks(models: Sequence[Estimates], names: Sequence[str], exponentiate: bool) -> Iterator[str]:
    lines = [pair for model in models for column in model.columns.values() for pair in column.items()]
    statuses = {entry.status for _, entry in lines}
    if exponentiate:
        for section in dict.fromkeys(line.section for line, _ in lines if line.ancillary):
            yield f"{section}: not exponentiated."
    meanings = {
        "aliased": "aliased: dropped, as a combination of other terms.",
        "infinite": "infinite: some outcomes are predicted perfectly, and the coefficient has no finite estimate.",
        "undetermined": "undetermined: the data do not settle this value.",
    }
    if any(model.fitted and at_limit_of_model(model.fitted).any() for model in models):
        meanings["infinite"] = "infinite: the best fit is a limit of the model, where this has no finite value."
    yield " ".join(text for status, text in meanings.items() if status in statuses)
    yield from dict.fromkeys(note for model in models for note in model.notes)
    for model, name in zip(models, names, strict=True):
        if model.fitted and model.fitted.estimate.at_bound.any():
            yield f"{name}: a parameter with no standard error is at its bound."
        if model.fitted:
            yield from (f"{name}: {note}" for note in (*model.fitted.caveats, *variance_notes(model.fitted)))
