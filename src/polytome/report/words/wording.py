"""What a model is, in words: its outcome, its errors and weights, and the scale of its coefficients."""

from typing import Any

from polytome.families.counts import Count
from polytome.families.two_part import Hurdle, TwoPart
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel


def outcome_name(fitted: Fitted[Any], labelled: bool = True) -> str:
    model = fitted.model
    name = model.outcome.name if isinstance(model, RowModel) else model.specification.formula.split("~")[0].strip()
    return fitted.labels.get(name, name) if labelled else name


def reading(fitted: Fitted[Any]) -> str:
    """How the outcome is read: as in `Outcome.reading`, or `choice`."""
    return fitted.model.outcome.reading if isinstance(fitted.model, RowModel) else "choice"


def event(fitted: Fitted[Any]) -> str | None:
    return fitted.model.outcome.labels[1] if reading(fitted) == "binary" else None


def has_two_parts(fitted: Fitted[Any]) -> bool:
    return isinstance(fitted.model, RowModel) and isinstance(fitted.model.family, TwoPart)


def is_count(fitted: Fitted[Any]) -> bool:
    return isinstance(fitted.model, RowModel) and isinstance(fitted.model.family, Count)


def equation_name(fitted: Fitted[Any], equation: str) -> str:
    if has_two_parts(fitted):
        hurdle = isinstance(fitted.model.family, Hurdle)
        if equation == "count":
            return "Positive counts" if hurdle else "Count"
        return "Above zero (logit)" if hurdle else "Structural zero (logit)"
    return f"At cut {equation}" if reading(fitted) == "ordinal" else equation


def ancillary_name(fitted: Fitted[Any]) -> str:
    """The heading over the parameters that are not coefficients."""
    return {"ordinal": "Cut points", "count": "Dispersion"}.get(reading(fitted), "Other parameters")


def ratio_name(fitted: Fitted[Any]) -> str | None:
    """What an exponentiated coefficient is called, if it has a name."""
    if reading(fitted) == "nominal":
        return "Relative-risk ratio"
    if is_count(fitted):
        return "Rate or odds ratio" if has_two_parts(fitted) else "Rate ratio"
    if reading(fitted) != "number" and getattr(getattr(fitted.model, "family", None), "link", "logit") == "logit":
        return "Odds ratio"
    return None


def estimate_name(fitted: Fitted[Any], exponentiate: bool) -> str:
    return (ratio_name(fitted) or "exp(coefficient)") if exponentiate else "Coefficient"


def response_name(fitted: Fitted[Any]) -> str:
    """What the model predicts, in lower case."""
    if (label := event(fitted)) is not None:
        return f"probability that {outcome_name(fitted)} = {label}"
    if reading(fitted) == "successes":
        return f"probability of {outcome_name(fitted)}, per trial"
    return "probability" if fitted.model.outcomes else f"mean of {outcome_name(fitted)}"


def quantity_name(fitted: Fitted[Any], quantity: str | None) -> str:
    """What a frame of effects is about. It may be another quantity than the model's usual prediction."""
    usual = "mean" if reading(fitted) in ("count", "number") else "probability"
    return response_name(fitted) if quantity in (None, usual) else f"{quantity} of {outcome_name(fitted)}"


def interval_notes(coefficients: Any) -> tuple[str, ...]:
    """What to say of a coefficient table whose intervals are not all Wald's."""
    kinds = set(coefficients.get("interval", ()))
    if "profile" not in kinds:
        return ()
    note = "Intervals and p-values come from the profile likelihood"
    if "wald" not in kinds:
        return (f"{note}.",)
    return (f"{note}, except in the rows where the column `interval` of coef() says wald.",)
