"""A column's type and its refusals are settled over all chunks, as they are for one small file."""

import re

import numpy as np
import pandas as pd
import pytest
from chunks.cases import assert_same, cut, survey, write_parts
from hypothesis import given, settings
from hypothesis import strategies as st

import polytome as pt
from polytome.data.checks import recode_and_check
from polytome.data.columns import Numeric
from polytome.readers.frames import open_source
from polytome.readers.load import load_chunks

CELLS = [
    "1",
    "2",
    "17",
    "2.5",
    "1,5",
    "1.234",
    "1.234,5",
    "NA",
    "n/a",
    "",
    "None",
    "true",
    "FALSE",
    "EU",
    "AS",
    "a",
    "A",
]


def outcome_of(data, memory, **options):
    """Column x as a model would see it, or the refusal."""
    try:
        tables = list(
            load_chunks(open_source(data), ["x"], memory).results(lambda table: recode_and_check(table, **options))
        )
    except pt.DataError as error:
        return re.sub(r" of '[^']*\.csv'", "", str(error))
    values = []
    for column in (table["x"] for table in tables):
        if isinstance(column, Numeric):
            values += [None if value != value else value for value in column.values.tolist()]
        else:
            values += [None if code < 0 else (column.kind, column.labels[code]) for code in column.codes]
    return values, tables[0].notes


def write_column(path, cells, separator=";"):
    path.write_text("".join(f"{row}{separator}{cell}\n" for row, cell in [("id", "x"), *enumerate(cells)]))
    return path


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    runs=st.lists(st.tuples(st.sampled_from(CELLS), st.integers(1, 6)), min_size=1, max_size=4),
    factors=st.sampled_from([(), ("x",)]),
)
def test_any_cells_are_read_as_in_memory(tmp_path_factory, runs, factors):
    path = write_column(
        tmp_path_factory.getbasetemp() / "cells.csv", [cell for cell, count in runs for _ in range(count)]
    )
    assert outcome_of(path, 1, factors=factors) == outcome_of(path, None, factors=factors)


@pytest.mark.parametrize("last", ["2.5", "oops", "NA", "007", "12345678901234567890"])
def test_one_late_cell_among_many_different_numbers(tmp_path, last):
    path = write_column(tmp_path / "many.csv", [*range(70_000), last], ",")
    streamed, loaded = outcome_of(path, 1), outcome_of(path, None)
    if last.isdecimal():
        assert all("different numbers as text" in message and "row 70,001" in message for message in (streamed, loaded))
    elif last == "oops":
        assert streamed == loaded
        options = {"recode": {"x": {"oops": None}}}
        assert outcome_of(path, 1, **options)[0] == [*range(70_000), None]
    else:
        assert streamed == loaded


@pytest.mark.parametrize("memory", [1, None])
class TestAcrossFiles:
    def test_a_stray_word_is_placed_in_its_file(self, tmp_path, memory):
        frame = survey().astype({"x": object})
        frame.loc[590, "x"] = "unknown"
        write_parts(tmp_path, cut(frame, [200, 400]), "csv")
        with pytest.raises(pt.DataError, match=r"'unknown' in row 191 of '.*part-2\.csv'"):
            pt.binary("event ~ x", tmp_path, memory=memory)
        fit = pt.binary("event ~ x", tmp_path, memory=memory, recode={"x": {"unknown": None}})
        assert_same(fit, pt.binary("event ~ x", survey().drop(590)))

    def test_labels_that_look_like_numbers_in_one_file(self, tmp_path, memory):
        frame = survey().assign(ward=np.repeat(["1", "2", "east", "west", "north", "2"], 100))
        write_parts(tmp_path, cut(frame, [200]), "csv")
        assert_same(pt.binary("event ~ ward", tmp_path, memory=memory), pt.binary("event ~ ward", frame))

    @pytest.mark.parametrize("kind", ["csv", "parquet"])
    def test_labels_that_differ_in_case(self, tmp_path, memory, kind):
        write_parts(tmp_path, cut(survey().assign(sex=["f", "m"] * 250 + ["f", "M"] * 50), [500]), kind)
        with pytest.raises(pt.DataError, match=r"'m' and 'M' \(first in row 2 of '.*part-1\.\w+'\)"):
            pt.binary("event ~ sex", tmp_path, memory=memory)

    def test_a_bad_value_is_placed_in_its_file(self, tmp_path, memory):
        write_parts(tmp_path, cut(survey().assign(count=[*range(599), -1]), [100]))
        with pytest.raises(pt.DataError, match=r"-1 in row 500 of '.*part-1\.parquet'"):
            pt.poisson("count ~ x", tmp_path, memory=memory)

    def test_dictionaries_in_different_orders(self, tmp_path, memory):
        orders = [["c", "b", "a"], ["b", "A late level", "a", "c"]]
        parts = zip(cut(survey(), [300]), orders, strict=True)
        write_parts(tmp_path, [part.astype({"group": pd.CategoricalDtype(order)}) for part, order in parts])
        assert_same(pt.binary("event ~ group", tmp_path, memory=memory), pt.binary("event ~ group", survey()))

    def test_a_shared_order_is_kept(self, tmp_path, memory):
        frame = survey().astype({"choice": pd.CategoricalDtype(["rail", "bus", "car"], ordered=True)})
        write_parts(tmp_path, cut(frame, [0, 1]))
        assert_same(pt.ordered("choice ~ x", tmp_path, memory=memory), pt.ordered("choice ~ x", frame))

    def test_a_file_with_only_gaps_in_a_column(self, tmp_path, memory):
        first, second = cut(survey(), [100])
        write_parts(tmp_path, [first.assign(group=None, code=None), second])
        formula = "event ~ group + code"
        assert_same(pt.binary(formula, tmp_path, memory=memory), pt.binary(formula, second))

    def test_a_far_code_is_judged_among_all_values(self, tmp_path, memory):
        frame = survey().assign(trust=[*range(11)] * 54 + [77] * 6)
        frame.attrs = {"value_labels": {"trust": [[0, "none"], [10, "full"], [77, "other"]]}}
        for number, part in enumerate(cut(frame, [594])):
            part.to_parquet(tmp_path / f"{number}.parquet")
        with pytest.raises(pt.DataError, match=r"code 77 means 'other' \(first in row 1 of"):
            pt.binary("event ~ trust", tmp_path, memory=memory)

    @pytest.mark.parametrize("name", ["Total", "z"])
    def test_a_row_of_totals(self, tmp_path, memory, name):
        frame = survey()[["group", "count", "time"]]
        totals = pd.DataFrame({"group": [name], "count": frame["count"].sum(), "time": frame.time.sum()})
        write_parts(tmp_path, [pd.concat([frame, totals]), frame], "csv")
        with pytest.raises(pt.DataError, match=r"Row 601 of '.*part-0\.csv' looks like a row of totals"):
            pt.poisson("count ~ time", tmp_path, memory=memory)

    def test_more_clusters_than_labels_are_shared_for(self, tmp_path, memory):
        frame = survey(60_000)[["event", "x"]].assign(home=[f"h{row % 30_000}" for row in range(60_000)])
        write_parts(tmp_path, cut(frame, [20_000]), "csv")
        fit = pt.binary("event ~ x", tmp_path, memory=memory, cluster="home")
        assert_same(fit, pt.binary("event ~ x", frame, cluster="home"))
