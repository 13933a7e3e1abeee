"""Several fits together: side by side in a table, or one tested against another."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated, TypeAlias

import pandas as pd

from polytome.api.fit import Fit
from polytome.api.result import Result, as_result
from polytome.errors import OptionError
from polytome.inference.hypotheses.likelihood_ratio import ratio_table
from polytome.options import output as shown
from polytome.options import results as asked
from polytome.options.declare import Option, changed, declared
from polytome.report.checks.run import Diagnosis
from polytome.report.comparison.body import Contents, comparison_table
from polytome.report.comparison.figures import figures_for
from polytome.report.comparison.plain import has_estimates, plain_table
from polytome.report.describe import Description
from polytome.report.estimates.base import Estimates
from polytome.report.estimates.of_fit import from_fit
from polytome.report.estimates.of_frame import from_frame
from polytome.report.labels import as_list
from polytome.report.tables.table import Table

Nested: TypeAlias = Annotated[Fit, Option("One of the two fits.")]


@declared
def table(
    fits: shown.Fits,
    *,
    names: shown.Names = None,
    title: shown.Title = "",
    layout: shown.Layout = "long",
    show: shown.Show = "se",
    level: asked.Level = 0.95,
    exponentiate: asked.Exponentiate = False,
    stars: shown.Stars = "auto",
    digits: shown.Digits = None,
    terms: shown.Terms = None,
    omit: shown.Omit = None,
    rename: shown.Rename = None,
    per: shown.Units = None,
    counts: shown.ShowCounts = False,
    reference: shown.ShowReference = True,
    labels: shown.ShowLabels = True,
    stats: shown.Stats = None,
    rows: shown.ExtraRows = None,
    notes: shown.Notes = None,
) -> Table:
    """Models or their results side by side, to print or to `save` as .txt, .md, .html, .tex, .docx, .xlsx or .csv.

    A dict's keys head its columns, or else `Fit.name` or the kind of model. A multinomial gets a column for each
    outcome and a two-part model one for each part, and a frame beside a fit shares its lines. Tests, `diagnose` and
    `describe` each go in a table of their own.

    - terms, omit: 'education' is a whole factor, 'education[PhD]' one level, and 'Cut points' all thresholds.
    - stars, digits: by default 0.05, 0.01 and 0.001, and three decimals. A small estimate gets more, and never rounds
      to zero.
    - stats: 'clusters' is a key too, and [] shows none. By default they are observations, clusters, log-likelihood, R²,
      AIC and BIC or, for a survey, the first two.
    - level, exponentiate: a frame of contrasts keeps its level, and no frame but that of `unadjusted` is exponentiated.
    - layout: a wide table has no stars, intercepts or cut points unless they are asked for.
    - per: {'age': 10} or {'age': '10 years'} scales that term and its interactions. Its square keeps its own unit.
    - counts: a 0/1 column counts its ones. Frequency weights count, and sampling weights do not.
    - labels: a list of codes in a label, such as '1=white, 2=black', names the levels and is left out. `Poor|Fair`
      reads 'Poor / Fair', and `sd[age|school]` 'SD of Age (School)'.

    Columns that do not fit continue below. LaTeX first scales a wide table to the line, and Word first turns the page.
    A factor of up to 30 rows stays on one page. In Excel and CSV each end of an interval has a row, except in the wide
    layout, where CSV adds the numbers in further columns.

    Examples
    --------
    >>> data = pt.datasets.anes96()
    >>> fit = pt.binary("vote ~ age + income", data, event="Dole")
    >>> models = {"Crude": fit.unadjusted(), "Adjusted": fit}
    >>> pt.table(models, exponentiate=True, layout="wide", per={"age": "10 years"}).save("table2.docx")
    """
    if isinstance(fits, Table | Diagnosis | Description):
        for name in changed(table, terms=terms, omit=omit, rename=rename, digits=digits, layout=layout, per=per):
            raise OptionError(f"This result has a table of its own, so `{name}` cannot apply. Leave it out.", name)
        own = fits if isinstance(fits, Table) else fits.table()
        return replace(own, title=title or own.title, notes=(*own.notes, *as_list(notes)))
    figures = figures_for(layout, digits, stars, show, level)
    found = named_results(fits, names)
    headings = [name for name, _ in found]
    frames = [item for _, item in found if isinstance(item, pd.DataFrame) and not has_estimates(item)]
    if len(frames) == len(found):
        for name in changed(table, terms=terms, omit=omit, per=per, counts=counts, rows=rows):
            raise OptionError(f"`{name}` is for tables of estimates. To choose among tests, filter their frame.", name)
        return plain_table(frames, headings, digits, rename or {}, labels, title or "", as_list(notes))
    models = [estimates_of(item, level, exponentiate, reference) for _, item in found]
    contents = Contents(terms, omit, rename, labels, per, counts, stats, rows)
    return comparison_table(models, headings, figures, contents, title or "", as_list(notes))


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
    return from_frame(item, level, reference, exponentiate)


def _flattened(item: object, name: str | None) -> Iterator[tuple[str | None, Fit | pd.DataFrame]]:
    """Each fit or frame with its name. The key of a group goes before the names of its members."""
    if isinstance(item, Fit):
        yield item.name if name is None else name, item
    elif isinstance(item, pd.DataFrame):
        if item.empty:
            raise OptionError("A frame for the table has no rows. Leave it out.")
        yield name, item
    elif isinstance(item, pd.Series):
        yield name, item.to_frame("Value" if item.name is None else item.name)
    elif isinstance(item, Iterable) and not isinstance(item, str | bytes) and not hasattr(item, "shape"):
        pairs = [(str(k), v) for k, v in item.items()] if isinstance(item, Mapping) else [(None, v) for v in item]
        members = [member for key, value in pairs for member in _flattened(value, key)]
        for number, (own, member) in enumerate(members, 1):
            yield own if name is None else f"{name}: {own or number}", member
    elif isinstance(item, Table | Diagnosis | Description):
        raise OptionError(f"A {type(item).__name__} cannot stand beside other results. Give it to pt.table alone.")
    elif isinstance(item, str):
        raise OptionError("A table takes fits and frames of results. Print text, such as that of `explain`, as it is.")
    else:
        raise OptionError(f"A table takes fits and frames of results, not a {type(item).__name__}.")


@declared
def lr_test(first: Nested, second: Nested) -> Result:
    """The likelihood-ratio test of two nested fits, in either order. For linear models it is the F test.

    Fits that are not nested, or that differ in their rows, outcome or weights, are refused.

    Nesting is judged on the data, so y ~ I(a + b) is nested in y ~ a + b, and an offset in a free coefficient. Choice
    models are matched by the names of their parameters, the values in the columns that they share, and their nests,
    panel and offset.

    The statistic is referred to a chi-squared for more terms, for `nonparallel` or `scale`, for the adjacent-category
    within the stereotype within the multinomial logit, and for the conditional within the nested logit. A stereotype
    logit against no predictors takes the multinomial's degrees of freedom, which is conservative.

    Where the smaller model lies at a bound, it is referred to an equal mixture of chi-squared on df - 1 and df. That
    holds for the Poisson against the negative binomial (also zero-truncated or in two parts), the binomial against the
    beta-binomial, fewer random effects against more, and the conditional against the mixed logit, where it is
    conservative with several spreads.

    Examples
    --------
    >>> data = pt.datasets.anes96()
    >>> test = pt.lr_test(pt.multinomial("party ~ age", data), pt.multinomial("party ~ age + income", data))
    """
    return as_result(ratio_table(first._fitted, second._fitted))
