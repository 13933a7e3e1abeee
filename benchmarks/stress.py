"""Does every fit reach the highest peak? Seeded, awkward designs of every family, against SciPy from many starts.

    python benchmarks/stress.py 0 2000 [--only zero-inflated] [--cache FOLDER] [--random-effects | --fixed-effects]

It prints each design that is not plainly right, then a count of the verdicts. The exit status is 1 if a clear, finite
maximum was missed, or if 0.3% of the fits or more did not converge.
"""

import argparse
import json
import sys
import warnings
from collections import Counter
from pathlib import Path
from unittest import mock

import designs
import fixed_effect_designs
import grouped_designs
import numpy as np
from designs import Design
from reference import Answer, RandomEffects, maximum

import polytome as pt
from polytome.models.rowwise.products import spread

RIGHT = "right"
MISSED = "MISSED a clear maximum"
MISREPORTED = "MISREPORTED its log-likelihood"
NO_MAXIMUM = "did not converge, and the reference finds no finite maximum on top"
BELOW_A_LIMIT = "at the highest finite peak or above, but the reference rises further towards infinity"
NAMED = "refused, naming the group or far value at fault, and the reference finds no finite maximum on top"
NAMES_THE_CAUSE = ("The spread of the rows with", "no finite estimates: no row with", "far from all others, as at")
NAMES_THE_CAUSE += ("The variance between groups of",)
MOST_FAILURES = 0.003


def reference_answer(seed: int, design: Design, cache: Path | None = None) -> Answer:
    path = cache and cache / f"{seed}.json"
    if path and path.exists():
        return Answer(*json.loads(path.read_text()))
    starts = 4 if len(design.data) > 10_000 or isinstance(design.objective, RandomEffects) else 12
    answer = maximum(design.objective, design.truth, 2 if design.concave else starts, np.random.default_rng(seed))
    if path:
        path.write_text(json.dumps(answer))
    return answer


def height_at_refusal(design: Design, refusal: mock.Mock) -> float:
    """The reference's log-likelihood where polytome saw a spread run off. Random starts seldom get there."""
    if not refusal.called:
        return -np.inf
    model, _, theta = refusal.call_args.args
    with np.errstate(all="ignore"):
        parameters = model.parameters_at(theta)
        return design.objective(design.from_table(parameters.loadings @ theta + parameters.shift))[0]


def judge(design: Design, answer: Answer) -> tuple[str, str]:
    """The verdict, and its evidence."""
    objective = design.accurate or design.objective
    if design.accurate:
        with np.errstate(all="ignore"):
            top = objective(np.array(answer.theta))[0]
        answer = answer._replace(peak=top if np.isfinite(answer.peak) else answer.peak, highest=top)
    tolerance = design.tolerance + 1e-9 * abs(answer.highest)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=pt.PolytomeWarning),
            mock.patch.object(spread, "_refuse_runaway", wraps=spread._refuse_runaway) as refusal,
        ):
            fit = getattr(pt, design.model)(design.formula, design.data, **design.options)
            estimates = fit.coef(intervals="wald")["estimate"].to_numpy(float)
    except pt.ConvergenceError as error:
        if answer.peak > np.fmax(answer.highest, height_at_refusal(design, refusal)) - tolerance:
            return MISSED, str(error)
        return NAMED if any(words in str(error) for words in NAMES_THE_CAUSE) else NO_MAXIMUM, str(error)
    height = fit.loglik
    # An infinite estimate cannot be put into the reference, and a linear model's table has no variance.
    if np.isfinite(estimates).all() and len(estimates) == len(design.truth):
        with np.errstate(all="ignore"):
            height = objective(design.from_table(estimates))[0]
        exact = "penalty" not in design.options and design.model not in ("fractional", "mixed_logit")
        if exact and not abs(height - fit.loglik) < tolerance:
            return MISREPORTED, f"{fit.loglik:.4f} for {height:.4f}"
    evidence = f"{height:.4f}, against a peak of {answer.peak:.4f} and at most {answer.highest:.4f}"
    if height < (answer.highest if design.concave else answer.peak) - tolerance:
        return MISSED, evidence
    return BELOW_A_LIMIT if height < answer.highest - tolerance else RIGHT, evidence


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("stop", type=int, nargs="?", default=2000, help="one more than the last seed")
    parser.add_argument("--only", default="", help="keep the families whose names hold this text")
    parser.add_argument("--cache", type=Path, help="a folder for the reference's answers; one for each kind of design")
    parser.add_argument("--random-effects", action="store_true", help="try designs with random effects in their place")
    parser.add_argument("--fixed-effects", action="store_true", help="try absorbed effects and matched sets")
    parser.add_argument("--each-once", action="store_true", help="skip a design if the one before is of its family")
    arguments = parser.parse_args()
    source = grouped_designs if arguments.random_effects else designs
    if arguments.fixed_effects:
        source = fixed_effect_designs
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    verdicts: Counter[str] = Counter()
    for seed in range(arguments.first, arguments.stop):
        previous, family = (source.ROTATION[each % len(source.ROTATION)] for each in (seed - 1, seed))
        if arguments.only not in family or (arguments.each_once and seed > arguments.first and family == previous):
            continue
        design = source.design_of(seed)
        verdict, evidence = judge(design, reference_answer(seed, design, arguments.cache))
        verdicts[verdict] += 1
        if verdict != RIGHT:
            print(f"{seed} {design.name}, {len(design.data):,} rows: {verdict}: {evidence}", flush=True)
    for verdict, count in verdicts.most_common():
        print(f"{count:6,} {verdict}")
    too_many = verdicts[NO_MAXIMUM] >= MOST_FAILURES * verdicts.total()
    return int(bool(verdicts[MISSED] or verdicts[MISREPORTED] or too_many))


if __name__ == "__main__":
    sys.exit(main())
