"""The options of `impute`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, Any, TypeAlias

from polytome.options.declare import Named, Option
from polytome.options.kinds import Whole

_Names: TypeAlias = str | Sequence[str] | None

DataSets: TypeAlias = Annotated[int, Whole(2, 1_000), Option("The number of completed data sets.")]
Imputed: TypeAlias = Annotated[
    _Names, Option("The columns whose gaps are filled. By default all.", example=["age", "income"], names=Named.COLUMNS)
]
Predictors: TypeAlias = Annotated[
    _Names, Option("The columns that predict the others. By default all.", example=["age", "vote"], names=Named.COLUMNS)
]
Omit: TypeAlias = Annotated[
    _Names, Option("Columns that are copied as they are, and predict nothing.", names=Named.COLUMNS)
]
Categories: TypeAlias = Annotated[
    _Names,
    Option(
        "Columns of categories that look like numbers, identifiers or free text.",
        example=["region"],
        names=Named.COLUMNS,
    ),
]
Order: TypeAlias = Annotated[
    Mapping[str, Sequence[Hashable]] | None,
    Option(
        "Ranked categories from lowest to highest, by column.",
        example={"health": ["poor", "fair", "good"]},
        keys=Named.COLUMNS,
        names=Named.LEVELS_OF_KEY,
    ),
]
Recode: TypeAlias = Annotated[
    Mapping[str, Mapping[Any, Hashable]] | None,
    Option(
        "New values for old ones, by column. None makes a gap.",
        example={"answer": {"Refused": None}},
        keys=Named.COLUMNS,
    ),
]
Iterations: TypeAlias = Annotated[int, Whole(1), Option("How often each chain visits each column.")]
Original: TypeAlias = Annotated[bool, Option("Also give the rows with their gaps, as data set 0.")]
Stacked: TypeAlias = Annotated[object, Option("What `impute` returned.", words="a pandas frame")]
Plotted: TypeAlias = Annotated[_Names, Option("The columns to show. By default the 18 with most gaps.")]
