"""A choice model's contrasts and change of base, against fits that were given that base."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")

MODELS = [
    (pt.conditional_logit, {"individual": ["income", "band"]}),
    (pt.conditional_logit, {"individual": "income", "constants": False, "cluster": "income"}),
    (pt.nested_logit, {"nests": {"ground": ["train", "bus", "car"]}}),
    (pt.mixed_logit, {"random": {"wait": "negative_lognormal"}, "draws": 30}),
]


@pytest.fixture(scope="module")
def trips():
    data = pt.datasets.travel_mode()
    return data.assign(band=np.array(["a", "b", "c"])[pd.factorize(data.traveller)[0] % 3])


def fit_of(model, data, **options):
    return model("chosen ~ cost + wait", data, group="traveller", alternative="mode", **options)


@pytest.mark.parametrize(("model", "options"), MODELS)
def test_rebasing_is_refitting(trips, model, options, tmp_path):
    fit, refit = fit_of(model, trips, base="bus", **options), fit_of(model, trips, base="train", **options)
    rebased = fit.rebase("train")
    rebased.save(tmp_path / "fit.json")
    for found in (rebased, pt.load(tmp_path / "fit.json")):
        pd.testing.assert_frame_equal(found.coef(), refit.coef(), rtol=1e-4)
        pd.testing.assert_frame_equal(found.willingness_to_pay("cost"), refit.willingness_to_pay("cost"), rtol=1e-4)
        pd.testing.assert_series_equal(found.predict(trips), fit.predict(trips))
    assert "air vs train" in str(rebased)
    pd.testing.assert_frame_equal(rebased.rebase("bus").coef(), fit.coef())

    against_train = fit.contrasts().query("versus == 'train'").set_index(["outcome", "term"])
    expected = refit.coef().set_index(["equation", "term"]).loc[against_train.index]
    np.testing.assert_allclose(against_train[["estimate", "std_error"]], expected[["estimate", "std_error"]], rtol=1e-4)


def test_a_base_may_be_named_by_its_code(trips, tmp_path):
    coded = tmp_path / "labelled.dta"
    trips.assign(mode=pd.Categorical(trips["mode"])).to_stata(coded, write_index=False)
    found = fit_of(pt.conditional_logit, coded, base=3).rebase(1)
    pd.testing.assert_frame_equal(found.coef(), fit_of(pt.conditional_logit, coded, base=1).coef(), rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (pt.conditional_logit, {"constants": False}),
        (pt.mixed_logit, {"random": {"[bus]Intercept": "normal"}, "draws": 30}),
    ],
)
def test_no_contrasts_where_there_is_no_base_or_the_model_depends_on_it(trips, model, options):
    fit = fit_of(model, trips, **options)
    for call in (fit.contrasts, lambda: fit.rebase("car")):
        with pytest.raises(pt.OptionError, match="fixed coefficients for each alternative"):
            call()
