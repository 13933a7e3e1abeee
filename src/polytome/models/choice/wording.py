"""A choice model in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from polytome.families.scales import Scale
from polytome.models.choice.options import POSITION, ChoiceOptions
from polytome.models.wording import Equation, Wording, listed

_BASELINE = "the attributes are equal, and the chooser's traits are 0 or at their reference levels"


def _groups(groups: Mapping[str, Sequence[str]]) -> str:
    return "; ".join(f"{name}: {', '.join(members)}" for name, members in groups.items())


@dataclass(frozen=True)
class ChoiceWording(Wording):
    options: ChoiceOptions
    base: str | None
    people_in_panel: int | None
    estimation: Mapping[str, str]

    observations: ClassVar[str] = "choice sets"

    @property
    def facts(self) -> dict[str, str]:
        options = self.options
        unlabelled = options.alternative == POSITION
        lines = {
            "Alternatives": f"unlabelled, up to {len(self.outcomes):,} in a set"
            if unlabelled
            else listed(self.outcomes),
            "Base alternative": self.base,
            "Nests": _groups(options.nests),
            "Random terms": ", ".join(f"{term} ({kind})" for term, kind in options.random.items()),
            "Error components": _groups(options.error_components),
            "Panel": options.panel,
            "People": f"{self.people_in_panel:,}" if self.people_in_panel else None,
            "Fixed": ", ".join(f"{name} = {value:g}" for name, value in options.fixed.items()),
        }
        return super().facts | {name: text for name, text in lines.items() if text} | dict(self.estimation)

    def equation(self, name: str | None) -> Equation:
        utility = "the utility of" if self.options.wtp is None else "the willingness to pay for"
        if name is None:
            return Equation("", "", Scale(f"{utility} an alternative"))
        if not self.base:
            return Equation(name, name, Scale(f"{utility} {name!r}"), baseline=_BASELINE)
        scale = Scale(f"{utility} {name!r} relative to {self.base!r}")
        return Equation(name, f"{name} vs {self.base}", scale, baseline=_BASELINE)

    @property
    def equation_column(self) -> str:
        return self.options.alternative

    @property
    def ratio_name(self) -> str | None:
        return "Odds ratio" if self.options.wtp is None else None
