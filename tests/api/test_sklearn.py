"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import polytome as pt
from polytome.sklearn import MultinomialClassifier, OrderedClassifier

pytestmark = pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
BOTH = pytest.mark.parametrize("kind", [MultinomialClassifier, OrderedClassifier])


@BOTH
def test_estimator_checks(kind):
    results = check_estimator(kind(), on_skip=None, on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


def test_it_is_maximum_likelihood():
    data = pt.datasets.anes96()
    x, y = data[["age", "income"]], data["party"]
    ours = MultinomialClassifier().fit(x, y)
    theirs = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, y)
    assert not ours.regularised_ and "income" in repr(ours.fit_)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-8)


def test_order_comes_from_a_categorical_or_the_option():
    data = pt.datasets.anes96()
    x, y = data[["age", "income"]], data["party_id"]
    expected = pt.ordered("party_id ~ age + income", data, link="probit").predict()
    for model, labels in [({}, y), ({"order": list(y.cat.categories)}, y.astype(str))]:
        found = OrderedClassifier(link="probit", **model).fit(x, labels)
        np.testing.assert_allclose(found.predict_proba(x), expected[found.classes_], atol=1e-9)
    with pytest.warns(pt.PolytomeWarning, match="rank as they sort"):
        OrderedClassifier().fit(x, y.astype(str))


@BOTH
def test_separable_classes_get_finite_probabilities_in_any_units(kind):
    x, y = load_iris(return_X_y=True)
    with pytest.warns(pt.SeparationWarning, match="weak prior"):
        model = kind().fit(x[:100], y[:100])
    assert model.regularised_ and (model.predict_proba(x) > 0).all()
    rescaled = kind().fit(x[:100] * 1000 + 7, y[:100])
    np.testing.assert_allclose(rescaled.predict_proba(x * 1000 + 7), model.predict_proba(x), atol=1e-6)
    pipeline = make_pipeline(StandardScaler(), kind())
    assert cross_val_score(pipeline, x, y).mean() > 0.95
    assert cross_val_score(pipeline, x, y, scoring="neg_log_loss").mean() > -0.2


def test_frames_with_factors_and_awkward_names():
    data = pt.datasets.anes96()
    x = pd.DataFrame({"y": data["age"], "a `b` ~": data["income"], "education": data["education"]})
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["education"]), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(encoder.set_output(transform="pandas"), MultinomialClassifier()).fit(x, data["vote"])
    expected = pt.multinomial("vote ~ age + income + education", data).predict()
    np.testing.assert_allclose(pipeline.predict_proba(x), expected, atol=1e-8)


def test_many_sparse_features():
    x, y = load_digits(return_X_y=True)
    model = MultinomialClassifier().fit(x[:300], y[:300])
    assert model.regularised_ and model.score(x[300:], y[300:]) > 0.75


def ranked_classes(order):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2))
    return x, np.array(order)[np.digitize(2 * x[:, 0] + rng.logistic(size=300), [-1.5, 0, 1.5])]


@pytest.mark.parametrize("order", [["none", "low", "mid", "high"], [30, 10, 40, 20]])
def test_order_holds_when_scikit_learn_encodes_the_classes(order):
    x, y = ranked_classes(order)
    folds = list(KFold(3).split(x))
    found = cross_val_predict(OrderedClassifier(order=order), x, y, cv=folds, method="predict_proba")
    for train, test in folds:
        fit = pt.ordered("y ~ a + b", {"y": y[train], "a": x[train, 0], "b": x[train, 1]}, order=order)
        expected = fit.predict({"a": x[test, 0], "b": x[test, 1]})[list(map(str, sorted(order)))]
        np.testing.assert_allclose(found[test], expected, atol=1e-7)


def test_codes_that_could_stand_for_other_classes_are_refused():
    x, y = ranked_classes([0, 1, 2, 3])
    with pytest.raises(pt.OptionError, match="every class that occurs"):
        OrderedClassifier(order=["none", "absent", "low", "mid", "high"]).fit(x, y)


@BOTH
def test_the_scale_of_sampling_weights_does_not_change_the_prior(kind):
    x, y = load_iris(return_X_y=True)
    x, y = x[:100], y[:100]
    equal = kind().fit(x, y)
    shares = kind().fit(x, y, sample_weight=np.full(100, 0.01))
    assert shares.regularised_
    np.testing.assert_allclose(shares.predict_proba(x), equal.predict_proba(x), atol=1e-6)


@pytest.mark.parametrize("classes", [["b", "a", "b", "a"], ["c", "a", "b", "d"]])
def test_coefficients_are_those_of_logistic_regression(classes):
    x, y = ranked_classes(classes)
    ours, theirs = MultinomialClassifier().fit(x, y), LogisticRegression(C=1e12, tol=1e-10, max_iter=1000).fit(x, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    np.testing.assert_allclose(ours.predict_log_proba(x), theirs.predict_log_proba(x), atol=1e-3)


def test_ordered_coefficients_are_the_slopes():
    x, y = ranked_classes([0, 1, 2, 3])
    slopes = pt.ordered("y ~ a + b", {"y": y, "a": x[:, 0], "b": x[:, 1]}).coef().set_index("term")["estimate"]
    np.testing.assert_allclose(OrderedClassifier().fit(x, y).coef_, [slopes[["a", "b"]]])
