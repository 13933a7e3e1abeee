"""Input past each limit of docs/limits.md raises LimitError."""

import numpy as np
import pandas as pd
import pytest

import polytome as pt

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=200), "y": RNG.integers(3, size=200), "g": RNG.choice(list("ab"), 200)})
TRIPS = pd.DataFrame({"trip": np.repeat(range(50), 2), "mode": list("ab") * 50, "x": RNG.normal(size=100)})
TRIPS["chosen"] = [1, 0, 0, 1] * 25


def levels(count, outcomes=2):
    rows = np.arange(max(count, outcomes) * 2)
    return {"g": np.char.add("l", (rows % count).astype(str)), "y": rows // 2 % outcomes, "x": np.sin(rows)}


def counts(formula="y ~ x", **options):
    return pt.poisson(formula, DATA, **options)


PAST_A_LIMIT = {
    "categories": lambda: pt.multinomial("y ~ 1", levels(2, 1001)),
    "ordered categories": lambda: pt.ordered("y ~ 1", levels(2, 1001)),
    "levels": lambda: pt.poisson("y ~ g", levels(20_001)),
    "parameters": lambda: pt.multinomial("y ~ g", levels(10_001, 3)),
    "terms": lambda: counts("y ~ " + "*".join(f"I(x + {shift})" for shift in range(13))),
    "degree": lambda: counts("y ~ poly(x, 201)"),
    "df of bs": lambda: counts("y ~ bs(x, df=201)"),
    "df of ns": lambda: counts("y ~ ns(x, df=201)"),
    "knots": lambda: counts(f"y ~ bs(x, knots={np.linspace(-1, 1, 201).round(3).tolist()})"),
    "long expression": lambda: counts(subset="x > 0" + " or x > 0" * 1200),
    "deep expression": lambda: counts(subset="-" * 250 + "x > 0"),
    "deep brackets": lambda: counts(subset="(" * 250 + "x > 0" + ")" * 250),
    "deep formula": lambda: counts("y ~ " + "abs(" * 250 + "x" + ")" * 250),
    "draws": lambda: pt.mixed_logit(
        "chosen ~ x", TRIPS, group="trip", alternative="mode", random={"x": "normal"}, draws=65_537
    ),
    "pairs": lambda: pt.pairwise_logits("y ~ 1", levels(2, 2002)),
    "combinations": lambda: counts().predictions(at={"x": range(10_001)}),
    "groups in by": lambda: pt.poisson("y ~ x", levels(2)).predictions(levels(10_001), by="g"),
    "counts": lambda: counts().predictions(counts=range(1001)),
    "groups of test_fit": lambda: pt.multinomial("y ~ x", DATA).test_fit(groups=1001),
    "groups of plot_fit": lambda: pt.multinomial("y ~ x", DATA).plot_fit(groups=1001),
    "top": lambda: counts().plot_fit(top=1001),
    "brackets in wald": lambda: counts().wald("(" * 51 + "x" + ")" * 51 + " = 0"),
    "replications": lambda: pt.multinomial("y ~ x", DATA).test_iia(replications=1_000_001),
    "lines": lambda: pt.poisson("I(y + 1) ~ g", levels(160)).plot_coef(),
    "panels": lambda: pt.multinomial("y ~ x", levels(400, 40)).plot_predictions("x"),
    "groups in a plot": lambda: pt.poisson("y ~ x", levels(13)).plot_predictions("x", by="g", data=levels(13)),
    "outcomes in plot_odds": lambda: pt.multinomial("y ~ x", levels(400, 27)).plot_odds(),
}


@pytest.mark.filterwarnings("ignore::polytome.PolytomeWarning")
@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_past_a_limit(limit):
    with pytest.raises(pt.LimitError):
        PAST_A_LIMIT[limit]()
