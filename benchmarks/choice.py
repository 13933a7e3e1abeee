"""The conditional and the mixed logit against xlogit, errors included, best of three: `python benchmarks/choice.py`.

Each comparison returns its simulated data, and a callable for each library that fits them.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import polytome as pt


class Comparison(NamedTuple):
    data: pd.DataFrame
    polytome: Callable[[], Any]
    xlogit: Callable[[], Any]


def simulate(people: int, choices: int, alternatives: int, means: list[float], sds: list[float]) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(people, choices, alternatives, len(means)))
    tastes = np.array(means) + np.array(sds) * rng.normal(size=(people, 1, 1, len(means)))
    utility = (x * tastes).sum(axis=3) + rng.gumbel(size=x.shape[:3])
    rows = np.arange(utility.size)
    return pd.DataFrame(
        {
            "person": rows // (choices * alternatives),
            "set": rows // alternatives,
            "alternative": rows % alternatives,
            "chosen": (utility == utility.max(axis=2, keepdims=True)).ravel(),
            **{f"x{index + 1}": x[..., index].ravel() for index in range(len(means))},
        }
    )


def _arguments(data: pd.DataFrame) -> tuple[str, list[str], dict[str, Any]]:
    names = [name for name in data if name.startswith("x")]
    arrays = {"X": data[names], "y": data.chosen, "alts": data.alternative, "ids": data.set}
    return "chosen ~ " + " + ".join(names), names, {key: values.to_numpy() for key, values in arrays.items()}


def conditional(sets: int = 200_000) -> Comparison:
    """200,000 choice sets of 10 alternatives, with 6 attributes and no constants."""
    data = simulate(sets, 1, 10, [1.0, -1.0, 0.5, -0.5, 0.8, -0.3], [0.0] * 6)
    formula, names, arrays = _arguments(data)

    def ours() -> Any:
        return pt.conditional_logit(formula, data, group="set", alternative="alternative", constants=False).coef()

    def theirs() -> Any:
        from xlogit import MultinomialLogit

        model = MultinomialLogit()
        model.fit(varnames=names, verbose=0, **arrays)
        return model

    return Comparison(data, ours, theirs)


def mixed(people: int = 400, draws: int = 600) -> Comparison:
    """400 people make 12 choices among 4 alternatives, with 6 normal coefficients.

    xlogit has 600 draws, and polytome its defaults.
    """
    data = simulate(people, 12, 4, [1.0, -1.0, 0.5, -0.5, 0.8, -0.3], [0.8, 0.6, 0.5, 0.7, 0.4, 0.9])
    formula, names, arrays = _arguments(data)
    options = {"group": "set", "alternative": "alternative", "panel": "person", "constants": False}

    def ours() -> Any:
        return pt.mixed_logit(formula, data, random=dict.fromkeys(names, "normal"), **options).coef()

    def theirs() -> Any:
        from xlogit import MixedLogit

        model, random = MixedLogit(), dict.fromkeys(names, "n")
        model.fit(varnames=names, randvars=random, panels=data.person.to_numpy(), n_draws=draws, verbose=0, **arrays)
        return model

    return Comparison(data, ours, theirs)


def _timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def main() -> None:
    # A small fit of each kind first, so that imports are not timed.
    for small in (conditional(200), mixed(50, 20)):
        small.polytome()
        small.xlogit()
    for build in (conditional, mixed):
        comparison = build()
        ours, table = min((_timed(comparison.polytome) for _ in range(3)), key=lambda run: run[0])
        theirs, model = min((_timed(comparison.xlogit) for _ in range(3)), key=lambda run: run[0])
        gap = ((table.estimate.abs() - np.abs(model.coeff_)).abs() / table.std_error).max()
        print(
            f"{build.__name__}: polytome {ours:.2f} s, xlogit {theirs:.2f} s, {theirs / ours:.1f} times faster; "
            f"estimates differ by at most {gap:.2g} standard errors"
        )


if __name__ == "__main__":
    main()
