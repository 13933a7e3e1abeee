"""The mixed logit's own options."""

import numpy as np
from models.choice.markets import LONG, same_fit
from models.choice.mixed.panels import panel

import polytome as pt

RANDOM = {"x1": "normal", "x2": "normal"}


def test_the_options_reach_a_model_file_from_the_command_line(cli):
    data = panel(np.random.default_rng(2).normal([-1, 1, 0.5, 0], [0, 0.5, 1.5, 1.5], (80, 4)), shared=(0, 1))
    data.to_csv("choices.csv", index=False)
    cli(
        "fit mixed_logit 'chosen ~ x0 + x1 + x2' choices.csv --group set --alternative alt --panel person --draws 64 "
        "--wtp x0 --random x1=normal --random x2=normal --correlated x1,x2 --error-components near=0,1 "
        "--fixed x0=0 --start x1=2 --save model.json"
    )
    options = {"wtp": "x0", "correlated": ["x1", "x2"], "error_components": {"near": [0, 1]}, "fixed": {"x0": 0}}
    fit = pt.mixed_logit("chosen ~ x0 + x1 + x2", data, random=RANDOM, panel="person", draws=64, **LONG, **options)
    loaded = pt.load("model.json")
    same_fit(fit, loaded, rtol=1e-5)
    np.testing.assert_allclose(loaded.predict(data[:30]), fit.predict(data[:30]), rtol=1e-5)
    assert "Simulation error" in str(loaded)
