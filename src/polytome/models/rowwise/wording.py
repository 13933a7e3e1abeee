"""A row-wise model in words. Its family says what the coefficients mean."""

from dataclasses import dataclass

from polytome.families.scales import Scale, Subject
from polytome.models.rowwise.structure import RowStructure
from polytome.models.wording import Equation, Wording, listed


@dataclass(frozen=True)
class RowWording(Wording):
    model: RowStructure

    @property
    def event(self) -> str | None:
        return self.outcome.event

    @property
    def people(self) -> str:
        return "trials" if self.outcome.trials else "people"

    @property
    def facts(self) -> dict[str, str]:
        facts = super().facts
        if self.outcome.trials:
            facts["Outcome"] += f", successes out of {self.outcome.trials}"
        if self.outcomes:
            facts["Outcome"] += f": {listed(self.outcomes, self.outcome.separator)}"
        if self.model.base is not None:
            facts["Base outcome"] = self.model.base
        return facts | self.outcome.facts | self.model.family.facts

    def equation(self, name: str | None) -> Equation:
        family, base = self.model.family, self.model.base
        scale = family.scale(name, self._subject)
        if self._logs_a_risk:
            scale = Scale(f"the risk of {self._subject.name}", ratio=True)
        if name is None:
            return Equation("", "", scale)
        shown = family.equation_name(name)
        if base is not None:
            return Equation(shown, f"{name} vs {base}", scale)
        if not self.model.specification.equations:
            return Equation(shown, shown, scale)
        # Tests call an equation by its own name, so the printed fit gives that too.
        heading = name if shown.casefold() == name else f"{name}: {shown}"
        part = next((predictor.part for predictor in family.predictors if predictor.label == name), 0)
        return Equation(shown, heading, scale, part or 0)

    @property
    def _subject(self) -> Subject:
        several_columns = len(self.outcome.variables) > 1
        name = "the outcome" if several_columns else self.spoken(self.outcome.name)
        exposure = self.model.specification.exposure
        return Subject(name, self.outcome.labels, self.model.base, exposure and self.spoken(exposure))

    @property
    def side_by_side(self) -> bool:
        """Slopes that cuts share belong to no equation, so they cannot head a column."""
        named_equations = bool(self.model.specification.equations) and self.model.family.cut_loadings is None
        return self.model.base is not None or named_equations

    @property
    def ratio_name(self) -> str | None:
        return "Risk ratio" if self._logs_a_risk else self.model.family.ratio_name

    @property
    def _logs_a_risk(self) -> bool:
        """As the robust Poisson does: the mean of a condition, or of zeros and ones, is a probability."""
        spec = self.model.specification
        is_per_row = not (spec.exposure or spec.offset)
        is_event = self.outcome.is_zero_one or self.outcome.variables[0].is_condition
        return self.model.family.log_mean and is_event and is_per_row and not spec.equations

    @property
    def predicts_probability(self) -> bool:
        return bool(self.outcome.labels or self.outcome.trials)

    @property
    def prediction(self) -> str:
        if self.event is not None:
            return f"probability that {self.outcome_name} = {self.event}"
        if self.outcome.trials:
            return f"probability of {self.outcome_name}, per trial"
        return super().prediction
