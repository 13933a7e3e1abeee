"""Models of an outcome that is a category."""

from collections.abc import Callable
from functools import partial

from polytome.api.fit import Fit
from polytome.api.fits import Fits
from polytome.api.models.fitting import binary_splits, fit_rows
from polytome.errors import OptionError
from polytome.families.base import Family
from polytome.families.categories.beta_binomial import BetaBinomial
from polytome.families.categories.location_scale import LocationScale
from polytome.families.categories.log_binomial import binomial_family
from polytome.families.categories.multinomial import NOMINAL_FAMILIES
from polytome.families.categories.ordered import Adjacent, Continuation, Cumulative
from polytome.families.categories.stereotype import Stereotype
from polytome.options import models as model
from polytome.options import reading
from polytome.options.declare import declared


@declared
def multinomial(
    formula: model.Formula,
    data: reading.Data,
    *,
    base: model.Base = None,
    link: model.NominalLink = "logit",
    quadrature: model.Quadrature = None,
    subset: model.Subset = None,
    sample: model.Sample = None,
    reference: model.Reference = None,
    levels: model.Levels = None,
    recode: model.Recode = None,
    weights: model.Weights = None,
    weight_type: model.WeightType = None,
    vcov: model.Vcov = None,
    cluster: model.Cluster = None,
    strata: model.Strata = None,
    fpc: model.Fpc = None,
    imputation: model.Imputation = None,
    single_psu: model.SinglePsu = None,
    replicates: model.Replicates = None,
    replicate_type: model.ReplicateType = None,
    fay: model.Fay = None,
    replicate_scale: model.ReplicateScale = None,
    replications: model.BootstrapSize = None,
    seed: model.ModelSeed = 0,
    offset: model.Offset = None,
    penalty: model.Penalty = None,
    memory: reading.Memory = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> Fit:
    """Multinomial logit or probit, for an outcome whose categories have no order.

    The outcome is one column, or a column of counts or dummies for each category, as in "a + b + c ~ x".
    The logit's coefficients are log odds against `base`, and the probit's are differences from its utility.

    Examples
    --------
    >>> fit = pt.multinomial("party ~ age + income", pt.datasets.anes96(), base="Independent")
    """
    return fit_rows("multinomial", "nominal", NOMINAL_FAMILIES[link], locals())


@declared
def ordered(
    formula: model.Formula,
    data: reading.Data,
    *,
    order: model.Order = None,
    link: model.Link = "logit",
    family: model.OrderedFamily = "cumulative",
    nonparallel: model.Nonparallel = None,
    scale: model.Scale = None,
    quadrature: model.Quadrature = None,
    subset: model.Subset = None,
    sample: model.Sample = None,
    reference: model.Reference = None,
    levels: model.Levels = None,
    recode: model.Recode = None,
    weights: model.Weights = None,
    weight_type: model.WeightType = None,
    vcov: model.Vcov = None,
    cluster: model.Cluster = None,
    strata: model.Strata = None,
    fpc: model.Fpc = None,
    imputation: model.Imputation = None,
    single_psu: model.SinglePsu = None,
    replicates: model.Replicates = None,
    replicate_type: model.ReplicateType = None,
    fay: model.Fay = None,
    replicate_scale: model.ReplicateScale = None,
    replications: model.BootstrapSize = None,
    seed: model.ModelSeed = 0,
    offset: model.Offset = None,
    penalty: model.Penalty = None,
    memory: reading.Memory = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> Fit:
    """Regression for ranked categories. A positive coefficient moves people to higher ones.

    With `scale` it is the location-scale model, P(Y <= j) = F((threshold_j - x'b) / exp(z'g)). With
    family="stereotype", the log odds of level j against the first are a_j + phi_j x'b, and phi is 1 for the last.

    With `scale`, slopes, thresholds and any offset are in units of the spread where its predictors are zero. Moving
    that origin leaves predictions, effects and the scale's coefficients as they are, unless there is an offset, and
    `test_terms` takes the slopes at the mean. With two levels it is the heteroskedastic logit or probit. There, and for
    terms that are `nonparallel` too, it takes a slope that all rows share to tell spread from location. A scale that is
    not identified, or that runs to zero or infinity, is an error that names the cause.

    The stereotype model takes no `offset`, `nonparallel` or `scale`. If its last level is much like the first, the
    scores are huge and vague, with a warning. Without slopes they have no meaning, so y ~ 1 leaves them out.

    Examples
    --------
    >>> order = ["Democrat", "Independent", "Republican"]
    >>> fit = pt.ordered("party ~ age + income", pt.datasets.anes96(), order=order, link="probit")
    """
    return fit_rows("ordered", "ordinal", _ordered_family(family, link, scale is not None), locals())


@declared
def binary(
    formula: model.Formula,
    data: reading.Data,
    *,
    link: model.EventLink = "logit",
    event: model.Event = None,
    quadrature: model.Quadrature = None,
    absorb: model.Absorb = None,
    subset: model.Subset = None,
    sample: model.Sample = None,
    reference: model.Reference = None,
    levels: model.Levels = None,
    recode: model.Recode = None,
    weights: model.Weights = None,
    weight_type: model.WeightType = None,
    vcov: model.Vcov = None,
    cluster: model.Cluster = None,
    strata: model.Strata = None,
    fpc: model.Fpc = None,
    imputation: model.Imputation = None,
    single_psu: model.SinglePsu = None,
    replicates: model.Replicates = None,
    replicate_type: model.ReplicateType = None,
    fay: model.Fay = None,
    replicate_scale: model.ReplicateScale = None,
    replications: model.BootstrapSize = None,
    seed: model.ModelSeed = 0,
    offset: model.Offset = None,
    penalty: model.Penalty = None,
    memory: reading.Memory = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> Fit:
    """Regression for the probability of one of two values.

    Examples
    --------
    >>> fit = pt.binary("vote ~ age + education", pt.datasets.anes96(), event="Dole")
    """
    return fit_rows("binary", "binary", binomial_family(link), locals())


@declared
def binomial(
    formula: model.Formula,
    data: reading.Data,
    *,
    trials: model.Trials,
    link: model.EventLink = "logit",
    quadrature: model.Quadrature = None,
    subset: model.Subset = None,
    sample: model.Sample = None,
    reference: model.Reference = None,
    levels: model.Levels = None,
    recode: model.Recode = None,
    weights: model.Weights = None,
    weight_type: model.WeightType = None,
    vcov: model.Vcov = None,
    cluster: model.Cluster = None,
    strata: model.Strata = None,
    fpc: model.Fpc = None,
    imputation: model.Imputation = None,
    single_psu: model.SinglePsu = None,
    replicates: model.Replicates = None,
    replicate_type: model.ReplicateType = None,
    fay: model.Fay = None,
    replicate_scale: model.ReplicateScale = None,
    replications: model.BootstrapSize = None,
    seed: model.ModelSeed = 0,
    offset: model.Offset = None,
    penalty: model.Penalty = None,
    memory: reading.Memory = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> Fit:
    """Regression for a number of successes out of a number of trials.

    Examples
    --------
    >>> beetles = {"dose": [1, 2, 4, 8], "dead": [2, 6, 13, 17], "exposed": [20, 21, 20, 19]}
    >>> fit = pt.binomial("dead ~ log(dose)", beetles, trials="exposed")
    """
    return fit_rows("binomial", "successes", binomial_family(link, grouped=True), locals())


@declared
def beta_binomial(
    formula: model.Formula,
    data: reading.Data,
    *,
    trials: model.Trials,
    link: model.Link = "logit",
    quadrature: model.Quadrature = None,
    subset: model.Subset = None,
    sample: model.Sample = None,
    reference: model.Reference = None,
    levels: model.Levels = None,
    recode: model.Recode = None,
    weights: model.Weights = None,
    weight_type: model.WeightType = None,
    vcov: model.Vcov = None,
    cluster: model.Cluster = None,
    strata: model.Strata = None,
    fpc: model.Fpc = None,
    imputation: model.Imputation = None,
    single_psu: model.SinglePsu = None,
    replicates: model.Replicates = None,
    replicate_type: model.ReplicateType = None,
    fay: model.Fay = None,
    replicate_scale: model.ReplicateScale = None,
    replications: model.BootstrapSize = None,
    seed: model.ModelSeed = 0,
    offset: model.Offset = None,
    penalty: model.Penalty = None,
    memory: reading.Memory = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> Fit:
    """Regression for successes that vary more than binomial ones, as in litters or classrooms.

    `rho` is the correlation between two trials of one row, and 0 is the binomial.

    Examples
    --------
    >>> litters = {"dose": [0, 0, 0, 1, 1, 1], "dead": [0, 5, 1, 9, 2, 7], "pups": [10, 11, 9, 10, 12, 8]}
    >>> fit = pt.beta_binomial("dead ~ dose", litters, trials="pups")
    """
    return fit_rows("beta_binomial", "successes", BetaBinomial(link), locals())


@declared
def pairwise_logits(
    formula: model.Formula,
    data: reading.Data,
    *,
    base: model.PairBase = None,
    link: model.Link = "logit",
    subset: model.Subset = None,
    sample: model.Sample = None,
    reference: model.Reference = None,
    levels: model.Levels = None,
    recode: model.Recode = None,
    weights: model.Weights = None,
    weight_type: model.WeightType = None,
    vcov: model.Vcov = None,
    cluster: model.Cluster = None,
    strata: model.Strata = None,
    fpc: model.Fpc = None,
    imputation: model.Imputation = None,
    single_psu: model.SinglePsu = None,
    replicates: model.Replicates = None,
    replicate_type: model.ReplicateType = None,
    fay: model.Fay = None,
    replicate_scale: model.ReplicateScale = None,
    replications: model.BootstrapSize = None,
    seed: model.ModelSeed = 0,
    offset: model.Offset = None,
    penalty: model.Penalty = None,
    memory: reading.Memory = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> Fits:
    """A binary model for each pair of outcomes, on the rows that have one of the two.

    The fits are keyed "event vs other". Unlike a multinomial's contrasts, their coefficients need not add up.

    Examples
    --------
    >>> list(pt.pairwise_logits("party ~ age", pt.datasets.anes96(), base="Independent"))
    ['Democrat vs Independent', 'Republican vs Independent']
    """
    fits = binary_splits("pairwise_logits", locals()).pairs()
    return Fits({name: Fit(fitted, name) for name, fitted in fits.items()})


@declared
def one_vs_rest(
    formula: model.Formula,
    data: reading.Data,
    *,
    link: model.Link = "logit",
    subset: model.Subset = None,
    sample: model.Sample = None,
    reference: model.Reference = None,
    levels: model.Levels = None,
    recode: model.Recode = None,
    weights: model.Weights = None,
    weight_type: model.WeightType = None,
    vcov: model.Vcov = None,
    cluster: model.Cluster = None,
    strata: model.Strata = None,
    fpc: model.Fpc = None,
    imputation: model.Imputation = None,
    single_psu: model.SinglePsu = None,
    replicates: model.Replicates = None,
    replicate_type: model.ReplicateType = None,
    fay: model.Fay = None,
    replicate_scale: model.ReplicateScale = None,
    replications: model.BootstrapSize = None,
    seed: model.ModelSeed = 0,
    offset: model.Offset = None,
    penalty: model.Penalty = None,
    memory: reading.Memory = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    missing: reading.Missing = None,
    header_row: reading.HeaderRow = None,
    skip_rows: reading.SkipRows = None,
    skip_footer: reading.SkipFooter = None,
    catalog: reading.Catalog = None,
) -> Fits:
    """A binary model for each outcome against all the others.

    The fits are keyed "event vs rest". Their probabilities do not sum to one.

    Examples
    --------
    >>> table = pt.table(pt.one_vs_rest("party ~ age", pt.datasets.anes96()))
    """
    fits = binary_splits("one_vs_rest", locals()).against_the_rest()
    return Fits({name: Fit(fitted, name) for name, fitted in fits.items()})


def _ordered_family(family: model.OrderedFamily, link: model.Link, scaled: bool) -> Callable[[tuple[str, ...]], Family]:
    if scaled:
        if family != "cumulative":
            raise OptionError(
                f"family={family!r} has no latent variable for `scale` to spread. Leave one out.", "scale"
            )
        return partial(LocationScale, link=link)
    if family in ("cumulative", "continuation"):
        return partial(Cumulative if family == "cumulative" else Continuation, link=link)
    if link != "logit":
        raise OptionError(f"link={link!r} is not available with family={family!r}. Use link='logit'.", "link")
    return Adjacent if family == "adjacent" else Stereotype
