"""How parameters make up a family's predictors, and how they are reported."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from polytome.arrays import Bools, Floats, Ints, read_only
from polytome.design.encoding import SPARSE_FROM, Design
from polytome.design.numbering import Numbering
from polytome.families.base import Family
from polytome.families.categories.ordered import cut_labels
from polytome.families.records import LinearPredictor
from polytome.families.roles import COEFFICIENT, THRESHOLD, Role
from polytome.linalg.forms import Forms, dense, stacked

CONSTANT = np.zeros(1, np.intp)


@dataclass(frozen=True)
class Layout:
    """An equation is a row of coefficients on some of the features, and predictors are combinations of equations.

    Wide equations come first. The others are single parameters, such as a threshold, and cost no matrix product.
    """

    wide: tuple[Ints, ...]
    """The features of each wide equation."""
    loadings: Floats
    """(predictors, equations)"""
    offset_loadings: Floats
    """(predictors,)"""
    scalar_bounds: tuple[float, ...] = ()
    constant_features: tuple[int, ...] = (0,)
    """Those that the first equation has of these add up to one: its intercept, or else a full set of dummies."""
    absorbed: tuple[int, ...] = ()
    """The wide equations whose columns are centred but which have no constant, since other parameters do its work."""

    @cached_property
    def is_direct(self) -> bool:
        """Whether each equation is a predictor as it stands, which saves applying the loadings."""
        return not self.scalar_bounds and np.array_equal(self.loadings, np.eye(len(self.loadings)))

    @cached_property
    def equations(self) -> Ints:
        """Each parameter's equation."""
        return np.arange(self.loadings.shape[1]).repeat([*map(len, self.wide), *[1] * len(self.scalar_bounds)])

    @cached_property
    def features(self) -> Ints:
        """Each parameter's feature."""
        return np.concatenate([*self.wide, np.zeros(len(self.scalar_bounds), np.intp)])

    @cached_property
    def lower(self) -> Floats:
        """Each parameter's lower bound."""
        return read_only(np.concatenate([np.full(sum(map(len, self.wide)), -np.inf), self.scalar_bounds]))


class ReportedRows(NamedTuple):
    """Reported parameters: one combination of equations, read at some of the user's columns."""

    equation: str | None
    weights: Floats
    features: Ints
    name: str | None = None
    """For a single parameter that is not a coefficient."""
    role: Role = COEFFICIENT


@dataclass(frozen=True)
class Parameters:
    """The rows of the coefficient table. Their values are `loadings @ theta + shift`."""

    equations: Sequence[str | None]
    names: Sequence[str]
    terms: Sequence[str | None]
    """The formula term behind each row. It is None for a threshold, a dispersion and the like."""
    roles: Sequence[Role]
    loadings: Forms
    """A dense or sparse array (rows, size)."""
    aliased: Bools
    shift: Floats | float = 0.0
    exact_zeros: Forms | None = None
    """Where slopes are curved functions of theta, linear forms that are zero just where they are."""

    @property
    def zero_forms(self) -> Forms:
        """For each slope, the restriction on theta that removes it."""
        return self.loadings if self.exact_zeros is None else self.exact_zeros

    @cached_property
    def labels(self) -> list[str]:
        """`[equation]term`, as `wald` reads it."""
        pairs = zip(self.equations, self.names, strict=True)
        return [name if equation is None else f"[{equation}]{name}" for equation, name in pairs]

    def row_named(self, name: str) -> int | None:
        """The row with this label, however it is spaced."""
        wanted = "".join(name.replace("`", "").split())
        return next((row for row, label in enumerate(self.labels) if "".join(label.split()) == wanted), None)

    def between(self, rows: Sequence[int], outcomes: Sequence[str | None], versus: str) -> "Parameters":
        """For each of `rows`, the coefficient of that name in its entry of `outcomes`, less the one in `versus`.

        The base outcome has no equation, and its coefficients are zero. A row with no outcome stays as it is.
        """
        places = {key: row for row, key in enumerate(zip(self.equations, self.names, strict=True))}
        zero = len(self.names)
        plus, minus = [], []
        for row, outcome in zip(rows, outcomes, strict=True):
            plus.append(row if outcome is None else places.get((outcome, self.names[row]), zero))
            minus.append(zero if outcome is None else places.get((versus, self.names[row]), zero))
        loadings = stacked([self.loadings, np.zeros((1, self.loadings.shape[1]))])
        shift = np.append(np.broadcast_to(self.shift, zero), 0.0)
        aliased = np.append(self.aliased, False)
        return Parameters(
            list(outcomes),
            [self.names[row] for row in rows],
            [self.terms[row] for row in rows],
            [self.roles[row] for row in rows],
            loadings[plus] - loadings[minus],
            aliased[plus] | aliased[minus],
            shift[plus] - shift[minus],
        )

    def rows(self, which: Ints | Bools | list[int] | slice) -> Floats:
        """Some rows of the loadings, as a dense array."""
        return dense(self.loadings[which])


def report(blocks: Sequence[ReportedRows], layout: Layout, design: Design) -> Parameters:
    sparse = len(layout.features) >= SPARSE_FROM
    features = np.concatenate([block.features for block in blocks])
    columns = design.to_user(sparse)[:, layout.features]
    rows = [(block, feature) for block in blocks for feature in block.features.tolist()]
    weights = np.array([block.weights for block in blocks])
    block_of = np.arange(len(blocks)).repeat([len(block.features) for block in blocks])
    if sparse:
        loadings = columns[features]
        entries = loadings.tocoo()
        loadings.data = entries.data * weights[block_of[entries.row], layout.equations[entries.col]]
        loadings.eliminate_zeros()
    else:
        loadings = columns.take(features, axis=0) * weights.take(block_of, axis=0).take(layout.equations, axis=1)
    names, term_names = design.schema.names, design.schema.term_names
    return Parameters(
        [block.equation for block, _ in rows],
        [block.name or names[feature] for block, feature in rows],
        [None if block.name else term_names[feature] for block, feature in rows],
        [block.role for block, _ in rows],
        loadings,
        ~estimated(design)[features],
    )


def estimated(design: Design) -> Bools:
    """Which features are not aliased."""
    return _all_but(design.basis.aliased, design.schema.size)


def _all_but(aliased: Collection[int], size: int) -> Bools:
    kept = np.ones(size, bool)
    for feature in aliased:
        kept[feature] = False
    return kept


def _separate_equations(family: Family, numbering: Numbering, kept: Bools) -> tuple[Layout, list[ReportedRows]]:
    """Each predictor has an equation of its own, and an offset goes to the first."""
    predictors, parts = family.predictors, numbering.parts
    order = sorted(range(len(predictors)), key=lambda index: predictors[index].part is None)
    identity = np.eye(len(predictors))
    wide, blocks, bounds = [], [], []
    for equation, index in enumerate(order):
        label, part, role = predictors[index]
        if part is None:
            bounds.append(role.lower)
            blocks.append(ReportedRows(None, identity[equation], CONSTANT, label, role))
        else:
            features = parts[part].features
            wide.append(features[kept[features]])
            blocks.append(ReportedRows(label, identity[equation], features))
    return Layout(tuple(wide), identity[:, order], identity[0], tuple(bounds), _constant_features(numbering)), blocks


def _constant_features(numbering: Numbering) -> tuple[int, ...]:
    main = numbering.parts[0]
    if main.intercept:
        return (0,)
    for term in main.terms:
        no_reference = all(choices.start == 0 for choices in term.choices)
        if term.is_dummy and no_reference:
            return (0, *term.features)
    return (0,)


def _against_base(labels: Sequence[str], base: str, features: Ints) -> list[ReportedRows]:
    """A multinomial's equations against any outcome. Inside, they are always against the first."""
    utilities = np.eye(len(labels))[:, 1:]
    contrasts = utilities - utilities[labels.index(base)]
    return [ReportedRows(label, row, features) for label, row in zip(labels, contrasts, strict=True) if label != base]


@lru_cache(maxsize=16)
def equations_of(
    family: Family, numbering: Numbering, aliased: tuple[int, ...], nonparallel: tuple[str, ...], base: str | None
) -> tuple[Layout, Sequence[ReportedRows]]:
    """The layout that the family asks for, and its rows of the coefficient table. Fits of one model share them."""
    kept = _all_but(aliased, numbering.size)
    if (loadings := family.cut_loadings) is None:
        layout, blocks = _separate_equations(family, numbering, kept)
    else:
        layout, blocks = _cut_equations(loadings, cut_labels(family.outcomes), numbering, kept, nonparallel)
        for predictor in family.predictors[len(loadings) :]:
            layout, blocks = _with_equation(layout, blocks, predictor, numbering, kept)
    return layout, blocks if base is None else _against_base(family.outcomes, base, numbering.parts[0].features)


def _with_equation(
    layout: Layout, blocks: list[ReportedRows], predictor: LinearPredictor, numbering: Numbering, kept: Bools
) -> tuple[Layout, list[ReportedRows]]:
    """A further predictor beside the cuts. The thresholds leave it no constant."""
    assert predictor.part is not None
    features, place = numbering.parts[predictor.part].features[1:], len(layout.wide)
    identity = np.eye(layout.loadings.shape[1] + 1)
    # It takes the equations so far to their places around the new one.
    widened = identity[np.arange(len(identity)) != place]
    loadings = np.concatenate([layout.loadings @ widened, identity[[place]]])
    wider = replace(
        layout,
        wide=(*layout.wide, features[kept[features]]),
        loadings=loadings,
        offset_loadings=np.append(layout.offset_loadings, 0.0),
        absorbed=(*layout.absorbed, place),
    )
    blocks = [block._replace(weights=block.weights @ widened) for block in blocks]
    return wider, [*blocks, ReportedRows(predictor.label, loadings[-1], features)]


def _cut_equations(
    cut_loadings: Floats, cuts: list[str], numbering: Numbering, kept: Bools, nonparallel: Collection[str]
) -> tuple[Layout, list[ReportedRows]]:
    """Cut j is threshold_j - x'b, where the non-parallel terms have a b for each cut.

    Those terms must come first in the formula, so that refining the basis never mixes a later feature into them.
    """
    features = numbering.parts[0].features[1:]
    own = np.array([numbering.term_names[feature] in nonparallel for feature in features], bool)
    slopes, free = features[~own], features[own]
    combinations = np.column_stack([-np.ones(len(cuts)), np.eye(len(cuts))])
    loadings = cut_loadings @ combinations
    wide = [slopes[kept[slopes]]] + [np.append(0, free[kept[free]])] * (len(cuts) if len(free) else 0)
    bounds = () if len(free) else (-np.inf,) * len(cuts)
    layout = Layout(tuple(wide), loadings, loadings[:, 0], bounds, absorbed=(0,))
    blocks = [ReportedRows(None, -combinations[0], slopes)]
    blocks += [ReportedRows(cut, -row, free) for cut, row in zip(cuts, combinations, strict=True) if len(free)]
    blocks += [ReportedRows(None, row, CONSTANT, cut, THRESHOLD) for cut, row in zip(cuts, combinations, strict=True)]
    return layout, blocks
