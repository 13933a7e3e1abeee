"""Any frame of estimates or tests as the titled table that it prints as."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from polytome.data.columns import label_of
from polytome.inference.intervals import NUMBER_COLUMNS
from polytome.report.tables.from_frame import frame_table
from polytome.report.tables.grid import heading
from polytome.report.tables.numbers import percent
from polytome.report.tables.table import Table

_HEADINGS = {
    "adjusted_p_value": "Adjusted p",
    "df_denominator": "Denominator df",
    "loglik_smaller": "Smaller model's log-likelihood",
    "loglik_larger": "Larger model's log-likelihood",
    "change_error": "Its std. error",
    "loglik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "smallest_share": "Smallest share",
}
_CAPITALISED = (
    *(
        "alternative",
        "base",
        "baseline",
        "change",
        "combination",
        "first",
        "group",
        "scale",
        "hypothesis",
        "interval",
        "max_change",
    ),
    *("class", "classes", "entropy", "parameters", "quantile", "reached", "starts"),
    *("mean_change", "method", "replications", "row", "second", "sensitivity", "separated", "specificity", "threshold"),
)
_METHODS = {
    "lr": "likelihood ratio",
    "wald": "Wald",
    "brant": "Brant",
    "hausman": "Hausman and McFadden",
    "small-hsiao": "Small and Hsiao",
}
# A list of every factor's reference level would be longer than a reader wants.
_MOST_REFERENCES = 12


def is_result(frame: pd.DataFrame) -> bool:
    """Whether it still has a result's shape, as it does not after `pivot` or `describe`."""
    names = frame.columns
    has_shape = names.nlevels == 1 and names.is_unique and frame.index.dtype.kind in "iu" and not frame.empty
    numbers = [name for name in (*NUMBER_COLUMNS, "sensitivity", "bic") if name in names]
    return has_shape and bool(numbers) and all(frame[name].dtype.kind in "iuf" for name in numbers)


def result_table(frame: pd.DataFrame, digits: int | None = None, most_rows: int | None = None) -> Table:
    """Of more than `most_rows` rows, the first and the last are shown."""
    about, count = frame.attrs, len(frame)
    left_out = 0 if most_rows is None else max(count - max(most_rows, 2), 0)
    gap = (count - left_out) // 2
    if left_out:
        frame = frame.iloc[[*range(gap), *range(gap + left_out, count)]]
    keys = [name for name in about.get("keys", ()) if name in frame]
    table = frame_table(
        _shown_columns(frame, keys),
        about.get("title", ""),
        list(_notes(frame, keys)),
        digits=digits,
        headings=_headings(frame),
    )
    rows = table.rows
    if left_out:
        rows = (*rows[:gap], heading(f"... {left_out:,} more rows ...", len(table.numeric)), *rows[gap:])
    return replace(table, rows=rows, facts=tuple(_facts(frame)))


def _shown_columns(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    hidden = []
    if frame.attrs.get("null", 0.0) is None and "estimate" in frame:
        # That a probability or a mean is not zero is no news.
        hidden += ["statistic", "p_value"]
    elif "estimate" in frame and ("p_adjusted" in frame or "df" in frame):
        # It follows from the estimate and its error, and makes room for the further columns.
        hidden.append("statistic")
    if _is_test(frame):
        hidden += ["note", "method"] if _one_method(frame) else ["note"]
    if "variable" in keys and "kind" in keys and (frame["kind"] == "ratio").all():
        hidden.append("kind")
    shown = pd.DataFrame(frame).drop(columns=hidden, errors="ignore")
    shown = shown.rename(columns={"p_adjusted": "adjusted_p_value"})
    for name in keys:
        if name in shown and shown[name].dtype.kind in "iuf":
            # Values of `at` name the rows, so they are labels and not results.
            shown[name] = shown[name].astype(object)
    return shown


def _is_test(frame: pd.DataFrame) -> bool:
    """A table of estimates may have a column of the data that is called "note" or "method"."""
    return "estimate" not in frame and "p_value" in frame and not {"note", "method"} & set(frame.attrs.get("keys", ()))


def _one_method(frame: pd.DataFrame) -> bool:
    return "method" in frame and frame["method"].nunique() == 1


def _headings(frame: pd.DataFrame) -> dict[str, str]:
    about = frame.attrs
    headings = {name: name.replace("_", " ").capitalize() for name in _CAPITALISED} | _HEADINGS
    if "level" in about:
        headings |= {"conf_low": f"{percent(about['level'])} lower", "conf_high": f"{percent(about['level'])} upper"}
    if "df_denominator" in frame and frame["df_denominator"].notna().all():
        headings["statistic"] = "F"
    return headings | {name: name for name in (*about.get("at", ()), *about.get("by", ()))}


def _facts(frame: pd.DataFrame) -> Iterator[tuple[str, str]]:
    about = frame.attrs
    if "model" in about:
        yield "Model", about["model"]
    if words := about.get("quantity_in_words"):
        if words == "probability":
            yield "Outcome", about.get("variable_labels", {}).get(about["outcome"]) or about["outcome"]
        yield "Predicted", words
    if _is_test(frame) and _one_method(frame):
        method = str(frame["method"].dropna().iloc[0])
        name = _METHODS.get(method, method)
        if not about.get("title", "").casefold().replace("-", " ").startswith(name.casefold()):
            yield "Method", name


def _notes(frame: pd.DataFrame, keys: list[str]) -> Iterator[str]:
    about = frame.attrs
    if "variable" in frame and "level" in frame:
        yield from _reference_note(frame)
        if quartiles := about.get("quartiles"):
            ranges = (f"{name} {low:.6g} to {high:.6g}" for name, (low, high) in quartiles.items())
            yield f"Quartiles: {'; '.join(ranges)}."
    if about.get("null") == 1 and "range" in about and "p_value" in frame:
        yield "Intervals are found on the log scale, and each test is of a ratio of 1."
    if "note" in about:
        yield about["note"]
    if "adjustment" in about and "p_adjusted" in frame:
        yield about["adjustment"]
    if _is_test(frame) and "note" in frame:
        yield from _row_notes(frame, keys)


def _reference_note(frame: pd.DataFrame) -> Iterator[str]:
    levels = dict(zip(frame["variable"], map(str, frame["level"]), strict=True))
    references = [
        f"{name} = {first}"
        for name, first in frame.attrs.get("references", {}).items()
        if name in levels and not levels[name].startswith(f"{first} to ")
    ]
    if 0 < len(references) <= _MOST_REFERENCES:
        yield f"Levels are compared with {'; '.join(references)}."


def _row_notes(frame: pd.DataFrame, keys: list[str]) -> Iterator[str]:
    """Sentences are too wide for a column. One that holds for only some rows says which."""
    for note in dict.fromkeys(filter(None, frame["note"].dropna())):
        rows = frame[frame["note"] == note]
        if len(rows) == len(frame) or not keys:
            yield note
        else:
            names = (" / ".join(label_of(label) for label in row if pd.notna(label)) for row in rows[keys].to_numpy())
            yield f"{', '.join(names)}: {note}"
