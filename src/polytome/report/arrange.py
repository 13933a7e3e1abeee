"""Which lines a table or a plot shows, in what order, and which of them its models share."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from polytome.design.numbering import INTERCEPT
from polytome.errors import OptionError, suggestion
from polytome.formula.expressions import Expression
from polytome.report.estimates.base import EstimateRow, Estimates, Line, Place
from polytome.report.labels import Namer, TermPart, as_list, pieces_named
from polytome.report.readable import expression_named


def with_shared_lines(models: Sequence[Estimates]) -> list[Estimates]:
    """The same estimate is on the same line, however each fit or frame spells it."""
    spellings = _spellings(models)
    places = {equation: place for model in reversed(models) for equation, place in model.places.items()}
    laid_out = [model if model.fitted else _laid_out_like_fits(model, spellings, places) for model in models]
    return _with_shared_interactions(laid_out)


def _lines(models: Iterable[Estimates]) -> Iterator[tuple[Estimates, Line]]:
    return ((model, line) for model in models for column in model.columns.values() for line in column)


def _spellings(models: Sequence[Estimates]) -> dict[str, Line]:
    """The line that a frame means by a bare name, such as "education[PhD]"."""
    found: dict[str, Line] = {}
    levels: dict[str, set[str | None]] = {}
    for model, line in _lines(models):
        if model.fitted:
            backwards = line._replace(pieces=line.pieces[::-1])
            for name in (*model.aliases.get(line, ())[:1], line.name, backwards.name):
                found.setdefault(name, line)
            levels.setdefault(line.term, set()).add(line.pieces[0].level)
        elif line.is_level:
            found.setdefault(line.name, line)
    # A frame of effects calls the 1 of a 0/1 factor by the factor's name alone.
    for term, own in levels.items():
        if own in ({"1"}, {"0", "1"}):
            found.setdefault(term, Line((TermPart(term, "1"),)))
    return found


def _laid_out_like_fits(frame: Estimates, spellings: Mapping[str, Line], places: Mapping[str, Place]) -> Estimates:
    """A frame has only the names of coefficients and equations. The fits beside it know what they stand for."""
    columns: dict[str, dict[Line, EstimateRow]] = {}
    for heading, entries in frame.columns.items():
        # The columns of a frame of effects are outcomes, which may have the names of equations.
        place = places.get(heading, Place(heading)) if frame.by_equation else Place(heading)
        for line, entry in entries.items():
            known = line if line.is_level else spellings.get(line.name) or _in_pieces(line, frame)
            if known.ancillary and not line.section:
                columns.setdefault(place.column or next(iter(columns), ""), {})[known] = entry
            else:
                columns.setdefault(place.column, {})[Line(known.pieces, line.section or place.section)] = entry
    # Lines that would fall together are different estimates, so such a frame stays as it is.
    if sum(map(len, columns.values())) < sum(map(len, frame.columns.values())):
        return frame
    return replace(frame, columns=columns)


def _in_pieces(line: Line, frame: Estimates) -> Line:
    """A coefficient that no fit in the table has, read from its name, such as `sex[f]:age`."""
    if frame.about.get("content") not in ("coefficients", "contrasts"):
        return line
    heading = frame.about.get("other_parameters", {}).get(line.name)
    if heading and not line.section:
        return Line(line.pieces, heading, ancillary=True)
    return line._replace(pieces=pieces_named(line.name))


def _with_shared_interactions(models: Sequence[Estimates]) -> list[Estimates]:
    """`a:b` in one model and `b:a` in another are one term, which keeps the order that it first has."""
    orders: dict[frozenset[str], list[str]] = {}

    def shared(line: Line) -> Line:
        variables = [piece.variable for piece in line.pieces]
        order = orders.setdefault(frozenset(variables), variables)
        return line._replace(pieces=tuple(sorted(line.pieces, key=lambda piece: order.index(piece.variable))))

    return [
        replace(
            model,
            columns={
                name: {shared(line): entry for line, entry in column.items()} for name, column in model.columns.items()
            },
            aliases={shared(line): names for line, names in model.aliases.items()},
        )
        for model in models
    ]


def arrange(
    models: Sequence[Estimates],
    terms: str | Sequence[str] | None = None,
    omit: str | Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
) -> list[Line]:
    """The lines to show: by section and term, as they first appear, with the intercept last; or as `terms` has them."""
    names = _names_of_lines(models)
    wanted, unwanted = as_list(terms), as_list(omit)
    known = set().union(*names.values())
    check_shown("terms", wanted, known)
    check_shown("omit", unwanted, known)
    check_shown("rename", rename or (), _renamable(models))
    sections: dict[str, int] = {"": 0}
    places: dict[str, int] = {}
    for line in names:
        sections.setdefault(line.section, len(sections))
        places.setdefault(line.term, len(places))
    columns = _columns_behind(places, _variables(models))
    # Age² follows Age, wherever the formula has it and whichever model adds it.
    leaders = {term: places.get(columns[term], place) for term, place in places.items()}

    def order(line: Line) -> tuple[int, ...]:
        chosen = next((index for index, name in enumerate(wanted) if name in names[line]), 0)
        term = line.term
        place = leaders[term], term != columns[term], places[term]
        return line.ancillary, sections[line.section], chosen, term == INTERCEPT, *place

    kept = [line for line, own in names.items() if own.isdisjoint(unwanted) and (terms is None or own & set(wanted))]
    if not kept:
        raise OptionError("No term is left to show. Check `terms` and `omit`.")
    return sorted(kept, key=order)


def _columns_behind(terms: Iterable[str], variables: Mapping[str, Expression]) -> dict[str, str]:
    """The column of each term that is computed from one alone. Any other term stands for itself."""
    found = {term: variables.get(term) or expression_named(term) for term in terms}
    return {term: own.columns[0] if own and len(own.columns) == 1 else term for term, own in found.items()}


def _names_of_lines(models: Sequence[Estimates]) -> dict[Line, set[str]]:
    """All that `terms` and `omit` may call each line."""
    names: dict[Line, set[str]] = {}
    factors: dict[str, set[str]] = {}
    for model, line in _lines(models):
        aliases = model.aliases.get(line, ())
        names.setdefault(line, {line.term, line.name}).update(aliases)
        if line.ancillary:
            names[line].add(line.section)
        if line.is_level:
            factors.setdefault(line.term, set()).update(aliases[1:])
    # A reference level has no coefficient, and so takes the factor's spelling, such as C(x), from the other levels.
    for line in names:
        if line.is_level:
            names[line] |= factors[line.term]
    return names


def _renamable(models: Sequence[Estimates]) -> set[str]:
    names = {heading for model in models for heading in model.columns}
    names.update(str(model.fitted.model.base) for model in models if model.fitted and model.fitted.model.base)
    names.update(column for variable in _variables(models).values() for column in variable.columns)
    for _, line in _lines(models):
        names |= {line.name, line.section}
        names.update(name for piece in line.pieces for name in (piece.variable, piece.name))
    return names


def check_shown(option: str, given: Iterable[str], shown: Collection[str]) -> None:
    for name in given:
        if name not in shown:
            raise OptionError(f"{option} names {name!r}, which is not shown. {suggestion(name, sorted(shown))}", option)


def namer_for(models: Sequence[Estimates], rename: Mapping[str, str] | None, labels: bool = True) -> Namer:
    renamed = {name: str(label) for name, label in (rename or {}).items()}
    # A fit knows more of its labels than a frame does.
    sources = [model.labels for model in sorted(models, key=lambda model: not model.variables) if labels]
    parts = (piece for _, line in _lines(models) for piece in line.pieces)
    if not labels:
        renamed = {line.name: line.name for _, line in _lines(models) if line.ancillary} | renamed
    return Namer.of(sources, renamed, _variables(models), parts)


def _variables(models: Sequence[Estimates]) -> dict[str, Expression]:
    return {name: variable for model in models for name, variable in model.variables.items()}
