"""Models of an outcome that is a quantity."""

from polytome.api.fit import Fit
from polytome.api.models.fitting import fit_rows
from polytome.families.fractional import Fractional
from polytome.families.gaussian import Gaussian
from polytome.options import models as model
from polytome.options import reading
from polytome.options.declare import declared


@declared
def linear(
    formula: model.Formula,
    data: reading.Data,
    *,
    method: model.Method = None,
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
    """Least squares, with t and F tests.

    Examples
    --------
    >>> fit = pt.linear("income ~ age + education", pt.datasets.anes96(), vcov="HC3")
    """
    return fit_rows("linear", "number", Gaussian(), locals())


@declared
def fractional(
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
) -> Fit:
    """Regression for the mean of a proportion, which may be exactly 0 or 1.

    It assumes no distribution, so errors are robust, tests are Wald's, and there is no log-likelihood.

    Examples
    --------
    >>> plans = {"match": [0.1, 0.3, 0.5, 0.8, 1.2, 2.0], "joined": [0.55, 0.7, 0.62, 0.9, 0.86, 1.0]}
    >>> fit = pt.fractional("joined ~ match", plans)
    """
    return fit_rows("fractional", "proportion", Fractional(link), locals())
