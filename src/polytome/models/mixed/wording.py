"""A model with random effects in words."""

from dataclasses import dataclass

from polytome.models.mixed.factors import Factor
from polytome.models.mixed.structure import MixedStructure
from polytome.models.rowwise.wording import RowWording


@dataclass(frozen=True)
class MixedWording(RowWording):
    mixed: MixedStructure

    @property
    def facts(self) -> dict[str, str]:
        facts = super().facts
        for factor in self.mixed.factors:
            facts[f"Groups of {factor.name}"] = _sizes(factor)
        facts |= self.method
        if self.mixed.given is not None:
            facts["Predictions"] = f"for {self._whose}"
        return facts

    @property
    def groups(self) -> dict[str, int]:
        return {factor.name: factor.sizes.groups for factor in self.mixed.factors}

    @property
    def method(self) -> dict[str, str]:
        points, error = self.mixed.points, self.mixed.error
        rule = "Laplace's approximation" if points == 1 else f"adaptive quadrature with {points} points"
        is_exact = error is not None and error.is_exact and points > 1
        return {"Integration": f"exact, by {rule}" if is_exact else rule}

    @property
    def _whose(self) -> str:
        given = self.mixed.given or {}
        return " and ".join(f"{name} = {label}" for name, label in given.items()) or "each row's own group"

    @property
    def within_groups(self) -> str:
        names = " and ".join(self.spoken(name) for name in self.mixed.group_columns)
        return f"Coefficients are within groups: they compare observations with the same random effects of {names}."

    @property
    def reading_note(self) -> str:
        return f"{self.within_groups} For differences in the whole population, see `marginal_effects`."

    @property
    def prediction(self) -> str:
        return super().prediction if self.mixed.given is None else f"{super().prediction}, for {self._whose}"


def _sizes(factor: Factor) -> str:
    groups, smallest, mean, largest = factor.sizes
    if smallest == largest:
        return f"{groups:,}, of size {smallest:,.0f}"
    return f"{groups:,}, of sizes {smallest:,.0f} to {largest:,.0f} (mean {mean:,.1f})"
