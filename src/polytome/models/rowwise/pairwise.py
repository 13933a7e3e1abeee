"""A categorical outcome as a set of separate binary models."""

from dataclasses import replace
from itertools import combinations

from polytome.design.outcomes.categories import Unordered
from polytome.design.specification import Specification
from polytome.errors import FormulaError, LimitError
from polytome.families.categories.binomial import Binomial
from polytome.formula.levels import find_label
from polytome.formula.parse import parse_formula
from polytome.models.fit import fit
from polytome.models.fitted import Fitted
from polytome.models.gather import gather
from polytome.models.rowwise.model import RowModel
from polytome.models.rowwise.plan import RowPlan
from polytome.models.rowwise.structure import row_selection
from polytome.readers.frames import Source
from polytome.readers.load import load_chunks

MOST_FITS = 2_000


class BinarySplits:
    """The outcome's categories, and binary fits of one against another or against the rest, by name."""

    def __init__(self, spec: Specification, link: str, data: Source, memory: str | int | None) -> None:
        self.spec, self.family, self.memory = spec, Binomial(link), memory
        formula = parse_formula(spec.formula, data.names, spec.role_columns)
        outcome = Unordered(formula.outcomes)
        if outcome.grouped or not (formula.outcomes[0].column or formula.outcomes[0].factor_column):
            raise FormulaError(f"{spec.model} needs a single column as its outcome.")
        selection = row_selection(spec, outcome, list(formula.right.variables)).keyed_by(data.names)
        self.data = data.with_categories(selection.category_columns)
        gathered = gather(load_chunks(self.data, selection.columns, memory), selection)
        self.outcome = outcome.learn(gathered.tables, selection.specification, {})

    def pairs(self) -> dict[str, Fitted[RowModel]]:
        """Each pair of outcomes or, if a base was given, each against the base."""
        labels = self.outcome.labels
        if self.spec.base is None:
            pairs = [(later, earlier) for earlier, later in combinations(labels, 2)]
        else:
            base = find_label(self.spec.base, labels, "The base outcome", self.outcome.numbers)
            pairs = [(label, base) for label in labels if label != base]
        if len(pairs) > MOST_FITS:
            raise LimitError(
                f"There are {len(pairs):,} pairs of outcomes, and the limit is {MOST_FITS:,}. Give a `base`."
            )
        return {f"{event} vs {other}": self._fit(event, (other,)) for event, other in pairs}

    def against_the_rest(self) -> dict[str, Fitted[RowModel]]:
        return {f"{event} vs rest": self._fit(event, ()) for event in self.outcome.labels}

    def _fit(self, event: str, against: tuple[str, ...]) -> Fitted[RowModel]:
        spec = replace(self.spec, model="binary", base=None, event=event, against=against)
        return fit(RowPlan(spec, self.data.names, kind="binary", family=self.family), self.data, self.memory)
