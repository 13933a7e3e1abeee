"""The parts of a model with random effects: a row-wise model, its grouping factors, and a rule of integration."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import DataTable
from polytome.design.sample import Selection
from polytome.design.schema import Schema
from polytome.design.specification import Specification
from polytome.engine.likelihood import Chunk
from polytome.errors import OptionError
from polytome.families.base import Family
from polytome.formula.expressions import Expression, column_expression
from polytome.formula.random_terms import split_random
from polytome.models.base import Model
from polytome.models.fitted import Sample
from polytome.models.gather import Gathered
from polytome.models.mixed.factors import Factor
from polytome.models.mixed.groups import GroupEffects
from polytome.models.mixed.likelihoods.base import MixedLikelihood
from polytome.models.mixed.likelihoods.one_factor import OneFactorLikelihood
from polytome.models.mixed.likelihoods.several.likelihood import SeveralFactors
from polytome.models.mixed.parameters import Effect, Reported, Tangent, VarianceRow, variance_rows, with_variances
from polytome.models.mixed.rows import FixedPart
from polytome.models.parameters import Parameters

FEW_GROUPS = 30
"""With fewer, variances are too small and intervals too narrow (Bryan and Jenkins 2016, for logits)."""
# A rule this close to a finer one counts as exact.
_EXACT_LOGLIK, _EXACT_ESTIMATES = 2e-4, 1e-4
# Integration that may move the estimates by more standard errors than this is worth a warning.
_NEGLIGIBLE = 0.05


class QuadratureError(NamedTuple):
    """How far a rule is from a finer one, near the estimates."""

    loglik: float
    estimates: float
    """In standard errors."""

    @property
    def is_exact(self) -> bool:
        return self.loglik <= _EXACT_LOGLIK and self.estimates <= _EXACT_ESTIMATES

    @property
    def is_negligible(self) -> bool:
        return self.estimates <= _NEGLIGIBLE


class ErrorTerm(NamedTuple):
    """An error that is added to the linear predictor."""

    scale: str
    """What that sum is: the outcome, or a latent variable."""
    variance: float
    """In units of `residual_sd`."""


@dataclass(frozen=True)
class _WholeSchema(Schema):
    """The schema of the fixed terms, which also knows any variables that have only a random slope."""

    further: tuple[Expression, ...] = ()

    @cached_property
    def variables(self) -> dict[str, Expression]:
        own = [variable for side in self.sides for variable in side.variables]
        return {variable.name: variable for variable in (*own, *self.further)}


def without_random(spec: Specification) -> Specification:
    return replace(spec, formula=split_random(spec.formula).fixed, quadrature=None, method=None)


def with_random_columns(
    selection: Selection, spec: Specification, slopes: list[Expression], groups: list[str]
) -> Selection:
    """The selection of the fixed part, with the columns that the random effects need."""
    variables = [*selection.variables, *slopes, *map(column_expression, groups)]
    categories = [*selection.categories, *groups]
    return replace(selection, specification=spec, variables=list(dict.fromkeys(variables)), categories=categories)


def varying_predictors(family: Family) -> list[int]:
    """Those that get a random effect of their own: one for all the cuts, or each that has the formula's terms."""
    if family.cut_loadings is not None:
        return [0]
    return [place for place, predictor in enumerate(family.predictors) if predictor.part == 0]


@dataclass(frozen=True)
class MixedStructure(Model):
    """The half of `MixedModel` that a fit needs. The first three fields are as in a row-wise model."""

    family: Family
    base: str | None = None
    nonparallel: tuple[str, ...] = ()
    factors: tuple[Factor, ...] = ()
    points: int = 1
    """Of adaptive quadrature, for each effect. One is Laplace's approximation."""
    error: QuadratureError | None = None
    """Where the points were chosen by measuring it."""
    estimates: Floats | None = field(default=None, compare=False)
    """Theta, once it is known. The reported parameters are exact there."""
    known_groups: tuple[GroupEffects, ...] | None = field(default=None, compare=False)
    """For each factor, once they have been asked for."""
    given: Mapping[str, str] | None = None
    """The labels of the groups that predictions are for. None stands for the population, and {} for each row's own."""

    @cached_property
    def fixed(self) -> FixedPart:
        spec = without_random(self.specification)
        part = FixedPart(
            spec, self.outcome, self.design, self.family, self.base, self.nonparallel, factors=self.factors
        )
        return part if self.estimates is None else part.at(self.estimates[: part.likelihood.size])

    def with_fixed(self, fixed: FixedPart) -> Self:
        """With the design and the family that solving the fixed part has settled on."""
        return replace(self, design=fixed.design, family=fixed.family)

    def at(self, theta: Floats) -> Self:
        return replace(self, estimates=theta)

    @property
    def title(self) -> str:
        return f"{self.family.title} with random effects"

    @cached_property
    def schema(self) -> Schema:
        own = self.design.schema
        levels, widths, states, further = dict(own.levels), dict(own.widths), dict(own.states), {}
        for schema in (factor.design.schema for factor in self.factors):
            levels.update(schema.levels)
            widths.update(schema.widths)
            states.update(schema.states)
            further.update(schema.variables)
        return _WholeSchema(own.sides, levels, widths, states, own.codings, tuple(further.values()))

    @property
    def group_columns(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.groups))

    @cached_property
    def given_effects(self) -> list[GroupEffects | None]:
        """For each factor, its groups' effects, or None if predictions are averaged over them."""
        if self.given is None or self.known_groups is None:
            return [None] * len(self.factors)
        given = self.given
        return [each if not given or set(each.columns) <= given.keys() else None for each in self.known_groups]

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.family.outcomes

    @property
    def most_parameters(self) -> int:
        return self.fixed.most_parameters + sum(factor.size for factor in self.factors)

    # Its rows

    @cached_property
    def selection(self) -> Selection:
        slopes = [variable for factor in self.factors for variable in factor.design.schema.variables.values()]
        return with_random_columns(self.fixed.selection, self.specification, slopes, self.group_columns)

    @property
    def applies(self) -> frozenset[str]:
        return frozenset({"weights", "offset", "exposure", "trials"})

    @property
    def outermost(self) -> Factor | None:
        """The factor whose groups hold those of all the others. Crossed factors may have none."""
        holding = (one for one in self.factors if all(each is one or one.name in each.within for each in self.factors))
        return next(holding, None)

    @property
    def unit(self) -> str:
        return (self.outermost or self.factors[0]).groups[0]

    def independent_groups(self, purpose: str) -> tuple[str, ...]:
        if clusters := self.specification.cluster_columns:
            return tuple(clusters)
        if (factor := self.outermost) is None:
            raise OptionError(
                f"Crossed random effects leave no independent groups, which the errors of {purpose} need. Fit a model "
                "with one of the factors, or with two-way clusters in their place."
            )
        if factor.sizes.groups < FEW_GROUPS:
            raise OptionError(
                f"The errors of {purpose} come from how independent groups differ, and {factor.name!r} has only "
                f"{factor.sizes.groups}. Add cluster={factor.groups[0]!r} to the fit, which allows for so few."
            )
        return factor.groups

    def observations(self, table: DataTable, weight_unit: float) -> list[tuple[Chunk, Ints]]:
        return self.fixed.observations(table, weight_unit)

    def count_people(self, gathered: Gathered) -> float:
        return self.fixed.count_people(gathered)

    def encode_sample(self, gathered: Gathered) -> Sample:
        return self.grouped(self.fixed.encode_sample(gathered))

    def grouped(self, sample: Sample) -> Sample:
        """From the sample of the fixed part. Its table of counts and its pilot would break up the groups."""
        likelihood = self.likelihood
        compact = sample.chunks.map(likelihood.arranged)
        return replace(sample, compact=compact, pilot=None, start=likelihood.start(sample.start))

    # Its likelihood

    @cached_property
    def directions(self) -> Floats:
        """(M, d): how the effects move the family's predictors. In an ordered model they are added to x'b."""
        if self.family.cut_loadings is not None:
            return self.fixed.layout.offset_loadings[:, None]
        return np.eye(len(self.family.predictors))[:, varying_predictors(self.family)]

    @cached_property
    def likelihood(self) -> MixedLikelihood:
        kind = OneFactorLikelihood if len(self.factors) == 1 else SeveralFactors
        return kind(self.fixed.likelihood, self.factors, self.directions, self.points)

    def loglik_constant(self, sample: Sample) -> float:
        return self.fixed.loglik_constant(sample)

    def null_test_df(self, by_ratio: bool) -> int | None:
        return self.fixed.null_test_df(by_ratio)

    # Its parameters

    @property
    def error_term(self) -> ErrorTerm | None:
        variance = self.family.error_variance
        return None if variance is None else ErrorTerm("latent", variance)

    @property
    def single_rows_show_effects(self) -> bool:
        """Whether an effect for each observation can be told from chance, as it can by the overdispersion of counts."""
        return not self.family.categories

    def effect_unit(self, theta: Floats) -> Tangent:
        """What L is multiplied by, to give effects on the scale of the predictors."""
        return Tangent(1.0, np.zeros(len(theta)))

    def residual_sd(self, theta: Floats, weight_unit: float) -> float:
        """What the family's own standard deviation is multiplied by, at an analytic weight of one as given."""
        return 1.0

    def origin_unit(self, theta: Floats) -> Tangent:
        """What a curved family multiplies the effects by when they are reported, as it does the formula's slopes."""
        gradient = np.zeros(len(theta))
        if (origin := self.fixed.at(self.likelihood.fixed(theta)).at_origin) is None:
            return Tangent(1.0, gradient)
        gradient[: self.fixed.likelihood.size] = origin.unit_gradient @ self.fixed.origin_forms
        return Tangent(origin.unit, gradient)

    def internal(self, theta: Floats) -> list[Reported]:
        """Each factor's effects as they enter the predictors."""
        unit = self.effect_unit(theta)
        return [each._replace(to_user=np.eye(each.factor.width), unit=unit) for each in self.reported(theta)]

    def reported(self, theta: Floats) -> list[Reported]:
        """Each factor's effects as the user knows them. A multinomial's are against its base."""
        equations: list[str | None] = [None]
        contrasts = np.eye(1)
        if self.base is not None:
            others = [place for place, label in enumerate(self.outcomes) if label != self.base]
            utilities = np.eye(len(self.outcomes))[:, 1:]
            equations = [self.outcomes[place] for place in others]
            contrasts = utilities[others] - utilities[self.outcomes.index(self.base)]
        unit = self.origin_unit(theta) if self.family.curved else self.effect_unit(theta)
        reported = []
        for factor, place in zip(self.factors, self.likelihood.places, strict=True):
            effects = [Effect(equation, term) for equation in equations for term in factor.column_names]
            reported.append(Reported(factor, place, effects, np.kron(contrasts, factor.to_user), unit))
        return reported

    def variance_rows(self, theta: Floats) -> list[VarianceRow]:
        return [row for reported in self.reported(theta) for row in variance_rows(reported, theta)]

    @cached_property
    def parameters(self) -> Parameters:
        theta = self.estimates
        if theta is None:
            theta = self.likelihood.start(np.ones(self.fixed.likelihood.size))
        return with_variances(self.fixed.parameters, self.variance_rows(theta), theta)

    def parameters_at(self, theta: Floats) -> Parameters:
        return self.at(theta).parameters
