"""The latent class logit, against its likelihood written plainly and maximised by SciPy."""

import numpy as np
import pandas as pd
import pytest
from models.choice.markets import fit_classes, fit_model, jacobian, same_fit, segments, values
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp, softmax

import polytome as pt

DATA = segments()
X = DATA[["price", "quality"]].to_numpy().reshape(200, 6, 3, 2)
CHOSEN = DATA.chosen.to_numpy().reshape(200, 6, 3)
MALE = DATA.groupby("person").male.first().to_numpy()


def priors(b):
    second = expit(b[4] + b[5] * MALE)
    return np.column_stack([1 - second, second])


def joint_logs(b):
    """(people, classes), from each class's two coefficients and then those of membership."""
    within = log_softmax(X @ b[:4].reshape(2, 2).T, axis=2)
    return np.log(priors(b)) + (within * CHOSEN[..., None]).sum(axis=(1, 2))


def loglik(b):
    return logsumexp(joint_logs(b), axis=1).sum()


@pytest.fixture(scope="module")
def fit():
    return fit_classes(DATA, membership="male")


def assert_delta(fit, table, function):
    b = fit.coef().estimate.to_numpy()
    slopes = np.atleast_2d(jacobian(function, b))
    np.testing.assert_allclose(table.estimate, function(b), rtol=1e-7)
    np.testing.assert_allclose(table.std_error, np.sqrt(np.diag(slopes @ fit.vcov().to_numpy() @ slopes.T)), rtol=1e-5)


def test_estimates_and_errors(fit):
    best = minimize(lambda b: -loglik(b), [-1.6, 0.3, -0.4, 1.5, -1.2, 1.2], tol=1e-7)
    information = -jacobian(lambda b: jacobian(loglik, b, 1e-4), best.x, 1e-4)
    assert fit.coef().equation.tolist() == ["class 1"] * 2 + ["class 2"] * 2 + ["membership 2"] * 2
    np.testing.assert_allclose(fit.coef().estimate, best.x, atol=1e-4)
    np.testing.assert_allclose(fit.vcov(), np.linalg.inv(information), atol=1e-5)
    assert (fit.loglik, fit.nobs) == pytest.approx((-best.fun, 1200))


def test_class_shares_and_posteriors(fit):
    assert_delta(fit, fit.class_shares(), lambda b: priors(b).mean(axis=0))
    b, found = fit.coef().estimate.to_numpy(), fit.class_probabilities().astype({"person": int}).sort_values("person")
    posteriors = softmax(joint_logs(b), axis=1)
    np.testing.assert_allclose(found[["class 1", "class 2"]], posteriors, atol=1e-9)
    assert found.likeliest.tolist() == list(1 + posteriors.argmax(axis=1))
    people = fit.individual_coefficients().astype({"person": int}).query("term == 'price'").sort_values("person")
    np.testing.assert_allclose(people.estimate, posteriors @ b[[0, 2]])


def test_shares_and_surplus_average_over_classes(fit):
    def shares(b, male=1):
        second = expit(b[4] + b[5] * male)
        return softmax(X @ b[:4].reshape(2, 2).T, axis=2).mean(axis=(0, 1)) @ [1 - second, second]

    def surplus(b):
        utilities = X @ b[:4].reshape(2, 2).T
        loss = logsumexp(utilities, axis=2) - logsumexp(utilities[:, :, :2], axis=2)
        return (priors(b) * loss.mean(axis=1) / b[[0, 2]]).sum(axis=1).mean()

    assert_delta(fit, fit.shares(at={"male": 1}), shares)
    assert_delta(fit, fit.marginal_effects("male"), lambda b: shares(b) - shares(b, 0))
    assert_delta(fit, fit.consumer_surplus("price", remove="c"), surplus)


def test_willingness_to_pay_by_class(fit):
    def worth(b):
        by_class = -b[[1, 3]] / b[[0, 2]]
        return np.append(by_class, priors(b).mean(axis=0) @ by_class)

    found = fit.willingness_to_pay("price")
    assert found["class"].tolist() == ["1", "2", "all"]
    assert_delta(fit, found, worth)
    assert_delta(fit, fit.willingness_to_pay("price", quantiles=[0.5, 0.9]), lambda b: worth(b)[:2])


def test_the_table_of_classes_finds_two(fit):
    table = fit.compare_classes().set_index("classes")
    plain = fit_model("conditional", DATA, constants=False)
    np.testing.assert_allclose(table.loc[[1, 2], ["loglik", "bic"]], [[each.loglik, each.bic] for each in (plain, fit)])
    assert table.parameters.tolist() == [2, 6, 10] and table.bic.idxmin() == 2
    posteriors = fit.class_probabilities()[["class 1", "class 2"]].to_numpy()
    assert table.entropy[2] == pytest.approx(1 + (posteriors * np.log2(posteriors)).sum() / 200)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_neither_seed_nor_order_nor_units_matter(fit, seed):
    same_fit(fit, fit_classes(DATA.sample(frac=1, random_state=seed), membership="male", seed=seed))
    rescaled = fit_classes(DATA.assign(price=1e6 * DATA.price + 1e7), membership="male", seed=seed)
    np.testing.assert_allclose(rescaled.coef().statistic, fit.coef().statistic, rtol=1e-5)


def test_people_who_all_choose_alike_have_no_second_class():
    one = DATA[DATA.person == 0]
    clones = pd.concat([one.assign(person=person) for person in range(30)])
    with pytest.raises(pt.ConvergenceError, match=r"do not support 2 classes: .* (empty|duplicate)"):
        fit_classes(clones)


def test_a_surplus_class_is_a_note_in_the_table():
    two = DATA[DATA.person.isin([0, 1])]
    fit = fit_classes(pd.concat([two.assign(person=two.person + 2 * copy) for copy in range(15)]))
    last = fit.compare_classes(3).iloc[-1]
    assert np.isnan(last.loglik) and "3 classes" in last.note


def test_a_class_that_always_takes_one_alternative_is_separated():
    data = segments(100, 20)
    data["chosen"] = data.chosen.mask(data.person < 60, data.alt == "a")
    with pytest.warns(pt.SeparationWarning, match="class 1"):
        fit = fit_classes(data, "chosen ~ price")
    found = values(fit)
    assert found.estimate["[class 1: b]Intercept"] == -np.inf and found.status["[class 2]price"] == "ok"
    assert fit.class_shares().estimate[0] == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fit_classes(DATA, membership="price"), pt.DataError, "'price' varies within"),
        (lambda: fit_classes(DATA, classes=21), pt.LimitError, "limit for latent classes is 20"),
        (
            lambda: pt.lr_test(fit_classes(DATA), fit_model("conditional", DATA, constants=False)),
            pt.OptionError,
            "compare_classes",
        ),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
