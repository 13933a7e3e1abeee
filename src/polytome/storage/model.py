"""A fit as the facts of a version-1 model file, and back. docs/model-file.md defines them.

Every key is named here on purpose. Files must open in every later release, so the keys cannot follow the classes.
"""

from typing import Any

import numpy as np

from polytome.design.encoding import Design
from polytome.design.outcome import MOST_CATEGORIES, Outcome
from polytome.design.sample import Census
from polytome.design.specification import Specification
from polytome.engine.separation.cone import Limit
from polytome.engine.separation.facets import facets_only
from polytome.engine.variance.base import Covariance, Variance
from polytome.engine.variance.kinds import variance_kind
from polytome.inference.coefficients import estimates
from polytome.linalg.arrowhead import LowRank
from polytome.models.fitted import Convergence, Estimate, Fitted
from polytome.models.gather import check_parameter_count
from polytome.models.rowwise.model import RowModel
from polytome.models.summaries import NullModel, Profile, ProfileTable, Summaries
from polytome.storage.families import family_facts, read_family
from polytome.storage.file import packed, unpacked
from polytome.storage.terms import Facts, design_facts, read_design, read_variable, texts, variable_facts

_SPECIFICATION = (
    *("model", "formula", "own", "reference", "levels", "recode", "subset", "weights", "weight_type", "vcov"),
    *("cluster", "strata", "fpc", "offset", "exposure", "trials", "penalty"),
)
_CENSUS = ("read", "used", "outside_subset", "incomplete", "weight", "missing", "variable_labels", "notes")
_TOTALS = ("loglik", "nobs", "people", "rank", "weight_unit")
_CONVERGENCE = ("iterations", "last_step", "least_pivot")
_MIXING = ("features", "distributions", "scales", "correlated", "draws", "seed")


def _attributes(holder: object, names: tuple[str, ...]) -> Facts:
    return {name: getattr(holder, name) for name in names}


def _entries(facts: Facts, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: tuple(facts[name]) if isinstance(facts[name], list) else facts[name] for name in names}


def facts_of(fitted: Fitted[Any], name: str | None) -> Facts:
    model, outcome = fitted.model, fitted.model.outcome
    parameters = model.parameters
    values, errors, _ = estimates(fitted)
    rows = zip(parameters.equations, parameters.names, values, errors, strict=True)
    return {
        "name": name,
        "specification": _attributes(model.specification, _SPECIFICATION),
        "coefficients": [dict(zip(("equation", "term", "estimate", "std_error"), row, strict=True)) for row in rows],
        "notes": fitted.notes,
        "totals": {**_attributes(fitted, _TOTALS), **_attributes(fitted.variance, ("psus", "strata"))},
        "census": _attributes(fitted.census, _CENSUS),
        "measures": _summaries_facts(fitted),
        "outcome": {
            "variables": [variable_facts(variable, model.schema.states) for variable in outcome.variables],
            **_attributes(outcome, ("reading", "labels", "numbers", "trials", "one_vs_rest")),
        },
        "base": model.base,
        **({"family": family_facts(model.family)} if isinstance(model, RowModel) else {"choice": _choice_facts(model)}),
        **design_facts(model.design),
        "estimate": _estimate_facts(fitted.estimate, fitted.variance),
    }


def read_fitted(facts: Facts) -> Fitted[Any]:
    """Facts that do not hang together raise whatever error they run into."""
    states: dict[str, Any] = {}
    design, found = read_design(facts, states), facts["outcome"]
    spec = Specification(**_entries(facts["specification"], _SPECIFICATION))
    variables = tuple(read_variable(entry, states) for entry in found["variables"])
    labels = texts(found["labels"])
    outcome = Outcome(found["reading"], variables, labels, found["numbers"], found["trials"], found["one_vs_rest"])
    size = len(unpacked(facts["estimate"]["theta"], None))
    check_parameter_count(design.schema, size // 2)
    if "choice" in facts:
        model: Any = _read_choice(facts["choice"], spec, outcome, design, facts["base"], size)
    else:
        model = RowModel(spec, outcome, design, read_family(facts["family"]), facts["base"])
        if max(len(labels), len(model.family.outcomes)) > MOST_CATEGORIES:
            raise ValueError("it has too many outcomes")
        if outcome.reading == "nominal":
            check_parameter_count(design.schema, design.schema.size * len(model.family.predictors))
    if model.likelihood.size != size or len(model.parameters.names) != len(facts["coefficients"]):
        raise ValueError("its estimates do not belong to its terms")
    return Fitted(
        model,
        _read_estimate(facts["estimate"], size),
        _read_variance(facts, spec, size),
        Census(**_entries(facts["census"], _CENSUS)),
        **_entries(facts["totals"], _TOTALS),
        notes=texts(facts["notes"]),
        loglik_constant=float(facts["measures"].get("constant", 0.0)),
        summaries=_read_summaries(facts["measures"]),
    )


def _summaries_facts(fitted: Fitted[Any]) -> Facts:
    summaries = fitted.summaries
    profiles: dict[str, dict[str, Any]] = {}
    for table in summaries.profile_tables:
        entry = profiles.setdefault(table.base or "", {"deviances": {}})
        entry["default"] = table.shown
        entry[repr(table.level)] = {row: profile[:2] for row, profile in table.profiles.items()}
        entry["deviances"] |= {row: profile.deviance for row, profile in table.profiles.items()}
    names = ("null_model", "agreement", "conditional_loglik", "binary_columns", "start", "row_check")
    return {"constant": fitted.loglik_constant, **_attributes(summaries, names), "profiles": profiles}


def _read_summaries(facts: Facts) -> Summaries:
    tables = []
    for base, entry in facts.get("profiles", {}).items():
        for level in (key for key in entry if key not in ("default", "deviances")):
            profiles = {}
            for row, (low, high) in entry[level].items():
                deviance = entry["deviances"][row]
                profiles[int(row)] = Profile(_or(low, -np.inf), _or(high, np.inf), _or(deviance, np.nan))
            shown = tuple(row for row in entry.get("default", profiles) if row in profiles)
            tables.append(ProfileTable(base or None, float(level), profiles, shown))
    return Summaries(
        NullModel(*map(float, facts["null_model"])),
        {name: _or(value, np.nan) for name, value in facts["agreement"].items()},
        facts.get("conditional_loglik"),
        texts(facts["binary_columns"]),
        tuple(tables),
        tuple(facts.get("start", ())),
        tuple(facts["row_check"]),
    )


def _or(value: float | None, default: float) -> float:
    return default if value is None else value


def _choice_facts(model: Any) -> Facts:
    return {
        "alternatives": model.outcomes,
        "attributes": model.attributes,
        "nests": model.nests,
        "mixing": model.mixing and _attributes(model.mixing, _MIXING),
        "linearised_at": None if model.estimates is None else packed(model.estimates),
    }


def _read_choice(facts: Facts, spec: Specification, outcome: Outcome, design: Design, base: Any, size: int) -> Any:
    from polytome.models.choice.likelihoods.draws import checked_draws
    from polytome.models.choice.likelihoods.mixed import Mixing
    from polytome.models.choice.model import ChoiceModel

    mixing = facts["mixing"] and Mixing(**_entries(facts["mixing"], _MIXING))
    if mixing is not None:
        checked_draws(mixing.draws)
        if len(mixing.features) > size:
            raise ValueError("it has more random terms than parameters")
    nests = {nest: texts(members) for nest, members in facts["nests"].items()}
    theta = facts["linearised_at"] and unpacked(facts["linearised_at"], size)
    alternatives, attributes = texts(facts["alternatives"]), texts(facts["attributes"])
    return ChoiceModel(spec, outcome, design, alternatives, base, attributes, nests, mixing, theta)


def _covariance_facts(covariance: Covariance) -> Facts:
    if isinstance(covariance, LowRank):
        return {"diagonal": packed(covariance.own), "factor": packed(covariance.shared)}
    return {"matrix": packed(covariance)}


def _read_covariance(facts: Facts, size: int) -> Covariance:
    if "matrix" in facts:
        return unpacked(facts["matrix"], size, size)
    return LowRank(unpacked(facts["diagonal"], size), unpacked(facts["factor"], None, size))


def _read_variance(facts: Facts, spec: Specification, size: int) -> Variance:
    estimate, totals = facts["estimate"], facts["totals"]
    covariance = _read_covariance(estimate["covariance"], size)
    unestimable = _read_covariance(estimate["unestimable"], size) if "unestimable" in estimate else None
    return variance_kind(spec)(spec, covariance, estimate["df"], totals["psus"], totals["strata"], unestimable)


def _estimate_facts(estimate: Estimate, variance: Variance) -> Facts:
    limit = estimate.limit and facets_only(estimate.limit)
    return {
        "value": estimate.value,
        "df": variance.df,
        "convergence": _attributes(estimate.convergence, _CONVERGENCE),
        "at_bound": np.flatnonzero(estimate.at_bound),
        "theta": packed(estimate.theta),
        "limit": limit
        and {"space": packed(limit.space), "facets": packed(limit.constraints), "interior": packed(limit.interior)},
        "covariance": _covariance_facts(variance.compact_covariance),
        **({} if variance.unestimable is None else {"unestimable": _covariance_facts(variance.unestimable)}),
    }


def _read_estimate(facts: Facts, size: int) -> Estimate:
    limit = facts["limit"]
    if limit is not None:
        interior = unpacked(limit["interior"], None)
        space, facets = unpacked(limit["space"], size, len(interior)), unpacked(limit["facets"], None, len(interior))
        limit = Limit(space, facets, interior)
    at_bound = np.isin(np.arange(size), facts["at_bound"])
    convergence = Convergence(**_entries(facts["convergence"], _CONVERGENCE))
    theta = unpacked(facts["theta"], size)
    return Estimate(theta, at_bound, limit, float(facts["value"]), convergence)
