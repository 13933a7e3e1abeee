"""What a reported parameter is for. Families and models declare their own roles beside their mathematics."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Role:
    name: str
    heading: str = "Other parameters"
    """The section of a table, for parameters that belong to no term of the formula."""
    meaning: str = "This parameter is {figures}."
    """The sentence of `explain`, for such a parameter. `{figures}` is the estimate with its interval."""
    caveat: str | None = None
    """Why a coefficient cannot be read as an association, if it cannot."""
    lower: float = -inf
    """A bound, where an interval stops. A z test of it would be wrong or pointless, so the parameter has none."""
    upper: float = inf
    """A bound that no estimate reaches. Intervals stop there too."""
    meaning_at_bound: str | None = None
    """Replaces `meaning` where the estimate is at `lower`."""
    note_at_bound: str = "the fit is that with it fixed there."
    """Ends the fit's note that the estimate is at its bound."""
    linear: bool = True
    """Whether it is linear in the internal parameters, so that a linear restriction can hold it for a profile."""
    interval_inside: bool = False
    """Whether its interval is found on the log or logit scale of its bounds, and so never reaches them."""
    per_unit: bool = True
    """Whether, as a term's coefficient, it grows in step with the unit of the term's variable."""
    is_constant: bool = False
    """Whether it stands for the intercept, which a medical table leaves out."""


COEFFICIENT = Role("coefficient")
OTHER = Role("other")
THRESHOLD = Role(
    "threshold",
    "Cut points",
    "This cut point is {figures}. It sets how common the levels on each side are.",
    is_constant=True,
)
