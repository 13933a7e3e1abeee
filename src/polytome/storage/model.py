"""A fit as the facts of a model file, and back. docs/contributing/model-format.md defines them.

Every key is named here on purpose. Files must open in every later release, so the keys cannot follow the classes.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from polytome.arrays import Floats
from polytome.design.outcomes.base import Outcome
from polytome.design.outcomes.kinds import OUTCOMES
from polytome.design.row_counts import RowCounts, Uninformative
from polytome.design.specification import Specification
from polytome.formula.transforms import State
from polytome.inference.coefficients import coefficient_estimates
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.models.gather import check_parameter_count
from polytome.models.other_rows import RowsOf
from polytome.models.pooling.fitted import PooledFitted, pooled
from polytome.models.summaries import NullModel, Summaries
from polytome.readers.options import ReadOptions
from polytome.storage.estimate import estimate_facts, read_estimate, read_variance, variance_facts
from polytome.storage.facts import Entry, Facts
from polytome.storage.kinds import kind_facts, read_model
from polytome.storage.replicates import errors_facts, read_replication, refits_facts, with_refits
from polytome.storage.summaries import read_summaries, summaries_facts
from polytome.storage.terms import design_facts, read_design, read_variable, variable_facts

_TEXT_OPTIONS = (
    *("subset", "weights", "weight_type", "vcov", "cluster", "strata", "fpc"),
    *("offset", "exposure", "trials", "penalty", "base", "event"),
)
_READ_OPTIONS = ("sheet", "encoding", "separator", "decimal", "missing", "header_row", "skip_rows", "skip_footer")
"""All but `catalog`, since a model file holds no path."""


def facts_of(fitted: Fitted[Model], name: str | None) -> Facts:
    model = fitted.model
    heading: Facts = {
        "name": name,
        "specification": _specification_facts(model.specification),
        "coefficients": _coefficient_facts(fitted),
        "notes": fitted.notes,
        "caveats": fitted.caveats,
    }
    if isinstance(fitted, PooledFitted):
        fits = {label: facts_of(each, None) for label, each in fitted.fits.items()}
        return {**heading, "null_model": fitted.summaries.null_model, "imputations": fits}
    return {
        **heading,
        "totals": {
            "loglik": fitted.loglik,
            "loglik_constant": fitted.loglik_constant,
            "nobs": fitted.nobs,
            "people": fitted.people,
            "weight_unit": fitted.weight_unit,
        },
        "census": _row_counts_facts(fitted.row_counts),
        "summaries": summaries_facts(fitted.summaries),
        **_structure_facts(model),
        "estimate": estimate_facts(fitted.estimate, model.parameters),
        "variance": variance_facts(fitted.variance),
        **refits_facts(fitted),
    }


def _structure_facts(model: Model) -> Facts:
    outcome = _outcome_facts(model.outcome, model.schema.states)
    return {"outcome": outcome, "base": model.base, **kind_facts(model), **design_facts(model.design)}


def _sample_facts(rows: RowsOf) -> Facts:
    specification = _specification_facts(rows.model.specification)
    return {
        "specification": specification,
        **_structure_facts(rows.model),
        "theta": rows.theta.tolist(),
        "used": rows.used,
    }


def _read_sample(facts: Entry) -> RowsOf:
    theta, used = np.array(facts["theta"].numbers()), facts["used"].whole()
    return RowsOf(_model_of(facts, theta, used), theta, used)


def read_fitted(facts: Entry) -> Fitted[Model]:
    """Facts that do not hang together raise whatever error they run into."""
    version = facts["version"].whole()
    if "imputations" not in facts:
        return _read_one(facts, version)
    fits = facts["imputations"].by_key(lambda each: _read_one(each, version))
    if len(fits) < 2:
        raise ValueError("it pools fewer than two data sets")
    summaries = Summaries(NullModel(*facts["null_model"].numbers()), file_version=version)
    return replace(pooled(fits), notes=facts["notes"].texts(), caveats=facts["caveats"].texts(), summaries=summaries)


def _read_one(facts: Entry, version: int) -> Fitted[Model]:
    theta = facts["estimate"]["theta"].array(None)
    row_counts = _read_row_counts(facts["census"])
    model = _model_of(facts, theta, row_counts.used)
    if model.likelihood.size != len(theta) or len(model.parameters.names) != len(list(facts["coefficients"])):
        raise ValueError("its estimates do not belong to its terms")
    totals = facts["totals"]
    return Fitted(
        model=model,
        estimate=read_estimate(facts["estimate"], model.parameters),
        variance=with_refits(read_variance(facts["variance"], model.specification, model.likelihood), facts, model),
        row_counts=row_counts,
        loglik=totals["loglik"].number(),
        loglik_constant=totals["loglik_constant"].number(),
        nobs=totals["nobs"].number(),
        people=totals["people"].number(),
        rank=len(theta) - len(model.fixed_places),
        weight_unit=totals["weight_unit"].number(),
        notes=facts["notes"].texts(),
        caveats=facts.get("caveats", []).texts(),
        summaries=read_summaries(facts["summaries"], version),
    )


def _model_of(facts: Entry, theta: Floats, rows: int) -> Model:
    states: dict[str, State] = {}
    design = read_design(facts, states, rows)
    specification = _read_specification(facts["specification"])
    outcome = _read_outcome(facts["outcome"], states)
    check_parameter_count(design.schema, len(theta) // 2)
    return read_model(facts, specification, outcome, design, theta)


def _coefficient_facts(fitted: Fitted[Model]) -> list[Facts]:
    """For people who read the file. Loading computes them again."""
    parameters, joint = fitted.model.parameters, coefficient_estimates(fitted).joint
    errors = joint.uncertainty().errors
    rows = zip(parameters.equations, parameters.names, joint.values.tolist(), errors.tolist(), strict=True)
    return [
        {"equation": equation, "term": term, "estimate": value, "std_error": error}
        for equation, term, value, error in rows
    ]


def _specification_facts(specification: Specification) -> Facts:
    return {
        "model": specification.model,
        "formula": specification.formula,
        "equations": specification.equations,
        "order": specification.order,
        "against": specification.against,
        "reading": {name: getattr(specification.reading, name) for name in _READ_OPTIONS},
        "reference": specification.reference,
        "levels": specification.levels,
        "recode": specification.recode,
        "second_cluster": specification.second_cluster,
        "imputation": specification.imputation,
        "quadrature": specification.quadrature,
        "method": specification.method,
        **errors_facts(specification),
        "sample": _sample_facts(specification.sample) if isinstance(specification.sample, RowsOf) else None,
        **{name: getattr(specification, name) for name in _TEXT_OPTIONS},
    }


def _read_specification(facts: Entry) -> Specification:
    return Specification(
        model=facts["model"].text(),
        formula=facts["formula"].text(),
        equations=facts["equations"].by_key(lambda side: side.optional(Entry.text)),
        order=facts["order"].optional(Entry.texts),
        against=facts["against"].optional(Entry.texts),
        reading=_read_reading(facts["reading"]),
        reference=facts["reference"].by_key(Entry.text),
        levels=facts["levels"].by_key(Entry.texts),
        imputation=facts.get("imputation").optional(Entry.text),
        quadrature=facts.get("quadrature").optional(Entry.whole),
        method=facts.get("method").optional(Entry.text),
        recode=facts["recode"].by_key(Entry.mapping),
        second_cluster=facts.get("second_cluster").optional(Entry.text),
        single_psu=facts.get("single_psu").optional(Entry.text),
        replication=facts.get("replicates").optional(read_replication),
        bootstrap_size=facts.get("replications", Specification.bootstrap_size).whole(),
        seed=facts.get("seed", Specification.seed).whole(),
        sample=facts.get("sample").optional(_read_sample),
        **{name: facts[name].optional(Entry.text) for name in _TEXT_OPTIONS},
    )


def _read_reading(facts: Entry) -> ReadOptions:
    sheet = facts.get("sheet")
    return ReadOptions(
        sheet=sheet.value if isinstance(sheet.value, str) else sheet.optional(Entry.whole),
        encoding=facts.get("encoding").optional(Entry.text),
        separator=facts.get("separator").optional(Entry.text),
        decimal=facts.get("decimal").optional(Entry.text),
        missing=facts.get("missing").optional(Entry.texts),
        header_row=facts.get("header_row").optional(Entry.whole),
        skip_rows=facts.get("skip_rows").optional(Entry.whole),
        skip_footer=facts.get("skip_footer").optional(Entry.whole),
    )


def _row_counts_facts(row_counts: RowCounts) -> Facts:
    return {
        "read": row_counts.read,
        "used": row_counts.used,
        "outside_subset": row_counts.outside_subset,
        "incomplete": row_counts.incomplete,
        "weight": row_counts.weight,
        "missing": row_counts.missing,
        "variable_labels": row_counts.variable_labels,
        "notes": row_counts.notes,
        "uninformative": row_counts.uninformative,
    }


def _read_row_counts(facts: Entry) -> RowCounts:
    return RowCounts(
        read=facts["read"].whole(),
        used=facts["used"].whole(),
        outside_subset=facts["outside_subset"].whole(),
        incomplete=facts["incomplete"].whole(),
        weight=facts["weight"].number(),
        missing=facts["missing"].by_key(Entry.whole),
        variable_labels=facts["variable_labels"].by_key(Entry.text),
        notes=facts["notes"].texts(),
        uninformative=facts.get("uninformative", {}).by_key(lambda counts: Uninformative(*counts.wholes())),
    )


def _outcome_facts(outcome: Outcome, states: Mapping[str, State]) -> Facts:
    return {
        "variables": [variable_facts(variable, states) for variable in outcome.variables],
        "reading": outcome.kind,
        "labels": outcome.labels,
        "numbers": outcome.numbers,
        "trials": outcome.trials,
        "one_vs_rest": outcome.one_vs_rest,
        "zero_one": outcome.is_zero_one,
    }


def _read_outcome(facts: Entry, states: dict[str, State]) -> Outcome:
    trials = facts["trials"]
    return OUTCOMES[facts["reading"].text()](
        variables=tuple(read_variable(entry, states) for entry in facts["variables"]),
        labels=facts["labels"].texts(),
        numbers=facts["numbers"].by_key(Entry.number),
        trials=trials.value if isinstance(trials.value, str) else trials.optional(Entry.number),
        one_vs_rest=facts["one_vs_rest"].flag(),
        is_zero_one=facts.get("zero_one", False).flag(),
    )
