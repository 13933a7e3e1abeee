"""A fit of every kind, on seeded data. Run this file to write the kept files of the current format version.

Once a release has written a version, its files are never written again.
"""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import polytome as pt
from polytome.storage.file import VERSION

VERSION_1 = Path(__file__).with_name("version-1")
CURRENT = Path(__file__).with_name(f"version-{VERSION}")


@cache
def people():
    # The legacy generator's stream is frozen, so the kept files' rows can be made again.
    rng, n = np.random.RandomState(5), 1500
    frame = pd.DataFrame({"x": rng.normal(size=n), "my z": rng.uniform(1, 9, n), "flag": rng.randint(0, 2, n)})
    frame["g"] = rng.choice(["a", "b, c", "=é"], n)
    frame["shop"] = [f"s{row % 375}" for row in range(n)]
    frame["town"], frame["region"] = np.arange(n) % 40 + 700_100, np.arange(n) % 4
    frame["w"], frame["n"] = rng.uniform(0.5, 2, n), rng.randint(1, 9, n)
    score = frame["x"] + 0.5 * frame["flag"] + rng.logistic(size=n)
    frame["grade"], frame["yes"] = np.digitize(score, [-1, 0.5, 2]) + 1, (score > 0).astype(int)
    frame["job"] = np.array(["cook", "nurse", "pilot"])[np.digitize(score + rng.normal(size=n), [-0.5, 1])]
    frame["gap"] = frame["job"].mask((frame["g"] == "a") & (frame["job"] == "pilot"), "cook")
    frame["split"] = (frame["x"] + 0.1 * frame["my z"] > 0.5).astype(int)
    frame["count"] = rng.poisson(np.exp(0.8 + 0.3 * frame["x"]) * rng.gamma(2, 0.5, n)) * (rng.uniform(size=n) > 0.2)
    frame["even"], frame["wins"] = rng.binomial(3, 0.5, n), rng.binomial(frame["n"], 0.4)
    frame["amount"], frame["twice"] = score + 100, 2 * frame["x"]
    frame.loc[[3, 700], "my z"] = np.nan
    return frame


@cache
def trips():
    data = pt.datasets.travel_mode()
    return data.assign(place=data.travel_time.mask(data.chosen == 1, 0).groupby(data.traveller).rank("first"))


_CHOICE = {"group": "traveller", "alternative": "mode"}
SINCE_VERSION_2 = {
    "ordered-scale": ("ordered", "grade ~ x + g", {"scale": "w + flag", "link": "probit"}),
    "ordered-stereotype": ("ordered", "grade ~ x + g", {"family": "stereotype"}),
    "multinomial-probit": ("multinomial", "gap ~ x + g", {"link": "probit"}),
    "negbin-linear": ("negbin", "count ~ x", {"variance": "linear"}),
    "hurdle-linear": ("hurdle", "count ~ x", {"dist": "negbin", "variance": "linear", "zero": "g"}),
    "beta_binomial": ("beta_binomial", "count ~ x + g", {"trials": 40}),
    "fractional": ("fractional", "I(wins / n) ~ x + g", {"link": "probit"}),
    "multinomial_probit": ("multinomial_probit", "chosen ~ cost + wait", _CHOICE),
    "latent_class_logit": ("latent_class_logit", "chosen ~ cost + wait - 1", {**_CHOICE, "membership": "income"}),
    "ranked_logit": ("ranked_logit", "place ~ cost + wait", {**_CHOICE, "depth": 2, "fixed": {"cost": -0.01}}),
}
CASES = {
    **SINCE_VERSION_2,
    "multinomial": ("multinomial", "job ~ x * g + flag", {"base": "nurse", "reference": {"g": "a"}}),
    "multinomial-counts": ("multinomial", "wins + even + n ~ x", {}),
    "multinomial-separated": ("multinomial", "gap ~ x + g", {}),
    "multinomial-survey": (
        "multinomial",
        "job ~ x + g",
        {"weights": "w", "weight_type": "sampling", "cluster": "town", "strata": "region", "subset": "x > -2"},
    ),
    "ordered": ("ordered", "grade ~ x + g", {"link": "probit", "nonparallel": "x", "recode": {"grade": {4: 3}}}),
    "ordered-adjacent": ("ordered", "grade ~ x", {"family": "adjacent"}),
    "ordered-continuation": ("ordered", "gap ~ x + g", {"family": "continuation", "order": ["cook", "nurse", "pilot"]}),
    "binary-spline": ("binary", "yes ~ ns(x, 3) + bs(`my z`, df=4) + I(g == 'b, c') + poly(center(w), 2)", {}),
    "binary-separated": ("binary", "split ~ x + `my z`", {}),
    "binary-firth": ("binary", "I(gap == 'pilot') ~ x + g", {"penalty": "firth"}),
    "binomial": ("binomial", "wins ~ x + twice", {"trials": "n", "link": "cloglog"}),
    "poisson": ("poisson", "count ~ x + C(region)", {"exposure": "w", "vcov": "HC1"}),
    "negbin": ("negbin", "count ~ x + log(`my z`)", {"weights": "n", "weight_type": "frequency"}),
    "negbin-at-bound": ("negbin", "even ~ x", {}),
    "zero_inflated": ("zero_inflated", "count ~ x", {"dist": "negbin", "zero": "1"}),
    "hurdle": ("hurdle", "count ~ x + flag", {"dist": "poisson", "zero": "g"}),
    "zero_truncated": ("zero_truncated", "count ~ x", {"dist": "negbin", "subset": "count > 0"}),
    "linear": ("linear", "scale(amount) ~ x + g", {"weights": "w", "weight_type": "analytic"}),
    "linear-wide": ("linear", "amount ~ x + shop", {}),
    "pairwise": ("pairwise_logits", "job ~ x + g", {"base": "cook"}),
    "one_vs_rest": ("one_vs_rest", "job ~ x", {"link": "probit"}),
    "conditional_logit": ("conditional_logit", "chosen ~ cost + wait", {**_CHOICE, "individual": "income"}),
    "nested_logit": ("nested_logit", "chosen ~ cost + wait", {**_CHOICE, "nests": {"ground": ["train", "bus", "car"]}}),
    "mixed_logit": ("mixed_logit", "chosen ~ cost + wait", {**_CHOICE, "random": {"wait": "normal"}, "draws": 50}),
}


def data_of(case):
    return trips() if "group" in CASES[case][2] else people()


@cache
def fit_of(case):
    model, formula, options = CASES[case]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PolytomeWarning)
        fit = getattr(pt, model)(formula, data_of(case), **options)
    return list(fit.values())[-1] if isinstance(fit, dict) else fit


def answers(fit, case):
    """As text, which spells infinity and NaN."""
    table, predictions = fit.coef(), fit.predictions(data_of(case).head(8))
    numbers = {name: table[name] for name in ("estimate", "std_error", "conf_low", "conf_high")}
    numbers |= {"prediction": predictions["estimate"], "prediction_error": predictions["std_error"]}
    return {"term": " | ".join(table["term"]), **{name: " ".join(map(repr, x.tolist())) for name, x in numbers.items()}}


if __name__ == "__main__":
    CURRENT.mkdir(exist_ok=True)
    for name in CASES:
        fit_of(name).save(CURRENT / f"{name}.json")
        (CURRENT / f"{name}.expected.json").write_text(json.dumps(answers(fit_of(name), name), indent=1) + "\n")
