"""The options of the model functions."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias

from polytome.options.declare import Named, Option
from polytome.options.kinds import Label, ListOf, Number, Text, Whole
from polytome.options.reading import Column, Count, Positive

EVERY_MODEL = "Every model"

Formula: TypeAlias = Annotated[str, Option("The outcome and its predictors.", example="y ~ x + z")]

# Every model

Subset: TypeAlias = Annotated[
    str | None, Option("A condition on the rows to use.", example="age >= 18", topic=EVERY_MODEL)
]
Sample: TypeAlias = Annotated[
    object,
    Option(
        "Use only the rows that another fit to these data used.",
        example="full.json",
        topic=EVERY_MODEL,
        words="a fit, or a model file",
    ),
]
Reference: TypeAlias = Annotated[
    Mapping[str, Hashable] | None,
    Option("A factor's reference level, by column.", example={"race": "White"}, topic=EVERY_MODEL),
]
Levels: TypeAlias = Annotated[
    Mapping[str, Sequence[Hashable]] | None,
    Option("A factor's whole order, by column.", example={"size": ["small", "large"]}, topic=EVERY_MODEL),
]
Recode: TypeAlias = Annotated[
    Mapping[str, Mapping[Any, Hashable]] | None,
    Option(
        "New values for old ones, by column. An old value with no new one becomes missing.",
        example={"answer": {"Maybe": "No", "Refused": None}},
        topic=EVERY_MODEL,
    ),
]
Weights: TypeAlias = Annotated[Column | None, Option("The weights. They need `weight_type`.", topic=EVERY_MODEL)]
WeightType: TypeAlias = Annotated[
    Literal["frequency", "sampling", "analytic"] | None,
    Option(
        "Whether weights count identical rows, come from a survey or, in a linear model, are inverse variances.",
        topic=EVERY_MODEL,
    ),
]
Vcov: TypeAlias = Annotated[
    Literal["model", "HC0", "HC1", "HC2", "HC3", "jackknife", "bootstrap"] | None,
    Option(
        "Model-based, robust or resampled standard errors. By default those that suit the design.", topic=EVERY_MODEL
    ),
]
Cluster: TypeAlias = Annotated[
    Column | Sequence[str] | None,
    Option("The clusters, or primary sampling units. Two columns give two-way clusters.", topic=EVERY_MODEL),
]
Strata: TypeAlias = Annotated[Column | None, Option("The strata of a survey.", topic=EVERY_MODEL)]
Fpc: TypeAlias = Annotated[Column | None, Option("The finite-population correction.", topic=EVERY_MODEL)]
SinglePsu: TypeAlias = Annotated[
    Literal["certainty", "adjust", "average"] | None,
    Option("The rule for a stratum with one PSU, which is otherwise an error.", topic=EVERY_MODEL),
]
Replicates: TypeAlias = Annotated[
    str | Sequence[str] | None,
    Option(
        "A survey's replicate weights: their columns, or a pattern.",
        example=["repwt*"],
        topic=EVERY_MODEL,
        names=Named.TERMS,
    ),
]
ReplicateType: TypeAlias = Annotated[
    Literal["brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "other"] | None,
    Option("How the replicate weights were made. It has no default.", topic=EVERY_MODEL),
]
Fay: TypeAlias = Annotated[
    Annotated[float, Number(0, 1)] | None, Option("The coefficient of Fay's replicate weights.", topic=EVERY_MODEL)
]
ReplicateScale: TypeAlias = Annotated[
    Positive | Sequence[Positive] | None,
    Option("An agency's own multiplier of the squared deviations: one, or one for each replicate.", topic=EVERY_MODEL),
]
BootstrapSize: TypeAlias = Annotated[
    Annotated[int, Whole(2)] | None, Option("The number of bootstrap samples. By default 999.", topic=EVERY_MODEL)
]
ModelSeed: TypeAlias = Annotated[Count, Option("The seed of the bootstrap, and of any draws.", topic=EVERY_MODEL)]
Imputation: TypeAlias = Annotated[
    Column | None,
    Option("The column that numbers stacked imputed data sets, whose fits are pooled.", topic=EVERY_MODEL),
]
Offset: TypeAlias = Annotated[
    Column | None, Option("What is added to the linear predictor. Not for a multinomial.", topic=EVERY_MODEL)
]
Penalty: TypeAlias = Annotated[
    Literal["firth"] | None,
    Option("Gives finite estimates under separation, in logits and Poisson models.", topic=EVERY_MODEL),
]

# Random effects

Quadrature: TypeAlias = Annotated[
    int | None,
    Whole(1, 300),
    Option(
        "The points of adaptive quadrature for each random effect, with 1 for Laplace's approximation. By default as "
        "many as one grouping factor needs to be exact, and 1 for several factors."
    ),
]
Method: TypeAlias = Annotated[
    Literal["reml", "ml"] | None,
    Option("With random effects: restricted maximum likelihood, which is the default, or maximum likelihood."),
]

# Groups

Absorb: TypeAlias = Annotated[
    Column | Sequence[str] | None,
    Option("Factors with an unreported effect for each level. 'a:b' combines two.", example=["id", "year"]),
]

# Categories

Base: TypeAlias = Annotated[
    Hashable, Option("The category that the others are compared with. By default the first.", names=Named.CATEGORIES)
]
PairBase: TypeAlias = Annotated[
    Hashable,
    Option("The category that each other is compared with. By default every pair is fitted.", names=Named.CATEGORIES),
]
Order: TypeAlias = Annotated[
    Sequence[Hashable] | None,
    Option(
        "The categories from lowest to highest. Needed for text and unordered categoricals.",
        example=["low", "mid", "high"],
        names=Named.CATEGORIES,
    ),
]
Link: TypeAlias = Annotated[Literal["logit", "probit", "cloglog", "loglog", "cauchit"], Option("The link function.")]
EventLink: TypeAlias = Annotated[
    Literal["logit", "probit", "cloglog", "loglog", "cauchit", "log"],
    Option("The link function. The log gives risk ratios."),
]
NominalLink: TypeAlias = Annotated[
    Literal["logit", "probit"], Option("The probit gives each outcome's utility an independent standard normal error.")
]
OrderedFamily: TypeAlias = Annotated[
    Literal["cumulative", "adjacent", "continuation", "stereotype"],
    Option("Which categories are compared. The adjacent-category and stereotype models take the logit link only."),
]
Nonparallel: TypeAlias = Annotated[
    str | Annotated[Sequence[str], ListOf(Text(), ordered=False)] | None,
    Option("The terms that get a slope for each threshold.", example="age + sex", names=Named.TERMS),
]
Scale: TypeAlias = Annotated[
    str | Sequence[str] | None,
    Option(
        "The predictors of the logarithm of the latent variable's spread, with no intercept.",
        example="age + sex",
        names=Named.PREDICTORS,
    ),
]
Event: TypeAlias = Annotated[
    Hashable,
    Option(
        "The value whose probability is modelled. Needed except for numbers (the larger), no/yes and false/true.",
        names=Named.OUTCOME_VALUES,
    ),
]
Trials: TypeAlias = Annotated[
    Column | Annotated[int, Whole(1)],
    Option("The number of trials. For an outcome of 0 and 1 use `binary`.", example=10),
]

# Counts

Exposure: TypeAlias = Annotated[
    Column | None, Option("The time or population at risk, which makes it a model of a rate.")
]
Size: TypeAlias = Annotated[Positive | None, Option("Fixes alpha at 1 / size. By default alpha is estimated.")]
Dist: TypeAlias = Annotated[
    Literal["poisson", "negbin"],
    Option("The distribution of the counts. The negative binomial allows overdispersion.", example="negbin"),
]
CountVariance: TypeAlias = Annotated[
    Literal["quadratic", "linear"],
    Option("The negative binomial's variance: mean + alpha x mean² (NB2), or mean + alpha x mean (NB1)."),
]
Zero: TypeAlias = Annotated[
    str | Sequence[str] | None,
    Option(
        "The predictors of the zero equation. By default those of the formula.",
        example="age + sex",
        names=Named.PREDICTORS,
    ),
]

# Choices

Group: TypeAlias = Annotated[Column, Option("Each row's choice set or matched set.", example="trip")]
Alternative: TypeAlias = Annotated[Column, Option("Each row's alternative.", example="mode")]
OptionalAlternative: TypeAlias = Annotated[
    Column | None,
    Option("Each row's alternative. Without it, they are unlabelled and have no constants.", example="mode"),
]
BaseAlternative: TypeAlias = Annotated[
    Hashable,
    Option(
        "The alternative with no constant and no `individual` slopes. By default the first.", names=Named.CATEGORIES
    ),
]
Constants: TypeAlias = Annotated[bool, Option("Whether each alternative has a constant.")]
Individual: TypeAlias = Annotated[
    str | Sequence[str] | None,
    Option(
        "The chooser's own variables, which get a slope for each alternative.",
        example="income + age",
        names=Named.PREDICTORS,
    ),
]
Chosen: TypeAlias = Annotated[
    Hashable, Option("The outcome's value in a chosen row, if it is not 1, true or yes.", names=Named.OUTCOME_VALUES)
]
Nests: TypeAlias = Annotated[
    Mapping[str, Iterable[Hashable] | Hashable],
    Option(
        "The alternatives of each nest. Any other stands alone.",
        example={"public": ["bus", "train"]},
        names=Named.CATEGORIES,
    ),
]
Shared: TypeAlias = Annotated[bool, Option("Whether all nests have one dissimilarity.")]
Random: TypeAlias = Annotated[
    Mapping[str, Literal["normal", "lognormal", "negative_lognormal", "triangular"]] | None,
    Option(
        "The terms whose coefficients vary, with their distributions.", example={"time": "normal"}, keys=Named.TERMS
    ),
]
Correlated: TypeAlias = Annotated[
    bool | Sequence[str],
    Option(
        "The random terms that covary, or True for all but triangular ones.",
        example=["time", "wait"],
        names=Named.TERMS,
    ),
]
Components: TypeAlias = Annotated[
    Mapping[str, Iterable[Hashable] | Hashable] | None,
    Option(
        "The alternatives that share each normal error component.",
        example={"public": ["bus", "train"]},
        names=Named.CATEGORIES,
    ),
]
Wtp: TypeAlias = Annotated[
    str | None,
    Option("The price, in whose units the other coefficients are then estimated.", example="cost", names=Named.COLUMNS),
]
Start: TypeAlias = Annotated[
    Mapping[str, float] | None,
    Option("Further values to climb from, by row of the table.", example={"cost": -0.01}, keys=Named.TERMS),
]
Fixed: TypeAlias = Annotated[
    Mapping[str, float] | None,
    Option("Values to hold, by row of the table.", example={"cost": -0.01}, keys=Named.TERMS),
]
Panel: TypeAlias = Annotated[Column | None, Option("The person, whose coefficients hold in all their choices.")]
Classes: TypeAlias = Annotated[int, Whole(2), Option("The number of classes.")]
Membership: TypeAlias = Annotated[
    str | Sequence[str] | None,
    Option(
        "The person's own variables, on which the chances of each class depend.",
        example="income + age",
        names=Named.PREDICTORS,
    ),
]
Starts: TypeAlias = Annotated[
    Annotated[int, Whole(1)] | None,
    Option("The number of starts. By default 20 for each class but one, and more if few reach the highest maximum."),
]
Depth: TypeAlias = Annotated[
    Annotated[int, Whole(1)] | None, Option("How many of the first ranks to use. By default all.")
]
Draws: TypeAlias = Annotated[
    Annotated[int, Whole(2)] | None,
    Option("The number of draws for each person. By default, enough to make the simulation error negligible."),
]
ProbitDraws: TypeAlias = Annotated[
    Annotated[int, Whole(2)] | None,
    Option("The GHK draws for each set of over five alternatives. By default, enough to make their error negligible."),
]
Seed: TypeAlias = Annotated[Count, Option("The seed of the random numbers.")]

# From wide choice data to long

_Sources: TypeAlias = str | Mapping[Any, Annotated[str | float, Label()]]
WideChoice: TypeAlias = Annotated[Column | None, Option("The alternative taken.")]
WideAttributes: TypeAlias = Annotated[
    Mapping[str, _Sources] | Sequence[str],
    Option(
        "For each new column, a pattern, or a column or number by alternative. A list of names means 'name_{}'.",
        example={"cost": "cost_{}"},
        words="a dict or a list",
    ),
]
WideAvailable: TypeAlias = Annotated[
    _Sources | None, Option("The columns of 1 or 0 that say what is on offer, given as an attribute is.")
]
WideAlternatives: TypeAlias = Annotated[
    Sequence[Hashable] | None, Option("The alternatives. By default the values of `choice`.")
]
NewGroup: TypeAlias = Annotated[str, Option("The new column of choice sets, numbered from 1 unless it exists.")]
NewAlternative: TypeAlias = Annotated[str, Option("The new column of alternatives.")]
NewChosen: TypeAlias = Annotated[str, Option("The new column that marks the chosen row.")]

# The scikit-learn classifiers

PriorWeight: TypeAlias = Annotated[
    Positive, Option("How many rows' worth of imaginary data are added if the classes are separable.")
]
ClassOrder: TypeAlias = Annotated[
    Sequence[Hashable] | None,
    Option("The classes from lowest to highest. By default those of an ordered categorical, or else as they sort."),
]
