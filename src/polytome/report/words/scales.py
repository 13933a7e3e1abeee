"""What each equation of a model predicts, in words."""

from typing import Any, NamedTuple

from polytome.families.binomial import Binomial
from polytome.families.counts import Count
from polytome.families.ordered import Adjacent, Continuation, Cuts, cut_labels
from polytome.families.two_part import Hurdle, TwoPart
from polytome.models.fitted import Fitted
from polytome.models.rowwise.model import RowModel


class Scale(NamedTuple):
    quantity: str
    ratio: bool
    """Whether a coefficient is the logarithm of a ratio of the quantity, and not a difference in it."""


def spoken(fitted: Fitted[Any], name: str) -> str:
    """A column by its label, where the source gives one."""
    label = fitted.labels.get(name, name)
    return name if label == name else f"{label} ({name})"


def scale_of(fitted: Fitted[Any], equation: str | None) -> Scale:
    model = fitted.model
    if not isinstance(model, RowModel):
        which = "an alternative" if equation is None else repr(equation)
        against = f" relative to {model.base!r}" if equation is not None and model.base else ""
        return Scale(f"the utility of {which}{against}", False)
    family, outcome = model.family, spoken(fitted, model.outcome.name)
    if model.base is not None:
        subject = "the outcome" if model.outcome.grouped else outcome
        return Scale(f"the odds that {subject} is {equation!r} rather than {model.base!r}", True)
    if isinstance(family, Binomial):
        labels = model.outcome.labels
        event = f"that {outcome} is {labels[1]!r}" if labels else f"that a trial counts towards {outcome}"
        if family.link == "logit":
            return Scale(f"the odds {event}" + (f" rather than {labels[0]!r}" if labels else ""), True)
        if family.link == "cloglog":
            return Scale(f"the hazard, -log(1 - p), where p is the probability {event}", True)
        return Scale(f"the {family.link} of the probability {event}", False)
    if isinstance(family, Cuts | Adjacent):
        return _ordered_scale(family, outcome, equation)
    if not isinstance(family, Count):
        return Scale(f"the mean of {outcome}", False)
    exposure = model.specification.exposure
    mean = f"rate of {outcome} per unit of {spoken(fitted, exposure)}" if exposure else f"count of {outcome}"
    if isinstance(family, TwoPart) and equation == "zero":
        return Scale(
            f"the odds that {outcome} is {'above' if isinstance(family, Hurdle) else 'a structural'} zero", True
        )
    return Scale(f"the expected {mean}{family.qualifier}", True)


def _ordered_scale(family: Cuts | Adjacent, outcome: str, cut: str | None) -> Scale:
    low, high = "any given level", ""
    if cut is not None:
        index = cut_labels(family.labels).index(cut)
        low, high = map(repr, family.labels[index : index + 2])
    if isinstance(family, Adjacent):
        pair = f"{high} rather than {low}" if high else "one level higher rather than at any given level"
        return Scale(f"the odds that {outcome} is {pair}", True)
    event = f"{outcome} is above {low}" + " once it has reached that level" * isinstance(family, Continuation)
    if family.link == "logit":
        return Scale(f"the odds that {event}", True)
    return Scale(f"the latent propensity, on the {family.link} scale, that {event}", False)
