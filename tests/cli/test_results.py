"""Functions of results, comparisons and ROC curves on the command line."""

import pytest
from numpy.testing import assert_allclose

import polytome as pt


@pytest.mark.parametrize(
    ("line", "compute"),
    [
        ("effects {} --compare ratio --change iqr", lambda fit: fit.marginal_effects(compare="ratio", change="iqr")),
        ("effects {} --wald age=vote", lambda fit: fit.marginal_effects().wald("age=vote")),
        (
            "effects {} --show predictions --at age=30,median --combination b4/b1 --log-scale",
            lambda fit: fit.predictions(at={"age": [30, "median"]}).combination("b4/b1", log_scale=True),
        ),
        ("effects {} --show coef --combination age/vote[Dole]", lambda fit: fit.coef().combination("age/vote[Dole]")),
        ("effects {} --show levels --variable vote", lambda fit: fit.compare_levels("vote")),
        ("test trend {} --variable vote", lambda fit: fit.test_trend("vote")),
        ("test auc {}", lambda fit: fit.auc()),
        (
            "test compare {} --against small.json --variable age",
            lambda fit: pt.compare(fit, pt.load("small.json", "anes.csv"), "age"),
        ),
    ],
)
def test_a_command_gives_what_python_gives(cli, line, compute):
    pt.multinomial("party ~ age", "anes.csv").save("small.json")
    line, wanted = line.format("model.json anes.csv"), compute(pt.load("model.json", "anes.csv"))
    assert_allclose(cli(f"{line} --format csv").frame.p_value, wanted.p_value)
    assert cli(line).out.strip() == repr(wanted)
