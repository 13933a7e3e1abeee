"""A paper's Table 1."""

from polytome.api.fit import Fit
from polytome.api.models.fitting import opened
from polytome.errors import OptionError
from polytome.inference.table1.sources import of_data
from polytome.options import models as model
from polytome.options import output as shown
from polytome.options import reading
from polytome.options import table1 as asked
from polytome.options.declare import declared
from polytome.report.table1 import Appearance, Table1, table1_of


@declared
def table1(
    data: reading.Data,
    columns: asked.Variables = None,
    by: asked.Groups = None,
    *,
    medians: asked.Medians = None,
    compare: asked.Comparison = "test",
    percent: asked.Percent = "column",
    total: asked.ShowTotal = True,
    show_missing: asked.ShowMissing = True,
    title: shown.Title = "",
    digits: shown.Digits = None,
    rename: shown.Rename = None,
    labels: shown.ShowLabels = True,
    notes: shown.Notes = None,
    subset: model.Subset = None,
    sample: model.Sample = None,
    levels: model.Levels = None,
    recode: model.Recode = None,
    weights: model.Weights = None,
    weight_type: model.WeightType = None,
    cluster: asked.Cluster = None,
    strata: model.Strata = None,
    fpc: model.Fpc = None,
    single_psu: model.SinglePsu = None,
    replicates: model.Replicates = None,
    replicate_type: model.ReplicateType = None,
    fay: model.Fay = None,
    replicate_scale: model.ReplicateScale = None,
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
) -> Table1:
    """The characteristics of a sample by group, to print or to `save`. Its numbers are in `frame`.

    Under sampling weights, strata, clusters or replicates, tests are design-based and `subset` is a subpopulation.

    - Labels, 0/1 columns, C(x) and conditions get n (%) and Pearson's test, or Fisher's where Cochran's rule finds the
      expected counts small. Beyond 2 x 2 that is simulated, with a fixed seed. A design gets Rao and Scott's
      second-order F.
    - Other numbers get a mean (SD) and Welch's t or ANOVA. A design gets Wald's F, on its degrees of freedom less the
      test's own.
    - Those in `medians` get quartiles and Wilcoxon's or Kruskal and Wallis's test. A design gets the same F, of
      weighted ranks. A median holds its whole column in memory.

    A row is left out only if it lacks a group or a weight. Standardised differences are absolute, Yang and Dalton's for
    a factor, and averaged over pairs of groups. Under sampling weights, results equal those of R's survey, except that
    tied values share their weighted midrank, where `svyranktest` depends a little on the order of the rows.

    Examples
    --------
    >>> table = pt.table1(pt.datasets.anes96(), ["age", "education", "income"], by="vote", medians="income")
    >>> table.save("table1.docx")
    """
    if isinstance(data, Fit):
        raise OptionError("A fit gives its own table, of the rows that it used. Call fit.table1().")
    spec, source = opened("table1", {**locals(), "formula": ""})
    appearance = Appearance(medians, compare, percent, total, show_missing, title, digits, rename, labels, notes)
    return table1_of(of_data(source, columns, by, spec, memory), appearance)
