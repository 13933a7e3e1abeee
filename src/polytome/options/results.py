"""The options of what is computed from a fit: coefficients, predictions, effects and tests."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias

from polytome.options.declare import Named, Option
from polytome.options.kinds import Number, Whole
from polytome.options.reading import Column, Count

OUTPUT = "Output"

ColumnNames: TypeAlias = Column | Iterable[str]
Probability: TypeAlias = Annotated[float, Number(above=0, below=1)]

# Coefficients

Level: TypeAlias = Annotated[Probability, Option("The confidence level of intervals.", topic=OUTPUT)]
Exponentiate: TypeAlias = Annotated[
    bool, Option("Give odds, relative-risk or rate ratios. Thresholds and dispersions stay as they are.", topic=OUTPUT)
]
AverageIntervals: TypeAlias = Annotated[
    Literal["wald", "percentile"], Option("Percentile intervals of averages need a bootstrap.", topic=OUTPUT)
]
Intervals: TypeAlias = Annotated[
    Literal["wald", "profile", "percentile"] | None,
    Option(
        "Profile intervals come with likelihood-ratio p-values, and are Firth's default. Percentiles need a bootstrap.",
        topic=OUTPUT,
    ),
]
NewBase: TypeAlias = Annotated[
    Hashable, Option("The category that the others are to be compared with.", names=Named.CATEGORIES)
]

# Predictions and effects

NewData: TypeAlias = Annotated[
    object,
    Option("Other rows than the fit's own. A file is read with the fit's reading options.", words="a table or a path"),
]
Quantity: TypeAlias = Annotated[
    Literal["response", "probability", "cumulative", "expectation", "zero", "positive", "count"],
    Option(
        "What is predicted. The response is the probabilities of categories, or else the mean. 'zero', 'count' and, "
        "in a hurdle, 'positive' are the parts of a two-part model."
    ),
]
Counts: TypeAlias = Annotated[
    Count | Iterable[Count] | None,
    Option("In a count model, the counts whose probabilities are predicted.", example=[0, 1, 2]),
]
At: TypeAlias = Annotated[
    Mapping[str, object] | Literal["means", "mean"] | None,
    Option(
        "Sets columns to a value, to each of several, or to 'mean', 'median', 'q1' or 'p90'. 'means' sets them all.",
        example={"age": [30, 60]},
        words="a dict by column, or 'means'",
        keys=Named.COLUMNS,
        names=Named.LEVELS_OF_KEY,
    ),
]
By: TypeAlias = Annotated[ColumnNames | None, Option("Average within the groups of these columns.")]
Pairwise: TypeAlias = Annotated[bool, Option("Give the differences between the groups of `by` or the values of `at`.")]
Variables: TypeAlias = Annotated[
    ColumnNames | None, Option("The predictors. By default all.", example=["age", "income"])
]
_Step: TypeAlias = Literal["derivative", "elasticity", "unit", "sd", "iqr"] | float | Sequence[Hashable]
Change: TypeAlias = Annotated[
    _Step | Mapping[str, _Step | None] | None,
    Option(
        "How a predictor changes. By default factors leave their reference, and numbers give derivatives.",
        example={"age": "sd"},
        words="'derivative', 'elasticity', 'unit', 'sd', 'iqr', a step, a pair (from, to), or a dict by column",
        keys=Named.COLUMNS,
    ),
]
Compare: TypeAlias = Annotated[
    Literal["difference", "ratio"],
    Option("A ratio of average predictions is a risk or rate ratio. By default a number then rises by one."),
]
Adjust: TypeAlias = Annotated[
    Literal["none", "holm", "bonferroni", "sidak", "fdr"],
    Option("Add the column `p_adjusted`, which allows for all the tests in the table."),
]
SharedVariables: TypeAlias = Annotated[
    ColumnNames | None, Option("One or more predictors. By default all that both fits have.")
]
Separately: TypeAlias = Annotated[
    bool, Option("Give each fit's effects in rows of their own, which can then be combined in other ways.")
]
Residual: TypeAlias = Annotated[Literal["response", "pearson", "deviance", "quantile"], Option("The kind of residual.")]
FreshSeed: TypeAlias = Annotated[
    Count | None, Option("The seed of the random numbers. With None, they differ at each call.")
]

# Choice models

Attributes: TypeAlias = Annotated[
    Mapping[str, object] | Literal["means", "mean"] | None,
    Option(
        "Sets attributes, for all alternatives or for some. 'means' puts each alternative at its own means.",
        example={"cost": {"bus": 5}},
        words="a dict by column, or 'means'",
        keys=Named.COLUMNS,
        names=Named.LEVELS_OF_KEY,
    ),
]
Scale: TypeAlias = Annotated[
    Mapping[str, float | Mapping[Any, float]] | None,
    Option(
        "Multiplies attributes, for all alternatives or for some.", example={"cost": {"air": 1.1}}, keys=Named.COLUMNS
    ),
]
Add: TypeAlias = Annotated[
    Mapping[Any, Mapping[str, Hashable]] | None,
    Option(
        "New alternatives. Each copies the one that it is like, with its constant and nest.",
        example={"tram": {"like": "bus", "cost": 20}},
    ),
]
Remove: TypeAlias = Annotated[
    Iterable[Hashable] | Hashable, Option("The alternatives to take away.", names=Named.CATEGORIES)
]
HeldOut: TypeAlias = Annotated[
    object, Option("Choices that the model was not fitted on, in the form of its own.", words="a table or a path")
]
Calibrate: TypeAlias = Annotated[
    Mapping[Any, float] | None,
    Option(
        "Each alternative's known share before any change. Its constant is adjusted to give that.",
        example={"air": 0.14, "train": 0.13, "bus": 0.09, "car": 0.64},
        keys=Named.CATEGORIES,
    ),
]
Alternatives: TypeAlias = Annotated[
    Iterable[Hashable] | Hashable,
    Option("The alternatives whose attributes change. By default all.", names=Named.CATEGORIES),
]
Price: TypeAlias = Annotated[str, Option("The term that holds the price.", names=Named.COLUMNS)]
ValuedTerms: TypeAlias = Annotated[
    str | Sequence[str] | None, Option("The terms to value. By default all others.", names=Named.TERMS)
]
Moderators: TypeAlias = Annotated[
    Mapping[str, object] | Literal["means", "mean"] | None,
    Option(
        "Values of the columns that attributes interact with. By default each level, or a quantity's mean.",
        example={"income": [20, 50]},
        words="a dict by column",
        keys=Named.COLUMNS,
        names=Named.LEVELS_OF_KEY,
    ),
]
Quantiles: TypeAlias = Annotated[
    Probability | Iterable[Probability] | None,
    Option("Gives these quantiles over people, in place of the mean.", example=[0.25, 0.5, 0.75]),
]
RatioInterval: TypeAlias = Annotated[
    Literal["delta", "fieller"],
    Option("Fieller's intervals allow for an uncertain price coefficient, and are unbounded if it may be zero."),
]
ComparedClasses: TypeAlias = Annotated[
    Annotated[int, Whole(1)] | None, Option("The most classes to try. By default one more than the fit has.", example=4)
]
MoreDraws: TypeAlias = Annotated[
    Annotated[int, Whole(2)] | None, Option("The draws to refit with. By default four times the fit's.")
]

# Tests

Restrictions: TypeAlias = Annotated[
    str | Iterable[str], Option("Linear restrictions on the coefficients.", example="2*x - z = 1", names=Named.TERMS)
]
Combination: TypeAlias = Annotated[str, Option("A sum of coefficients.", example="x + 10 * x:z", names=Named.TERMS)]
RowExpressions: TypeAlias = Annotated[
    str | Mapping[str, str] | Iterable[str],
    Option("Expressions in the rows, or a dict of them by name.", example="[age=60] / [age=30]"),
]
RowRestrictions: TypeAlias = Annotated[str | Iterable[str], Option("Restrictions on the rows.", example="b1 = b2")]
LogScale: TypeAlias = Annotated[bool, Option("For ratios: find intervals on the log scale, and test against 1.")]
Factor: TypeAlias = Annotated[Column, Option("A factor among the predictors.")]
LevelsOf: TypeAlias = Annotated[
    Literal["coefficients", "predictions"],
    Option("What is compared: the levels' coefficients, or average predictions."),
]
TestMethod: TypeAlias = Annotated[
    Literal["lr", "wald"] | None,
    Option("By default the likelihood ratio or, with clusters, sampling weights or robust errors, Wald's test."),
]
IiaMethod: TypeAlias = Annotated[
    Literal["bootstrap", "hausman", "wald", "small-hsiao"] | None,
    Option("By default the bootstrap (in a conditional logit, Hausman's test), or Wald's where that is ruled out."),
]
ParallelMethod: TypeAlias = Annotated[
    Literal["brant", "lr", "wald"] | None,
    Option(
        "By default Brant's test in a cumulative model and else the likelihood ratio, or Wald's with robust errors."
    ),
]
Replications: TypeAlias = Annotated[int, Whole(19), Option("The size of the bootstrap.")]
Groups: TypeAlias = Annotated[int, Whole(2), Option("The number of groups of rows with like predictions.")]

# Random effects

Group: TypeAlias = Annotated[
    Mapping[str, Hashable] | Literal["own"],
    Option("With random effects, the group to predict for, or 'own' for that of each row.", example={"school": 12}),
]
