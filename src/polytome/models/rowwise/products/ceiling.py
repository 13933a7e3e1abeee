"""The climb of a family whose predictor has a ceiling, as the logarithm of a probability has at zero."""

from dataclasses import replace

import numpy as np

from polytome.chunks.base import Chunks
from polytome.data.columns import label_of
from polytome.data.names import in_expression
from polytome.engine.likelihood import Chunk
from polytome.engine.maximise import maximise
from polytome.engine.optimum import Optimum
from polytome.errors import ConvergenceError
from polytome.models.fitted import Sample
from polytome.models.rowwise.structure import RowStructure

_DESIGN = ("weights", "weight_type", "cluster", "strata", "fpc", "single_psu")
_KEPT_OPTIONS = ("subset", "reference", "levels", "recode", "offset", "imputation", *_DESIGN)


def maximise_below_ceiling(model: RowStructure, sample: Sample) -> Optimum:
    """The maximum, if every row is below the ceiling there. On the boundary no usual error or test is valid."""
    start, pilot = sample.start, sample.pilot
    for family, exact_below in model.family.softened():
        try:
            optimum = maximise(replace(model, family=family).likelihood, sample.compact, start, pilot)
        except ConvergenceError as error:
            # Only rows without the event give information, and too few of them leave a ridge that ends at the ceiling.
            raise _on_boundary(model) from error
        # A concave function's maximum is that of any other that agrees with it nearby.
        if _highest_predictor(model, optimum, sample.compact) < exact_below:
            return optimum
        if optimum.limit is None:
            start, pilot = optimum.theta, None
    raise _on_boundary(model)


def _highest_predictor(model: RowStructure, optimum: Optimum, chunks: Chunks[Chunk]) -> float:
    likelihood = model.likelihood
    prepared = likelihood.prepare(optimum.theta)

    def highest(chunk: Chunk) -> float:
        return float(likelihood.predictors(prepared, optimum.marked(likelihood, chunk)).max(initial=-np.inf))

    return chunks.reduce(highest, max)


def _on_boundary(model: RowStructure) -> ConvergenceError:
    return ConvergenceError(
        "The log link's maximum is on the boundary: some rows get a probability of one, so it has no valid standard "
        f"errors. The robust Poisson gives risk ratios without that limit: {_robust_poisson(model)}"
    )


def _robust_poisson(model: RowStructure) -> str:
    """The call that fits Zou's (2004) modified Poisson regression to the same rows and terms."""
    spec, outcome = model.specification, model.outcome
    left, right = map(str.strip, spec.formula.split("~", 1))
    (variable,) = outcome.variables
    if outcome.event is not None and not variable.is_condition:
        is_number = label_of(outcome.numbers.get(outcome.event)) == outcome.event
        name = variable.column or variable.factor_column
        if name is not None:
            left = in_expression(name)
        left = f"I({left} == {outcome.event if is_number else repr(outcome.event)})"
    options = {name: value for name in _KEPT_OPTIONS if (value := getattr(spec, name))}
    if spec.second_cluster:
        options["cluster"] = spec.cluster_columns
    if spec.trials:
        options["exposure"] = spec.trials
    if (replication := spec.replication) is not None:
        options |= {"replicates": list(replication.columns), "replicate_type": replication.kind}
        options |= {"fay": replication.fay, "replicate_scale": replication.scale}
    elif spec.resamples:
        options["vcov"] = spec.vcov
    elif not spec.has_units:
        options["vcov"] = "HC1"
    options = {name: value for name, value in options.items() if value is not None}
    arguments = [repr(f"{left} ~ {right}"), "data", *(f"{name}={value!r}" for name, value in options.items())]
    if spec.sample is not None:
        arguments.append("sample=...")
    return f"pt.poisson({', '.join(arguments)})"
