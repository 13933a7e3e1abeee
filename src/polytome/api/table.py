"""Several fits together: side by side in a table, or one tested against another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from polytome.api.fit import Fit
from polytome.errors import OptionError
from polytome.inference.hypotheses.likelihood_ratio import ratio_table
from polytome.inference.intervals import critical_value
from polytome.report.comparison import Figures, comparison_table
from polytome.report.estimates import as_list, from_fit, from_frame
from polytome.report.tables.table import Table

Names = str | Sequence[str] | None


def table(
    fits: object,
    *,
    names: Names = None,
    title: str = "",
    show: str | None = "se",
    level: float = 0.95,
    exponentiate: bool = False,
    stars: bool | float | Sequence[float] | None = True,
    digits: int | None = None,
    terms: Names = None,
    omit: Names = None,
    rename: Mapping[str, str] | None = None,
    reference: bool = True,
    labels: bool = True,
    stats: Sequence[str] | Mapping[str, str] | None = None,
    rows: Mapping[str, Sequence[object]] | None = None,
    notes: Names = None,
) -> Table:
    """Models side by side, to print or to `save` as .txt, .md, .html, .tex, .docx, .xlsx or .csv.

    `fits` is a fit, a frame of marginal effects, or any nesting of lists and dicts of those, whose keys are names.
    `show` is what stands under an estimate: "se", "ci", "statistic", "p" or None. `stars` lists p-values.
    `terms` chooses and orders terms, `omit` drops them, and `rename` maps variables, `variable[level]` or outcomes
    to what is shown. `reference` shows reference levels, and `labels` the data's variable labels. `stats` takes keys
    of `Fit.stats`, and `rows` adds lines with a value for each model, as in {"Controls": ["No", "Yes"]}.
    """

    critical_value(level, None)
    figures, found = Figures.of(digits, stars, show, level), list(_flattened(fits, None))
    if not found:
        raise OptionError("There is nothing to put in the table. Give at least one fit.")
    headings = [name for name, _ in found] if names is None else as_list(names)
    if len(headings) != len(found):
        raise OptionError(f"There are {len(found)} models and {len(headings)} names. Give one name for each.")
    models = [
        from_fit(item._fitted, level, exponentiate, reference)
        if isinstance(item, Fit)
        else from_frame(item, level, reference)
        for _, item in found
    ]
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


def lr_test(first: Fit, second: Fit) -> pd.DataFrame:
    """The likelihood-ratio test of two nested fits, in either order. For linear models it is the F test.

    Fits that are not nested, or that differ in their rows, outcome or weights, are refused.
    """

    if not (isinstance(first, Fit) and isinstance(second, Fit)):
        raise OptionError("lr_test takes two fitted models, such as those that `multinomial` returns.")
    return ratio_table(first._fitted, second._fitted)
