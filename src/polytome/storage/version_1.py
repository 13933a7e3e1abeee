"""Version-1 model files: reading one as version 2, and making its fit safe to save again."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from polytome.arrays import Floats
from polytome.design.encoding import Basis, Design, Refinement
from polytome.models.base import Model
from polytome.models.choice.utility import alternative_variable
from polytome.models.fitted import Fitted
from polytome.models.summaries import RowChecks
from polytome.storage.facts import Entry, Facts, Json
from polytome.storage.separation import transformed

_UNUSED_CHOICE_OPTIONS: Facts = {
    "nests": {},
    "shared": False,
    "random": {},
    "correlated": False,
    "panel": None,
    "draws": 0,
    "seed": 0,
}
_CENTRES_PER_UNIT = 4
"""A centre is rounded to a quarter of the internal unit, which is about the column's greatest distance from it."""


def migrated(old: Entry) -> Facts:
    """The facts of a version-1 file under the keys of version 2. Keys that version 2 lacks are never read."""
    estimate, totals, measures = old["estimate"], old["totals"], old["measures"]
    return {
        **old.mapping(),
        **_options(old),
        **_variables(old),
        "codings": None,
        "totals": {**totals.mapping(), "loglik_constant": measures.get("constant", 0.0).value},
        "variance": {
            "df": estimate["df"].value,
            "psus": totals["psus"].value,
            "strata": totals["strata"].value,
            "covariance": estimate["covariance"].value,
            "unestimable": None,
        },
        "summaries": {
            # Version 1 wrote NaN and infinity as text here, and as null in the other measures.
            "null_model": [float(str(number.value)) for number in measures["null_model"]],
            "agreement": measures["agreement"].by_key(lambda measure: _number_or(measure, np.nan)),
            "conditional_loglik": measures.get("conditional_loglik").value,
            "binary_columns": measures["binary_columns"].value,
            "spreads": {},
            "profiles": _profile_tables(measures.get("profiles", {})),
            "row_checks": {"logliks": measures["row_check"].numbers()[:2], "sums": []},
        },
    }


def _variables(old: Entry) -> Facts:
    """Version 1 called a choice model's factor of alternatives `C( mode )`, with the spaces."""
    if "choice" not in old:
        return {}
    column = old["specification"]["own"]["alternative"].text()
    new_names = {f"C( {column} )": alternative_variable(column).name}

    def renamed(name: str) -> str:
        return new_names.get(name, name)

    return {
        "variables": [{**entry.mapping(), "name": renamed(entry["name"].text())} for entry in old["variables"]],
        "sides": [
            {**side.mapping(), "terms": [list(map(renamed, term.texts())) for term in side["terms"]]}
            for side in old["sides"]
        ],
    }


def _options(old: Entry) -> Facts:
    """Version 1 kept the options that only some models have together, under `own`."""
    own = old["specification"]["own"]
    specification = {
        **old["specification"].mapping(),
        **{name: own.get(name).value for name in ("base", "event", "order", "against")},
        "equations": {"zero": own["zero"].value} if "zero" in own else {},
        "reading": {},
    }
    if "choice" not in old:
        return {"specification": specification, "nonparallel": own.get("nonparallel", []).value}
    choice = {**old["choice"].mapping(), "options": {**_UNUSED_CHOICE_OPTIONS, **own.mapping()}}
    return {"specification": specification, "choice": choice}


def _number_or(entry: Entry, default: float) -> float:
    return default if entry.value is None else entry.number()


def _profile_tables(by_base: Entry) -> list[Json]:
    """Version 1 kept limits by base, level and row, beside each base's `deviances` and `default` rows."""
    tables: list[Json] = []
    for base in by_base.mapping():
        known = by_base[base]
        for level in (key for key in known.mapping() if key not in ("default", "deviances")):
            rows = {}
            for row in known[level].mapping():
                low, high = known[level][row]
                deviance = _number_or(known["deviances"][row], np.nan)
                rows[row] = [_number_or(low, -np.inf), _number_or(high, np.inf), deviance]
            default = known["default"].wholes() if "default" in known else map(int, rows)
            shown = [row for row in default if str(row) in rows]
            tables.append({"base": base or None, "level": float(level), "rows": rows, "shown": shown})
    return tables


def recentred(fitted: Fitted[Model]) -> Fitted[Model]:
    """The same fit about round centres. Those of version 1 were medians, and together could be one of the rows."""
    old = fitted.model
    basis = old.design.basis
    step = 1 / (_CENTRES_PER_UNIT * basis.scales)
    centres = np.round(basis.centres / step) * step
    if np.array_equal(centres, basis.centres):
        return fitted
    model = replace(old, design=Design(old.schema, _about(basis, centres)))
    # Only the constants change, and the reported coefficients must not. Aliased ones are not parameters.
    estimated = np.flatnonzero(~old.parameters.aliased)
    before, after = csr_array(old.parameters.loadings)[estimated], csr_array(model.parameters.loadings)[estimated]
    matrix = eye_array(fitted.rank, format="csr")
    if (before != after).nnz:
        matrix = matrix + spsolve(after.tocsc(), (before - after).tocsc())
    estimate = fitted.estimate
    if estimate.limit is not None:
        estimate = replace(estimate, limit=replace(estimate.limit, space=matrix @ estimate.limit.space))
    # The other checks on the rows depend on the centres.
    checks = RowChecks(logliks=fitted.summaries.row_checks.logliks[:1])
    summaries = replace(fitted.summaries, row_checks=checks)
    return transformed(replace(fitted, model=model, estimate=estimate, summaries=summaries), matrix.toarray())


def _about(basis: Basis, centres: Floats) -> Basis:
    """The basis with other centres. What a refinement makes, or an empty cell's form, stays exactly as it was."""
    shifts = (basis.centres - centres) * basis.scales

    def compensated(weights: Floats) -> Floats:
        weights = weights.copy()
        weights[:, 0] -= weights @ shifts
        return weights

    refinements = []
    for features, weights in basis.refinements:
        refinements.append(Refinement(features, compensated(weights)))
        shifts[features] = 0.0
    empty_cells = None if basis.empty_cells is None else compensated(basis.empty_cells)
    return replace(basis, centres=centres, refinements=tuple(refinements), empty_cells=empty_cells)
