"""How a fit's time and extra memory grow with its rows, and what options add to it: `python benchmarks/growth.py`."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
from simulation import right_side, table
from timing import python

import polytome as pt

ROWS = 1_000_000
CLUSTERS = (500, 5_000, 50_000)
SHAPES = {
    "multinomial, 20 numbers": ("multinomial", {"numbers": 20, "factors": (), "outcomes": 5}),
    "multinomial, 5 numbers and 3 factors": ("multinomial", {"factors": (4, 8, 50), "outcomes": 5}),
    "ordered, 8 numbers and 2 factors": ("ordered", {"numbers": 8, "factors": (4, 12), "outcomes": 7}),
    "binary, 20 numbers": ("binary", {"numbers": 20, "factors": ()}),
    "poisson, 500 levels": ("poisson", {"factors": (8, 500)}),
    "linear, 500 levels": ("linear", {"factors": (8, 500)}),
}


def fit(model, frame, **options):
    result = getattr(pt, model)(f"y ~ {right_side(frame)}", frame, **options)
    result.coef()
    return result


def seconds(function):
    return python(function)()[0]


def cost(model, frame):
    time = seconds(partial(fit, model, frame))
    tracemalloc.start()
    fit(model, frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return time, peak


def row(model, shape):
    frame = table(model, ROWS, **shape)
    time, peak = cost(model, frame)
    columns = frame[["y", *right_side(frame).split(" + ")]].memory_usage().sum()
    rng = np.random.default_rng(0)
    others = [
        partial(fit, model, frame, vcov="HC1"),
        *(partial(fit, model, frame.assign(psu=rng.integers(0, count, ROWS)), cluster="psu") for count in CLUSTERS),
        fit(model, frame).marginal_effects,
    ]
    ratios = [seconds(other) / time for other in others]
    more_time, more_peak = cost(model, table(model, 10 * ROWS, **shape))
    return [f"{time:.2f}", *(f"{x:.1f}" for x in (peak / columns, more_time / time, more_peak / peak, *ratios))]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        "| Model | Fit, s | Memory over columns | Time, 10× rows | Memory, 10× rows | HC1 | 500 clusters "
        "| 5,000 clusters | 50,000 clusters | All effects |\n|---|" + "--:|" * 9
    )
    for name, (model, shape) in SHAPES.items():
        print(f"| {name} | {' | '.join(row(model, shape))} |", flush=True)
