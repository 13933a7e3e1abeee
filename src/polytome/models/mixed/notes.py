"""What a reader must know of the random effects: variances at their bounds, lost rows, and inexact integrals."""

import numpy as np

from polytome.design.numbering import INTERCEPT
from polytome.errors import PolytomeWarning
from polytome.models.blank_groups import blank_group_notes
from polytome.models.fitted import Fitted
from polytome.models.mixed.climb import endless_variance
from polytome.models.mixed.parameters import CORRELATION, SPREAD, Reported, variance_rows
from polytome.models.mixed.structure import MixedStructure
from polytome.models.plan import Note

# In standard errors. A smaller error of integration changes no printed digit that matters.
_WORTH_A_NOTE = 1e-3
# With effects this wide, most groups have only one outcome, and a normal curve does not fit their likelihood.
_WIDE_EFFECTS = 5.0


def random_effect_notes(fitted: Fitted[MixedStructure]) -> list[Note]:
    model = fitted.model
    notes = [note for reported in model.reported(fitted.estimate.theta) for note in _bound_notes(fitted, reported)]
    columns = dict.fromkeys(name for factor in model.factors for name in factor.groups)
    for name in columns:
        if lost := fitted.row_counts.missing.get(name):
            rows = "1 row has" if lost == 1 else f"{lost:,} rows have"
            notes.append(Note(f"{rows} no {name}, and so no group. Such rows are left out.", PolytomeWarning))
    return notes + blank_group_notes(fitted, columns) + _integration_notes(model)


def _bound_notes(fitted: Fitted[MixedStructure], reported: Reported) -> list[Note]:
    if not fitted.estimate.at_bound[reported.place].any():
        return []
    if np.isnan(fitted.values(np.eye(len(fitted.estimate.theta))[reported.place])).any():
        # Separation has left no rows to show the variance.
        return []
    name, terms = reported.factor.name, reported.factor.column_names
    rows = variance_rows(reported, fitted.estimate.theta)
    zero = [row for row in rows if row.role is SPREAD and row.tangent.value == 0]
    perfect = [row for row in rows if row.role is CORRELATION and abs(row.tangent.value) == 1]
    notes = []
    if zero:
        names = list(dict.fromkeys(row.name for row in zero))
        left = [term for place, term in enumerate(terms) if reported.sd_name(place) not in names]
        simpler = f"without {'that effect' if len(names) == 1 else 'those effects'}"
        if not left:
            simpler = f"with no random effects of {name}"
        elif left == [INTERCEPT]:
            simpler = f"with (1 | {name}) alone"
        notes.append(
            f"{' = '.join(names)} = 0, the lower bound: the groups differ no more than chance would make them. The fit "
            f"is that of the simpler model {simpler}."
        )
    remedy = f"Simpler models have || in place of |, or (1 | {name})."
    if len(terms) == 1:
        remedy = "The outcomes' effects are then multiples of fewer common ones."
    if perfect:
        values = " and ".join(f"{row.name} = {row.tangent.value:g}" for row in perfect)
        notes.append(f"{values}, a bound: the fit is that of one effect in place of the two. {remedy}")
    elif not zero:
        notes.append(f"The random effects of {name} are at a bound: one is a combination of the others. {remedy}")
    return [Note(text, PolytomeWarning, is_caveat=True) for text in notes]


def _integration_notes(model: MixedStructure) -> list[Note]:
    error = model.error
    if error is None:
        return _rough_rule_notes(model)
    if error.estimates < _WORTH_A_NOTE:
        return []
    factor = model.factors[0]
    if factor.width == 1 and not error.is_negligible:
        raise endless_variance(factor.name)
    limit = f"With {factor.width} effects in each group, {model.points} {'point' if model.points == 1 else 'points'}"
    limit += " for each is all that the default can afford."
    if factor.width == 1:
        limit = f"The integrals have {model.points} points, the most that the default takes."
    measure = "The error of the integrals could not be measured. Use fewer effects."
    if not np.isnan(error.estimates):
        measure = (
            f"More would move the estimates by about {error.estimates:.1g} standard errors, and the log-likelihood by "
            f"up to {error.loglik:.2g}. `quadrature` sets the number."
        )
    is_small = error.is_negligible
    return [Note(f"{limit} {measure}", None if is_small else PolytomeWarning, is_caveat=not is_small)]


def _rough_rule_notes(model: MixedStructure) -> list[Note]:
    """Laplace's approximation has a peak even where the variance is infinite."""
    assert model.estimates is not None
    if not model.family.categories or model.points > 1:
        return []
    intercepts = [each for each in model.internal(model.estimates) if INTERCEPT in each.factor.column_names]
    wide = [each.factor.name for each in intercepts if np.abs(each.root(model.estimates)[0]).max() > _WIDE_EFFECTS]
    if not wide:
        return []
    text = (
        f"The groups of {wide[0]} differ so much that Laplace's approximation may be far off. Compare with the exact "
        "fit, which has that factor alone and no `quadrature`."
    )
    return [Note(text, PolytomeWarning, is_caveat=True)]
