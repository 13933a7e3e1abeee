"""Every kind of outcome, by the name that model functions and model files give it."""

from polytome.design.outcomes.base import Outcome
from polytome.design.outcomes.categories import Binary, Ordinal, Unordered
from polytome.design.outcomes.numbers import Measurement, Proportion, Successes, WholeCount
from polytome.design.outcomes.ranks import Ranks

_ALL: tuple[type[Outcome], ...] = (Unordered, Ordinal, Binary, Successes, WholeCount, Proportion, Measurement, Ranks)
OUTCOMES: dict[str, type[Outcome]] = {outcome.kind: outcome for outcome in _ALL}
