"""A table of several models: its header, and a line for each estimate."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from polytome.report.arrange import arrange, namer_for, with_shared_lines
from polytome.report.comparison.footer import footer, model_names
from polytome.report.estimates import EstimateRow, Estimates, Line
from polytome.report.labels import Namer
from polytome.report.tables.numbers import Precision, p_cell, percent, statistic_cell
from polytome.report.tables.table import Cell, Row, Table, heading, labels

_USUAL_STARS = (0.05, 0.01, 0.001)
_WORDS = {"reference": "ref.", "aliased": "aliased", "undetermined": "undetermined"}


@dataclass(frozen=True)
class Figures:
    """How one estimate is written."""

    precision: Precision
    cutoffs: tuple[float, ...]
    """Falling. Each one that p is below earns a star."""
    show: str | None
    level: float

    @classmethod
    def of(
        cls, digits: int | None, stars: bool | float | Sequence[float] | None, show: str | None, level: float
    ) -> "Figures":
        if stars is True:
            stars = _USUAL_STARS
        cutoffs = [stars] if isinstance(stars, float) else stars or []
        return cls(Precision.given(digits, 3), tuple(sorted(set(cutoffs), reverse=True)), show, level)

    def above(self, entry: EstimateRow | None) -> Cell:
        if entry is None:
            return Cell()
        if entry.status in _WORDS:
            return Cell(_WORDS[entry.status])
        stars = "*" * sum(entry.p_value < cutoff for cutoff in self.cutoffs)
        return self.precision.cell(entry.estimate, entry.std_error, stars)

    def below(self, entry: EstimateRow | None) -> Cell:
        if entry is None or entry.status != "ok" or math.isnan(entry.std_error):
            return Cell("infinite" if entry and entry.status == "infinite" else "")
        if self.show == "ci":
            ends = entry.conf_low, entry.conf_high
            return Cell(f"[{', '.join(cell.text for cell in self.precision.interval(*ends, entry.std_error))}]", ends)
        cell = self.precision.cell(entry.std_error)
        if self.show != "se":
            cell = p_cell(entry.p_value) if self.show == "p" else statistic_cell(entry.statistic)
        return Cell(f"({cell.text})", cell.values) if cell.values else cell

    @property
    def parts(self) -> tuple[str, ...]:
        if self.show == "ci":
            return f"Lower {percent(self.level)}", f"Upper {percent(self.level)}"
        return ({"se": "Std. error", "p": "p-value"}.get(self.show or "", "Statistic"),)

    @property
    def legend(self) -> str:
        details = {
            "se": "Standard errors in parentheses.",
            "ci": f"{percent(self.level)} confidence intervals in brackets.",
            "statistic": "z or t statistics in parentheses.",
            "p": "p-values in parentheses.",
        }
        stars = ", ".join(f"{'*' * count} p < {cutoff:g}" for count, cutoff in enumerate(self.cutoffs, 1))
        return f"{details.get(self.show or '', '')} {stars}".strip()


def comparison_table(
    models: Sequence[Estimates],
    names: Sequence[str | None],
    figures: Figures,
    *,
    title: str = "",
    exponentiate: bool = False,
    terms: str | Sequence[str] | None = None,
    omit: str | Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    variable_labels: bool = True,
    stats: Sequence[str] | Mapping[str, str] | None = None,
    rows: Mapping[str, Sequence[object]] | None = None,
    notes: Sequence[str] = (),
) -> Table:
    models = with_shared_lines(models)
    namer, headings = namer_for(models, rename, variable_labels), model_names(models, names)
    columns = [column for model in models for column in model.columns.values()]
    body = _body(arrange(models, terms, omit, rename), columns, namer, figures)
    below, remarks = footer(models, headings, exponentiate, stats, rows or {})
    if figures.show == "ci" and any(model.fitted is None and "level" not in model.about for model in models):
        remarks.append("Intervals that come from a frame have the level at which that frame was computed.")
    return Table(
        _header(models, headings, namer),
        (*body, *below),
        (False, *[True] * len(columns)),
        title,
        notes=tuple(filter(None, (figures.legend, *remarks, *notes))),
    )


def _header(models: Sequence[Estimates], headings: Sequence[str], namer: Namer) -> tuple[Row, ...]:
    top, bottom = [Cell()], [Cell()]
    for model, name in zip(models, headings, strict=True):
        plain = list(model.columns) == [""]
        top.append(Cell("" if plain else name, span=len(model.columns)))
        bottom += labels(*([name] if plain else map(namer.variable, model.columns)))
    if any(cell.text for cell in top):
        return Row(tuple(top)), Row(tuple(bottom))
    return (Row(tuple(bottom)),)


def _body(lines: list[Line], columns: list[dict[Line, EstimateRow]], namer: Namer, figures: Figures) -> Iterator[Row]:
    section, factor = "", None
    blank = [Cell()] * len(columns)
    for line in lines:
        if line.section != section:
            section, factor = line.section, None
            yield heading(namer.variable(section), 1 + len(columns))
        indent = int(bool(section))
        if line.is_level and line.term != factor:
            yield Row((Cell(namer.variable(line.term)), *blank), "factor", indent)
        factor = line.term if line.is_level else None
        name = namer.level(line.pieces[0]) if line.is_level else namer.whole(line.pieces)
        entries = [column.get(line) for column in columns]
        own = replace(figures, precision=figures.precision.shared(entry.std_error for entry in entries if entry))
        yield Row((Cell(name), *map(own.above, entries)), indent=indent + line.is_level)
        details = list(map(own.below, entries)) if figures.show else []
        if any(cell.text for cell in details):
            yield Row((Cell(), *details), "detail", indent + line.is_level, parts=figures.parts)
