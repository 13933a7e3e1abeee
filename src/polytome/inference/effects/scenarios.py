"""What `at` and `by` ask for, and the table that averages over those scenarios and groups make."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from polytome.arrays import Floats, Ints
from polytome.data.columns import Column, label_of
from polytome.errors import LimitError, OptionError
from polytome.inference.effects.population import NewData, Population, Rows, population
from polytome.inference.effects.quantities import wald_columns
from polytome.inference.effects.variables import Variable, predictor_columns, predictor_named
from polytome.inference.intervals import tidy
from polytome.models.base import Model
from polytome.models.fitted import Combinations, Fitted
from polytome.models.rowwise.model import RowModel

At = Mapping[str, Any] | str | None
Names = str | Iterable[str] | None
Intervals = Callable[[Floats, Floats, float | None, float], dict[str, Floats]]

MOST_SCENARIOS = 10_000
_MOST_NUMBERS = 200_000_000
_MEANS = ("mean", "means")
_OTHERS = "."


def name_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


@dataclass(frozen=True)
class Scenarios:
    fitted: Fitted[RowModel]
    population: Population
    """What is averaged: the rows, or each group's means."""
    observed: Population
    variables: Mapping[str, Variable]
    names: tuple[str, ...]
    """The columns that are set."""
    grid: list[tuple[str | float, ...]]

    def settings(self, values: Sequence[str | float]) -> dict[str, Column]:
        return {name: self.variables[name].column([value]) for name, value in zip(self.names, values, strict=True)}

    def check_size(self, count: int) -> None:
        """Refuse `count` estimates in each scenario and group, if their gradients would be too large to hold."""
        _check_size(len(self.grid) * len(self.population.groups) * count, 1 + len(self.fitted.estimate.theta))

    def average(
        self, sums: Callable[[Rows], Floats], count: int, block_rows: int, sort_by: Callable[[Rows], Ints] | None = None
    ) -> Floats:
        """Means of `count` values with their gradients: (scenarios x groups, count, 1 + parameters)."""
        cells, width = len(self.grid) * len(self.population.groups), 1 + len(self.fitted.estimate.theta)
        self.check_size(count)
        settings = [self.settings(values) for values in self.grid]

        def all_sums(rows: Rows) -> Floats:
            return np.array([sums(rows.set(columns)) for columns in settings])

        order = None if sort_by is None else lambda rows: sort_by(rows.set(settings[0]))
        with np.errstate(all="ignore"):
            return self.population.average(all_sums, block_rows, order).swapaxes(0, 1).reshape(cells, count, width)

    def table(
        self, means: Floats, labels: Mapping[str, list[str | None]], level: float, intervals: Intervals, pairwise: bool
    ) -> Any:
        """A row for each scenario, group and label or, with `pairwise`, for each difference between two."""
        cells = [(*values, *group) for values in self.grid for group in self.population.groups]
        count, extra = means.shape[1], {}
        if pairwise:
            if len(cells) < 2:
                raise OptionError("pairwise=True compares groups or values, so it needs `by`, or a list in `at`.")
            _check_size(len(cells) * (len(cells) - 1) // 2 * count, means.shape[2])
            earlier, later = np.triu_indices(len(cells), 1)
            varying = [index for index, values in enumerate(zip(*cells, strict=True)) if len(set(values)) > 1]
            texts = [", ".join(label_of(cell[index]) for index in varying) for cell in cells]
            extra = {"versus": [texts[cell] for cell in earlier for _ in range(count)]}
            with np.errstate(invalid="ignore"):
                means, cells, intervals = means[later] - means[earlier], [cells[cell] for cell in later], wald_columns
        numbers = intervals(*delta_method(self.fitted, means.reshape(-1, means.shape[2])), level)
        columns: dict[str, Any] = {**extra, **{name: values * len(cells) for name, values in labels.items()}, **numbers}
        by, front = self.population.by, {}
        named = [*(("at", name) for name in self.names), *(("by", name) for name in by)]
        for (option, name), values in zip(named, zip(*cells, strict=True), strict=True):
            heading = f"at_{name}" if option == "at" and name in by else name
            while heading in columns or heading in front:
                heading = f"{option}_{heading}"
            spread = [value for value in values for _ in range(count)]
            front[heading] = (
                list(map(label_of, spread)) if any(isinstance(v, str) for v in values) else np.array(spread)
            )
        frame = tidy({**front, **columns})
        headings = list(front)
        frame.attrs = {
            "model": self.fitted.model.title,
            "outcome": self.fitted.model.outcome.name,
            "nobs": round(self.fitted.nobs),
            "level": level,
            "df": self.fitted.variance.df,
            "variable_labels": dict(self.fitted.labels),
            "at": headings[: len(self.names)],
            "by": headings[len(self.names) :],
            "at_means": self.population.at_means,
        }
        variance = self.fitted.variance
        lacks_error = np.isfinite(numbers["estimate"]) & np.isnan(numbers["std_error"])
        if variance.unestimable is not None and lacks_error.any():
            frame.attrs["note"] = variance.why_unestimable
        elif variance.why_no_tests:
            frame.attrs["note"] = variance.why_no_tests
        return frame


def _check_size(rows: int, width: int) -> None:
    if rows * width > _MOST_NUMBERS:
        raise LimitError(
            f"That would be {rows:,} estimates on {width - 1:,} parameters, and the limit on their product is "
            f"{_MOST_NUMBERS:,}. Ask for fewer variables, values or groups at a time."
        )


def delta_method(fitted: Fitted[Model], means: Floats) -> Combinations:
    """Values and errors from rows that hold a value and then its gradient."""
    values, gradients = means[:, 0].copy(), means[:, 1:]
    with np.errstate(all="ignore"):
        errors, df = fitted.variance.of_forms(gradients, averages=True)
        if fitted.estimate.limit is not None:
            # What still changes along a direction of separation has no value in the limit.
            generic = fitted.estimate.limit.generic_direction
            values[np.abs(gradients @ generic) > 1e-7 * np.abs(gradients).sum(axis=1) * np.abs(generic).max()] = np.nan
    errors[~np.isfinite(values)] = np.nan
    return Combinations(values, errors, df)


def scenarios(fitted: Fitted[RowModel], data: NewData | None, at: At, by: Names, level: float) -> Scenarios:
    model, columns = fitted.model, predictor_columns(fitted.model)
    asked, at_means = _read_at(model, at)
    averaged = [name for name, values in asked.items() if any(_is_mean(value) for value in values)]
    levels = {name: Variable(name, model).levels for name in averaged}
    averaged = [name for name in averaged if not set(_MEANS) & set(levels[name])]
    observed = population(fitted, data, name_list(by), set(asked).difference(averaged))
    examples = observed.tables if fitted.sample is None else fitted.sample.tables
    templates = next(examples.results(lambda table: table.take(np.zeros(0, np.intp)).columns))
    # A model file gives the fit's own categories. One of version 1 does not, and takes those of the data.
    own_rows = examples if fitted.sample is not None or model.schema.codings.verbatim else None
    variables = {name: Variable(name, model, templates.get(name), own_rows) for name in columns}

    def read(name: str, value: object) -> str | float:
        if name not in averaged or not _is_mean(value):
            found = variables[name].value(value, "at")
            whole = isinstance(value, Integral) and isinstance(found, float) and abs(found) < 2**53
            return int(found) if whole else found
        if variables[name].levels:
            raise OptionError(
                f"{name!r} is a factor, so name one of its levels. To put every column that `at` does not set at its "
                "mean or shares, add '.': 'means'."
            )
        return observed.moments(name)[0]

    grid = list(product(*([read(name, value) for value in values] for name, values in asked.items())))
    free = [name for name in columns if name not in asked]
    rows = observed.means([variables[name] for name in free]) if at_means else observed.collapsed(free)
    return Scenarios(fitted, rows, observed, variables, tuple(asked), grid)


def _is_mean(value: object) -> bool:
    return isinstance(value, str) and value in _MEANS


def _read_at(model: RowModel, at: At) -> tuple[dict[str, list[Any]], bool]:
    """The values asked for in each column, and whether the other columns are at their means."""
    if not isinstance(at, Mapping):
        return {}, at is not None
    asked: dict[str, list[Any]] = {}
    for key, values in at.items():
        if key == _OTHERS and _is_mean(values):
            continue
        name = predictor_named(model, key, "at", predictor_columns(model))
        if name in asked:
            raise OptionError(f"at names {name!r} twice. Give its values in one list.")
        several = isinstance(values, Iterable) and not isinstance(values, str) and getattr(values, "ndim", None) != 0
        asked[name] = (
            [value for value, _ in zip(values, range(MOST_SCENARIOS + 1), strict=False)] if several else [values]
        )
        if not asked[name]:
            raise OptionError(f"at gives no values for {name!r}. Give one or more, or leave it out.")
    if prod(map(len, asked.values())) > MOST_SCENARIOS:
        raise LimitError(
            f"at makes over {MOST_SCENARIOS:,} combinations, which is the limit. Give fewer, or pass them as data."
        )
    return asked, _is_mean(at.get(_OTHERS))
