"""How shares move with one alternative's attribute, or with the chooser's own variable: effects and elasticities."""

from dataclasses import replace
from typing import Any

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import Numeric, label_of
from polytome.data.text_columns import text_column
from polytome.design.sample import column_numbers
from polytome.errors import LimitError, OptionError
from polytome.inference.effects.choice_market import Market, Sums, market_of, merged, portable, share_sums
from polytome.inference.effects.marginal import Change, Request, effect_requests, mark_aliased
from polytome.inference.effects.population import NewData
from polytome.inference.effects.quantities import wald_columns
from polytome.inference.effects.scenarios import At, Names, name_list
from polytome.inference.effects.variables import Variable, binary_columns, term_columns
from polytome.models.choice.predict import Block, Chooser, Offer, binned
from polytome.models.choice.utility import one_or_several
from polytome.models.fitted import Fitted

_MOST_PAIRS = 10_000


def _slope_sums(chooser: Chooser, name: str, places: list[int | None], relative: bool) -> Sums:
    def sums(offer: Offer, groups: Ints, count: int) -> Floats:
        cells, size = groups * len(offer.labels) + offer.codes, count * len(offer.labels)
        rates = column_numbers(offer.table, name) if relative else np.ones(offer.table.rows)

        def of_block(block: Block) -> Floats:
            codes, own = offer.codes[block.rows], rates[block.rows]
            stacks = (chooser.rate(block, own if place is None else own * (codes == place)) for place in places)
            return np.array([binned(stack, block, offer.weights, cells, size) for stack in stacks])[:, None]

        nothing = np.zeros((len(places), 1, 1 + len(chooser.estimate.theta), size))
        return sum(chooser.blocks(offer, of_block, along=name), nothing)

    return sums


def _difference_sums(chooser: Chooser, request: Request, places: list[int | None]) -> Sums:
    variable, values, step, shares = portable(request.variable), request.values, request.step, share_sums(chooser)

    def sums(offer: Offer, groups: Ints, count: int) -> Floats:
        found = []
        for place in places:
            table, rows = offer.table, None if place is None else offer.codes == place
            if step is None:
                tables = [merged(variable, table, value, rows) for value in values]
            else:
                moved = column_numbers(table, variable.name) + step * (1 if rows is None else rows)
                tables = [table, table.with_columns({variable.name: Numeric(moved)})]
            totals = np.array([shares(replace(offer, table=table), groups, count) for table in tables])
            found.append(totals[1:] - totals[0])
        return np.array(found)

    return sums


def _effects(market: Market, request: Request, places: list[int | None]) -> Floats:
    """(cells, places, levels, outcomes, 1 + size)"""
    chooser = Chooser(market.model, market.plan.fitted.estimate)
    if request.kind == "difference":
        return market.averages(_difference_sums(chooser, request, places))
    slopes = market.averages(_slope_sums(chooser, request.variable.name, places, request.kind == "elasticity"))
    if request.kind != "elasticity":
        return slopes
    # The elasticity of the share itself, which weighs each set's elasticity by its probability.
    shares = market.averages(share_sums(chooser))[:, None, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = slopes / shares[..., :1]
        ratios[..., 1:] -= ratios[..., :1] * shares[..., 1:] / shares[..., :1]
    return ratios


def effect_table(
    fitted: Fitted[Any],
    variables: Names,
    data: NewData | None,
    *,
    at: At,
    by: Names,
    change: Change,
    level: float,
    pairwise: bool = False,
    alternatives: object = None,
) -> Any:
    """`alternative` is the one whose attribute changes. It is missing where the variable is the chooser's own."""
    market, model = market_of(fitted, data, at, by, level), fitted.model
    names = [market.variable(name, "variables").name for name in name_list(variables)]
    if variables is None:
        names = [name for name in term_columns(model) if name != model.identifiers.alternative]
    requests, labels = effect_requests(market.plan, names, change), market.labels
    wanted: list[int | None] = list(range(len(labels)))
    if alternatives is not None:
        wanted = [market.place(label, "alternatives") for label in one_or_several(alternatives)]
    if not 0 < len(wanted) * len(labels) <= max(_MOST_PAIRS, len(labels)):
        raise LimitError(
            f"That makes {len(wanted) * len(labels):,} pairs of alternatives, and the range is 1 to {_MOST_PAIRS:,}."
            " Name a few in elasticities(alternatives=), or compare `shares`."
        )
    means, rows = [], []
    for request in requests:
        columns = [request.variable.name] if request.variable.name in names else request.variable.uses[0].columns
        places: list[int | None] = wanted if any(market.varying(columns)) else [None]
        found = _effects(market, request, places)
        found = found.reshape(len(found), 1, -1, found.shape[-1])
        mark_aliased(found, [request.variable])
        means.append(found[:, 0])
        rows += [(request, p, label, outcome) for p in places for label in request.labels for outcome in labels]
    texts: dict[str, list[str | None]] = {
        "variable": [request.variable.name for request, *_ in rows],
        "level": [label for _, _, label, _ in rows],
        "kind": [request.kind for request, *_ in rows],
        "alternative": [None if place is None else labels[place] for _, place, _, _ in rows],
        "outcome": [outcome for *_, outcome in rows],
    }
    frame = market.plan.table(np.concatenate(means, axis=1), texts, level, wald_columns, pairwise)
    references = {r.variable.name: label_of(r.values[0]) for r in requests if r.values}
    frame.attrs |= {"title": "Average marginal effects", "quantity": "probability", "references": references}
    return frame


def elasticity_table(
    fitted: Fitted[Any], variables: Names, data: NewData | None, at: At, by: Names, level: float, alternatives: object
) -> Any:
    model = fitted.model
    if variables is None:
        binary = [model.identifiers.alternative, *binary_columns(fitted)]
        variables = [name for name in term_columns(model) if name not in binary and Variable(name, model, None).smooth]
        if not variables:
            raise OptionError("The model has no numeric attribute, so it has no elasticity. See `marginal_effects`.")
    change = dict.fromkeys(names := name_list(variables), "elasticity")
    frame = effect_table(fitted, names, data, at=at, by=by, change=change, level=level, alternatives=alternatives)
    frame = frame[frame["kind"] == "elasticity"].drop(columns="level").reset_index(drop=True)
    own = np.where(frame["alternative"] == frame["outcome"], "own", "cross")
    frame["kind"] = text_column(np.where(frame["alternative"].isna(), "chooser", own).tolist())
    frame.attrs["title"] = "Elasticities of the shares"
    return frame
