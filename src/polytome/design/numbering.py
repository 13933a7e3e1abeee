"""Which features each term has. That follows from the formula and the number of levels, whatever the rows."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from polytome.arrays import Bools, Ints, read_only
from polytome.formula.parse import RightSide, Term, term_name

INTERCEPT = "Intercept"
Counts = tuple[tuple[str, int], ...]
"""By the name of a variable."""


@dataclass(frozen=True)
class CodedTerm:
    """A term's run of features. Within it, the first variable changes fastest."""

    variables: Term
    choices: tuple[range, ...]
    """Per variable, the levels or numeric columns that get a feature. A reference level is left out."""
    start: int
    factors: int
    """How many of its variables are factors."""

    @property
    def is_dummy(self) -> bool:
        """Whether its features hold only zeros and ones."""
        return self.factors == len(self.variables)

    @cached_property
    def name(self) -> str:
        return term_name(self.variables)

    @cached_property
    def width(self) -> int:
        return prod(map(len, self.choices))

    @property
    def features(self) -> range:
        return range(self.start, self.start + self.width)


@dataclass(frozen=True)
class Part:
    """One right side, coded."""

    terms: tuple[CodedTerm, ...]
    intercept: bool

    @cached_property
    def features(self) -> Ints:
        constant = np.zeros(int(self.intercept), np.intp)
        own = np.arange(self.terms[0].start, self.terms[-1].features.stop) if self.terms else constant[:0]
        return read_only(np.concatenate([constant, own]))


class Numbering:
    """Features are numbered as the user reads them: 0 is the constant, and then come the columns of each part."""

    def __init__(self, sides: tuple[RightSide, ...], levels: Counts, widths: Counts) -> None:
        """`levels` counts those of each factor, and `widths` the columns of each numeric variable that has several."""
        self.levels, self.widths = dict(levels), dict(widths)
        self.size = 1
        parts = []
        for side in sides:
            terms = []
            for term, choices in zip(side.terms, self._choices(side), strict=True):
                factors = sum(variable.name in self.levels for variable in term)
                terms.append(CodedTerm(term, choices, self.size, factors))
                self.size += terms[-1].width
            parts.append(Part(tuple(terms), side.intercept))
        self.parts = tuple(parts)
        self.terms = tuple(term for part in parts for term in part.terms)

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        """The term that each feature belongs to."""
        return INTERCEPT, *(name for term in self.terms for name in [term.name] * term.width)

    @cached_property
    def has_intercept(self) -> Bools:
        """For each feature but the constant, whether its part has one, so that it may be centred."""
        flags = [part.intercept for part in self.parts for term in part.terms for _ in term.features]
        return read_only(np.array([False, *flags]))

    def _choices(self, side: RightSide) -> list[tuple[range, ...]]:
        """A factor loses its reference level where earlier terms already span the rest of its term, as in R."""
        terms = [tuple([variable.name for variable in term]) for term in side.terms]
        spanned: set[frozenset[str]] = {frozenset()} if side.intercept else set()
        choices = {}
        for term in sorted(terms, key=len):
            whole = frozenset(term)
            choices[term] = tuple([self._columns_of(name, whole - {name} in spanned) for name in term])
            spanned.add(whole)
            spanned.update([whole - {name} for name in term if name in self.levels])
        return [choices[term] for term in terms]

    def _columns_of(self, name: str, without_reference: bool) -> range:
        if name in self.levels:
            return range(int(without_reference), self.levels[name])
        return range(self.widths.get(name, 1))


numbering_of = lru_cache(maxsize=16)(Numbering)
"""Fits of one formula share a numbering, and what is derived from it. That is a tenth of a small fit's time."""
