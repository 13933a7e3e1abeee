"""One rule compares a column with a value, and the fit's coding fixes it."""

import datetime

import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.data.coding import Codings
from polytome.data.columns import Categorical, DataTable
from polytome.formula.evaluate import Evaluator
from polytome.formula.expressions import parse_expression

Y = [1.0, 3.0, 10.0, 12.0, 20.0, 22.0]
RANKS = ["low", "mid", "high"]
DAYS = pd.to_datetime(["2021-03-01", "2021-09-01", "2022-03-01"])


def frame(values, codes=None):
    """Two rows for each of three values, whose means are 2, 11 and 21."""
    data = pd.DataFrame({"g": pd.Series(values).repeat(2).reset_index(drop=True), "y": Y})
    if codes:
        data.attrs["value_labels"] = {"g": [list(pair) for pair in zip(codes, values, strict=True)]}
    return data


def labelled():
    return frame(pd.Categorical(RANKS, RANKS), codes=[1, 2, 5])


def ranked():
    return frame(pd.Categorical(RANKS, RANKS, ordered=True))


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    return pt.load(tmp_path / "model.json")


SPELLINGS_OF_THE_SECOND = [
    (frame(["01", "06", "12"]), 6),
    (frame(["01", "06", "12"]), "6"),
    (frame(["-0.5", "-1", "0"]), -1),
    (frame(["1.0", "2.50", "3"]), 2.5),
    (frame(["Air", "Bus", "Car"]), "bus "),
    (labelled(), 2),
    (labelled(), "2"),
    (labelled(), "MID"),
    (frame(DAYS), DAYS[1]),
    (frame(DAYS), DAYS.to_numpy()[1]),
    (frame(DAYS), datetime.date(2021, 9, 1)),
    (frame([1, 2, 3]), "2.0"),
]


@pytest.mark.parametrize(("data", "value"), SPELLINGS_OF_THE_SECOND)
def test_every_option_reads_a_value_alike(data, value, tmp_path):
    written = repr(value if isinstance(value, int | float) else str(value))
    plain = pt.linear("y ~ C(g)", data)
    first, second, third = pt.multinomial("g ~ 1", data).outcomes

    def intercept(formula, **options):
        return pt.linear(formula, data, **options).coef()["estimate"].iloc[0]

    assert intercept("y ~ 1", subset=f"g == {written}") == pytest.approx(11)
    assert intercept("y ~ 1", subset=f"g not in [{written}]") == pytest.approx(11.5)
    assert intercept(f"y ~ I({written} != g)") == pytest.approx(11)
    assert intercept("y ~ C(g)", reference={"g": value}) == pytest.approx(11)
    assert intercept("y ~ C(g)", levels={"g": [value, third, first]}) == pytest.approx(11)
    assert intercept("y ~ C(g)", recode={"g": {value: None}}) == pytest.approx(2)
    assert pt.linear("y ~ C(g)", data, recode={"g": {value: None}}).nobs == 4
    for fit in (plain, reloaded(plain, tmp_path)):
        assert fit.predictions(at={"g": [value]})["estimate"].item() == pytest.approx(11)
    assert list(pt.ordered("g ~ 1", data, order=[third, value, first]).outcomes) == [third, second, first]
    assert second not in set(pt.multinomial("g ~ 1", data, base=value).coef()["equation"])
    binary = pt.binary("g ~ 1", data.iloc[1:4], event=value)
    assert binary.coef()["estimate"].item() == pytest.approx(np.log(2))


def test_booleans_and_zero_one_name_each_other():
    flags = pd.DataFrame({"g": [False, False, True, True], "y": Y[:4]})
    assert pt.linear("y ~ g", flags, reference={"g": 1}).coef()["estimate"].iloc[0] == pytest.approx(11)
    np.testing.assert_allclose(pt.linear("y ~ g", flags).predict({"g": [1, 0]}), [11, 2])
    numbers = flags.astype({"g": int})
    assert pt.linear("y ~ C(g)", numbers, reference={"g": True}).coef()["estimate"].iloc[0] == pytest.approx(11)
    np.testing.assert_allclose(pt.linear("y ~ C(g)", numbers).predict({"g": [True, False]}), [11, 2])


@pytest.mark.parametrize(
    ("data", "condition"),
    [
        (frame(["a", "b", "c"]), "g == 'd'"),
        (frame(["a", "b", "c"]), "g != 2"),
        (frame(["a", "b", "c"]), "g in ['a', 'bb']"),
        (frame(["a", "b", "c"]), "y > 2 and not 'd' == g"),
        (frame(["a", "b", "c"]), "g > 'a'"),
        (ranked(), "g >= 'middle'"),
        (labelled(), "g != 3"),
        (frame([True, False, True]), "g != 2"),
        (frame([1, 2, 3]), "g != 'two'"),
        (frame(["06", "6", "12"]), "g != 6"),
        (frame(pd.Categorical(["0", "1", "2"]), codes=[1, 2, 3]), "g == 1"),
    ],
)
def test_a_value_that_names_nothing_or_several_is_refused(data, condition):
    for formula, subset in (("y ~ 1", condition), (f"y ~ I({condition})", None), (f"I({condition}) ~ y", None)):
        with pytest.raises(pt.PolytomeError, match="'g'"):
            pt.linear(formula, data, subset=subset)


def test_dates_compare_in_time_and_long_integers_exactly():
    assert pt.linear("y ~ 1", frame(DAYS), subset="g > '2021-06-30'").nobs == 4
    assert pt.linear("y ~ 1", frame([2**53, 2**53 + 1, 5]), subset=f"g == {2**53 + 1}").nobs == 2


@pytest.mark.parametrize(
    ("data", "condition"), [(ranked(), "g >= 'mid'"), (labelled(), "g >= 2"), (labelled(), "g != 1")]
)
def test_new_data_are_read_in_the_coding_of_the_fit(data, condition, tmp_path):
    fit = pt.linear(f"y ~ I({condition})", data)
    other_codes = frame(pd.Categorical(RANKS), codes=[9, 1, 0]).iloc[::2]
    for model in (fit, reloaded(fit, tmp_path)):
        for new in ({"g": RANKS}, pd.DataFrame({"g": pd.Categorical(RANKS, ordered=True)}), other_codes):
            np.testing.assert_allclose(model.predict(new), [2, 16, 16])
        np.testing.assert_allclose(model.predict({"g": ["high"]}), [16])
        np.testing.assert_allclose(model.predictions(at={"g": RANKS})["estimate"], [2, 16, 16])
        with pytest.raises(pt.OptionError, match="medium"):
            model.predictions(at={"g": "medium"})
        if ">" in condition:
            with pytest.raises(pt.DataError, match="medium"):
                model.predict({"g": ["low", "medium"]})


def test_labels_do_not_pass_for_the_numbers_of_a_condition():
    fit = pt.linear("y ~ I(g != 1)", frame([1, 2, 5]))
    np.testing.assert_allclose(fit.predict(labelled().iloc[::2]), [2, 16, 16])
    with pytest.raises(pt.DataError, match="fitted on numbers"):
        fit.predict({"g": RANKS})


def test_a_model_without_codings_matches_labels_as_written():
    """As those of version-1 files did, for which 'B' was not the label b."""
    table = Codings(verbatim=True).applied_after_recode(DataTable({"g": Categorical(np.arange(2), ("b", "06"))}, 2))
    for condition, expected in (("g == 'b'", [1, 0]), ("g == 'B'", [0, 0]), ("g != 6", [1, 1])):
        assert Evaluator(table, {}).condition(parse_expression(condition)).tolist() == expected


def test_recode_follows_the_codes_of_the_fit(tmp_path):
    fit = pt.linear("y ~ g", labelled(), recode={"g": {5: 2}})
    for model in (fit, reloaded(fit, tmp_path)):
        np.testing.assert_allclose(model.predict({"g": RANKS}), [2, 16, 16])
        np.testing.assert_allclose(model.predict({"g": [1, 2, 5]}), [2, 16, 16])
        np.testing.assert_allclose(model.predictions(at={"g": ["high", 5]})["estimate"], [16, 16])


def test_labels_kept_apart_stay_apart_in_new_data():
    data = frame(["no", "NO", "yes"])
    fit = pt.linear("y ~ I(g == 'NO')", data, recode={"g": {"no": "never"}})
    np.testing.assert_allclose(fit.predict({"g": ["NO"]}), [11])


def test_chunks_that_lack_a_label_agree_with_the_whole(tmp_path):
    data = pd.concat([frame(["01", "06", "12"])] * 2)
    for label, part in data.groupby("g"):
        part.to_parquet(tmp_path / f"{label}.parquet")
    fit = pt.linear("y ~ I(g == 6)", tmp_path, subset="g != 12", memory=1)
    np.testing.assert_allclose(fit.coef()["estimate"], [2, 9])
    with pytest.raises(pt.FormulaError, match="no row of 'g'"):
        pt.linear("y ~ I(g == 7)", tmp_path, memory=1)


def test_a_choice_model_keeps_its_coding(tmp_path):
    data = pt.datasets.travel_mode()
    data["g"] = pd.Categorical(np.array(RANKS)[np.digitize(data["wait"], [20, 50])], RANKS, ordered=True)
    options = {"group": "traveller", "alternative": "mode"}
    fit = pt.conditional_logit("chosen ~ cost + I(g >= 'high')", data, **options)
    expected = pt.conditional_logit("chosen ~ cost + I(wait >= 50)", data, **options).predict(data)
    np.testing.assert_allclose(reloaded(fit, tmp_path).predict(data.astype({"g": str})), expected)
    with pytest.raises(pt.FormulaError, match="no row of 'g'"):
        pt.conditional_logit("chosen ~ cost + I(g == 'top')", data, **options)


def test_a_model_file_keeps_no_identifiers(tmp_path):
    data = pd.DataFrame({"name": ["Ada", "Bo", "Cy", "Di", "Ed", "Flo"], "y": Y})
    loaded = reloaded(pt.linear("y ~ I(name in ['Ada', 'Bo'])", data), tmp_path)
    assert "Flo" not in (tmp_path / "model.json").read_text()
    np.testing.assert_allclose(loaded.predictions(at={"name": ["Bo", "Flo"]})["estimate"], [2, 16])


def test_two_columns_with_other_codes_are_not_compared():
    data = labelled().assign(h=lambda data: data["g"])
    data.attrs["value_labels"]["h"] = [[5, "low"], [2, "mid"], [1, "high"]]
    with pytest.raises(pt.DataError, match="'g' and 'h'"):
        pt.linear("y ~ 1", data, subset="g == h")
