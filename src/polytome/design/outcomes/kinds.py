"""Every kind of outcome, by the name that model functions and model files give it."""

from polytome.design.outcomes.base import Outcome
from polytome.design.outcomes.categories import Binary, Nominal, Ordinal
from polytome.design.outcomes.numbers import Counts, Measurement, Proportion, Successes

_ALL: tuple[type[Outcome], ...] = (Nominal, Ordinal, Binary, Successes, Counts, Proportion, Measurement)
OUTCOMES: dict[str, type[Outcome]] = {outcome.kind: outcome for outcome in _ALL}
