"""Whether a model with random effects holds another, which may have none."""

from dataclasses import replace
from itertools import combinations_with_replacement

from polytome.errors import DataError, OptionError
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.mixed.structure import MixedStructure
from polytome.models.rowwise.hypotheses.nesting import check_nesting as check_fixed_nesting
from polytome.models.sketches import not_nested

_Pairs = set[tuple[frozenset[str], frozenset[str]]]
"""The groups and the two terms of each free covariance, or the one term of a variance."""


def check_nesting(model: MixedStructure, larger: Fitted[Model], smaller: Fitted[Model]) -> bool:
    """`model` is that of `larger`. The result says whether the smaller model lies on a bound of it."""
    other = smaller.model
    if not isinstance(other, MixedStructure):
        check_fixed_nesting(model.fixed, larger, smaller)
        return True
    on_bound = check_fixed_nesting(model.fixed, larger, replace(smaller, model=other.fixed))
    own, others = _free_pairs(model), _free_pairs(other)
    if not others <= own:
        raise not_nested("the larger one lacks some of the smaller one's random effects or their correlations")
    sizes = {frozenset(factor.groups): factor.sizes for factor in model.factors}
    if any(factor.sizes.groups != sizes[frozenset(factor.groups)].groups for factor in other.factors):
        raise DataError("The two fits have different groups. Give both the same data and `recode`.")
    both_measured = model.error is not None and other.error is not None
    if model.points != other.points and not both_measured:
        points = (model if model.error is None else other).points
        raise OptionError(
            "The two fits approximate their integrals differently, so their likelihoods cannot be compared. Fit both "
            f"with quadrature={points}, or use `test_variances` on the larger one."
        )
    return on_bound or any(len(terms) == 1 for _, terms in own - others)


def _free_pairs(model: MixedStructure) -> _Pairs:
    pairs: _Pairs = set()
    for factor in model.factors:
        names = factor.column_names
        for a, b in combinations_with_replacement(range(len(names)), 2):
            if factor.blocks[a] == factor.blocks[b]:
                pairs.add((frozenset(factor.groups), frozenset([names[a], names[b]])))
    return pairs
