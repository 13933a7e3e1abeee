"""Models of a choice among alternatives, on long data: one row for each alternative of each choice set."""

from polytome.api.fit import Fit
from polytome.api.models.fitting import fit_choices, fit_classes, fit_matched, fit_probit, fit_ranks
from polytome.options import models as model
from polytome.options import reading
from polytome.options.declare import declared


@declared
def conditional_logit(
    formula: model.Formula,
    data: reading.Data,
    *,
    group: model.Group,
    alternative: model.OptionalAlternative = None,
    base: model.BaseAlternative = None,
    constants: model.Constants = True,
    individual: model.Individual = None,
    fixed: model.Fixed = None,
    event: model.Chosen = None,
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
    """The conditional logit, for a choice among alternatives that have attributes, or for matched sets.

    With `alternative`, the data have a row for each alternative of each choice set, and the outcome marks the chosen
    row. Without it, each `group` is a matched set or a person in a panel, and may hold any number of events,
    or it is a choice among unlabelled alternatives.

    Examples
    --------
    >>> trips = pt.datasets.travel_mode()
    >>> fit = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode")
    >>> fit = pt.conditional_logit("chosen ~ cost + wait", trips, group="traveller")
    """
    if alternative is None and not fixed:
        return fit_matched("conditional_logit", locals())
    return fit_choices("conditional_logit", locals())


@declared
def nested_logit(
    formula: model.Formula,
    data: reading.Data,
    *,
    group: model.Group,
    alternative: model.Alternative,
    nests: model.Nests,
    shared: model.Shared = False,
    base: model.BaseAlternative = None,
    constants: model.Constants = True,
    individual: model.Individual = None,
    start: model.Start = None,
    fixed: model.Fixed = None,
    event: model.Chosen = None,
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
    """A conditional logit in which the alternatives of a nest are closer substitutes.

    Within a nest, utilities are divided by its dissimilarity, `lambda[nest]`.

    Examples
    --------
    >>> trips = pt.datasets.travel_mode()
    >>> nests = {"ground": ["train", "bus", "car"]}
    >>> fit = pt.nested_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode", nests=nests)
    """
    return fit_choices("nested_logit", locals())


@declared
def mixed_logit(
    formula: model.Formula,
    data: reading.Data,
    *,
    group: model.Group,
    random: model.Random = None,
    alternative: model.OptionalAlternative = None,
    correlated: model.Correlated = False,
    error_components: model.Components = None,
    wtp: model.Wtp = None,
    panel: model.Panel = None,
    draws: model.Draws = None,
    base: model.BaseAlternative = None,
    constants: model.Constants = True,
    individual: model.Individual = None,
    start: model.Start = None,
    fixed: model.Fixed = None,
    event: model.Chosen = None,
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
    """A conditional logit whose coefficients vary between people, by maximum simulated likelihood.

    The draws are fitted to each person, and the summary gives the error that they leave.

    Examples
    --------
    >>> trips = pt.datasets.travel_mode()
    >>> random = {"wait": "normal"}
    >>> fit = pt.mixed_logit("chosen ~ cost + wait", trips, group="traveller", alternative="mode", random=random)
    """
    return fit_choices("mixed_logit", locals())


@declared
def latent_class_logit(
    formula: model.Formula,
    data: reading.Data,
    *,
    group: model.Group,
    alternative: model.OptionalAlternative = None,
    classes: model.Classes = 2,
    membership: model.Membership = None,
    panel: model.Panel = None,
    starts: model.Starts = None,
    base: model.BaseAlternative = None,
    constants: model.Constants = True,
    individual: model.Individual = None,
    start: model.Start = None,
    fixed: model.Fixed = None,
    event: model.Chosen = None,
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
    """A conditional logit for each of a few classes of people, where nobody's class is known.

    Classes are numbered by their shares, the largest first. The fit is the highest maximum that many starts reach.

    Examples
    --------
    >>> trips = pt.datasets.travel_mode()
    >>> fit = pt.latent_class_logit("chosen ~ cost + wait - 1", trips, group="traveller", alternative="mode")
    """
    return fit_classes("latent_class_logit", locals())


@declared
def ranked_logit(
    formula: model.Formula,
    data: reading.Data,
    *,
    group: model.Group,
    alternative: model.OptionalAlternative = None,
    depth: model.Depth = None,
    base: model.BaseAlternative = None,
    constants: model.Constants = True,
    individual: model.Individual = None,
    fixed: model.Fixed = None,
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
    """The rank-ordered logit: each rank is a choice among the alternatives that are not yet ranked.

    The outcome is the rank, with 1 for the best. Those with a blank rank, or tied in last place, are unranked.

    Examples
    --------
    >>> ranks = {"judge": list("AAABBB"), "wine": list("abcabc"), "price": [5, 9, 7] * 2, "rank": [3, 1, 2, 1, 2, 3]}
    >>> fit = pt.ranked_logit("rank ~ price - 1", ranks, group="judge", alternative="wine")
    """
    return fit_ranks("ranked_logit", locals())


@declared
def multinomial_probit(
    formula: model.Formula,
    data: reading.Data,
    *,
    group: model.Group,
    alternative: model.Alternative,
    draws: model.ProbitDraws = None,
    base: model.BaseAlternative = None,
    constants: model.Constants = True,
    individual: model.Individual = None,
    start: model.Start = None,
    fixed: model.Fixed = None,
    event: model.Chosen = None,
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
    """A choice whose utilities have normal errors, with any variances and correlations.

    Errors are differences from that of `base`, and the first has variance 2. Sets of up to five alternatives are
    integrated deterministically, and larger ones by GHK simulation. The limit is 12 alternatives.

    Examples
    --------
    >>> trips = pt.datasets.travel_mode()
    >>> fit = pt.multinomial_probit("chosen ~ cost + wait", trips, group="traveller", alternative="mode")
    """
    return fit_probit("multinomial_probit", locals())
