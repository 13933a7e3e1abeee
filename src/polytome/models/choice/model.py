"""A choice model's answers to the model interface. Each is worked out in a module beside this one."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from polytome.arrays import Bools
from polytome.data.columns import DataTable
from polytome.engine.constrained import Constrained
from polytome.engine.optimum import Optimum
from polytome.errors import OptionError
from polytome.formula.expressions import Expression
from polytome.formula.levels import find_label
from polytome.formula.parse import RightSide
from polytome.models.base import Model
from polytome.models.choice.anchoring import restricted_peak
from polytome.models.choice.diagnostics import ChoiceDiagnostics
from polytome.models.choice.nesting import check_nesting
from polytome.models.choice.prediction.predictor import ChoicePredictor, choice_predictor
from polytome.models.choice.sample import choose_sets
from polytome.models.choice.structure import ChoiceStructure
from polytome.models.choice.utility import alternative_variable, features_named
from polytome.models.choice.wording import ChoiceWording
from polytome.models.fitted import Fitted, Sample
from polytome.models.gather import Gathered
from polytome.models.parameters import Parameters


@dataclass(frozen=True)
class ChoiceModel(ChoiceStructure):
    """One choice from each set of alternatives: the conditional, nested or mixed logit."""

    @property
    def offers(self) -> frozenset[str]:
        offered = {"willingness_to_pay", "shares", "elasticities", "logsums", "consumer_surplus", "held_out"}
        if self.nests and not self.options.fixed:
            offered.add("test_nests")
        if self.mixing is not None:
            offered |= {"individual_coefficients", "check_draws"}
        if not (self.options.nests or self.options.is_mixed or self.options.fixed):
            offered.add("test_iia")
        if self._any_base_will_do:
            offered |= {"contrasts", "rebase"}
        return frozenset(offered)

    @property
    def applies(self) -> frozenset[str]:
        return frozenset({"weights", "offset"})

    @property
    def _any_base_will_do(self) -> bool:
        """If an alternative's own coefficient is random, fixed or aliased, another base would make another model."""
        specific = {feature for feature, label in self.labels.items() if label.equation is not None}
        random = self.mixing.features if self.mixing else ()
        if any(self.labels[feature].text in self.options.fixed for feature in specific):
            return False
        return bool(specific) and specific <= set(self.features.tolist()).difference(random)

    @cached_property
    def parameters(self) -> Parameters:
        coded = self.coded_parameters
        if self.base is None or self.base not in coded.equations:
            return coded
        return coded.between(range(len(coded.names)), list(map(self.reported_alternative, coded.equations)), self.base)

    def reported_alternative(self, coded: str | None) -> str | None:
        """After `rebased`, the base is no longer the alternative that the design has no columns for."""
        return self._reported_alternatives.get(coded, coded)

    @cached_property
    def _reported_alternatives(self) -> dict[str | None, str]:
        equations = {label.equation for label in self.labels.values()}
        if self.base is None or self.base not in equations:
            return {}
        with_columns = [outcome for outcome in self.outcomes if outcome in equations]
        return dict(zip(with_columns, (outcome for outcome in self.outcomes if outcome != self.base), strict=True))

    @property
    def class_count(self) -> int:
        """How many sets of coefficients there are, each with a row for every one of `labels`."""
        return 1

    @property
    def draws_per_row(self) -> int:
        return 1 if self.mixing is None else len(self.mixed.population.weights)

    @property
    def facts(self) -> dict[str, str]:
        """The lines of the summary that say how the model was estimated."""
        if self.mixing is None:
            return {}
        facts = {"Draws": f"{self.mixing.draws:,}"}
        if (error := self.mixing.error) is not None:
            facts["Simulation error"] = (
                f"{error.estimates:.3f} standard errors; {error.loglik:.2f} in the log-likelihood"
            )
        return facts

    def restricted_maximum(self, restricted: Constrained, sample: Sample) -> Optimum | None:
        if self.mixing is None or self.mixing.anchor is None or self.estimates is None:
            return None
        return restricted_peak(restricted, sample.chunks, self.estimates, sample.start)

    def rebased(self, base: Hashable) -> Self:
        coding = self.schema.codings.columns.get(self.options.alternative)
        label = find_label(base, self.outcomes, "The base alternative", coding.numbers if coding else None)
        return replace(self, specification=replace(self.specification, base=label), base=label)

    def keeps(self, raw: DataTable) -> Bools | None:
        used = choose_sets(raw, self.selection, self.identifiers, self.outcome, [])[0]
        if used.positions is None:
            return None
        return np.isin(np.arange(raw.rows) if raw.positions is None else raw.positions, used.positions)

    @property
    def standing_variables(self) -> frozenset[Expression]:
        return frozenset({alternative_variable(self.options.alternative)})

    def with_sides(self, sides: Sequence[RightSide], gathered: Gathered) -> Self:
        """A coefficient stays random where its term stays."""
        model = replace(super().with_sides(sides, gathered), nests={}, mixing=None, estimates=None)
        random = {name: shape for name, shape in self.options.random.items() if features_named(name, model.labels)}
        correlated = self.options.correlated
        if not isinstance(correlated, bool):
            correlated = [name for name in correlated if features_named(name, model.labels)]
            correlated = correlated if len(correlated) > 1 else False
        if self.options.wtp is not None and not features_named(self.options.wtp, model.labels):
            raise OptionError(f"With `wtp`, every model needs {self.options.wtp!r}. Fit each smaller model yourself.")
        gone = {label.name for label in self.labels.values()} - {label.name for label in model.labels.values()}
        fixed = {
            name: value
            for name, value in self.options.fixed.items()
            if not any(name == each or name.endswith((f"]{each}", f"[{each}]", f"]{each}]")) for each in gone)
        }
        options = replace(self.options, random=random, correlated=correlated, start={}, fixed=fixed)
        return replace(model, options=options)

    def check_nesting(self, fitted: Fitted[Model], smaller: Fitted[Model]) -> bool:
        return check_nesting(self, fitted, smaller)

    def diagnostics(self, fitted: Fitted[Self]) -> ChoiceDiagnostics:
        return ChoiceDiagnostics(fitted)

    def wording(self, labels: Mapping[str, str]) -> ChoiceWording:
        return ChoiceWording(self.outcome, self.outcomes, labels, self.options, self.base, self.people, self.facts)

    def predictor(
        self, fitted: Fitted[Self], kind: str = "response", counts: int | Iterable[int] | None = None
    ) -> ChoicePredictor:
        return choice_predictor(fitted, kind, counts)
