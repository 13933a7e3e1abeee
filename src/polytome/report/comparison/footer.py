"""What stands under a table of models: what tells them apart, their measures of fit, and notes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from numbers import Real

from polytome.data.columns import label_of
from polytome.errors import OptionError, suggestion
from polytome.inference.diagnostics.measures import MEASURE_LABELS, all_measures
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.row_marks import same_rows
from polytome.models.variance_notes import variance_notes
from polytome.models.wording import listed
from polytome.report.comparison.figures import Figures
from polytome.report.estimates.base import Estimates, Line
from polytome.report.estimates.of_fit import at_limit_of_model
from polytome.report.labels import as_list
from polytome.report.readable import readable
from polytome.report.summary import known_measures, measure_cell, measure_name
from polytome.report.tables.numbers import Precision, count_cell
from polytome.report.tables.table import Cell

_OF_SQUARES = ("r_squared", "adj_r_squared", "within_r_squared")
_USUAL = ("nobs", "clusters", "sigma", "loglik", "mcfadden", *_OF_SQUARES, "aic", "bic")
_OF_THE_ROWS = ("nobs", "clusters")
"""All that a medical table shows by default, and all that holds for unadjusted estimates."""

Stats = Sequence[str] | Mapping[str, str] | None


def model_names(models: Sequence[Estimates], names: Sequence[str | None]) -> list[str]:
    """A model with no name is called by its kind, or by its number if another is of the same kind."""
    kinds = [model.title for model, name in zip(models, names, strict=True) if name is None]
    defaults = [model.title for model in models]
    if len(set(kinds)) < len(kinds):
        defaults = [f"Model {number}" for number in range(1, len(models) + 1)]
    if [model.crude != () for model in models].count(True) == 1:
        defaults = [model.title if model.crude else name for model, name in zip(models, defaults, strict=True)]
    return [default if name is None else name for name, default in zip(names, defaults, strict=True)]


def footer(
    models: Sequence[Estimates],
    names: Sequence[str],
    shown: Sequence[Line],
    figures: Figures,
    stats: Stats,
    extra: Mapping[str, Sequence[object]],
) -> tuple[list[tuple[str, list[Cell]]], list[str]]:
    """Rows with a cell for each model, and notes. A trait that all share is a note, and any other a row."""
    lines: list[tuple[str, list[Cell]]] = []
    shared = []
    traits = [_traits(model, name) for model, name in zip(models, names, strict=True)]
    for trait in traits[0]:
        values = [found[trait] for found in traits]
        given = set(filter(None, values))
        if trait in ("Model", "Estimates") and values == list(names):
            continue
        if trait == "Estimates" and figures.is_wide and all(model.fitted for model in models):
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
    lines += _measures(models, _OF_THE_ROWS if stats is None and figures.is_wide else stats)
    entries = [
        column[line] for model in models for column in model.columns.values() for line in shown if line in column
    ]
    legend = figures.legend(has_tests=any(not math.isnan(entry.p_value) for entry in entries))
    remarks = [*_on_rows(models, names), *_directions(models, names)]
    remarks += _remarks(models, names, shown, {entry.status for entry in entries})
    if figures.show == "ci" and any(model.fitted is None and "level" not in model.about for model in models):
        remarks.append("Intervals that come from a frame have the level at which that frame was computed.")
    return lines, [legend, " ".join(shared), *remarks]


def _traits(model: Estimates, name: str) -> dict[str, str | None]:
    """None where a trait does not apply, or the model's name already tells it."""
    traits: dict[str, str | None] = dict.fromkeys(
        ("Model", "Outcome", "Event", "Base outcome", "Absorbed effects", "Estimates", "Standard errors", "Weights")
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
        "Model": f"{fitted.model.title} (Firth)" if spec.penalty else fitted.model.title,
        "Outcome": readable(fitted.model.outcome.name, fitted.labels),
        "Event": None if name.startswith(f"{event} vs ") else event,
        "Base outcome": fitted.model.base,
        "Absorbed effects": ", ".join(fitted.wording.absorbed_factors),
        "Estimates": fitted.wording.estimate_name(model.ratio),
        "Standard errors": fitted.variance.name,
        "Weights": str(spec.weighting) if spec.weights else None,
    }


def _own_cell(value: object) -> Cell:
    if isinstance(value, Real) and not isinstance(value, bool):
        return count_cell(float(value)) if float(value).is_integer() else Precision(3).cell(float(value))
    return Cell("" if value is None else label_of(value))


def _measures(models: Sequence[Estimates], stats: Stats) -> Iterator[tuple[str, list[Cell]]]:
    keys = list(_USUAL) if stats is None else as_list(stats or None)
    for key in keys:
        if key not in MEASURE_LABELS and key != "clusters":
            raise OptionError(
                f"stats has no measure {key!r}. {suggestion(key, [*MEASURE_LABELS, 'clusters'])}", "stats"
            )
    fits = [model.fitted for model in models]
    found = [
        _values(model.fitted, keys, stats is None, bool(model.crude))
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
        if key == "nobs":
            yield from _groups(fits)


def _groups(fits: Sequence[Fitted[Model] | None]) -> Iterator[tuple[str, list[Cell]]]:
    counts = [fitted.wording.groups if fitted else {} for fitted in fits]
    for name in dict.fromkeys(name for own in counts for name in own):
        yield f"Groups of {name}", [count_cell(own[name]) if name in own else Cell() for own in counts]


def _values(fitted: Fitted[Model], keys: Sequence[str], usual: bool, is_crude: bool) -> dict[str, float]:
    values = known_measures(fitted)
    values["clusters"] = fitted.variance.clusters or math.nan
    if is_crude:
        return {key: values[key] for key in _OF_THE_ROWS}
    if usual and "r_squared" in values:
        return {key: value for key, value in values.items() if key in _OF_THE_ROWS or key in _OF_SQUARES}
    if usual and (fitted.weighting.by_sampling or fitted.model.specification.survey):
        # A pseudo-likelihood grows with the weights, and nothing can be tested or compared by it.
        return {key: values[key] for key in _OF_THE_ROWS}
    # The other measures take a pass over the rows.
    return values if usual or set(keys) <= set(values) else {**all_measures(fitted), **values}


def _about(name: str, remark: str) -> str:
    return f"{name}: {remark}" if name else remark[0].upper() + remark[1:]


def _on_rows(models: Sequence[Estimates], names: Sequence[str]) -> Iterator[str]:
    counted: dict[str, list[str]] = {}
    for model, name in zip(models, names, strict=True):
        if model.crude:
            has_interaction = any(len(line.pieces) > 1 for column in model.columns.values() for line in column)
            also = ", and each interaction with its parts" if has_interaction else ""
            yield _about(name, f"each variable in a model of its own{also}.")
        if model.fitted and (note := model.fitted.wording.count_note):
            counted.setdefault(note, []).append(name)
    for note, own in counted.items():
        yield _about("" if len(own) == len(models) else ", ".join(own), note)
    fits = [model.fitted for model in models if model.fitted]
    sizes = {model.fitted.nobs if model.fitted else model.about.get("nobs") for model in models} - {None}
    if len(sizes) > 1 or not all(same_rows(*pair) for pair in combinations(fits, 2) if _alike(*pair)):
        yield "The models are not all fitted to the same rows."


def _alike(first: Fitted[Model], second: Fitted[Model]) -> bool:
    """Whether their rows can be compared. A table of counts and the people in it have other rows, and are the same."""
    return first.weighting.frequency_column == second.weighting.frequency_column


def _directions(models: Sequence[Estimates], names: Sequence[str]) -> Iterator[str]:
    """Which way is up, for each ordered model."""
    users: dict[str, list[str]] = {}
    for model, name in zip(models, names, strict=True):
        if model.fitted and (ranking := model.fitted.model.outcome.ranking):
            sign = "a ratio above 1" if model.ratio else "a positive coefficient"
            users.setdefault(f"{sign} favours higher outcomes ({listed(ranking, ' < ')}).", []).append(name)
    for remark, own in users.items():
        yield _about("" if len(own) == len(models) else ", ".join(own), remark)


def _remarks(
    models: Sequence[Estimates], names: Sequence[str], shown: Sequence[Line], statuses: set[str]
) -> Iterator[str]:
    if any(model.ratio for model in models):
        for section in dict.fromkeys(line.section for line in shown if line.ancillary):
            yield f"{section}: not exponentiated."
    meanings = {
        "aliased": "aliased: dropped, as a combination of other terms.",
        "infinite": "infinite: some outcomes are predicted perfectly, and the coefficient has no finite estimate.",
        "undetermined": "undetermined: the data do not settle this value.",
    }
    if any(at_limit_of_model(fitted).any() for model in models for fitted in model.fits):
        meanings["infinite"] = "infinite: the best fit is a limit of the model, where this has no finite value."
    yield " ".join(text for status, text in meanings.items() if status in statuses)
    yield from dict.fromkeys(note for model in models for note in model.notes)
    for model, name in zip(models, names, strict=True):
        if model.fitted and model.fitted.bounded.any() and not model.crude:
            yield _about(name, "a parameter with no standard error is at its bound.")
        if model.fitted and len(model.fitted.model.fixed_places):
            yield _about(name, "a parameter with no standard error is fixed.")
        doubts = (note for fitted in model.fits for note in (*fitted.caveats, *variance_notes(fitted)))
        yield from (_about(name, note) for note in dict.fromkeys(doubts))
