"""A paper's Table 1: the characteristics of the sample, by group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from polytome.arrays import Floats
from polytome.data.code_lists import level_labels
from polytome.data.names import match_name
from polytome.errors import OptionError, suggestion
from polytome.inference.table1.describe import Characteristics, Described, Request, describe_groups, numeric_names
from polytome.inference.table1.rows import variable_name
from polytome.inference.table1.sources import Names, Subject, listed
from polytome.report.labels import Namer, TermPart
from polytome.report.tables.numbers import Precision, count_cell, p_cell
from polytome.report.tables.table import Cell, Row, Table, labels

# Figures get decimals by their spread: none from 100, one from 1, and below that two digits of it.
_NO_DECIMALS_FROM = 100
_MOST_DECIMALS = 8
_LEAST_PERCENT = 0.05
"""A smaller one would print as 0.0."""


@dataclass(frozen=True, repr=False)
class Table1(Table):
    """A table that prints and saves like any other. Its numbers are in `frame`."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)
    """`variable`, `level`, `group` (missing for the total), `n`, `weighted_n`, `percent`, `mean`, `sd`, `q1`,
    `median`, `q3`, `missing`, and the variable's `smd`, `statistic`, `df`, `df_denominator`, `p_value` and `test`."""


@dataclass(frozen=True)
class Appearance:
    """The options of `table1` that do not choose its rows or variables."""

    medians: bool | Names
    compare: str | None
    percent: str
    total: bool
    show_missing: bool
    title: str | None
    digits: int | None
    rename: Mapping[str, str] | None
    labels: bool
    notes: Names


def table1_of(subject: Subject, appearance: Appearance) -> Table1:
    if appearance.percent == "row" and subject.by is None:
        raise OptionError("percent='row' divides each level among groups, so it needs `by`.", "percent")
    compare = appearance.compare if len(subject.sample.groups) > 1 else None
    wants_tests = compare in ("test", "both")
    request = Request(
        _median_names(subject, appearance.medians),
        row_percent=appearance.percent == "row",
        tests=wants_tests and not subject.why_no_tests,
        smd=compare in ("smd", "both"),
    )
    found = describe_groups(subject.sample, subject.variables, request)
    layout = _Layout(subject, appearance, request, found, _namer(subject, found, appearance))
    notes = [*layout.notes(), *subject.notes]
    if wants_tests and subject.why_no_tests:
        notes.append(subject.why_no_tests)
    header = layout.header()
    return Table1(
        header,
        tuple(row for variable in found.variables for row in layout.rows(variable)),
        (False,) + (True,) * (len(header[-1].cells) - 1),
        appearance.title or "",
        notes=(*notes, *listed(appearance.notes)),
        frame=found.frame(),
    )


def _median_names(subject: Subject, medians: bool | Names) -> list[str]:
    if isinstance(medians, bool):
        return numeric_names(subject.sample, subject.variables) if medians else []
    known = list(map(variable_name, subject.variables))
    found = []
    for name in listed(medians):
        if (match := match_name(name, known)) is None:
            raise OptionError(
                f"`medians` names {name!r}, which is not in the table. {suggestion(name, known)}", "medians"
            )
        found.append(match)
    return found


def _namer(subject: Subject, found: Characteristics, appearance: Appearance) -> Namer:
    variables = [*subject.variables, subject.by] if subject.by else subject.variables
    levels = {variable.name: variable.levels or () for variable in found.variables}
    if subject.by:
        levels[variable_name(subject.by)] = found.groups
    columns = [name for variable in variables for name in variable.columns]
    known = [*levels, *columns, *found.groups]
    known += [TermPart(name, level).name for name, own in levels.items() for level in own]
    for name in set(appearance.rename or ()).difference(known):
        raise OptionError(f"`rename` names {name!r}, which is not in the table. {suggestion(name, known)}", "rename")
    source = {name: subject.labels[name] for name in columns if appearance.labels and subject.labels.get(name)}
    for name in (source.keys() & levels.keys()).difference(subject.sample.specification.recode):
        source |= level_labels(name, source[name], levels[name])
    return Namer.of([source], appearance.rename, {variable_name(variable): variable for variable in variables})


@dataclass(frozen=True)
class _Layout:
    subject: Subject
    appearance: Appearance
    request: Request
    found: Characteristics
    namer: Namer

    @property
    def columns(self) -> list[int]:
        """The places in the figures of those that are shown. The total comes first."""
        groups = list(range(len(self.found.groups)))
        return [-1, *groups] if self.appearance.total or not groups else groups

    def header(self) -> tuple[Row, ...]:
        by = variable_name(self.subject.by) if self.subject.by else ""
        renamed = self.appearance.rename or {}
        groups = [renamed.get(group) or self.namer.level(TermPart(by, group)) for group in self.found.groups]
        names = [[*groups, "Total"][column] for column in self.columns]
        sizes = [f"(n = {self.found.sizes[column]:,.0f})" for column in self.columns]
        comparisons = [name for name, is_shown in (("SMD", self.request.smd), ("p", self.request.tests)) if is_shown]
        blanks = [""] * len(comparisons)
        rows = (Row(labels("", *names, *blanks)), Row(labels("Characteristic", *sizes, *comparisons)))
        if not groups:
            return rows
        before = labels(*[""] * (1 + len(names) - len(groups)))
        return Row((*before, Cell(self.namer.variable(by), span=len(groups)), *labels(*blanks))), *rows

    def rows(self, variable: Described) -> list[Row]:
        name, figures = self.namer.variable(variable.name), variable.figures
        comparisons = []
        if self.request.smd:
            comparisons.append(Precision(3, adaptive=False).cell(variable.smd))
        if self.request.tests:
            comparisons.append(p_cell(variable.test.p_value))
        blanks = [Cell()] * len(comparisons)
        if variable.levels is None:
            caption, cells = self._number_cells(figures)
            rows = [Row((Cell(f"{name}, {caption}"), *cells, *comparisons))]
        else:
            rows = [Row((Cell(f"{name}, n (%)"), *[Cell()] * len(self.columns), *comparisons), "factor")]
            for place, level in enumerate(variable.levels):
                cells = [
                    _count_cell(figures["n"][place, each], figures["percent"][place, each]) for each in self.columns
                ]
                rows.append(Row((Cell(self.namer.level(TermPart(variable.name, level))), *cells, *blanks), indent=1))
        if self.appearance.show_missing and (missing := self.found.missing(variable)).any():
            rows.append(Row((Cell("Missing"), *map(count_cell, missing[self.columns]), *blanks), indent=1))
        return rows

    def _number_cells(self, figures: Mapping[str, Floats]) -> tuple[str, list[Cell]]:
        caption, parts = "mean (SD)", ["mean", "sd"]
        spread = figures["sd"][0, -1]
        if "median" in figures:
            caption, parts = "median (Q1, Q3)", ["median", "q1", "q3"]
            spread = (figures["q3"] - figures["q1"])[0, -1] or spread
        values = np.array([figures[part][0, self.columns] for part in parts])
        decimals = self.appearance.digits
        if decimals is None:
            are_whole = "median" in figures and not np.nan_to_num(values % 1).any()
            decimals = 0 if are_whole else _decimals_for(spread if spread > 0 else np.abs(values[0]).max())
        return caption, [_figures_cell(column, parts, decimals) for column in values.T]

    def notes(self) -> list[str]:
        spec, notes = self.subject.sample.specification, []
        if spec.weighting.by_sampling:
            notes.append(f"Counts are unweighted. All other figures use the sampling weights ({spec.weights}).")
        if self.request.row_percent:
            notes.append("Percentages are of each row.")
        elif any(variable.levels and self.found.missing(variable).any() for variable in self.found.variables):
            notes.append("Percentages leave out missing values.")
        if self.request.smd:
            pairs = ", averaged over all pairs of groups" if len(self.found.groups) > 2 else ""
            notes.append(f"SMD: absolute standardised mean difference{pairs}.")
        return notes + self._test_notes() if self.request.tests else notes

    def _test_notes(self) -> list[str]:
        """The commonest test of each kind of figure is named for the kind, and any other for its variables."""
        by_kind: dict[str, dict[str, list[str]]] = {}
        notes = []
        for variable in self.found.variables:
            name = self.namer.variable(variable.name)
            if variable.test.method:
                by_kind.setdefault(_kind(variable), {}).setdefault(variable.test.method, []).append(name)
            elif variable.test.note:
                notes.append(f"{name} has no test, since {variable.test.note}.")
        uses = []
        for kind, by_method in by_kind.items():
            usual, *others = sorted(by_method, key=lambda method: -len(by_method[method]))
            uses += [f"{usual} for {kind}", *(f"{method} for {_joined(by_method[method])}" for method in others)]
        spec = self.subject.sample.specification
        if design := [
            f"{role} ({name})" for role, name in (("strata", spec.strata), ("clusters", spec.cluster)) if name
        ]:
            notes.insert(0, f"Tests allow for {_joined(design)}.")
        if spec.replication is not None:
            notes.insert(0, "Tests use the replicate weights.")
        return [f"p: {'; '.join(uses)}.", *notes] if uses else notes


def _kind(variable: Described) -> str:
    if variable.levels is not None:
        return "percentages"
    return "medians" if "median" in variable.figures else "means"


def _joined(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _decimals_for(spread: float) -> int:
    if spread >= _NO_DECIMALS_FROM:
        return 0
    if not 0 < spread < 1:
        return 1
    return 1 - math.floor(math.log10(spread))


def _figures_cell(values: Floats, parts: Sequence[str], decimals: int) -> Cell:
    """As "4.1 (2.0, 6.3)". One value alone has no standard deviation."""
    known = tuple(float(value) for value in values if not math.isnan(value))
    if not known:
        return Cell()
    style = "z.2e" if decimals > _MOST_DECIMALS else f"z,.{decimals}f"
    first, *others = (format(value, style) for value in known)
    return Cell(f"{first} ({', '.join(others)})" if others else first, known, parts=tuple(parts[: len(known)]))


def _count_cell(count: float, percent: float) -> Cell:
    if math.isnan(percent):
        return count_cell(count)
    text = f"{percent:.1f}"
    if 0 < percent < _LEAST_PERCENT:
        text = "<0.1"
    elif 100 - _LEAST_PERCENT <= percent < 100:
        text = ">99.9"
    return Cell(f"{count:,.0f} ({text})", (float(count), float(percent)), parts=("n", "percent"))
