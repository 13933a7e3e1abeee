"""A choice model in words."""

from dataclasses import dataclass
from typing import ClassVar

from polytome.families.scales import Scale
from polytome.models.choice.options import POSITION, ChoiceOptions
from polytome.models.wording import Equation, Wording, listed

_BASELINE = "the attributes are equal, and the chooser's traits are 0 or at their reference levels"


@dataclass(frozen=True)
class ChoiceWording(Wording):
    options: ChoiceOptions
    base: str | None
    people_in_panel: int | None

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
            "Nests": "; ".join(f"{nest}: {', '.join(members)}" for nest, members in options.nests.items()),
            "Random terms": ", ".join(f"{term} ({kind})" for term, kind in options.random.items()),
            "Panel": options.panel,
            "People": f"{self.people_in_panel:,}" if self.people_in_panel else None,
            "Draws": str(options.draws) if options.random else None,
        }
        return super().facts | {name: text for name, text in lines.items() if text}

    def equation(self, name: str | None) -> Equation:
        if name is None:
            return Equation("", "", Scale("the utility of an alternative"))
        if not self.base:
            return Equation(name, name, Scale(f"the utility of {name!r}"), baseline=_BASELINE)
        scale = Scale(f"the utility of {name!r} relative to {self.base!r}")
        return Equation(name, f"{name} vs {self.base}", scale, baseline=_BASELINE)

    @property
    def equation_column(self) -> str:
        return self.options.alternative

    @property
    def ratio_name(self) -> str:
        return "Odds ratio"
