"""A frame as a Stata file, with its labels. A warning names whatever Stata's rules change."""

import re
from collections.abc import Iterable, Mapping
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polytome.data.convert import BOOLEAN_LABELS, is_text
from polytome.data.distinct import LARGEST_EXACT_FLOAT
from polytome.data.labels import VALUE_LABELS, VARIABLE_LABELS, attribute, without_attrs
from polytome.errors import DataError, LimitError, warn

MOST_VARIABLES = 32_767
_STATA_14 = 118
"""The first version of the format that holds Unicode."""
_LONGEST_NAME = 32
_LONGEST_VARIABLE_LABEL = 80
_VALUE_LABEL_BYTES = 32_000
"""For all the labels of one variable together."""
_LARGEST_CODE = 2_147_483_620
_LARGEST_NUMBER = 8.988e307
"""Larger doubles are Stata's missing values."""
_FIRST_YEAR, _LAST_YEAR = 1678, 2250
"""Those that every supported pandas can write."""
_RESERVED = re.compile(
    r"_all|_b|_coef|_cons|_n|_N|_pi|_pred|_r_.*|_rc|_se|_skip|byte|double|float|if|in|int|long|str\d+|strL|using|with|"
    # Mata's words, which pandas would rename without their labels.
    "aggregate|array|boolean|break|case|catch|class|colvector|complex|const|continue|default|delegate|delete|do|else|"
    "eltypedef|end|enum|explicit|export|external|for|friend|function|global|goto|inline|local|NULL|pragma|protected|"
    "quad|rowvector|short|typedef|typename|virtual"
)
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,8}")
_NOT_IN_NAMES = re.compile(r"[^\w]|[\x80-\xbf]")


class _Variable(NamedTuple):
    values: pd.Series
    value_labels: dict[float, str] | None = None
    date_format: str | None = None


def write_stata(frame: pd.DataFrame, stream: IO[bytes]) -> None:
    """Write the frame, with the variable labels and value labels in its `attrs`, for Stata 14 or later."""
    if frame.shape[1] > MOST_VARIABLES:
        raise LimitError(f"A Stata file holds {MOST_VARIABLES:,} variables, not {frame.shape[1]:,}. Write .parquet.")
    originals = list(map(str, frame.columns))
    names = _stata_names(originals)
    variables, variable_labels = {}, {}
    for name, original, (_, values) in zip(names, originals, without_attrs(frame).items(), strict=True):
        value_labels = dict(attribute(frame.attrs, VALUE_LABELS, original) or ())
        variables[name] = _variable(original, values, value_labels)
        label = attribute(frame.attrs, VARIABLE_LABELS, original)
        if label or name != original:
            variable_labels[name] = _variable_label(original, label or original)
    renamed = [f"{old!r} to {new}" for old, new in zip(originals, names, strict=True) if old != new]
    if renamed:
        warn(f"These columns were renamed to suit Stata: {', '.join(renamed)}.")
    pd.DataFrame({name: variable.values for name, variable in variables.items()}).to_stata(
        stream,
        version=_STATA_14,
        write_index=False,
        variable_labels=variable_labels,
        value_labels={name: variable.value_labels for name, variable in variables.items() if variable.value_labels},
        convert_dates={name: variable.date_format for name, variable in variables.items() if variable.date_format},
    )


def _stata_names(originals: list[str]) -> list[str]:
    """Distinct legal names. A name that is legal already is kept, by the first column that has it."""
    legal = list(map(_legal_name, originals))
    spoken_for = {name for name, original in zip(legal, originals, strict=True) if name == original}
    names: dict[str, None] = {}
    for stem, original in zip(legal, originals, strict=True):
        name, number = stem, 1
        while name in names or (name != original and name in spoken_for):
            number += 1
            suffix = f"_{number}"
            name = stem[: _LONGEST_NAME - len(suffix)] + suffix
        names[name] = None
    return list(names)


def _legal_name(name: str) -> str:
    if _NOT_IN_NAMES.search(name):
        name = "_".join(filter(None, _NOT_IN_NAMES.split(name)))
    if not name or name[0].isdigit() or _RESERVED.fullmatch(name):
        name = f"v_{name}"
    return name[:_LONGEST_NAME]


def _variable_label(name: str, label: str) -> str:
    if len(label) > _LONGEST_VARIABLE_LABEL:
        warn(f"The label of {name!r} was cut to Stata's {_LONGEST_VARIABLE_LABEL} characters.")
    return label[:_LONGEST_VARIABLE_LABEL]


def _variable(name: str, column: pd.Series, value_labels: Mapping[float, str]) -> _Variable:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _categories(name, column, value_labels)
    values = pa.array(column, from_pandas=True)
    kind = values.type
    if is_text(kind) or pa.types.is_time(kind):
        return _text(name, values)
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return _dates(name, values)
    if pa.types.is_duration(kind):
        warn(f"Stata has no durations, so {name!r} was written in seconds.")
        return _Variable(pd.Series(column.dt.total_seconds().to_numpy()))
    if pa.types.is_decimal(kind):
        return _numbers(name, values.cast(pa.string()).cast(pa.float64()), value_labels)
    if pa.types.is_primitive(kind) or pa.types.is_null(kind):
        return _numbers(name, values, value_labels)
    raise DataError(f"Stata cannot hold {name!r}, whose values are of type {kind}. Write a .parquet file.")


def _text(name: str, values: pa.Array) -> _Variable:
    """Stata's missing text is the empty one."""
    texts = values.cast(pa.large_string()).fill_null("")
    if pc.any(pc.match_substring(texts, "\0")).as_py():
        warn(f"Stata ends a text at a null character, so those in {name!r} were written as spaces.")
        texts = pc.replace_substring(texts, "\0", " ")
    return _Variable(pd.Series(texts.to_numpy(zero_copy_only=False), dtype=object))


def _numbers(name: str, values: pa.Array, value_labels: Mapping[float, str]) -> _Variable:
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    sizes = np.abs(numbers)
    if pa.types.is_integer(values.type) and (sizes >= LARGEST_EXACT_FLOAT).any():
        warn(f"{name!r} has more digits than Stata's numbers hold, and was written as text.")
        return _text(name, values)
    if (too_large := sizes > _LARGEST_NUMBER).any():
        warn(f"Stata has no infinity, so {too_large.sum():,} of the values of {name!r} were written as missing.")
        numbers = np.where(too_large, np.nan, numbers)
    elif not pa.types.is_floating(values.type) and (sizes <= _LARGEST_CODE).all():
        numbers = numbers.astype(np.int32)
    if not (_are_codes(value_labels) and _fit(value_labels.values())):
        warn(f"The value labels of {name!r} were left out: Stata labels only whole numbers, and only so many.")
        value_labels = {}
    return _Variable(pd.Series(numbers), {int(code): label for code, label in value_labels.items()})


def _categories(name: str, column: pd.Series, value_labels: Mapping[float, str]) -> _Variable:
    """Labelled numbers: the codes that the labels came with, or else 1, 2, ... in their order."""
    categories = column.cat.categories
    positions = pa.array(column.cat.codes.to_numpy(), mask=column.isna().to_numpy())
    if categories.dtype.kind in "iuf":
        return _numbers(name, pa.array(categories).take(positions), value_labels)
    labels = list(map(str, categories))
    if not value_labels and all(_WHOLE_NUMBER.fullmatch(label) for label in labels):
        # As for the classes of a 0/1 outcome, where the code 1 labelled "0" would mislead.
        return _numbers(name, pa.array(map(int, labels), pa.int64()).take(positions), {})
    if labels == list(BOOLEAN_LABELS):
        value_labels = dict(enumerate(labels))
    if not _fit(labels):
        warn(f"{name!r} has more labels than a Stata variable holds, and was written as text.")
        return _text(name, pa.array(labels).take(positions))
    known = {label: code for code, label in value_labels.items()}
    if known.keys() >= set(labels) and _are_codes(known.values()):
        codes = [int(known[label]) for label in labels]
    else:
        codes = list(range(1, len(labels) + 1))
        if known:
            warn(f"The categories of {name!r} were numbered from 1, since Stata cannot take their own codes.")
    return _numbers(name, pa.array(codes, pa.int32()).take(positions), dict(zip(codes, labels, strict=True)))


def _are_codes(numbers: Iterable[float]) -> bool:
    return all(float(number).is_integer() and abs(number) <= _LARGEST_CODE for number in numbers)


def _fit(labels: Iterable[str]) -> bool:
    """Whether one variable can have all these value labels. Each ends in a null byte."""
    return sum(len(label.encode()) + 1 for label in labels) <= _VALUE_LABEL_BYTES


def _dates(name: str, values: pa.Array) -> _Variable:
    # Without its time zone, for which pyarrow may have no database.
    years = pc.year(values.cast(pa.timestamp("s"), safe=False)).to_numpy(zero_copy_only=False)
    if ((years < _FIRST_YEAR) | (years > _LAST_YEAR)).any():
        warn(f"{name!r} has dates outside the years {_FIRST_YEAR} to {_LAST_YEAR}, and was written as text.")
        return _text(name, values)
    if pa.types.is_date(values.type):
        return _Variable(values.cast(pa.timestamp("ns")).to_pandas(), date_format="td")
    times = values.to_pandas().dt.as_unit("ns")
    if times.dt.tz is not None:
        warn(f"Stata has no time zones, so {name!r} was written as the time in {times.dt.tz}.")
        times = times.dt.tz_localize(None)
    rounded = times.dt.round("ms")
    if not rounded.equals(times):
        warn(f"The times in {name!r} were rounded to Stata's milliseconds.")
    return _Variable(rounded, date_format="tc")
