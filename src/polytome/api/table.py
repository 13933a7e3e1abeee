"""Several fits together: side by side in a table, or one tested against another."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, TypeAlias

import pandas as pd

from polytome.api.fit import Fit
from polytome.api.result import Result, as_result
from polytome.errors import OptionError
from polytome.inference.hypotheses.likelihood_ratio import ratio_table
from polytome.options import output as shown
from polytome.options import results as asked
from polytome.options.declare import Option, declared
from polytome.report.comparison.body import Figures, comparison_table
from polytome.report.estimates import Estimates, as_list, from_fit, from_frame
from polytome.report.tables.table import Table

Nested: TypeAlias = Annotated[Fit, Option("One of the two fits.")]


@declared
def table(
    fits: shown.Fits,
    *,
    names: shown.Names = None,
    title: shown.Title = "",
    show: shown.Show = "se",
    level: asked.Level = 0.95,
    exponentiate: asked.Exponentiate = False,
    stars: shown.Stars = True,
    digits: shown.Digits = None,
    terms: shown.Terms = None,
    omit: shown.Omit = None,
    rename: shown.Rename = None,
    reference: shown.ShowReference = True,
    labels: shown.ShowLabels = True,
    stats: shown.Stats = None,
    rows: shown.ExtraRows = None,
    notes: shown.Notes = None,
) -> Table:
    """Models side by side, to print or to `save` as .txt, .md, .html, .tex, .docx, .xlsx or .csv.

    Examples
    --------
    >>> data = pt.datasets.anes96()
    >>> crude = pt.binary("vote ~ age", data, event="Dole")
    >>> adjusted = pt.binary("vote ~ age + income", data, event="Dole")
    >>> pt.table({"Crude": crude, "Adjusted": adjusted}, exponentiate=True, show="ci").save("table2.docx")
    """
    figures = Figures.of(digits, stars, show, level)
    found = named_results(fits, names)
    headings = [name for name, _ in found]
    models = [estimates_of(item, level, exponentiate, reference) for _, item in found]
    return comparison_table(
        models,
        headings,
        figures,
        title=title or "",
        exponentiate=exponentiate,
        terms=terms,
        omit=omit,
        rename=rename,
        variable_labels=labels,
        stats=stats,
        rows=rows,
        notes=as_list(notes),
    )


def named_results(fits: object, names: shown.Names) -> list[tuple[str | None, Fit | pd.DataFrame]]:
    """Each fit or frame of a table or a plot, with its name if it has one."""
    found = list(_flattened(fits, None))
    if not found:
        raise OptionError("There is nothing to show. Give at least one fit.")
    if names is None:
        return found
    if len(headings := as_list(names)) != len(found):
        raise OptionError(f"There are {len(found)} models and {len(headings)} names. Give one name for each.")
    return [(name, item) for name, (_, item) in zip(headings, found, strict=True)]


def estimates_of(item: Fit | pd.DataFrame, level: float, exponentiate: bool, reference: bool) -> Estimates:
    if isinstance(item, Fit):
        return from_fit(item._fitted, level, exponentiate, reference)
    return from_frame(item, level, reference)


def _flattened(item: object, name: str | None) -> Iterator[tuple[str | None, Fit | pd.DataFrame]]:
    """Each fit or frame with its name. The key of a group goes before the names of its members."""
    if isinstance(item, Fit):
        yield item.name if name is None else name, item
    elif isinstance(item, pd.DataFrame):
        if item.empty:
            raise OptionError("A frame for the table has no rows. Leave it out.")
        yield name, item
    elif isinstance(item, Iterable) and not isinstance(item, str | bytes) and not hasattr(item, "shape"):
        pairs = [(str(k), v) for k, v in item.items()] if isinstance(item, Mapping) else [(None, v) for v in item]
        members = [member for key, value in pairs for member in _flattened(value, key)]
        for number, (own, member) in enumerate(members, 1):
            yield own if name is None else f"{name}: {own or number}", member
    else:
        raise OptionError(f"A table takes fits and frames of marginal effects, not a {type(item).__name__}.")


@declared
def lr_test(first: Nested, second: Nested) -> Result:
    """The likelihood-ratio test of two nested fits, in either order. For linear models it is the F test.

    Fits that are not nested, or that differ in their rows, outcome or weights, are refused.

    Examples
    --------
    >>> data = pt.datasets.anes96()
    >>> test = pt.lr_test(pt.multinomial("party ~ age", data), pt.multinomial("party ~ age + income", data))
    """
    return as_result(ratio_table(first._fitted, second._fitted))
