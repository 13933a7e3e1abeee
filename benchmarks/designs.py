"""Awkward designs for stress.py. To add a family, write its log-probability in reference.py and list it here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import reference as ref
from reference import Floats

LARGE_SHARE = 0.012
LARGEST_COUNT = 400
# What is lost by estimates that simulation has moved by a third of a standard error.
SIMULATION_TOLERANCE = 0.05


@dataclass(frozen=True)
class Family:
    model: str
    log_probability: ref.LogProbability
    outcomes: range | None
    """The values that outcomes are drawn from, or None for a normal outcome."""
    options: dict[str, object] = field(default_factory=dict)
    equations: int = 1
    scalars: tuple[float, ...] = ()
    """Typical values of the predictors that are single parameters."""
    from_table: Callable[[Floats], Floats] = np.asarray
    """From those parameters as polytome reports them."""
    information: Callable[[Floats], Floats] | None = None
    concave: bool = False


def _families() -> dict[str, Family]:
    counts, positive, three, firth = range(LARGEST_COUNT), range(1, LARGEST_COUNT), range(3), {"penalty": "firth"}
    alpha = {"scalars": (0.7,), "from_table": np.sqrt}
    thresholds = {"scalars": (-0.5, 0.3), "from_table": lambda cuts: np.array([cuts[0], np.log(cuts[1] - cuts[0])])}
    logit = ref.binomial("logit", 1)
    families = {
        "linear": Family("linear", ref.normal, None, scalars=(0.1,), concave=True),
        "poisson": Family("poisson", ref.poisson, counts, concave=True),
        "negbin": Family("negbin", ref.negbin, counts, **alpha),
        "nb1": Family("negbin", ref.nb1, counts, {"variance": "linear"}, scalars=(1.2,), from_table=np.sqrt),
        "beta-binomial": Family(
            "beta_binomial",
            ref.beta_binomial(30),
            range(31),
            {"trials": 30},
            scalars=(0.4,),
            from_table=lambda rho: np.sqrt(rho / (1 - rho)),
        ),
        "fractional": Family("fractional", ref.fractional, range(2), concave=True),
        "multinomial": Family("multinomial", ref.multinomial, three, equations=2, concave=True),
        "multinomial probit": Family("multinomial", ref.multinomial_probit, three, {"link": "probit"}, 2, concave=True),
        "adjacent": Family("ordered", ref.adjacent, three, {"family": "adjacent"}, scalars=(-0.3, 0.3), concave=True),
        "stereotype": Family(
            "ordered", ref.stereotype, range(4), {"family": "stereotype"}, scalars=(0.2, 0.1, -0.2, 0.3, 0.7)
        ),
        "firth logit": Family("binary", logit, range(2), firth, information=ref.logit_information),
        "firth poisson": Family("poisson", ref.poisson, counts, firth, information=ref.poisson_information),
        "firth multinomial": Family("multinomial", ref.multinomial, three, firth, 2, information=ref.logit_information),
    }
    for link in ref.LINKS:
        own, concave = {"link": link}, link != "cauchit"
        families |= {
            f"binary {link}": Family("binary", ref.binomial(link, 1), range(2), own, concave=concave),
            f"binomial {link}": Family(
                "binomial", ref.binomial(link, 5), range(6), own | {"trials": 5}, concave=concave
            ),
            f"ordered {link}": Family("ordered", ref.cumulative(link), three, own, concave=concave, **thresholds),
            f"continuation {link}": Family(
                "ordered",
                ref.continuation(link),
                three,
                own | {"family": "continuation"},
                1,
                (-0.5, 0.3),
                concave=concave,
            ),
        }
    for link in ("logit", "probit", "cloglog"):
        own = {"link": link}
        families[f"location-scale {link}"] = Family("ordered", ref.location_scale(link), three, own, 2, **thresholds)
    for dist, count, extra in (("poisson", ref.poisson, {}), ("negbin", ref.negbin, alpha), ("nb1", ref.nb1, alpha)):
        own = {"dist": "negbin", "variance": "linear"} if dist == "nb1" else {"dist": dist}
        concave = dist == "poisson"
        families |= {
            f"truncated {dist}": Family(
                "zero_truncated", ref.truncated(count), positive, own, concave=concave, **extra
            ),
            f"hurdle {dist}": Family("hurdle", ref.hurdle(count), counts, own, 2, concave=concave, **extra),
            f"zero-inflated {dist}": Family("zero_inflated", ref.zero_inflated(count), counts, own, 2, **extra),
        }
    return families


FAMILIES = _families()
# Each family that may have several peaks comes up three times as often.
ROTATION = [name for name, family in FAMILIES.items() for _ in range(1 if family.concave else 3)]
ROTATION += ["conditional logit", "nested logit", "nested logit", "mixed logit"]


class Design(NamedTuple):
    name: str
    model: str
    formula: str
    data: pd.DataFrame
    options: dict[str, object]
    objective: ref.AnyObjective
    truth: Floats
    from_table: Callable[[Floats], Floats]
    """From polytome's estimates to the objective's parameters."""
    concave: bool
    tolerance: float = 1e-3
    accurate: ref.AnyObjective | None = None
    """Where the objective only approximates an integral, the likelihood that judges both sides' estimates."""


def numbers_like(rng: np.random.Generator, shape: tuple[int, ...], skewed: bool = False) -> Floats:
    kinds = {
        "normal": lambda: rng.normal(size=shape),
        "uniform": lambda: rng.uniform(-2, 2, shape),
        "heavy": lambda: rng.standard_t(2, shape),
        "skewed": lambda: rng.lognormal(0, rng.choice([1, 2]), shape) - 1,
    }
    return kinds["skewed" if skewed else rng.choice(list(kinds), p=[0.45, 0.15, 0.2, 0.2])]()


def add_strays(rng: np.random.Generator, x: Floats) -> None:
    """Codes for no answer, in one or two cells. They come after the outcome is drawn, and so do not explain it."""
    for _ in range(rng.choice(3, p=[0.7, 0.24, 0.06])):
        x[tuple(rng.integers(x.shape))] = rng.choice([999, 99999])


def draw_outcomes(
    rng: np.random.Generator, log_probability: ref.LogProbability, outcomes: range | None, eta: Floats
) -> Floats:
    if outcomes is None:
        return eta[0] + rng.standard_t(3, eta.shape[1])
    y, left = np.full(eta.shape[1], float(outcomes[-1])), rng.random(eta.shape[1])
    rows = np.arange(len(y))
    for outcome in outcomes:
        left[rows] -= np.exp(log_probability(np.full(len(rows), float(outcome)), eta[:, rows]))
        y[rows[left[rows] <= 0]] = outcome
        if not len(rows := rows[left[rows] > 0]):
            break
    return y


def _weights(rng: np.random.Generator, rows: int) -> Floats | None:
    kinds = {
        "none": lambda: None,
        "skewed": lambda: np.ceil(rng.lognormal(0, 2, rows)),
        "extreme": lambda: np.where(rng.random(rows) < rng.choice([0.05, 0.5]), 1e6, 1.0),
    }
    return kinds[rng.choice(list(kinds), p=[0.8, 0.12, 0.08])]()


def _row_design(name: str, rows: int, rng: np.random.Generator) -> Design:
    family = FAMILIES[name]
    penalised, options = family.information is not None, dict(family.options)
    x = np.array([numbers_like(rng, (rows,), penalised and rng.random() < 0.4) for _ in range(rng.integers(1, 4))])
    numbers = [f"x{index}" for index in range(len(x))]
    levels = np.zeros(rows, int)
    if rng.random() < 0.35:
        rare = rng.choice([0.01, 0.05, 0.3])
        levels = rng.choice(3, rows, p=[0.6 - rare, 0.4, rare])
        levels[:3] = range(3)
    terms = [*numbers, "g"] if levels.any() else numbers
    zero_terms = len(terms)
    if family.model in ("hurdle", "zero_inflated"):
        zero_terms = int(rng.choice([0, 1, len(terms)]))
        options["zero"] = " + ".join(terms[:zero_terms]) or "1"
    scaled = family.model == "ordered" and family.equations == 2
    if scaled:
        zero_terms = int(rng.choice([1, len(terms)]))
        options["scale"] = " + ".join(terms[:zero_terms])

    def design() -> Floats:
        columns = np.array([np.ones(rows), *x, *(levels == level for level in range(1, levels.max() + 1))]).T
        blocks = [columns]
        blocks += [columns if zero_terms == len(terms) else columns[:, : zero_terms + 1]] * (family.equations - 1)
        if family.model == "ordered":
            blocks = [block[:, 1:] for block in blocks]
        blocks += [np.ones((rows, 1))] * len(family.scalars)
        return np.concatenate([np.eye(len(blocks))[:, [i], None] * block for i, block in enumerate(blocks)], axis=2)

    truth = rng.normal(0, rng.choice([0.3, 0.7]), design().shape[2])
    split = len(truth) - len(family.scalars)
    truth[split:] = np.array(family.scalars) * rng.uniform(0.2, 1.6)
    if family.model != "ordered" and family.outcomes and len(family.outcomes) > 10:
        truth[0] += 1
    if scaled:
        truth[len(x) + levels.max() : split] /= 2
    if family.model == "zero_inflated":
        truth[1 + len(x) + levels.max()] -= rng.uniform(0, 2.5)
    offset = np.zeros((len(design()), rows))
    takes_offset = family.model != "multinomial" and name != "stereotype" and not scaled
    if takes_offset and rng.random() < 0.2:
        offset[0], options["offset"] = rng.normal(0, 0.7, rows), "o"
    y = draw_outcomes(rng, family.log_probability, family.outcomes, (design() @ truth + offset).clip(-8, 4.5))
    if family.outcomes and len(family.outcomes) <= 4:
        y[-len(family.outcomes) :] = family.outcomes
    if family.model == "fractional":
        y = np.abs(y - rng.uniform(0, 0.5, rows) * (rng.random(rows) < rng.choice([0.05, 0.9])))
    add_strays(rng, x)
    data = pd.DataFrame(
        {**dict(zip(numbers, x, strict=True)), "g": np.array(list("abc"))[levels], "o": offset[0], "y": y}
    )
    if (weights := _weights(rng, rows)) is not None:
        data["w"] = weights
        options |= {"weights": "w", "weight_type": "frequency"}
    weights = np.ones(rows) if weights is None else weights
    objective = ref.Objective(family.log_probability, y, design(), offset, weights, family.information)

    def from_table(estimates: Floats) -> Floats:
        if scaled:
            # The table has the thresholds between the slopes and the scale.
            slopes, cuts, scale = np.split(estimates, len(x) + levels.max() + np.array([0, 2]))
            estimates = np.concatenate([slopes, scale, cuts])
        return np.append(estimates[:split], family.from_table(estimates[split:]))

    formula = "y ~ " + " + ".join(terms)
    return Design(name, family.model, formula, data, options, objective, truth, from_table, family.concave)


def _choice_design(name: str, rows: int, rng: np.random.Generator) -> Design:
    """Three alternatives, two attributes and no constants."""
    turns = 5 if name == "mixed logit" else 1
    sets = min(max(rows, 100), 400) // turns * turns if name == "mixed logit" else max(rows, 60)
    x = np.stack([numbers_like(rng, (3, sets)) for _ in range(2)], axis=2)
    slopes = rng.choice([-1, 1], 2) * rng.uniform(0.4, 1.2, 2)
    options: dict[str, object] = {"group": "set", "alternative": "option", "constants": False}
    log_probability, eta, truth, from_table = ref.softmax, x @ slopes, slopes, np.asarray
    if name == "nested logit":
        options["nests"] = {"pair": ["b", "c"]}
        dissimilarity = rng.uniform(0.3, 1)
        log_probability, truth = ref.nested, np.append(slopes / dissimilarity, np.log(dissimilarity))
        eta = np.vstack([eta / dissimilarity, np.full(sets, truth[-1])])

        def from_table(estimates: Floats) -> Floats:
            return np.append(estimates[:2] / estimates[2], np.log(estimates[2]))

    if name == "mixed logit":
        options |= {"random": {"x0": "normal"}, "panel": "person", "draws": 500}
        truth = np.append(slopes, rng.uniform(0.2, 1.5))
        eta += x[..., 0] * truth[-1] * np.repeat(rng.normal(size=sets // turns), turns)
    y = draw_outcomes(rng, log_probability, range(3), eta).astype(int)
    add_strays(rng, x)
    option, choice = np.indices((3, sets)).reshape(2, -1)
    data = pd.DataFrame(x.reshape(-1, 2), columns=["x0", "x1"])
    data = data.assign(set=choice, person=choice // turns, option=np.array(list("abc"))[option], y=y[choice] == option)
    design = np.pad(x, [(0, len(eta) - 3), (0, 0), (0, len(truth) - 2)])
    design[3:, :, -1] = 1
    common = name, name.replace(" ", "_"), "y ~ x0 + x1", data, options
    if name == "mixed logit":
        rough, accurate = ref.MixedLogit(y, design, turns), ref.MixedLogit(y, design, turns, nodes=4001)
        return Design(*common, rough, truth, from_table, False, SIMULATION_TOLERANCE, accurate)
    objective = ref.Objective(log_probability, y, design, np.zeros(eta.shape), np.ones(sets))
    return Design(*common, objective, truth, from_table, name == "conditional logit")


def design_of(seed: int) -> Design:
    rng, name = np.random.default_rng(seed), ROTATION[seed % len(ROTATION)]
    rows = int(rng.integers(25_000, 32_000) if rng.random() < LARGE_SHARE else 30 * 50 ** rng.random())
    with np.errstate(all="ignore"):
        return (_row_design if name in FAMILIES else _choice_design)(name, rows, rng)
