"""The options of tables, plots, reports and model files."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Literal, TypeAlias

from polytome.options.declare import Named, Option
from polytome.options.kinds import ListOf, Text, Whole
from polytome.options.reading import Column, Count, Path, Positive
from polytome.options.results import OUTPUT, Probability

# Tables

Fits: TypeAlias = Annotated[
    object,
    Option(
        "The models or results. The keys of a dict are their names.",
        words="a fit, a frame of results, or any nesting of lists and dicts of those",
    ),
]
Names: TypeAlias = Annotated[
    str | Sequence[Hashable] | None, Option("The headings of the models.", example=["Small", "Large"])
]
Title: TypeAlias = Annotated[str | None, Option("The title.")]
Show: TypeAlias = Annotated[
    Literal["se", "ci", "statistic", "p"] | None,
    Option("What stands under an estimate. None shows nothing. In a wide table, p adds a column of p-values."),
]
Layout: TypeAlias = Annotated[
    Literal["long", "wide"], Option("Errors under the estimates, or the medical form: 1.54 (1.16, 2.06) in one cell.")
]
ShowCounts: TypeAlias = Annotated[bool, Option("Adds each level's n and events.")]
Units: TypeAlias = Annotated[
    Mapping[str, Positive | str] | None,
    Option(
        "Shows a numeric term for this many units, which may be named.", example={"age": "10 years"}, keys=Named.TERMS
    ),
]
Stars: TypeAlias = Annotated[
    bool | Probability | Sequence[Probability] | Literal["auto"] | None,
    Option(
        "Whether to mark p-values with stars, or their cut-offs. With auto, a wide table has none.",
        example=[0.1, 0.05, 0.01],
    ),
]
Digits: TypeAlias = Annotated[
    Annotated[int, Whole(0, 15)] | None, Option("The number of decimals. By default enough to read.", topic=OUTPUT)
]
Terms: TypeAlias = Annotated[str | Sequence[str] | None, Option("The terms to show, in order.", names=Named.TERMS)]
Omit: TypeAlias = Annotated[
    str | Annotated[Sequence[str], ListOf(Text(), ordered=False)] | None,
    Option("The terms to leave out.", names=Named.TERMS),
]
Rename: TypeAlias = Annotated[
    Mapping[str, str] | None,
    Option(
        "What to show for a variable, a variable[level] or an outcome.", example={"ed": "Education"}, keys=Named.TERMS
    ),
]
ShowReference: TypeAlias = Annotated[bool, Option("Whether reference levels have a line.")]
ShowLabels: TypeAlias = Annotated[bool, Option("Whether the data's variable labels stand for the names.")]
Stats: TypeAlias = Annotated[
    str | Sequence[str] | Mapping[str, str] | None,
    Option("The measures of fit, by their keys in Fit.stats. A dict gives their headings.", example=["nobs", "aic"]),
]
ExtraRows: TypeAlias = Annotated[
    Mapping[str, Sequence[Hashable]] | None,
    Option("Further lines, with a value for each model.", example={"Controls": ["No", "Yes"]}),
]
Notes: TypeAlias = Annotated[str | Sequence[str] | None, Option("Notes under the table.")]
Width: TypeAlias = Annotated[int, Whole(1), Option("The most characters on a line.")]
Standalone: TypeAlias = Annotated[bool, Option("Give a whole document, and not a part of one.")]
LatexLabel: TypeAlias = Annotated[str | None, Option("The label by which the text refers to the table.")]
TableFile: TypeAlias = Annotated[Path, Option("A .txt, .md, .html, .tex, .docx, .xlsx or .csv file.")]

# Plots

Outcomes: TypeAlias = Annotated[
    Sequence[Hashable] | Hashable, Option("The outcomes to show. By default all.", names=Named.CATEGORIES)
]
Axis: TypeAlias = Annotated[Column, Option("The predictor along the axis.")]
AxisValues: TypeAlias = Annotated[
    Iterable[Hashable] | None, Option("The values along the axis. By default the predictor's levels or range.")
]
Curves: TypeAlias = Annotated[Column | None, Option("Draw a curve for each group of this column.")]
MovedAlternative: TypeAlias = Annotated[
    Hashable,
    Option(
        "In a choice model, whose attribute moves. By default each curve follows its own alternative's.",
        names=Named.CATEGORIES,
    ),
]
Per: TypeAlias = Annotated[
    Mapping[str, Positive] | None,
    Option("Shows a numeric term for this many units.", example={"age": 10}, keys=Named.TERMS),
]
FitPlot: TypeAlias = Annotated[
    Literal["calibration", "rootogram"] | None, Option("By default a rootogram for counts, and else calibration.")
]
Numbers: TypeAlias = Annotated[bool, Option("Whether to write each estimate and its interval beside the plot.")]
Axes: TypeAlias = Annotated[
    object,
    Option("Where to draw. Several panels take as many axes, or divide the place of one.", words="matplotlib's axes"),
]
Along: TypeAlias = Annotated[Column | None, Option("Draw the effects as curves over the range of this predictor.")]
Top: TypeAlias = Annotated[Count | None, Option("The largest count in a rootogram.")]

# Descriptions of the data

Described: TypeAlias = Annotated[
    object, Option("The data or, to describe the rows that it used, a fit.", words="a table, a path or a fit")
]
CountedBy: TypeAlias = Annotated[Column | None, Option("Also count each factor by this column.")]
Frequencies: TypeAlias = Annotated[Column | None, Option("How many rows each row stands for. It needs `weight_type`.")]
FrequencyType: TypeAlias = Annotated[
    Literal["frequency"] | None, Option("For a population's means or shares, fit 'y ~ 1' with the sampling weights.")
]

# Files

ReportFile: TypeAlias = Annotated[Path, Option("An .html file.")]
ModelFile: TypeAlias = Annotated[Path, Option("The model file.", example="model.json")]
SavedGroups: TypeAlias = Annotated[
    bool, Option("Whether the file names each group and holds its effect, for predictions without the fit's data.")
]
OwnData: TypeAlias = Annotated[
    object, Option("The rows that the model was fitted on, for what needs them.", words="a table or a path")
]
