"""The parts of a choice model: its learnt values, how a table is encoded for it, and how it is reported."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from polytome.arrays import Bools, Floats, Ints
from polytome.chunks.base import Chunks
from polytome.chunks.pieces import Pieces
from polytome.data.columns import DataTable
from polytome.design.borrowed import owned
from polytome.design.numbering import INTERCEPT
from polytome.design.sample import Selection, column_numbers
from polytome.design.specification import Specification
from polytome.design.survey import Survey
from polytome.design.units import grouping, identity_keys
from polytome.engine.constrained import Constrained
from polytome.engine.integration.mixing import Mixing
from polytome.engine.likelihood import Chunk
from polytome.engine.warm_start import pilot_sample
from polytome.families.roles import COEFFICIENT
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import Expression
from polytome.formula.levels import level_codes
from polytome.models.base import Model
from polytome.models.choice.fixing import generic_point, places_behind
from polytome.models.choice.likelihoods.base import ChoiceLikelihood
from polytome.models.choice.likelihoods.conditional import ConditionalLikelihood
from polytome.models.choice.likelihoods.mixed import MixedLikelihood
from polytome.models.choice.likelihoods.nested import NestedLikelihood
from polytome.models.choice.options import ChoiceOptions
from polytome.models.choice.parameters import LOG_MEAN, LOG_SCALE, dissimilarity_rows, mean_rows, spread_rows
from polytome.models.choice.sample import ChoiceSelection, Identifiers, gather_sets
from polytome.models.choice.sets import SetGrid, Sets, set_grids
from polytome.models.choice.utility import FeatureName, alternative_variable, feature_labels
from polytome.models.fitted import Sample
from polytome.models.gather import Gathered
from polytome.models.parameters import Parameters, estimated


def choice_selection(spec: Specification, names: Identifiers, variables: list[Expression]) -> Selection:
    return ChoiceSelection(spec, [*variables, *names.variables], names.placing, names=names)


@dataclass(frozen=True)
class ChoiceStructure(Model):
    """The half of `ChoiceModel` that a fit needs. The outcome's second label marks the chosen row."""

    options: ChoiceOptions
    outcomes: tuple[str, ...] = ()
    """The alternatives."""
    base: str | None = None
    attributes: tuple[str, ...] = ()
    """The names of the formula's own terms."""
    nests: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The nests that have a dissimilarity to estimate."""
    mixing: Mixing | None = None
    estimates: Floats | None = None
    """The theta at which `parameters` is linearised, in a nested or mixed logit."""
    people: int | None = field(default=None, kw_only=True)
    """How many a panel has."""

    @property
    def title(self) -> str:
        return self.specification.model.replace("_", " ").capitalize()

    @property
    def identifiers(self) -> Identifiers:
        return Identifiers.of(self.options)

    @property
    def unit(self) -> str:
        return self.identifiers.unit

    @property
    def needs_labels(self) -> bool:
        """Whether it matters what an alternative is called. If not, its attributes say all about it."""
        named = any(self.options.alternative in variable.columns for variable in self.schema.variables.values())
        return named or bool(self.nests or self.options.error_components)

    @cached_property
    def selection(self) -> Selection:
        variables = [*self.outcome.variables, *self.schema.variables.values()]
        return replace(choice_selection(self.specification, self.identifiers, variables), codings=self.schema.codings)

    @cached_property
    def features(self) -> Ints:
        """Those with a coefficient. The constant, feature 0, cancels within a set."""
        return np.flatnonzero(estimated(self.design))[1:]

    @cached_property
    def traits(self) -> Ints:
        """The chooser's features that act on something other than the utilities, such as membership of a class."""
        return np.zeros(0, np.intp)

    @cached_property
    def labels(self) -> dict[int, FeatureName]:
        return feature_labels(self.schema, self.identifiers.alternative, self.attributes)

    @cached_property
    def to_user(self) -> Floats:
        """From the coefficients of `features` to those of all the user's columns: (F, P)."""
        return self.design.to_user(sparse=False)[:, self.features]

    @property
    def dissimilarities(self) -> list[str]:
        shared = self.nests and self.options.shared
        return ["lambda"] if shared else [f"lambda[{nest}]" for nest in self.nests]

    @cached_property
    def conditional(self) -> ConditionalLikelihood:
        return ConditionalLikelihood(self.design.storage, self.features)

    @cached_property
    def mixed(self) -> MixedLikelihood:
        """The likelihood of a model that has `mixing`."""
        assert self.mixing is not None
        return MixedLikelihood(self.design.storage, self.features, self.mixing, self._basis(self.mixing))

    @cached_property
    def likelihood(self) -> ChoiceLikelihood:
        if self.mixing is not None:
            return self.mixed
        if not self.nests:
            return self.conditional
        # Alternatives that stand alone behave as one more nest, whose lambda is 1.
        places = {label: index for index, members in enumerate(self.nests.values()) for label in members}
        nest_of = np.array([places.get(label, len(self.nests)) for label in self.outcomes])
        shared = self.options.shared
        parameter_of = np.array([*(0 if shared else index for index in range(len(self.nests))), -1])
        return NestedLikelihood(self.design.storage, self.features, nest_of, parameter_of)

    def parameters_at(self, theta: Floats) -> Parameters:
        return replace(self, estimates=theta).parameters

    @cached_property
    def fixed_places(self) -> Ints:
        if not self.options.fixed:
            return super().fixed_places
        parameters = self.parameters_at(generic_point(self.likelihood.size))
        # In a mixed logit a free spread could change sign, and with it a correlation that was held.
        return places_behind(parameters, self.options.fixed, together=self.mixing is None)

    @property
    def free_slopes(self) -> Ints:
        """The places of the coefficients that are neither constants nor fixed, where theta starts with them."""
        slopes = np.flatnonzero([self.labels[feature].term != INTERCEPT for feature in self.features.tolist()])
        return np.setdiff1d(slopes, self.fixed_places)

    @property
    def refits_null_model(self) -> bool:
        """A model with fixed values does not hold the one of constants alone."""
        return not self.options.fixed

    def null_test_df(self, by_ratio: bool) -> int | None:
        return len(self.free_slopes) if self.options.fixed else None

    def _basis(self, mixing: Mixing) -> Floats:
        """Directions that leave the random coefficients and the price of `wtp` alone, and then those columns."""
        scales = dict(zip(mixing.features, mixing.scales, strict=True))
        if mixing.money is not None and mixing.money not in scales:
            scales = {mixing.money: mixing.money_scale, **scales}
        own = np.array(list(scales), np.intp)
        fixed = Constrained.by_rows(self.conditional, self.to_user[own])
        columns = np.linalg.inv(self.to_user[self.features])[:, np.searchsorted(self.features, own)]
        return np.column_stack([fixed.direction(np.eye(fixed.size)).T, columns * list(scales.values())])

    @property
    def random_names(self) -> list[str]:
        """Those of the random coefficients, and then of the error components."""
        if self.mixing is None:
            return []
        return [*(self.labels[feature].text for feature in self.mixing.features), *self.mixing.components]

    @property
    def parameters(self) -> Parameters:
        return self.coded_parameters

    @cached_property
    def coded_parameters(self) -> Parameters:
        """Against the base that the design was made with. The first rows are those of `labels`."""
        size, features, labels = self.likelihood.size, list(self.labels), list(self.labels.values())
        theta = np.zeros(size) if self.estimates is None else self.estimates
        loadings, shift = self.to_user[features], np.zeros(len(features))
        terms: list[str | None] = [label.term for label in labels]
        if size > len(self.features):
            loadings = loadings @ self.likelihood.coefficients(np.eye(size)).T
        roles = [COEFFICIENT] * len(features)
        if (mixing := self.mixing) is None:
            derived = dissimilarity_rows(self.dissimilarities, len(self.features), theta)
        else:
            derived = spread_rows(mixing, self.random_names, theta)
            loadings = loadings / mixing.money_scale
            for feature, (place, unit, role) in mean_rows(mixing, len(self.features)).items():
                row = features.index(feature)
                loadings[row] = np.eye(1, size, place)[0]
                roles[row] = role
                if role in (LOG_MEAN, LOG_SCALE):
                    shift[row] = np.log(unit)
                    terms[row] = None
                else:
                    loadings[row] *= unit
        return Parameters(
            equations=[label.equation for label in labels] + [None] * len(derived),
            names=[label.name for label in labels] + [row.name for row in derived],
            terms=terms + [None] * len(derived),
            roles=roles + [row.role for row in derived],
            loadings=np.vstack([loadings, *(row.gradient for row in derived)]),
            aliased=np.append(~estimated(self.design)[features], np.zeros(len(derived), bool)),
            shift=np.append(shift, [row.value - row.gradient @ theta for row in derived]),
        )

    def alternatives(self, table: DataTable) -> Ints:
        """Each row's position in `outcomes`."""
        name = self.identifiers.alternative
        return level_codes(name, Evaluator(table, {}).factor(alternative_variable(name)), self.outcomes, table)

    def offset(self, table: DataTable) -> Floats | None:
        return column_numbers(table, self.specification.offset) if self.specification.offset else None

    def chosen(self, table: DataTable) -> Bools:
        return np.equal(self.outcome.encode(table, {}), 1)

    def grids(self, table: DataTable) -> list[SetGrid]:
        """The layout of whole, checked sets, each with its chosen row first."""
        names = self.identifiers
        ranks = np.where(self.chosen(table), 0, self.alternatives(table).astype(np.int32) + 1)
        return set_grids(names.sets(table), ranks, grouping(table, names.panel) if names.panel else None)

    def encode(self, table: DataTable, weight_unit: float = 1.0, survey: Survey | None = None) -> list[Chunk]:
        """A chunk for each of `grids`. Its `y` is the alternative that an observation chose first."""
        if not table.rows:
            return []
        spec, alternatives = self.specification, self.alternatives(table)
        chunks = []
        for grid in self.grids(table):
            leaders = grid.rows[0, 0]
            keys = identity_keys(table, self.identifiers.unit, leaders) if self.options.is_mixed else None
            weights = column_numbers(table, spec.weights)[leaders] / weight_unit if spec.weights else None
            sets = Sets.laid_out(self.design, table, grid, alternatives, self.offset(table), keys)
            units = None if survey is None else survey.codes(table.take(leaders))
            replicates = table.replicates and table.replicates.take(leaders)
            chunks.append(Chunk(sets, alternatives[leaders], weights, units=units, replicates=replicates))
        return chunks

    def observations(self, table: DataTable, weight_unit: float) -> list[tuple[Chunk, Ints]]:
        pairs = zip(self.encode(table, weight_unit), self.grids(table), strict=True)
        return [(chunk, grid.rows[0, 0]) for chunk, grid in pairs]

    def gather(self, source: Chunks[DataTable]) -> Gathered:
        return gather_sets(source, self.selection, self.identifiers, self.outcome, [])

    def encode_sample(self, gathered: Gathered) -> Sample:
        unit, survey = gathered.weight_unit, gathered.survey
        chunks = Pieces(gathered.tables.map(lambda table: self.encode(table, unit, survey)))
        pilot = pilot_sample(chunks, len(self.features))
        start = np.zeros(self.likelihood.size) if self.estimates is None else self.estimates
        return Sample(gathered.source, owned(gathered.tables), chunks, chunks, pilot, survey, start)
