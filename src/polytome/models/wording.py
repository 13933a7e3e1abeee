"""A model in words: what tables, plots and sentences call its outcome, equations and predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from polytome.data.code_lists import plain_label
from polytome.design.outcomes.base import Outcome
from polytome.families.scales import Scale

_MOST_LISTED = 30


class Equation(NamedTuple):
    """One value of the column `equation` of `coef()`."""

    name: str
    """Over its coefficients in a table of several models."""
    heading: str
    """Over its coefficients in the printed fit."""
    scale: Scale
    part: int = 0
    """The right side that its terms come from, as an index of `Schema.parts`."""
    baseline: str | None = None
    """Where its intercept applies, if that is not simply where every term is zero."""


@dataclass(frozen=True)
class Wording:
    """These defaults are true of any model. A kind of model says more in a subclass."""

    outcome: Outcome
    outcomes: tuple[str, ...]
    labels: Mapping[str, str]
    """The labels that the source gives its columns."""

    observations: ClassVar[str] = ""
    """What `nobs` counts, where that is not rows."""
    count_note: ClassVar[str] = ""
    """What a table of several fits says of that, where a reader would expect rows."""

    def label(self, column: str) -> str:
        """A column by its label, or by its name if it has none."""
        return plain_label(column, self.labels.get(column))

    def spoken(self, column: str) -> str:
        """A column by its label and its name."""
        label = self.label(column)
        return column if label == column else f"{label} ({column})"

    @property
    def outcome_name(self) -> str:
        return self.label(self.outcome.name)

    @property
    def event(self) -> str | None:
        """The value whose probability is modelled, in a model of one event."""
        return None

    @property
    def people(self) -> str:
        """What a grouped row holds several of."""
        return "people"

    @property
    def facts(self) -> dict[str, str]:
        """The first lines of the printed fit."""
        name = self.outcome.name
        label = self.outcome_name
        return {"Outcome": name if label == name else f"{name} ({label})"}

    @property
    def absorbed_factors(self) -> list[str]:
        """Those that have an effect for each level, which is not reported."""
        return []

    @property
    def groups(self) -> dict[str, int]:
        """By grouping factor, how many groups have effects of their own."""
        return {}

    # Coefficients

    @property
    def reading_note(self) -> str:
        """What has to be said of every coefficient, beyond that the other terms are held fixed."""
        return ""

    def equation(self, name: str | None) -> Equation:
        which = "the linear predictor" if name is None else f"the linear predictor {name!r}"
        return Equation(name or "", name or "", Scale(f"{which} of {self.spoken(self.outcome.name)}"))

    @property
    def side_by_side(self) -> bool:
        """Whether a table of models gives each equation a column, because they share their terms."""
        return False

    @property
    def equation_column(self) -> str | None:
        """A column of the data whose levels are the equations, and so is no factor with a reference level."""
        return None

    @property
    def ratio_name(self) -> str | None:
        """What an exponentiated coefficient is called, if it has a name."""
        return None

    def estimate_name(self, exponentiate: bool) -> str:
        if not exponentiate:
            return "Coefficient"
        return self.ratio_name or "exp(coefficient)"

    # Predictions

    @property
    def predicts_probability(self) -> bool:
        """Whether the usual prediction is a probability, and not a mean."""
        return bool(self.outcomes)

    @property
    def prediction(self) -> str:
        """The usual prediction, in lower case."""
        return "probability" if self.predicts_probability else f"mean of {self.outcome_name}"

    def quantity(self, kind: str | None) -> str:
        """What a frame of effects is about. It may be another kind of prediction than the usual one."""
        usual = "probability" if self.predicts_probability else "mean"
        return self.prediction if kind in (None, usual) else f"{kind} of {self.outcome_name}"


def listed(names: Sequence[str], joint: str = ", ") -> str:
    """A long list keeps its first names and its last."""
    if len(names) <= _MOST_LISTED:
        return joint.join(names)
    return joint.join([*names[: _MOST_LISTED - 1], f"({len(names) - _MOST_LISTED:,} more)", names[-1]])
