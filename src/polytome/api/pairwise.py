"""A categorical outcome as a set of separate binary models."""

from collections.abc import Mapping
from typing import Any, Unpack

from polytome.api.fit import Fit
from polytome.api.fitting import SharedOptions
from polytome.design.specification import specify
from polytome.errors import require_choice
from polytome.families.links import LINKS
from polytome.models.rowwise.pairwise import BinarySplits
from polytome.readers.frames import open_source


def pairwise_logits(
    formula: str, data: object, *, base: object = None, link: str = "logit", **options: Unpack[SharedOptions]
) -> dict[str, Fit]:
    """A binary model for each pair of outcomes, or for each against `base`, on the rows that have one of the two.

    The fits are keyed "event vs other". Unlike a multinomial's contrasts, their coefficients need not add up.
    """
    splits = _splits("pairwise_logits", formula, data, link, base, options)
    return {name: Fit(fitted, name) for name, fitted in splits.pairs().items()}


def one_vs_rest(formula: str, data: object, *, link: str = "logit", **options: Unpack[SharedOptions]) -> dict[str, Fit]:
    """A binary model for each outcome against all the others, keyed "event vs rest".

    Their probabilities do not sum to one.
    """
    splits = _splits("one_vs_rest", formula, data, link, None, options)
    return {name: Fit(fitted, name) for name, fitted in splits.against_the_rest().items()}


def _splits(name: str, formula: str, data: object, link: str, base: object, options: Mapping[str, Any]) -> BinarySplits:
    require_choice("link", link, LINKS)
    shared = {key: value for key, value in options.items() if key != "memory"}
    spec = specify(name, formula, {"link": link, "base": base}, shared)
    return BinarySplits(spec, link, open_source(data), options.get("memory"))
