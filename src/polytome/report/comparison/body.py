"""A table of several models: its header, and a line for each estimate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from polytome.design.numbering import INTERCEPT
from polytome.report.arrange import arrange, namer_for, with_shared_lines
from polytome.report.comparison.counts import EVERYONE, Counts, distinct_counts
from polytome.report.comparison.figures import Figures
from polytome.report.comparison.footer import Stats, footer, model_names
from polytome.report.comparison.units import per_step, steps_of, with_steps
from polytome.report.estimates.base import Estimates, Line
from polytome.report.labels import Namer, Pieces
from polytome.report.tables.numbers import count_cell
from polytome.report.tables.table import Cell, Row, Table, heading


@dataclass(frozen=True)
class Contents:
    """The options of `pt.table` that say what it holds."""

    terms: str | Sequence[str] | None = None
    omit: str | Sequence[str] | None = None
    rename: Mapping[str, str] | None = None
    variable_labels: bool = True
    per: Mapping[str, float | str] | None = None
    counts: bool = False
    stats: Stats = None
    rows: Mapping[str, Sequence[object]] | None = None


class _Block(NamedTuple):
    """One model's columns, and the counts that stand before them."""

    name: str
    model: Estimates
    counts: Counts


def comparison_table(
    models: Sequence[Estimates],
    names: Sequence[str | None],
    figures: Figures,
    contents: Contents,
    title: str = "",
    notes: Sequence[str] = (),
) -> Table:
    models = with_shared_lines(models)
    steps = steps_of(contents.per or {}, models)
    models = [per_step(model, steps) for model in models]
    namer = with_steps(namer_for(models, contents.rename, contents.variable_labels), steps)
    lines = arrange(models, contents.terms, contents.omit, contents.rename)
    if figures.is_wide and contents.terms is None:
        lines = _without_constants(lines, models)
    headings = model_names(models, names)
    if figures.is_wide and list(names) == [None] and not models[0].crude:
        # A lone model is named in the notes.
        headings = [""]
    counts = distinct_counts(models) if contents.counts else [{}] * len(models)
    blocks = list(map(_Block, headings, models, counts))
    header = _header(blocks, namer, figures)
    width = sum(cell.span for cell in header[0].cells)
    below, remarks = footer(models, headings, lines, figures, contents.stats, contents.rows or {})
    if contents.counts and any(model.fitted and model.fitted.weighting.by_sampling for model in models):
        remarks.append("Counts are not weighted.")
    if contents.counts and any(model.fitted and len(model.fitted.completions) > 1 for model in models):
        remarks.append("Counts are averages over the imputed data sets.")
    rows = [*_body(lines, blocks, namer, figures, width)]
    for index, (label, cells) in enumerate(below):
        rows.append(Row((Cell(label), *_under_models(cells, blocks, figures)), rule=not index))
    return Table(header, tuple(rows), (False, *[True] * (width - 1)), title, notes=(*filter(None, remarks), *notes))


def _without_constants(lines: list[Line], models: Sequence[Estimates]) -> list[Line]:
    """A medical table has no intercepts or cut points, unless there is nothing else."""
    roles = [role for model in models for fitted in model.fits for role in fitted.model.parameters.roles]
    sections = {role.heading for role in roles if role.is_constant}
    kept = [line for line in lines if line.term != INTERCEPT and not (line.ancillary and line.section in sections)]
    return kept if any(not line.ancillary for line in kept) else lines


def _estimate_name(model: Estimates) -> str:
    if model.fitted:
        return model.fitted.wording.estimate_name(model.ratio)
    if model.ratio:
        return "Ratio"
    is_level = model.about.get("null", 0.0) is None
    return str(model.about.get("quantity", "estimate")).capitalize() if is_level else "Estimate"


def _header(blocks: Sequence[_Block], namer: Namer, figures: Figures) -> tuple[Row, ...]:
    """Each column has a stack of headings: its model, its outcome and its figure. Neighbours share those above."""
    has_outcomes = any(list(block.model.columns) != [""] for block in blocks)
    counts_are_shared = not any(block.counts for block in blocks[1:])
    stacks: list[tuple[int, list[str]]] = [(-1, ["", "", ""])]
    for number, (name, model, counts) in enumerate(blocks):
        for count in counts:
            stack = ["" if counts_are_shared else name, "", count]
            stacks.append((-1 if counts_are_shared else number, stack if figures.is_wide else [stack[0], count, ""]))
        for column in model.columns:
            # Without outcomes under it, a model's name stands right over its figures.
            is_plain = list(model.columns) == [""] and (counts_are_shared or not counts)
            upper = ["", name] if is_plain and (has_outcomes or not figures.is_wide) else [name, namer.variable(column)]
            stacks += [(number, [*upper, figure]) for figure in figures.headings(_estimate_name(model))]
    rows = [_header_row([(number, stack[:depth]) for number, stack in stacks]) for depth in (1, 2, 3)]
    return tuple(row for row in rows if any(cell.text for cell in row.cells)) or (rows[0],)


def _header_row(stacks: Sequence[tuple[int, list[str]]]) -> Row:
    """The last heading of each stack. Neighbours of one model that have the same stack share a cell."""
    cells = []
    for (_, stack), run in groupby(stacks):
        span = len(list(run))
        cells += [Cell(stack[-1], span=span)] if stack[-1] else [Cell()] * span
    return Row(tuple(cells))


def _count_cells(block: _Block, pieces: Pieces | None) -> list[Cell]:
    return [
        count_cell(counts[pieces]) if pieces is not None and pieces in counts else Cell()
        for counts in block.counts.values()
    ]


def _body(lines: list[Line], blocks: Sequence[_Block], namer: Namer, figures: Figures, width: int) -> Iterator[Row]:
    if any(block.counts for block in blocks):
        yield _estimate_rows("All", None, blocks, figures, 0)[0]
    section, factor = "", None
    for line in lines:
        if line.section != section:
            section, factor = line.section, None
            yield heading(namer.variable(section), width)
        indent = int(bool(section))
        if line.is_level and line.term != factor:
            yield Row((Cell(namer.variable(line.term)), *[Cell()] * (width - 1)), "factor", indent)
        factor = line.term if line.is_level else None
        name = namer.level(line.pieces[0]) if line.is_level else line.in_words(namer)
        yield from _estimate_rows(name, line, blocks, figures, indent + line.is_level)


def _estimate_rows(name: str, line: Line | None, blocks: Sequence[_Block], figures: Figures, indent: int) -> list[Row]:
    """A line's row, and the row of its errors if it has one. With no line, the row has only the total counts."""
    entries = [[column.get(line) if line else None for column in block.model.columns.values()] for block in blocks]
    own = figures.for_row([entry for found in entries for entry in found if entry])
    cells, details = [Cell(name)], [Cell()]
    for block, found in zip(blocks, entries, strict=True):
        cells += _count_cells(block, line.pieces if line else EVERYONE)
        details += _count_cells(block, None)
        for entry in found:
            cells += own.cells(entry, block.model.ratio)
            details.append(own.below(entry))
    rows = [Row(tuple(cells), indent=indent)]
    if any(cell.text for cell in details):
        rows.append(Row(tuple(details), "detail", indent, parts=figures.parts))
    return rows


def _under_models(cells: Sequence[Cell], blocks: Sequence[_Block], figures: Figures) -> Iterator[Cell]:
    """A footer's cell spans its model's estimates, but not the p-values after the last of them."""
    each = len(figures.headings(""))
    for cell, block in zip(cells, blocks, strict=True):
        yield from _count_cells(block, None)
        yield replace(cell, span=each * (len(block.model.columns) - 1) + 1)
        yield from [Cell()] * (each - 1)
