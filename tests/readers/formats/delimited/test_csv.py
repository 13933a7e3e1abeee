import csv
import gzip
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polytome as pt
from polytome import read
from polytome.errors import DataError, OptionError
from polytome.readers.frames import open_source

CLEAN = "région,age,score\nÎle,30,1.5\nNord,41,-0.25\nÎle,52,1234.5\nSud,63,\n"
EXPECTED = {"région": ["Île", "Nord", "Île", "Sud"], "age": [30, 41, 52, 63], "score": [1.5, -0.25, 1234.5, None]}
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "decimal commas": CONTINENTAL,
    "thousands points": CONTINENTAL.replace("1234", "1.234"),
    "thousands spaces": CONTINENTAL.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Survey, 2020\n\n" + CLEAN,
    "padded title": "Survey,,\nRows,4,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CONTINENTAL,
    "empty rows": CLEAN.replace("Nord", ",,\n\n  \nNord") + ",,\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces and quotes": CLEAN.replace("Nord", ' "Nord"'),
    "header case": CLEAN.replace("région,age", "RÉGION,Age"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in data": CLEAN.replace("\n", ",\n").replace("score,", "score"),
    "row names": "région,age,score\n1,Île,30,1.5\n2,Nord,41,-0.25\n3,Île,52,1234.5\n4,Sud,63,\n",
    **{marker: CLEAN.replace("63,", f"63,{marker}") for marker in ("NA", "n/a", ".", " NA ")},
}


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return to_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_read_like_the_clean_one(form, encoding, write, settled):
    assert settled(write(FORMS[form].encode(encoding)), list(EXPECTED)) == EXPECTED


def test_gzip_and_decomposed_accents(write, settled):
    content = gzip.compress(unicodedata.normalize("NFD", FORMS["tabs"]).encode())
    assert settled(write(content, "data[1].TSV.GZ")) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("é,2.5", ["é", 2.5]),
        ("é,n/a", ["é", None]),
        ('"x\ny",1', ["x\ny", 1]),
        (f"b,{2**60 + 1}", ["b", str(2**60 + 1)]),
    ],
)
def test_the_last_row_counts_as_much_as_the_first(last, expected, encoding, write, cells):
    content = "t,x\n" + "".join(f"a,{row}\n" for row in range(12_000)) + last
    table = open_source(write(content.encode(encoding))).load(["t", "x"])
    assert [cells(table[name])[-1] for name in "tx"] == expected


def test_a_first_decimal_after_100_000_rows(write):
    frame = read(write("t;x\n" + "a;1\n" * 110_000 + "a;2,5\n"))
    assert frame["x"].sum() == 110_002.5


def test_missing_labels_follow_one_rule_and_are_reported(write, settled):
    path = write("drug,continent,x\nNone,NA,1\nNA,EU,.\nAspirin,AS,-99.0\n")
    assert settled(path) == {"drug": ["None", None, "Aspirin"], "continent": ["NA", "EU", "AS"], "x": [1, None, -99]}
    assert open_source(path).load(["drug"]).notes == ("In 'drug', 'NA' was read as missing (1 missing in the file).",)
    listed = settled(read(path, missing=[".", -99]))
    assert (listed["drug"][1], listed["x"]) == ("NA", [1, None, None])


def test_a_doubtful_column_stops_only_the_model_that_uses_it(write, settled):
    path = write("y;x\na;1,5\nb;NA\na;oops\nb;2,125\na;3\n")
    assert settled(path, ["y"]) == {"y": list("ababa")}
    with pytest.raises(DataError, match="'oops' in row 3"):
        settled(path)
    assert settled(path, recode={"x": {"oops": None}})["x"] == [1.5, None, None, 2.125, 3]


@pytest.mark.parametrize(
    ("content", "thousands"),
    [('y,x\n0.5,"1,234"\n1,12\n', "."), ("y;x\na;1.234\nb;12\n", ","), ("y;x\na;1,234\nb;12\n", ".")],
)
def test_a_mark_that_reads_either_way_must_be_named(content, thousands, write, settled):
    path = write(content)
    with pytest.raises(DataError, match=r"row 1.*decimal="):
        settled(path)
    assert read(path, decimal=thousands)["x"].tolist() == [1234, 12]
    assert read(path, decimal=",."[thousands == ","])["x"].tolist() == [1.234, 12]


@pytest.mark.parametrize("name", ["Total", ""])
def test_totals_are_refused(name, write):
    path = write("y,x\n" + "a,1\nb,2\n" * 4 + f"{name},12\n,\n")
    with pytest.raises(DataError, match=r"Row 9.*skip_footer=1"):
        open_source(path).load(["x"])
    assert (len(read(path, skip_footer=1)), len(read(path, skip_footer=0))) == (8, 9)


def test_what_only_resembles_a_fault_is_kept(write, settled):
    assert settled(write("y,x\nTotal,1\nPartial,2\nTotal,3\n"))["y"] == ["Total", "Partial", "Total"]
    assert settled(write("a,b,c,d\nx,1,1,z\n,,2,\ny,3,3,z\n"), ["b"]) == {"b": [1, None, 3]}
    assert settled(write("zip\n01234\n1234\n")) == {"zip": ["01234", "1234"]}
    assert settled(write("id,2019,2020\na,1,2\nb,3,4\n"))["2020"] == [2, 4]
    assert settled(write("Title,\nsex,vote\nf,yes\nm,no\n")) == {"sex": ["f", "m"], "vote": ["yes", "no"]}
    assert settled(write("y,,,x\na,p,q,1\nb,r,s,2\n"), ["x"]) == {"x": [1, 2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b", "no rows"),
        ("a,b\n1,2\n3,4,é\n5,6\n", "Line 3.*3,4,é"),
        ('a,b\n1,x\n2,"y\n3,z\n4,z\n', "Line 3.*quote"),
        ("a,a\n1,2\n", "2 columns"),
        (bytes(range(256)), "Cannot read"),
    ],
)
def test_broken_files_get_a_message(content, message, write):
    with pytest.raises(DataError, match=message):
        open_source(write(content)).load(["a"])


def test_options(write):
    path = write("x y\nignored row\nměsto n\nPlzeň 1\n".encode("cp1250"))
    frame = read(path, encoding="cp1250", separator=" ", header_row=3, columns=["Město"])
    assert frame.to_dict("list") == {"Město": ["Plzeň"]}
    for options in ({"sheet": 1}, {"decimal": ";"}, {"encoding": "nope"}, {"header_row": 0}, {"separator": "ab"}):
        with pytest.raises(OptionError):
            read(path, **options)
    with pytest.raises(DataError, match=r"Did you mean 'data\.csv'"):
        read(path.with_name("date.csv"))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    rows=st.lists(
        st.tuples(st.text('xé,;"|\t', max_size=4).map("k{}k".format), st.floats(-1e9, 1e9), st.integers(-99, 99)),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_wrote_comes_back(rows, separator, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("t", "x", "n"), *rows])
    assert list(read(path, decimal=".").itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_a_late_marker_among_many_different_numbers(separator, mark, write):
    rows = "".join(f"a{separator}{row}{mark}5\n" for row in range(5_000))
    table = open_source(write(f"t{separator}x\n{rows}a{separator}n/a\n")).load(["x"])
    assert table["x"].values[:-1].tolist() == [row + 0.5 for row in range(5_000)]
    assert table.notes == ("In 'x', 'n/a' was read as missing (1 missing in the file).",)


@pytest.mark.parametrize("label", ["Ö", "²", "ñ", "№", "≥5"])
@pytest.mark.parametrize("rows", [2, 200])
def test_short_labels_do_not_mislead_about_the_encoding(label, rows, write):
    text = "y,x\n" + f"{label},1\na,2\n" * rows
    for encoding in ("utf-8", "cp1252") if label in "Ö²ñ" else ("utf-8",):
        assert read(write(text.encode(encoding)))["y"][0] == label


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("memory", [None, 1])
@pytest.mark.parametrize("block", [1 << 20, 64])
def test_a_late_fault_in_windows_text_is_one_message(block, memory, write, monkeypatch):
    monkeypatch.setattr("polytome.readers.formats.archives.BLOCK_BYTES", block)
    path = write(("y,g\n" + "1,a\n2,b\n" * 20 + "3,4,é\n").encode("cp1252"))
    with pytest.raises(DataError, match=r"Line 42.*3,4,é"):
        pt.linear("y ~ g", path, memory=memory)


@pytest.mark.parametrize("before", [1, 5_000])
def test_leading_zeros_count_wherever_they_come(before, write):
    frame = read(write("zip,dose\n" + "1234,1.5\n" * before + "01234,02\n"))
    assert frame.iloc[-2:].to_dict("list") == {"zip": ["1234", "01234"], "dose": [1.5, 2]}


@pytest.mark.parametrize("twin", ["by bus\0", "by\u200b bus", "by  bus", "by\tbus"])
def test_labels_that_look_the_same_are_refused(twin, write, settled):
    with pytest.raises(DataError, match=r"row 3.*how they were typed"):
        settled(write(f"y,x\nby bus,1\nby bus,2\n{twin},3\n"))


@pytest.mark.parametrize("repeats", [1, 3])
def test_many_whole_numbers_between_semicolons(repeats, write, settled):
    ids = [number for number in range(5_000) for _ in range(repeats)]
    rows = "t;id\n" + "".join(f"a;{number}\n" for number in ids)
    assert settled(write(rows + "b;NA\n"))["id"] == [*ids, None]
    with pytest.raises(DataError, match="could be 1234"):
        settled(write(rows + "b;1.234\n"))
