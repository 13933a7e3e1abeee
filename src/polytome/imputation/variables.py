"""The columns that take part in an imputation: which they are, and each as numbers or as codes of categories."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from polytome.arrays import Array, Floats, Ints
from polytome.data.checks import FEW_LEVELS, NoAnswers, no_answers, recode_and_check
from polytome.data.columns import Categorical, Column, DataTable, Numeric, label_of
from polytome.data.distinct import distinct_values
from polytome.data.missing_codes import means_no_answer
from polytome.data.recode import Recode
from polytome.data.unlabelled_codes import Span
from polytome.design.replication import numbered_series
from polytome.design.sample import refuse_rows
from polytome.errors import DataError, LimitError, OptionError, listing, warn

MOST_CATEGORIES = 60
"""Enough for the states of a country. Text with more is taken for identifiers or free text, unless the user says."""
MOST_FEATURES = 1_000
"""Each chain holds this many numbers for every row, and every regression uses nearly all of them."""
# A code in `missing` takes a few row numbers with it.
_NEARLY_ALL = 0.9
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|serial|seqn|caseid|index))$|[a-z](ID|Id)$")
# Unlike an index or a key, these name people, households or schools even where their values repeat.
_UNIT_NAME = re.compile(
    r"(?i:(^|[\W_]|hh|house(hold)?|fam(ily)?|sch(ool)?|person|cluster)id|^serial(no)?)$|[a-z](ID|Id)$"
)
_WEIGHT_NAME = re.compile(r"wt|wgt|weight|rep|fstr|brr|jk")
# A longer numbered series of weights with no gaps is no panel of body weights.
_FEWEST_REPLICATES = 15


class Method(Enum):
    MATCHING = "predictive mean matching"
    BINARY = "binary logit"
    MULTINOMIAL = "multinomial logit"
    ORDERED = "ordered logit"


@dataclass(frozen=True, eq=False)
class Variable:
    """A column. An imputed value is always one that was observed, so it is known by a row that has it: its donor."""

    name: str
    method: Method
    values: Array
    """Numbers, or codes into `labels`. Those of the gaps mean nothing."""
    observed: Ints
    gaps: Ints
    labels: tuple[str, ...] = ()
    """The categories that occur, in their order."""

    @cached_property
    def shares(self) -> Floats:
        """Of each category, among the observed values."""
        return np.bincount(self.values[self.observed], minlength=len(self.labels)) / len(self.observed)

    @cached_property
    def examples(self) -> Ints:
        """A row that has each category."""
        return self.observed[np.unique(self.values[self.observed], return_index=True)[1]]

    @property
    def width(self) -> int:
        """The number of its features."""
        return len(self.labels) - 1 if self.labels else 1

    def features(self, rows: Ints) -> Floats:
        """(width, rows): standardised numbers, or centred indicators of all categories but the commonest."""
        if not self.labels:
            centre, spread = self._moments
            return ((self.values[rows] - centre) / spread)[None]
        others = np.delete(np.arange(len(self.labels)), self.shares.argmax())
        return (self.values[rows] == others[:, None]) - self.shares[others, None]

    @cached_property
    def _moments(self) -> tuple[float, float]:
        seen = self.values[self.observed]
        # Squares of very large or very small numbers would leave the range of a float.
        size = np.abs(seen).max()
        return size * (seen / size).mean(), size * (seen / size).std()


def variables_of(
    table: DataTable,
    named: Collection[str],
    categories: Collection[str],
    order: Mapping[str, Sequence[str]],
    recode: Recode,
) -> list[Variable]:
    """The table's columns, less those that name rows or hold free text. `named` are those that the user asked for."""
    variables, unsuitable = [], {}
    replicates = _replicate_weights(table, [*named, *categories, *order])
    for name, column in table.columns.items():
        if name in replicates:
            continue
        on_purpose = name in categories or name in order
        if not on_purpose and (reason := _why_unsuitable(name, column, name in named)):
            unsuitable[name] = reason
            continue
        _check(table, name, on_purpose, recode.get(name, {}))
        variables.append(_variable(name, column, on_purpose, order.get(name)))
    for name in unsuitable.keys() & named:
        raise DataError(
            f"{name!r} has {unsuitable[name]}, so it looks like an identifier, a date or free text. Leave it out or, "
            f"if these are categories, give categories={[name]!r}."
        )
    if unsuitable:
        found = ", ".join(f"{name!r} ({reason})" for name, reason in unsuitable.items())
        warn(
            f"These columns look like identifiers, dates or free text, so they are copied as they are and "
            f"predict nothing: {found}. Name any that holds categories in `categories`, and the others in `omit`."
        )
    if replicates:
        warn(
            f"These {len(replicates):,} columns look like replicate weights, so they are copied as they are and "
            f"predict nothing: {listing(replicates, 3)}. Name any that should in `predictors`, or the others in "
            "`omit`."
        )
    _check_width(variables)
    return variables


def _replicate_weights(table: DataTable, named: Collection[str]) -> list[str]:
    """They say nothing that the full weight does not, and their number would drown the other predictors."""
    complete = [name for name, own in table.columns.items() if isinstance(own, Numeric) and own.missing() is None]
    found: list[str] = []
    for pattern, names in numbered_series(complete).items():
        if len(names) >= _FEWEST_REPLICATES and _WEIGHT_NAME.search(pattern):
            found += [name for name in names if name not in named]
    return found


def _why_unsuitable(name: str, column: Column, is_named: bool) -> str | None:
    if isinstance(column, Numeric):
        if is_named:
            return None
        if _numbers_rows(name, column):
            return "a whole number of its own in each row"
        return "whole numbers that name units" if _numbers_units(name, column) else None
    seen = column.codes[column.codes >= 0]
    count = np.count_nonzero(np.bincount(seen))
    mostly_distinct = column.kind == "text" and count > max(len(seen) / 2, FEW_LEVELS / 4)
    return f"{count:,} different values" if count > MOST_CATEGORIES or mostly_distinct else None


def _numbers_rows(name: str, column: Numeric) -> bool:
    """Whether distinct whole numbers run without a break, or have the name of an identifier."""
    values = column.values[np.isfinite(column.values)]
    if len(values) <= FEW_LEVELS:
        return False
    is_run = float(values.max()) - float(values.min()) < len(column) and len(values) > _NEARLY_ALL * len(column)
    if not (is_run or _IDENTIFIER_NAME.search(name)):
        return False
    return bool((values == np.rint(values)).all()) and len(np.unique(values)) == len(values)


def _numbers_units(name: str, column: Numeric) -> bool:
    """A gap in such a column must stay, or its row would join another household or school."""
    if not _UNIT_NAME.search(name):
        return False
    values = np.unique(column.values[np.isfinite(column.values)])
    return len(values) > MOST_CATEGORIES and bool((values == np.rint(values)).all())


def _check(table: DataTable, name: str, on_purpose: bool, changes: Mapping[object, object]) -> None:
    """Refuse what a fit would refuse, since an imputation would spread it to the other columns."""
    column = table[name]
    try:
        recode_and_check(DataTable({name: column}, table.rows), factors=[name] if on_purpose else [])
    except DataError as error:
        # Its advice is in the terms of a formula.
        message = str(error).replace(f"write C({name})", f"give categories={[name]!r}")
        raise DataError(message.replace(", or list both in levels to keep them apart", "")) from None
    if isinstance(column, Categorical):
        worded = NoAnswers(name, tuple(filter(means_no_answer, column.labels)), {}).without(changes.values(), column)
        if (found := no_answers(table, name, changes) or worded) and found.rows(column).any():
            warn(f"{name!r} has {listing(found.labels)}, which is taken for an answer and not a gap. {found.remedy}.")
    else:
        refuse_rows(table, name, np.isinf(column.values), "Correct it, or make it missing.")
        if not on_purpose and (warning := Span.of(column, None, changes.values()).warning(name)):
            warn(warning)


def _variable(name: str, column: Column, on_purpose: bool, order: Sequence[str] | None) -> Variable:
    is_gap = column.missing()
    if is_gap is None:
        is_gap = np.zeros(len(column), bool)
    if is_gap.all():
        raise DataError(
            f"{name!r} has no observed value, so nothing can be learnt about it. Leave it out with omit={[name]!r}."
        )
    observed, gaps = np.flatnonzero(~is_gap), np.flatnonzero(is_gap)
    if isinstance(column, Numeric):
        numbers = column.values.astype(np.float64)
        seen = numbers[observed]
        if not on_purpose and ((seen > seen.min()) & (seen < seen.max())).any():
            return Variable(name, Method.MATCHING, numbers, observed, gaps)
        codes, distinct = distinct_values(column.values)
        column = Categorical(codes, tuple(map(label_of, distinct)), "number")
    present = [column.labels[code] for code in np.flatnonzero(np.bincount(column.codes[observed]))]
    labels = present if order is None else _in_order(name, present, order)
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([places.get(label, -1) for label in column.labels])[column.codes]
    method = Method.ORDERED if order is not None or column.kind == "ordered" else Method.MULTINOMIAL
    return Variable(name, Method.BINARY if len(labels) <= 2 else method, codes, observed, gaps, tuple(labels))


def _in_order(name: str, present: Sequence[str], order: Sequence[str]) -> list[str]:
    if left_out := [label for label in present if label not in order]:
        raise OptionError(
            f"`order` leaves out {listing(left_out)} of {name!r}. List every category, or make it missing with "
            "`recode`.",
            "order",
        )
    return [label for label in order if label in present]


def _check_width(variables: Sequence[Variable]) -> None:
    if (count := sum(variable.width for variable in variables)) > MOST_FEATURES:
        widest = max(variables, key=lambda variable: variable.width)
        raise LimitError(
            f"The columns make {count:,} predictors, counting each category, and the limit is {MOST_FEATURES:,}. "
            f"{widest.name!r} makes the most, {widest.width:,}. Choose `columns` and `predictors`."
        )
