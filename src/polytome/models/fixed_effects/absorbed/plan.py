"""How a model with absorbed effects is learnt from its rows and solved."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polytome.arrays import Floats
from polytome.chunks.base import Chunks
from polytome.data.columns import DataTable
from polytome.data.names import match_name, resolve_name
from polytome.design.encoding import Design
from polytome.design.outcomes.base import OutcomeKind
from polytome.design.outcomes.kinds import OUTCOMES
from polytome.design.relations import BROKEN
from polytome.design.specification import Specification
from polytome.design.units import raw_values
from polytome.engine.likelihood import Chunk
from polytome.engine.optimum import Optimum
from polytome.engine.rank import ALIASED_BELOW, untangled
from polytome.errors import DataError, OptionError, PolytomeWarning, SeparationWarning, listing
from polytome.families.base import Family
from polytome.formula.parse import parse_formula
from polytome.formula.random_terms import split_random
from polytome.models.blank_groups import blank_group_notes
from polytome.models.fitted import Fitted, Sample
from polytome.models.fixed_effects.absorbed.maximum import find_maximum, refuse_flat
from polytome.models.fixed_effects.absorbed.model import AbsorbedModel
from polytome.models.fixed_effects.absorbed.rank import rank_of
from polytome.models.fixed_effects.absorbed.rows import rows_of
from polytome.models.fixed_effects.absorbed.structure import (
    EffectCounts,
    absorbed_selection,
    columns_of,
    gather_absorbed,
    unit_of,
)
from polytome.models.fixed_effects.groups import Factor, factor_name, groups_of
from polytome.models.fixed_effects.slopes import aliasing_notes, infinite_terms, learn_slopes
from polytome.models.gather import Gathered
from polytome.models.plan import Note, Plan, Solution

# The bias from estimating each level's effect is about one part in this many rows, so from here on it is under 5%.
_LONG_PANEL = 20
# So many rows nearly always show it if a factor crosses the clusters.
_FIRST_ROWS = 10_000


class AbsorbedPlan(Plan[AbsorbedModel]):
    def __init__(
        self,
        spec: Specification,
        names: Sequence[str],
        *,
        kind: OutcomeKind,
        family: Family | Callable[[tuple[str, ...]], Family],
        absorb: str | Sequence[str],
    ) -> None:
        """`names` are the data's columns. Each of `absorb` is a column, or several joined by colons."""
        texts = [absorb] if isinstance(absorb, str) else absorb
        self.factors = tuple(dict.fromkeys(_factor(text, names) for text in texts))
        self.unit = unit_of(self.factors)
        # No family that absorbs effects depends on the labels of its outcome.
        self.family = family(()) if callable(family) else family
        _check_options(spec, self.family, self.factors)
        formula = parse_formula(spec.formula, names, [*spec.role_columns, *columns_of(self.factors)])
        self.outcome = OUTCOMES[kind](formula.outcomes)
        self.outcome.check_columns(spec)
        # The effects span the constant, so a factor always loses its reference level.
        self.side = replace(formula.right, intercept=True)
        self.selection = absorbed_selection(spec, self.outcome, self.factors, self.side.variables).keyed_by(names)

    def learn(self, source: Chunks[DataTable]) -> tuple[AbsorbedModel, Gathered]:
        spec = self.selection.specification
        gathered = gather_absorbed(source, self.selection, self.factors)
        outcome, design = learn_slopes(self.side, self.outcome, spec, gathered)
        return AbsorbedModel(spec, outcome, design, self.family, self.factors), gathered

    @staticmethod
    def solve(model: AbsorbedModel, gathered: Gathered) -> Solution[AbsorbedModel]:
        model, sample = _well_posed(model, gathered)
        model = replace(model, counts=_count_effects(model, sample, gathered.nobs))
        _check_size(model, gathered.nobs)
        optimum, chunks, separated = find_maximum(model.likelihood, sample.chunks, model.parameters.rows(slice(None)))
        squares = np.nan
        if model.family.discrete:
            refuse_flat(optimum)
        else:
            squares = _total_squares(chunks)
        model = replace(model, total_squares=squares, separated=separated, estimates=optimum.theta)
        factors = " and ".join(map(factor_name, model.factors))
        aliased = aliasing_notes(model.design, factors, f"the absorbed effects of {factors} explain it")
        notes = [Note(text, PolytomeWarning) for text in aliased]
        return Solution(model, replace(sample, chunks=chunks, compact=chunks), optimum, notes)

    def notes(self, fitted: Fitted[AbsorbedModel], optimum: Optimum) -> list[Note]:
        blanks = blank_group_notes(fitted, columns_of(self.factors))
        return [*blanks, *_separation_notes(fitted), *_short_panel_notes(fitted)]


def _factor(text: str, names: Sequence[str]) -> Factor:
    parts = [text] if match_name(text, names) else [part.strip().strip("`") for part in text.split(":")]
    for part in parts:
        if not match_name(part, names) and set(part) & set("+^*#,("):
            raise OptionError(
                f"`absorb` takes the names of columns, and {part!r} is not one. Give several factors as a list, and "
                "a combination with a colon: absorb=['worker', 'firm:year'].",
                "absorb",
            )
        resolve_name(part, names)
    return tuple(dict.fromkeys(parts))


def _check_options(spec: Specification, family: Family, factors: Sequence[Factor]) -> None:
    group = factors[0][0]
    if split_random(spec.formula).random:
        raise OptionError(
            "Absorbed and random effects cannot be combined. Keep the random effects and put the other factor in the "
            "formula, as in C(year); or absorb both, with `cluster`.",
            "absorb",
        )
    if spec.penalty:
        raise OptionError(
            f"Firth's penalty cannot be combined with `absorb`. Put C({group}) in the formula instead.", "penalty"
        )
    if np.isfinite(family.ceiling):
        raise OptionError(
            "The log link cannot be combined with `absorb`. For risk ratios use `poisson` with `absorb` and `cluster`.",
            "link",
        )
    if family.categories and not family.concave:
        raise OptionError(
            f"In this model ({family.title}) each effect may have several peaks. Use link='logit' or 'probit'.",
            "link",
        )
    if spec.resamples and not spec.cluster:
        raise OptionError(
            f"With absorbed effects the {spec.vcov} has to take whole groups. Give cluster={group!r} too.", "cluster"
        )
    if spec.vcov in ("HC2", "HC3") and (len(factors) > 1 or len(family.predictors) > 1):
        raise OptionError(
            f"{spec.vcov} needs each row's leverage, which is found only with one absorbed factor and no dispersion. "
            "Use vcov='HC1', or `cluster`.",
            "vcov",
        )


def _well_posed(model: AbsorbedModel, gathered: Gathered) -> tuple[AbsorbedModel, Sample]:
    """Encode the rows, and drop the columns that the effects and the earlier columns explain."""
    samples: list[Sample] = []

    def gram_of(design: Design) -> Floats:
        samples.clear()
        samples.append(replace(model, design=design).encode_sample(gathered))
        within, squares = samples[0].chunks.reduce(_within_products)
        varies = ~(within.diagonal() <= ALIASED_BELOW**2 * squares) | np.isinf(squares)
        gram = np.pad(within * np.outer(varies, varies), (1, 0))
        gram[0, 0] = gathered.nobs
        return gram

    design = untangled(model.design, gram_of, gathered.expansion(model.schema))
    settled = replace(model, design=_with_relations_sorted(design, gathered.tables))
    if not settled.design.basis.aliased:
        return settled, samples[0]

    def narrowed(chunk: Chunk) -> Chunk:
        return replace(chunk, x=replace(rows_of(chunk), x=rows_of(chunk).x[settled.features - 1]))

    start = np.maximum(settled.likelihood.lower, 0.0)
    return settled, replace(samples[0], chunks=samples[0].chunks.map(narrowed), start=start)


def _with_relations_sorted(design: Design, tables: Chunks[DataTable]) -> Design:
    """Relations were found within groups. Only those that have one value in all groups say which cells are empty."""
    if (relations := design.basis.empty_cells) is None:
        return design

    def extremes(table: DataTable) -> Floats:
        values = design.encode(table).times(design.storage.spread(relations))
        return np.array([values.max(axis=1, initial=-np.inf), -values.min(axis=1, initial=np.inf)])

    highest, minus_lowest = np.max(list(tables.results(extremes)), axis=0)
    is_constant = highest + minus_lowest < BROKEN
    empty, within = relations[is_constant], relations[~is_constant]
    empty[:, 0] -= highest[is_constant]
    basis = replace(
        design.basis, empty_cells=empty if len(empty) else None, within_groups=within if len(within) else None
    )
    return replace(design, basis=basis)


def _within_products(chunk: Chunk) -> tuple[Floats, Floats]:
    """The cross-product of the columns' residuals, and the columns' own sums of squares."""
    rows = rows_of(chunk)
    with np.errstate(all="ignore"):
        return (rows.x if chunk.weights is None else rows.x * chunk.weights) @ rows.x.T, rows.squares


def _count_effects(model: AbsorbedModel, sample: Sample, observations: float) -> EffectCounts:
    def of_chunk(chunk: Chunk) -> tuple[tuple[int, ...], int]:
        dummies = rows_of(chunk).dummies
        return tuple(factor.size for factor in dummies.factors), rank_of(dummies) if len(chunk) else 0

    levels, rank = sample.chunks.reduce(of_chunk)
    unnested = 1
    for factor, count in zip(model.factors, levels, strict=True):
        clusters = model.specification.cluster_columns
        if not any(_is_nested(sample.tables, factor, cluster) for cluster in clusters):
            unnested += count - 1
    # This is fixest's count. Where factors repeat each other, it can leave no rows over.
    return EffectCounts(levels, rank, unnested if unnested + model.likelihood.size < observations else rank)


def _is_nested(tables: Chunks[DataTable], factor: Factor, cluster: str) -> bool:
    def crosses(table: DataTable) -> bool:
        groups, values = groups_of(table, factor), raw_values(table[cluster])
        return bool((values != values[groups.representatives()][groups.codes]).any())

    first_rows = tables.view(lambda table: table.take(slice(_FIRST_ROWS)))
    return cluster in factor or not (any(first_rows.results(crosses)) or any(tables.results(crosses)))


def _check_size(model: AbsorbedModel, observations: float) -> None:
    if model.counts.rank >= observations:
        raise DataError(
            f"The {model.counts.rank:,} absorbed effects fit all {observations:,.0f} rows exactly. Absorb fewer."
        )


def _total_squares(chunks: Chunks[Chunk]) -> float:
    def sums(centre: float, chunk: Chunk) -> Floats:
        gaps = chunk.y - centre
        if chunk.weights is None:
            return np.array([len(gaps), gaps.sum(), gaps @ gaps])
        return np.array([chunk.weights.sum(), chunk.weights @ gaps, (chunk.weights * gaps) @ gaps])

    # Any one of the values is near enough to the mean for the digits to last.
    centre = float(chunks.reduce(lambda chunk: chunk.y[:1].tolist())[0])
    weight, total, squares = chunks.reduce(partial(sums, centre))
    return float(squares - total**2 / weight)


def _separation_notes(fitted: Fitted[AbsorbedModel]) -> list[Note]:
    model = fitted.model
    if not model.separated:
        return []
    cause = f"the absorbed effects of {' and '.join(map(factor_name, model.factors))}"
    result = "Some of those effects are infinite, and the slopes rest on the other rows."
    terms, names = infinite_terms(model.parameters, fitted.values(model.parameters.loadings))
    if names:
        cause = f"{terms} and {cause}"
        result = (
            f"No finite estimate exists for {listing(names, 8)}; all that is still identified is reported as usual. To "
            "avoid it, remove the term, or merge its levels with `recode`."
        )
    rows = f"{model.separated:,} {'row' if model.separated == 1 else 'rows'}"
    return [Note(f"Separation: {cause} predict {model.outcome.name} perfectly in {rows}. {result}", SeparationWarning)]


def _short_panel_notes(fitted: Fitted[AbsorbedModel]) -> list[Note]:
    """The incidental parameters of Neyman and Scott (1948). Linear and Poisson slopes do not suffer from them."""
    model = fitted.model
    place = int(np.argmax(model.counts.levels))
    name, rows = factor_name(model.factors[place]), fitted.nobs / model.counts.levels[place]
    if rows >= _LONG_PANEL:
        return []
    short = f"With {rows:.3g} rows for each level of {name}, estimating their effects"
    if model.family.categories:
        call = f"conditional_logit(group={name!r})" if len(model.factors[place]) == 1 else "`conditional_logit`"
        text = (
            f"{short} biases the slopes away from zero, by about {1 / max(rows - 1, 1):.0%}, however many levels there "
            f"are. The conditional logit has no such bias: use {call}, with any other factor in the formula."
        )
    elif len(model.family.predictors) > 1 and not fitted.variance.holds_under_misfit:
        text = f"{short} makes alpha and the standard errors too small. Use `poisson`, with `cluster`."
    else:
        return []
    return [Note(text, PolytomeWarning, is_caveat=True)]
