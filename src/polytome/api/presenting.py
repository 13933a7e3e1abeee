"""The methods of `Fit` that print, plot and report, and the table of several fits."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from polytome.api.base import Holder
from polytome.errors import OptionError, require_choice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from polytome.api.fit import Fit
    from polytome.report.estimates import Estimates, Line
    from polytome.report.tables.table import Table

Names = str | Sequence[str] | None
Outcomes = str | Sequence[object] | None


class Presenting(Holder):
    def summary(
        self,
        *,
        level: float = 0.95,
        exponentiate: bool = False,
        digits: int | None = None,
        intervals: str | None = None,
    ) -> Table:
        """The regression table that `print` shows, to print or to `save`.

        `digits` fixes the number of decimals. The other options are those of `coef`.
        """
        from polytome.report.summary import summary_table

        return summary_table(self._fitted, level, exponentiate, digits, intervals)

    def __repr__(self) -> str:
        return self.summary().to_text()

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    def plot_coef(
        self,
        terms: Names = None,
        *,
        omit: Names = None,
        rename: Mapping[str, str] | None = None,
        outcomes: Outcomes = None,
        exponentiate: bool = False,
        level: float = 0.95,
    ) -> Figure:
        """Coefficients with their intervals. Intercepts and cut points appear only if `terms` names them."""
        from polytome.report.estimates import from_fit, namer_for
        from polytome.report.plots.estimates import forest_plot
        from polytome.report.tables.numbers import percent
        from polytome.report.words import wording

        fitted = self._fitted
        model = from_fit(fitted, level, exponentiate)
        lines = _plotted(model, terms, omit, rename)
        if exponentiate and any(line.ancillary for line in lines):
            raise OptionError(
                "Cut points and dispersions are not ratios. Leave them out of `terms`, or do not exponentiate."
            )
        against = f" against {fitted.model.base}" * (wording.reading(fitted) == "nominal")
        scale = f"{wording.estimate_name(fitted, exponentiate)}{against}, with {percent(level)} interval"
        return forest_plot(model, lines, namer_for([model], rename), scale, exponentiate, outcomes)

    def plot_effects(
        self,
        variables: Any = None,
        *,
        rename: Mapping[str, str] | None = None,
        outcomes: Outcomes = None,
        level: float = 0.95,
        **options: Any,
    ) -> Figure:
        """Marginal effects with their intervals. `variables` and further options go to `marginal_effects`.

        `variables` may also be a frame that `marginal_effects` has returned.
        """
        from polytome.report.estimates import arrange, from_frame, namer_for
        from polytome.report.plots.estimates import forest_plot
        from polytome.report.tables.numbers import percent
        from polytome.report.words import wording

        if not isinstance(variables, pd.DataFrame):
            variables = cast("Fit", self).marginal_effects(variables, level=level, **options)
        elif options:
            raise OptionError(f"The effects are already computed, so {next(iter(options))} cannot apply. Leave it out.")
        model = from_frame(variables, level)
        quantity = wording.quantity_name(self._fitted, model.about.get("quantity"))
        scale = f"{model.title} on the {quantity}, with {percent(level)} interval"
        return forest_plot(model, arrange([model], rename=rename), namer_for([model], rename), scale, False, outcomes)

    def plot_predictions(
        self,
        x: str,
        by: str | None = None,
        *,
        values: Iterable[object] | None = None,
        at: Mapping[str, Any] | str | None = None,
        outcomes: Outcomes = None,
        data: object = None,
        level: float = 0.95,
        alternative: object = None,
    ) -> Figure:
        """The average prediction with `x` set to each of `values`, by default its levels or its range, with bands.

        `by` gives a curve for each group of rows. `at` fixes other columns, as in `predictions`; one of them may
        have several values, and gets a curve for each. In a choice model an attribute moves for `alternative` alone;
        by default, each curve is an alternative's share as its own attribute moves.
        """
        from polytome.report.plots.grids import prediction_grid
        from polytome.report.plots.predictions import prediction_plot
        from polytome.report.words import wording

        if not isinstance(by, str | None):
            raise OptionError("by must be the name of one column.")
        x, grid, discrete = prediction_grid(self._fitted, x, values)
        fixed = dict(at) if isinstance(at, Mapping) else {} if at is None else {".": at}
        if x in fixed or x == by:
            raise OptionError(f"{x!r} runs along the axis, so `at` and `by` cannot name it. Choose its `values`.")
        grouped = None if by in fixed else by
        whose, settings = "", {x: grid, **fixed}
        if wording.reading(self._fitted) == "choice":
            from polytome.api.choosing import new_sets
            from polytome.inference.effects.shares import curve_table

            rows = new_sets(self._fitted, data)
            frame, whose = curve_table(self._fitted, rows, settings, grouped, level, alternative)
        elif alternative is not None:
            raise OptionError("alternative is for choice models. To show some outcomes only, give `outcomes`.")
        else:
            frame = cast("Fit", self).predictions(data, at=settings, by=grouped, level=level)
        along, *others = frame.attrs["at"]
        splits = [name for name in others if name == by or frame[name].nunique() > 1] + frame.attrs["by"]
        if len(splits) > 1:
            raise OptionError(f"Curves can differ in one column, not both {splits[0]!r} and {splits[1]!r}. Fix one.")
        frame = frame.assign(value=frame[along], group=frame[splits[0]] if splits else "")
        return prediction_plot(self._fitted, frame, x, by or next(iter(splits), None), discrete, level, outcomes, whose)

    def plot_odds(
        self,
        terms: Names = None,
        *,
        omit: Names = None,
        rename: Mapping[str, str] | None = None,
        per: Mapping[str, float] | None = None,
        level: float = 0.95,
    ) -> Figure:
        """Long's plot of all of a multinomial's contrasts. A line joins outcomes that a term does not tell apart.

        `per={"age": 10}` shows a numeric term for that many units.
        """
        from polytome.inference.coefficients import multinomial_model
        from polytome.report.estimates import from_fit, namer_for
        from polytome.report.plots.odds import odds_plot

        multinomial_model(self._fitted, "plot_odds")
        model = from_fit(self._fitted, level, False)
        return odds_plot(model, _plotted(model, terms, omit, rename), namer_for([model], rename), level, per or {})

    def plot_fit(
        self,
        kind: str | None = None,
        *,
        groups: int = 10,
        top: int | None = None,
        outcomes: Outcomes = None,
        level: float = 0.95,
    ) -> Figure:
        """Observed against predicted: `calibration` in `groups` groups or, for counts, a `rootogram` up to `top`."""
        from polytome.report.plots.fit import calibration_plot, rootogram_plot
        from polytome.report.words import wording

        kind = kind or ("rootogram" if wording.is_count(self._fitted) else "calibration")
        require_choice("kind", kind, ["calibration", "rootogram"])
        if kind == "rootogram":
            return rootogram_plot(self._fitted, top)
        return calibration_plot(self._fitted, groups, level, outcomes)

    def report(
        self, path: str | os.PathLike[str], *, title: str | None = None, level: float = 0.95, exponentiate: bool = False
    ) -> None:
        """Write one HTML page, which works offline: the table, effects, plots, diagnostics and a data summary."""
        from polytome.api.report import report_page
        from polytome.data.atomic_write import atomic_write

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"A report is an HTML page, so end the name {os.fspath(path)!r} with '.html'.")
        with atomic_write(path) as temporary:
            temporary.write_bytes(report_page(cast("Fit", self), self._fitted, title, level, exponentiate).encode())


def _plotted(model: Estimates, terms: Names, omit: Names, rename: Mapping[str, str] | None) -> list[Line]:
    from polytome.report.estimates import arrange

    lines = arrange([model], terms, omit, rename)
    slopes = [line for line in lines if not line.ancillary and line.term != "Intercept"]
    return slopes if terms is None and slopes else lines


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
    from polytome.inference.intervals import critical_value
    from polytome.report.comparison import Figures, comparison_table
    from polytome.report.estimates import as_list, from_fit, from_frame

    critical_value(level, None)
    figures, found = Figures.of(digits, stars, show, level), list(_flattened(fits, None))
    if not found:
        raise OptionError("There is nothing to put in the table. Give at least one fit.")
    headings = [name for name, _ in found] if names is None else as_list(names)
    if len(headings) != len(found):
        raise OptionError(f"There are {len(found)} models and {len(headings)} names. Give one name for each.")
    models = [
        from_fit(item._fitted, level, exponentiate, reference)
        if isinstance(item, Holder)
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


def _flattened(item: object, name: str | None) -> Iterator[tuple[str | None, Any]]:
    """Each fit or frame with its name. The key of a group goes before the names of its members."""
    if isinstance(item, Holder):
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
