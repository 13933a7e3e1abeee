"""Models of an outcome that is a count."""

from polytome.api.fit import Fit
from polytome.api.models.fitting import fit_rows
from polytome.errors import OptionError
from polytome.families.counts.base import Count
from polytome.families.counts.linear_variance import LinearNegativeBinomial
from polytome.families.counts.poisson import NegativeBinomial, Poisson
from polytome.families.counts.truncated import ZeroTruncated
from polytome.families.counts.two_part import Hurdle, ZeroInflated
from polytome.options import models as model
from polytome.options import reading
from polytome.options.declare import declared


@declared
def poisson(
    formula: model.Formula,
    data: reading.Data,
    *,
    exposure: model.Exposure = None,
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
    """Poisson regression, for counts or rates.

    Examples
    --------
    >>> fit = pt.poisson("visits ~ health + diseases", pt.datasets.randhie(), vcov="HC1")
    """
    return fit_rows("poisson", "count", Poisson(), locals())


@declared
def negbin(
    formula: model.Formula,
    data: reading.Data,
    *,
    exposure: model.Exposure = None,
    variance: model.CountVariance = "quadratic",
    size: model.Size = None,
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
    """Negative binomial regression, for counts that vary more than a Poisson's.

    The variance is mean + alpha * mean**2. With variance="linear" it is mean + alpha * mean, a constant multiple of
    the Poisson's.

    Examples
    --------
    >>> fit = pt.negbin("visits ~ health + diseases", pt.datasets.randhie())
    """
    return fit_rows("negbin", "count", _negative_binomial(variance, size), locals())


@declared
def zero_inflated(
    formula: model.Formula,
    data: reading.Data,
    *,
    dist: model.Dist,
    variance: model.CountVariance = "quadratic",
    zero: model.Zero = None,
    exposure: model.Exposure = None,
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
    """Counts mixed with structural zeros.

    The zero equation is a logit for being a structural zero.

    Examples
    --------
    >>> fit = pt.zero_inflated("visits ~ health + diseases", pt.datasets.randhie(), dist="poisson", zero="diseases")
    """
    return fit_rows("zero_inflated", "count", ZeroInflated(_count_family(dist, variance)), locals())


@declared
def hurdle(
    formula: model.Formula,
    data: reading.Data,
    *,
    dist: model.Dist,
    variance: model.CountVariance = "quadratic",
    zero: model.Zero = None,
    exposure: model.Exposure = None,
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
    """A logit for a count above zero, and a distribution without its zero for the positive counts.

    Examples
    --------
    >>> fit = pt.hurdle("visits ~ health + diseases", pt.datasets.randhie(), dist="negbin")
    """
    return fit_rows("hurdle", "count", Hurdle(_count_family(dist, variance)), locals())


@declared
def zero_truncated(
    formula: model.Formula,
    data: reading.Data,
    *,
    dist: model.Dist,
    variance: model.CountVariance = "quadratic",
    exposure: model.Exposure = None,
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
    """Counts that are seen only when above zero, such as nights in hospital.

    Examples
    --------
    >>> fit = pt.zero_truncated("visits ~ diseases", pt.datasets.randhie(), dist="negbin", subset="visits > 0")
    """
    return fit_rows("zero_truncated", "count", ZeroTruncated(_count_family(dist, variance)), locals())


def _count_family(dist: model.Dist, variance: model.CountVariance) -> Count:
    if dist == "negbin":
        return _negative_binomial(variance, None)
    if variance == "linear":
        raise OptionError("variance='linear' is for dist='negbin'. A Poisson count's variance is its mean.", "variance")
    return Poisson()


def _negative_binomial(variance: model.CountVariance, size: model.Size) -> Count:
    if variance == "quadratic":
        return NegativeBinomial(None if size is None else float(size))
    if size is not None:
        raise OptionError("With variance='linear' the size is mean / alpha, which varies. Leave out `size`.", "size")
    return LinearNegativeBinomial()
