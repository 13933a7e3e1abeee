"""The option `per`: estimates for a step of several units, such as 10 years."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polytome.design.numbering import INTERCEPT
from polytome.errors import OptionError, suggestion
from polytome.report.estimates.base import EstimateRow, Estimates, Line
from polytome.report.labels import Namer
from polytome.report.readable import with_step

_STEP = re.compile(r"\s*(\d{1,3}(?:,\d{3})+|\d*\.?\d+)(?:\s+(\D.*))?")


class Step(NamedTuple):
    size: float
    unit: str = ""


def steps_of(per: Mapping[str, float | str], models: Sequence[Estimates]) -> dict[str, Step]:
    lines = (line for model in models for column in model.columns.values() for line in column if not line.ancillary)
    numeric = dict.fromkeys(piece.variable for line in lines for piece in line.pieces if piece.name == piece.variable)
    numeric.pop(INTERCEPT, None)
    steps = {}
    for name, given in per.items():
        if name not in numeric:
            raise OptionError(f"`per` names {name!r}, which is not a numeric term. {suggestion(name, numeric)}", "per")
        steps[name] = _read_step(name, given) if isinstance(given, str) else Step(given)
    return steps


def _read_step(name: str, text: str) -> Step:
    found = _STEP.fullmatch(text)
    if found is None or not 0 < (size := float(found[1].replace(",", ""))) < math.inf:
        raise OptionError(f"`per` gives {name!r} the step {text!r}. Give a number above 0, or '10 years'.", "per")
    return Step(size, found[2] or "")


def with_steps(namer: Namer, steps: Mapping[str, Step]) -> Namer:
    """A variable called "Age (years)" becomes "Age, per 10 years"."""
    names = {
        name: with_step(namer.variable(name), f"+{size:,.10g} {unit}".strip()) for name, (size, unit) in steps.items()
    }
    return replace(namer, per_step=names)


def per_step(model: Estimates, steps: Mapping[str, Step]) -> Estimates:
    def scaled(line: Line, entry: EstimateRow) -> EstimateRow:
        sizes = [steps[piece.name].size for piece in line.pieces if piece.name in steps]
        if line.ancillary or not sizes:
            return entry
        if line in model.not_per_unit:
            raise OptionError(
                f"The estimate for {line.name!r} in {model.title!r} is not a slope, so `per` cannot scale it. For "
                "marginal effects, give the step in `change`. For a fit, divide the column by it.",
                "per",
            )
        return _power(entry, math.prod(sizes)) if model.ratio else _multiple(entry, math.prod(sizes))

    columns = {
        heading: {line: scaled(line, entry) for line, entry in entries.items()}
        for heading, entries in model.columns.items()
    }
    return replace(model, columns=columns)


def _multiple(entry: EstimateRow, size: float) -> EstimateRow:
    return entry._replace(
        estimate=entry.estimate * size,
        std_error=entry.std_error * size,
        conf_low=entry.conf_low * size,
        conf_high=entry.conf_high * size,
    )


def _power(entry: EstimateRow, size: float) -> EstimateRow:
    with np.errstate(all="ignore"):
        estimate, low, high = np.array([entry.estimate, entry.conf_low, entry.conf_high]) ** size
        error = size * estimate * entry.std_error / np.float64(entry.estimate)
    return entry._replace(estimate=estimate, std_error=error, conf_low=low, conf_high=high)
