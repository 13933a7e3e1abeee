"""An account of the rows that a model read: those that it used, and why it left out the others."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from polytome.chunks.threads import add
from polytome.data.unlabelled_codes import Span
from polytome.errors import DataError, FormulaError, OptionError

FORMULA = "formula"
"""In place of an option, where the formula names a value."""


class Uninformative(NamedTuple):
    """Complete rows that are left out because their groups say nothing about the slopes."""

    rows: int = 0
    groups: int = 0


@dataclass(frozen=True)
class RowCounts:
    """What became of the rows. It adds up over chunks."""

    read: int
    used: int
    outside_subset: int
    incomplete: int
    weight: float
    """The sum of the weights of the rows used."""
    missing: Mapping[str, int]
    variable_labels: Mapping[str, str]
    notes: tuple[str, ...]
    unmatched: Mapping[tuple[str, str, str], str] = field(default_factory=dict)
    """By (option, column, value), the complaint about each value that the formula or an option names in vain."""
    condition_warnings: tuple[str, ...] = ()
    spans: Mapping[str, Span] = field(default_factory=dict)
    """Of the columns that are used as numbers."""
    uninformative: Mapping[str, Uninformative] = field(default_factory=dict)
    """By the words that describe the groups, such as "of school with a single row"."""

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.read + other.read,
            self.used + other.used,
            self.outside_subset + other.outside_subset,
            self.incomplete + other.incomplete,
            self.weight + other.weight,
            dict(Counter(self.missing) + Counter(other.missing)),
            {**other.variable_labels, **self.variable_labels},
            tuple(dict.fromkeys(self.notes + other.notes)),
            {key: complaint for key, complaint in self.unmatched.items() if key in other.unmatched},
            tuple(dict.fromkeys(self.condition_warnings + other.condition_warnings)),
            {name: span + other.spans[name] for name, span in self.spans.items() if name in other.spans},
            uninformative={
                reason: add(self.uninformative.get(reason), other.uninformative.get(reason))
                for reason in {**self.uninformative, **other.uninformative}
            },
        )

    @property
    def warnings(self) -> list[str]:
        """About codes for no answer in the rows used."""
        of_codes = [span.warning(name) for name, span in self.spans.items() if span.codes]
        return [*self.condition_warnings, *filter(None, of_codes)]

    def dropped(self) -> list[str]:
        """The rows that were left out, in words."""
        columns = ", ".join(f"{name}: {count:,}" for name, count in self.missing.items())
        in_groups = {
            f"in {groups:,} {'group' if groups == 1 else 'groups'} {reason}": rows
            for reason, (rows, groups) in sorted(self.uninformative.items())
        }
        complete = self.used + sum(in_groups.values())
        reasons = {
            "outside the subset": self.outside_subset,
            f"with missing values ({columns})": self.incomplete,
            "with no weight, trials or counts": self.read - complete - self.outside_subset - self.incomplete,
            **in_groups,
        }
        return [f"{count:,} {'row' if count == 1 else 'rows'} {reason}" for reason, count in reasons.items() if count]

    def check(self) -> None:
        """Raise if no chunk had a value that was named, or any row to use."""
        for (option, _, _), complaint in sorted(self.unmatched.items()):
            if option == FORMULA:
                raise FormulaError(f"The formula {complaint}")
            raise OptionError(f"`{option}` {complaint}", option)
        if not self.read:
            raise DataError("No rows are left to fit. The data are empty.")
        if not self.used:
            advice = "Check `subset`, or leave out a column with many gaps."
            if self.uninformative:
                advice = "Slopes come from differences within groups, so check the columns that name them."
            raise DataError(
                f"No rows are left to fit. Of {self.read:,}, there are {' and '.join(self.dropped())}. {advice}"
            )
