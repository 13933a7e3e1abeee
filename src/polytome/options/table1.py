"""The options of a paper's Table 1."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from polytome.options.declare import Named, Option
from polytome.options.reading import Column

Variables: TypeAlias = Annotated[
    str | Sequence[str] | None,
    Option(
        "The columns or expressions, by default all. Numbers other than 0/1 get means, unless written C(x).",
        example=["age", "sex", "C(stage)"],
        names=Named.TERMS,
    ),
]
Groups: TypeAlias = Annotated[Column | None, Option("The column or condition that makes the groups.")]
FitGroups: TypeAlias = Annotated[
    Column | bool | None, Option("The groups: by default the outcome's categories, or else a column, or None.")
]
Medians: TypeAlias = Annotated[
    bool | str | Sequence[str] | None,
    Option(
        "The numbers that get medians, quartiles and a test of ranks. True means all.",
        example=["income"],
        names=Named.TERMS,
    ),
]
Comparison: TypeAlias = Annotated[
    Literal["test", "smd", "both"] | None,
    Option("Compare groups by tests, standardised differences, both, or with None not at all."),
]
Percent: TypeAlias = Annotated[
    Literal["column", "row"], Option("Whether percentages add up within a group, or across the groups.")
]
ShowTotal: TypeAlias = Annotated[bool, Option("Whether all groups together have a column.")]
ShowMissing: TypeAlias = Annotated[bool, Option("Whether a variable's missing values have a line.")]
Cluster: TypeAlias = Annotated[Column | None, Option("The clusters, or primary sampling units.")]
