import numpy as np
import pandas as pd
import pytest

import polytome as pt
from polytome.data.labels import VARIABLE_LABELS


def sentences(fit):
    return dict(zip(fit.vcov().index, fit.explain(), strict=True))


def test_a_two_by_two_table():
    rows = pd.DataFrame({"ill": ["no", "yes"] * 2, "arm": list("aabb"), "n": [80, 20, 50, 50]})
    rows.attrs[VARIABLE_LABELS] = {"arm": "Trial arm"}
    # The odds ratio is 4, and Woolf's interval is 4 exp(+-1.96 sqrt(1/80 + 1/20 + 2/50)).
    assert sentences(pt.binary("ill ~ arm", rows, weights="n", weight_type="frequency"))["arm[b]"] == (
        "Trial arm (arm) being 'b' rather than 'a' is associated with 4 times the odds that ill is 'yes' rather "
        "than 'no' (95% interval 2.14 to 7.49)."
    )


def test_every_row_has_a_sentence(fit_any, data):
    fit = fit_any(data, "x * g + poly(z, 2) + log(k)")
    assert fit.explain().frame.term.tolist() == fit.coef().term.tolist()
    assert all("95% interval" in text and "cause" not in text for text in fit.explain())


def test_base_and_reference_are_named(data):
    found = sentences(pt.multinomial("multinomial ~ g", data, reference={"g": "c"}).rebase(2))["[1]g[a]"]
    assert "'a' rather than 'c'" in found and "'1' rather than '2'" in found


def test_a_logarithm_is_read_as_a_doubling(data):
    fits = [pt.poisson(f"poisson ~ {function}(k)", data) for function in ("log", "log2", "log10")]
    texts = {list(fit.explain())[1] for fit in fits}
    assert len(texts) == 1 and texts.pop().startswith("A doubling of k")


def test_main_effects_hold_where_the_other_variable_is_zero(data):
    found = sentences(pt.linear("linear ~ g * x + center(z) * log(k)", data))
    assert found["x"].startswith("Where g is 'a', ") and found["g[b]"].startswith("Where x is 0, ")
    assert found["center(z)"].startswith("Where k is 1, ") and found["log(k)"].startswith("Where z is at its mean, ")
    assert "differs with" in found["g[b]:x"]
    assert sentences(pt.linear("linear ~ g + g:x", data))["g[c]:x"].startswith("Where g is 'c', a one-unit")


@pytest.mark.parametrize("right", ["x + I(x**2)", "poly(x, 2)", "ns(x, 3)"])
def test_the_pieces_of_a_curve_are_not_read_alone(data, right):
    assert all("no meaning alone" in text for text in list(pt.binary(f"binary ~ {right}", data).explain())[1:])


@pytest.mark.parametrize("family", ["cumulative", "adjacent", "continuation"])
def test_ordered_ratios_point_upwards(data, family):
    text = sentences(pt.ordered("ordered ~ x", data, family=family))["x"]
    assert float(text.split(" times")[0].split()[-1]) > 1 and "'3'" in text


def test_only_ratios_are_called_ratios(data):
    assert "times" not in sentences(pt.binary("binary ~ x", data, link="probit"))["x"]
    assert "hazard" in sentences(pt.binary("binary ~ x", data, link="cloglog"))["x"]
    assert "above zero" in sentences(pt.hurdle("hurdle ~ x", data, dist="poisson"))["[zero]x"]
    assert "per unit of w" in sentences(pt.poisson("poisson ~ x", data, exposure="w"))["x"]


def test_a_ratio_close_to_one_keeps_its_digits(data):
    assert " 1.0000" in sentences(pt.binary("binary ~ cents", data.assign(cents=data.x * 1e5)))["cents"]


def test_infinite_and_aliased_rows(data):
    rows = data.assign(binary=np.where(data.g == "c", 0, data.binary), twice=2 * data.x)
    with pytest.warns(pt.PolytomeWarning):
        found = sentences(pt.binary("binary ~ g + x + twice", rows))
    assert "no finite estimate" in found["g[c]"] and "no estimate" in found["twice"] and "'twice'" in found["x"]


def test_html_is_escaped(data):
    assert "<b>" not in pt.binary("binary ~ g", data.replace({"g": {"b": "<b>"}})).explain()._repr_html_()


def test_choice_models():
    options = {"group": "traveller", "alternative": "mode", "individual": "income"}
    trips = pt.datasets.travel_mode()
    found = sentences(pt.conditional_logit("chosen ~ wait", trips, **options))
    assert found["[bus]income"].startswith("A one-unit") and "'bus' relative to 'air'" in found["[bus]income"]
    mixed = pt.mixed_logit("chosen ~ wait", trips, random={"wait": "normal"}, draws=50, **options)
    assert "normal distribution" in sentences(mixed)["wait"]
