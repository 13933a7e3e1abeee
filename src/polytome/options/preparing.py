"""The options of `prepare`, and of the advice before and after a fit."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, TypeAlias

from polytome.options.declare import Option
from polytome.options.reading import Column

_Levels: TypeAlias = str | Mapping[str, Sequence[Hashable] | None] | Sequence[str] | None

Renamed: TypeAlias = Annotated[Mapping[str, str] | None, Option("New names for columns.", example={"tv_news": "news"})]
Numbers: TypeAlias = Annotated[
    str | Sequence[str] | None, Option("Columns of categories to turn into the numbers that they spell or stand for.")
]
Categories: TypeAlias = Annotated[
    _Levels, Option("Columns to turn into unranked categories. A dict gives the order of their levels.")
]
Ranked: TypeAlias = Annotated[
    _Levels,
    Option("Columns to turn into ranked categories, from lowest to highest.", example={"size": ["small", "large"]}),
]
NewColumns: TypeAlias = Annotated[
    Mapping[str, str] | None,
    Option("New columns, each an expression or a condition as in a formula.", example={"old": "age >= 65"}),
]
OneColumn: TypeAlias = Annotated[Column, Option("The column.")]
Outcome: TypeAlias = Annotated[Column, Option("The column to explain.")]
OneFit: TypeAlias = Annotated[object, Option("The fitted model.", words="a fit")]
Troubled: TypeAlias = Annotated[
    object, Option("A fit, its diagnosis, or what polytome raised or warned.", words="a fit, a diagnosis or an error")
]
