"""A categorical outcome as a set of separate binary models."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, Unpack

from polytome.api.fit import Fit
from polytome.api.fitting import SharedOptions, fit_model, unassigned
from polytome.design.outcome import Outcome, learn_outcome
from polytome.design.specification import specify
from polytome.errors import FormulaError, LimitError, require_choice
from polytome.families.binomial import Binomial
from polytome.families.links import LINKS
from polytome.formula.levels import find_label
from polytome.formula.parse import parse_formula
from polytome.models.gather import gather
from polytome.models.rowwise.model import row_selection
from polytome.readers.load import load_chunks, open_data

_MOST_FITS = 2_000


def pairwise_logits(
    formula: str, data: object, *, base: object = None, link: str = "logit", **options: Unpack[SharedOptions]
) -> dict[str, Fit]:
    """A binary model for each pair of outcomes, or for each against `base`, on the rows that have one of the two.

    The fits are keyed "event vs other". Unlike a multinomial's contrasts, their coefficients need not add up.
    """
    split = _Split("pairwise_logits", formula, data, link, options)
    pairs = [(later, earlier) for earlier, later in combinations(split.outcome.labels, 2)]
    if base is not None:
        other = find_label(base, split.outcome.labels, "The base outcome", split.outcome.numbers)
        pairs = [(label, other) for label in split.outcome.labels if label != other]
    if len(pairs) > _MOST_FITS:
        raise LimitError(f"There are {len(pairs):,} pairs of outcomes, and the limit is {_MOST_FITS:,}. Give a `base`.")
    fits = [split.fit(event, other) for event, other in pairs]
    return {str(fit.name): fit for fit in fits}


def one_vs_rest(formula: str, data: object, *, link: str = "logit", **options: Unpack[SharedOptions]) -> dict[str, Fit]:
    """A binary model for each outcome against all the others, keyed "event vs rest".

    Their probabilities do not sum to one.
    """
    split = _Split("one_vs_rest", formula, data, link, options)
    fits = [split.fit(event, None) for event in split.outcome.labels]
    return {str(fit.name): fit for fit in fits}


class _Split:
    """The outcome's categories, and a binary fit of any against another or against the rest."""

    def __init__(self, name: str, formula: str, data: object, link: str, options: Mapping[str, Any]) -> None:
        require_choice("link", link, LINKS)
        self.formula, self.link, self.options = formula, link, options
        spec = specify(name, formula, {"link": link}, {key: v for key, v in options.items() if key != "memory"})
        self.source = open_data(data)
        parsed = parse_formula(formula, unassigned(self.source.names, spec.role_columns))
        outcome = Outcome("nominal", parsed.outcomes)
        if outcome.grouped or not (parsed.outcomes[0].column or parsed.outcomes[0].factor_column):
            raise FormulaError(f"{name} needs a single column as its outcome.")
        selection = row_selection(spec, outcome, list(parsed.right.variables))
        spec = spec.keyed_by(selection.columns, self.source.names)
        raw = load_chunks(self.source, selection.columns, options.get("memory"))
        self.outcome = learn_outcome(outcome, gather(raw, replace(selection, specification=spec)).tables, spec, {})

    def fit(self, event: str, other: str | None) -> Fit:
        own = {"link": self.link, "event": event, "against": [] if other is None else [other]}
        fit = fit_model("binary", self.formula, self.source, "binary", Binomial(self.link), self.options, **own)
        return replace(fit, name=f"{event} vs {'rest' if other is None else other}")
