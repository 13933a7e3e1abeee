"""Advice on other programs' names has to work when it is followed."""

import pytest

import polytome as pt
from polytome.api.models import MODELS
from polytome.options import habits
from polytome.options.declare import parameters_of


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("logit", "pt.binary(formula, data)"),
        ("Probit", "pt.binary(formula, data, link='probit')"),
        ("mlogit", "pt.multinomial(formula, data)"),
        ("ologit", "pt.ordered(formula, data)"),
        ("glm_nb", "pt.negbin(formula, data)"),
        ("zip", "pt.zero_inflated(formula, data, dist='poisson')"),
        ("Poisson", "pt.poisson(formula, data)"),
        ("glm", "pt.poisson(formula, data)"),
    ],
)
def test_a_model_of_another_program(name, advice):
    with pytest.raises(AttributeError) as caught:
        getattr(pt, name)
    assert advice in str(caught.value)


def test_every_call_that_is_advised_is_complete_and_valid():
    for call in habits._MODELS.values():
        parameters = parameters_of(MODELS[call.model])
        assert {name for name, own in parameters.items() if own.required} <= {"formula", "data", *call.options}
        for name, value in call.options.items():
            assert name in parameters
            assert value is ... or parameters[name].checked(value) == value


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"robust": True}, "Write vcov='HC1'."),
        ({"vcov": "robust"}, "Write vcov='HC1'."),
        ({"cov_type": "hc3"}, "Write vcov='HC3'."),
        ({"vce": "cluster school"}, "Write cluster='school'."),
        ({"pweight": "w"}, "Write weights='w' and weight_type='sampling'."),
        ({"weights": "w", "weight_type": "fweight"}, "Write weight_type='frequency'."),
        ({"or": True}, "fit.summary(exponentiate=True)"),
        ({"family": "binomial"}, "pt.binary(formula, data)"),
        ({"inflate": "x"}, "zero='x', but it does not apply here"),
    ],
)
def test_an_option_of_another_program(options, advice):
    with pytest.raises(pt.OptionError) as caught:
        pt.binary("y ~ x", {}, **options)
    assert advice in str(caught.value)


def test_an_option_error_lists_every_choice():
    fit = pt.binary("vote ~ age", pt.datasets.anes96(), event="Dole")
    for call, choices in [
        (lambda: pt.binary("y ~ x", {}, lnk="probit"), parameters_of(pt.binary)),
        (lambda: pt.binary("y ~ x", {}, link="probt"), parameters_of(pt.binary)["link"].choices),
        (lambda: pt.table(fit, stats="aicc"), fit.stats().index),
        (lambda: pt.table(fit, stats="zzz"), fit.stats().index),
    ]:
        with pytest.raises(pt.OptionError) as caught:
            call()
        assert all(repr(choice) in str(caught.value) for choice in choices)
