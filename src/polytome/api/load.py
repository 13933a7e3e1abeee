"""Opening a model file."""

from polytome.api.fit import Fit
from polytome.api.reading import reading_options
from polytome.errors import OptionError
from polytome.options import output as shown
from polytome.options import reading
from polytome.options.declare import declared
from polytome.readers.frames import open_source
from polytome.storage import saving


@declared
def load(
    path: shown.ModelFile,
    data: shown.OwnData = None,
    *,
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
    """Open a model file. It runs no code, and gives the coefficients, tables and predictions of the fit that was saved.

    What needs the fit's own rows, such as a likelihood-ratio test, works once they are given as `data`. They are read
    as the fit read them, unless options for reading are given here. Other rows are refused: pass those to `predict`,
    `predictions` or `marginal_effects`.

    Examples
    --------
    >>> fit = pt.binary("vote ~ age + income", pt.datasets.anes96(), event="Dole")
    >>> fit.save("model.json")
    >>> tests = pt.load("model.json", data=pt.datasets.anes96()).test_terms()
    """
    options = reading_options(locals())
    if options.given:
        if data is None:
            raise OptionError(f"`{options.given[0]}` says how to read `data`, which is not given.", options.given[0])
        data = open_source(data, options)
    return Fit(*saving.load_model(path, data, memory))
