"""Every option's type and value is checked, whichever function takes it."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from api.public import DECLARED

import polytome as pt
from polytome.options import kinds
from polytome.options.declare import parameters_of

EVERY_OPTION = {
    (name, parameter.option): parameter
    for function in DECLARED.values()
    for name, parameter in parameters_of(function).items()
}


@pytest.fixture(scope="module")
def voters():
    return pt.datasets.anes96()


@pytest.fixture(scope="module")
def fit(voters):
    return pt.binary("vote ~ party + age", voters, event="Dole")


def having(kind):
    return [
        option for option in EVERY_OPTION.values() if all(isinstance(k, kind) for k in kinds.alternatives(option.kind))
    ]


@pytest.mark.parametrize(
    ("kind", "wrong"),
    [
        (kinds.Flag, ["no", "False", 0, 1, None, [True]]),
        (kinds.Whole, [True, np.True_, "3", 20.5, -1, np.nan, np.inf, [20]]),
        (kinds.Number, [True, "0.9", np.nan, np.inf, 0, -0.5]),
        (kinds.Text, [3, True, ["a"], pd.Series(["a"]), b"a"]),
        (kinds.Choice, ["nonsense", 1, True, np.array(["logit"])]),
        (kinds.Label, [["a"], {"a": 1}, np.array([1, 2])]),
        (kinds.DictOf, ["a=b", ["a"], 3]),
        (kinds.FilePath, [3, ["a"], "a\0b"]),
    ],
)
def test_values_of_another_kind_are_refused(kind, wrong):
    assert having(kind)
    for parameter, value in itertools.product(having(kind), wrong):
        with pytest.raises(pt.OptionError, match=parameter.name) as caught:
            parameter.checked(value)
        assert caught.value.option == parameter.name


def test_defaults_and_examples_are_accepted_as_they_are():
    for parameter in EVERY_OPTION.values():
        if not parameter.required and not parameter.repeated and parameter.default != ():
            assert parameter.checked(parameter.default) == parameter.default
        if parameter.option.example is not None:
            assert parameter.checked(parameter.option.example) == parameter.option.example


@pytest.mark.parametrize("name", DECLARED)
def test_an_unknown_keyword_is_refused(name):
    if not isinstance(DECLARED[name], type):
        with pytest.raises(pt.OptionError, match="has no option 'nonsense'"):
            DECLARED[name](nonsense=1)


@pytest.mark.parametrize("container", [tuple, np.array, pd.Index, pd.Series, iter])
def test_any_container_serves_as_a_list(container, fit, voters):
    options = {"stars": [0.1, 0.05], "stats": ["nobs", "aic"], "terms": ["age", "party"], "names": ["One"]}
    found = pt.table(fit, **{name: container(values) for name, values in options.items()})
    assert found.to_text() == pt.table(fit, **options).to_text()
    order = ["Republican", "Independent", "Democrat"]
    assert pt.ordered("party ~ age", voters, order=container(order)).outcomes == tuple(order)


def test_numpy_scalars_serve_as_plain_ones(fit):
    found = fit.summary(level=np.float32(0.5), exponentiate=np.True_, digits=np.int8(2))
    assert found.to_text() == fit.summary(level=0.5, exponentiate=True, digits=2).to_text()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit, data: fit.coef(exponentiate="no"), "`exponentiate` must be True or False, not 'no'"),
        (lambda fit, data: fit.predictions(by="party", pairwise="ratio"), "`pairwise` must be True or False"),
        (lambda fit, data: fit.residuals("person"), "Did you mean 'pearson'"),
        (lambda fit, data: fit.plot_effects(chnge="sd"), "Did you mean 'change'"),
        (lambda fit, data: pt.table(fit, stars=[0.1, 5]), "but it holds 5"),
        (lambda fit, data: pt.binary("vote ~ age", data, clustr="age"), "Did you mean 'cluster'"),
        (lambda fit, data: pt.binary("vote ~ age", data, weights=data["age"]), "name of a column, not a Series"),
        (lambda fit, data: pt.ordered("party ~ age", data, order=set(data["party"])), "a list in order, not a set"),
        (lambda fit, data: pt.nested_logit("vote ~ age", data, group="age"), "needs `alternative`"),
        (lambda fit, data: pt.hurdle("age ~ vote", data, dist=None), "needs `dist`: 'poisson' or 'negbin'"),
    ],
)
def test_the_message_says_what_to_give(call, words, fit, voters):
    with pytest.raises(pt.OptionError, match=words) as caught:
        call(fit, voters)
    assert pickle.loads(pickle.dumps(caught.value)).option == caught.value.option is not None


def test_an_endless_list_is_refused(fit):
    with pytest.raises(pt.LimitError, match="`by` lists over"):
        fit.predictions(by=itertools.repeat("age"))


def test_options_for_reading_reach_every_function_that_takes_a_path(tmp_path):
    path = tmp_path / "odd.txt"
    path.write_bytes("title\ny|č\n1|0,5\n4|1,5\n2|2,5\n7|3,5\n-9|4,5\n".encode("cp1250"))
    how = {"encoding": "cp1250", "separator": "|", "decimal": ",", "header_row": 2, "missing": [-9]}
    fit = pt.linear("y ~ č", path, **how)
    np.testing.assert_allclose(fit.coef()["estimate"][::-1], np.polyfit([0.5, 1.5, 2.5, 3.5], [1, 4, 2, 7], 1))
    assert pt.describe(path, **how).numbers["mean"].tolist() == [3.5, 2.5]
    fit.save(tmp_path / "model.json")
    for given in ({}, how):
        assert pt.load(tmp_path / "model.json", path, **given).residuals().count() == 4
    assert fit.predict(path).count() == 5
