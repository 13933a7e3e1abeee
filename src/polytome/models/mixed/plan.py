"""How a model with random effects is learnt from its rows and solved."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.data.names import fold
from polytome.design.encoding import Design
from polytome.design.outcomes.base import OutcomeKind
from polytome.design.schema import learn_schema
from polytome.design.specification import Specification
from polytome.engine.optimum import Optimum
from polytome.errors import FormulaError, LimitError, OptionError, SeparationWarning
from polytome.families.base import Family
from polytome.formula.random_terms import split_random
from polytome.models.fitted import Fitted
from polytome.models.gather import Gathered
from polytome.models.mixed.climb import MOST_NODES, maximised
from polytome.models.mixed.fixed_fit import fixed_fit
from polytome.models.mixed.learning import check_groups, check_variation, learn_factors
from polytome.models.mixed.model import MixedModel
from polytome.models.mixed.notes import random_effect_notes
from polytome.models.mixed.structure import varying_predictors, with_random_columns, without_random
from polytome.models.plan import Note, Plan, Solution
from polytome.models.rowwise.notes import separation_note
from polytome.models.rowwise.plan import RowPlan

MOST_PARAMETERS = 2_000
"""Each group has derivatives in all of them."""

M = TypeVar("M", bound=MixedModel)


class RandomEffectsPlan(Plan[M]):
    """The arguments are those of a `RowPlan`, which learns and first solves the fixed part."""

    model_class: type[M]

    def __init__(
        self,
        spec: Specification,
        names: Sequence[str],
        *,
        kind: OutcomeKind,
        family: Family | Callable[[tuple[str, ...]], Family],
        trials: str | int | None = None,
        nonparallel: str | Sequence[str] | None = None,
    ) -> None:
        self.terms = split_random(spec.formula).random
        groups = list(dict.fromkeys(name for term in self.terms for name in term.groups))
        _check_options(spec, self.terms[0].groups[0])
        self.slopes = list(dict.fromkeys(variable for term in self.terms for variable in term.side.variables))
        # A dot in the formula does not stand for the groups.
        others = [name for name in names if fold(name) not in set(map(fold, groups))]
        plain = replace(without_random(spec), recode={}, levels={}, reference={})
        self.rows = RowPlan(
            plain, others, kind=kind, family=family, trials=trials, nonparallel=nonparallel, may_be_empty=True
        )
        if repeated := set(self.rows.outcome.variables) & set(self.slopes):
            raise FormulaError(f"{repeated.pop().name!r} is the outcome, so it cannot have a random slope. Remove it.")
        self.selection = with_random_columns(self.rows.selection, spec, self.slopes, groups).keyed_by(names)
        self.rows.selection = replace(self.selection, specification=without_random(self.selection.specification))
        self.unit = groups[0]

    def learn(self, source: Chunks[DataTable]) -> tuple[M, Gathered]:
        spec = self.selection.specification
        fixed, gathered = self.rows.learn(source)
        _check_family(fixed.family, self.terms[0].groups[0])
        design, whole = fixed.design, fixed.schema
        if not {variable.name for variable in self.slopes} <= whole.variables.keys():
            sides = [*whole.sides, *(term.side for term in self.terms)]
            whole = learn_schema(sides, gathered.tables, spec, fixed.outcome.variables)
            design = Design(replace(fixed.schema, codings=whole.codings), design.basis)
        factors = learn_factors(self.terms, whole, gathered, len(varying_predictors(fixed.family)))
        model = self.model_class(
            spec, fixed.outcome, design, fixed.family, fixed.base, fixed.nonparallel, factors, spec.quadrature or 1
        )
        check_size(model)
        check_groups(model, gathered)
        return model, replace(gathered, specification=spec)

    @staticmethod
    @abstractmethod
    def solve(model: M, gathered: Gathered) -> Solution[M]:
        """It needs no plan, so that a model that was loaded can be solved again."""

    def notes(self, fitted: Fitted[M], optimum: Optimum) -> list[Note]:
        notes = random_effect_notes(fitted)
        plain = fixed_fit(fitted)
        notes += self.rows.notes(plain, replace(optimum, limit=None))
        if optimum.limit is not None:
            cause = separation_note(plain, partial(optimum.marked, fitted.model.likelihood))
            notes.append(Note(cause, SeparationWarning))
        return notes


class MixedPlan(RandomEffectsPlan[MixedModel]):
    """For a family whose random effects have to be integrated numerically."""

    model_class = MixedModel

    @staticmethod
    def solve(model: MixedModel, gathered: Gathered) -> Solution[MixedModel]:
        plain = RowPlan.solve(model.fixed, gathered)
        model = model.with_fixed(plain.model)
        check_variation(model, plain.sample.chunks)
        sample = model.grouped(plain.sample)
        model, optimum = maximised(model, sample, plain.optimum)
        return Solution(model.at(optimum.theta), sample, optimum, plain.notes)


def _check_options(spec: Specification, group: str) -> None:
    instead = f"Remove the random effects and use cluster={group!r}, which allows for the groups in the errors."
    if spec.weighting.by_sampling:
        raise OptionError(f"Random effects take no sampling weights, as each level would need its own. {instead}")
    if spec.design_based:
        raise OptionError(f"Random effects cannot be combined with a survey design. {instead}")
    if spec.penalty:
        raise OptionError(
            f"Random effects take no penalty. Leave out `penalty`, or the effects of {group!r}.", "penalty"
        )
    if spec.vcov not in (None, "model"):
        raise OptionError(
            f"vcov={spec.vcov!r} is not available with random effects. For robust errors use cluster={group!r}.", "vcov"
        )


def _check_family(family: Family, group: str) -> None:
    if family.quasi_likelihood:
        raise OptionError(
            f"The model ({family.title}) gives only a mean, and random effects need a distribution. Use "
            f"cluster={group!r} in their place or, for counts out of trials, `binomial`."
        )
    if np.isfinite(family.ceiling):
        raise OptionError(
            f"In this model ({family.title}) a normal random effect would take probabilities above one. Use the logit "
            f"link and marginal_effects(compare='ratio'), or cluster={group!r} in place of the random effects."
        )


def check_size(model: MixedModel) -> None:
    if model.most_parameters > MOST_PARAMETERS and model.likelihood.size > MOST_PARAMETERS:
        raise LimitError(
            f"The model would have {model.likelihood.size:,} parameters, and with random effects the limit is "
            f"{MOST_PARAMETERS:,}. Give a factor with many levels a random intercept too."
        )
    width = max(factor.width for factor in model.factors)
    if model.points**width > MOST_NODES:
        raise LimitError(
            f"quadrature={model.points} for each of {width} effects makes {model.points**width:,} nodes, and the limit "
            f"is {MOST_NODES:,}. Use fewer points, or leave out `quadrature`."
        )
