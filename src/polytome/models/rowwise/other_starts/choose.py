"""Which further starts a family's likelihood needs."""

from polytome.arrays import Floats, Ints
from polytome.engine.likelihood import Clues
from polytome.families.base import Family
from polytome.models.parameters import Layout
from polytome.models.rowwise.log_series import lower_mean_starts
from polytome.models.rowwise.other_starts.scores import score_starts
from polytome.models.rowwise.other_starts.spread import spread_starts
from polytome.models.rowwise.other_starts.switch import switch_starts


def starts_for(family: Family, layout: Layout, covariates: Ints, clues: Clues) -> list[Floats]:
    """`covariates` are the features that the clues describe."""
    if family.spread is not None:
        in_spread = layout.loadings[family.spread, layout.equations] != 0
        return spread_starts(clues, in_spread, layout.features, covariates)
    if family.scores:
        is_score = layout.loadings[family.scores].sum(axis=0)[layout.equations] != 0
        return score_starts(clues, is_score, layout.features > 0)
    if family.switch is not None:
        own = layout.loadings[family.switch, : len(layout.wide)].argmax() == layout.equations
        return switch_starts(clues, own, layout.features, covariates)
    if family.vanishing is not None:
        return lower_mean_starts(clues, layout, covariates)
    return []
