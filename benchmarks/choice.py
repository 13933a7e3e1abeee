"""Choice models on simulated choices, beside xlogit and R. `run.py` times these cases."""

from functools import partial

import numpy as np
import pandas as pd
from timing import python, r
from xlogit import MixedLogit, MultinomialLogit

import polytome as pt

MEANS = np.array([1.0, -1.0, 0.5, -0.5, 0.8, -0.3])
SPREADS = np.array([0.8, 0.6, 0.5, 0.7, 0.4, 0.9])
NAMES = [f"x{place}" for place in range(len(MEANS))]
RIGHT = " + ".join(NAMES)
PRICE = "x1"
SETS = {"group": "set", "alternative": "alternative"}
XLOGIT_DRAWS = 600
R_INDEXED = "indexed <- dfidx(d, idx = c('set', 'alternative'), choice = 'chosen')"


def same_tastes(rng, people):
    return np.tile(MEANS, (people, 1))


def normal_tastes(rng, people):
    return MEANS + SPREADS * rng.normal(size=(people, len(MEANS)))


def normal_valuations(rng, people):
    return np.where(np.array(NAMES) == PRICE, MEANS, normal_tastes(rng, people))


def three_classes(rng, people):
    return (MEANS + rng.normal(size=(3, len(MEANS))))[rng.choice(3, people, p=[0.5, 0.3, 0.2])]


def gumbel(rng, shape):
    return rng.gumbel(size=shape)


def paired_normal(rng, shape):
    """Alternatives 0 and 1 share an error, as do 2 and 3, and so on."""
    shared = rng.normal(size=shape)[..., np.arange(shape[-1]) // 2]
    return shared + rng.normal(size=shape)


def simulate(people, choices, alternatives, tastes=same_tastes, errors=gumbel):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(people, choices, alternatives, len(NAMES)))
    utility = np.einsum("pcak,pk->pca", x, tastes(rng, people)) + errors(rng, x.shape[:3])
    ranks = 1 + (-utility).argsort(axis=2).argsort(axis=2).ravel()
    sets, alternative = np.divmod(np.arange(utility.size), alternatives)
    frame = pd.DataFrame(x.reshape(-1, len(NAMES)), columns=NAMES)
    return frame.assign(person=sets // choices, set=sets, alternative=alternative, rank=ranks, chosen=ranks == 1)


def ours(model, frame, formula=f"chosen ~ {RIGHT}", is_exact=True, **options):
    """Simulated likelihoods differ by their draws, so only an exact one is checked against the peer's."""

    def fit():
        result = getattr(pt, model)(formula, frame, **SETS, **options)
        result.coef()
        return result.loglik if is_exact else None

    return python(fit)


def xlogit(model, frame, names=NAMES, **options):
    def fit():
        result = model()
        result.fit(frame[names], frame.chosen, names, frame.alternative, frame.set, verbose=0, **options)
        return float(result.loglikelihood)

    return python(fit)


def conditional(sets):
    frame = simulate(sets, 1, 10)
    return ours("conditional_logit", frame, constants=False), {"xlogit": xlogit(MultinomialLogit, frame)}


def ranked(sets):
    """A ranking is a Cox model of each set, with the rank as the time."""
    frame = simulate(sets, 1, 5)
    peer = r("survival", f"coxph(Surv(rank) ~ {RIGHT} + strata(set), d)", frame)
    return ours("ranked_logit", frame, f"rank ~ {RIGHT}", constants=False), {"R survival": peer}


def nested(sets):
    frame = simulate(sets, 1, 4, errors=paired_normal)
    call = f"mlogit(chosen ~ {RIGHT}, indexed, nests = list(a = c('0', '1'), b = c('2', '3')))"
    mine = ours("nested_logit", frame, nests={"a": [0, 1], "b": [2, 3]})
    return mine, {"R mlogit": r("mlogit", call, frame, R_INDEXED)}


def probit(sets):
    """mlogit has one start and 40 draws."""
    frame = simulate(sets, 1, 4, errors=paired_normal)
    peer = r("mlogit", f"mlogit(chosen ~ {RIGHT}, indexed, probit = TRUE)", frame, R_INDEXED, check=None)
    return ours("multinomial_probit", frame), {"R mlogit": peer}


def mixed(people):
    frame = simulate(people, 12, 4, normal_tastes)
    options = {"random": dict.fromkeys(NAMES, "normal"), "panel": "person", "constants": False}
    theirs = {"randvars": dict.fromkeys(NAMES, "n"), "panels": frame.person.to_numpy(), "n_draws": XLOGIT_DRAWS}
    return ours("mixed_logit", frame, is_exact=False, **options), {"xlogit": xlogit(MixedLogit, frame, **theirs)}


def willingness_to_pay(people):
    frame = simulate(people, 12, 4, normal_valuations)
    valued = [name for name in NAMES if name != PRICE]
    options = {"random": dict.fromkeys(valued, "normal"), "panel": "person", "constants": False, "wtp": PRICE}
    theirs = {"randvars": dict.fromkeys(valued, "n"), "panels": frame.person.to_numpy(), "n_draws": XLOGIT_DRAWS}
    peer = xlogit(MixedLogit, frame, valued, scale_factor=frame[PRICE].to_numpy(), **theirs)
    return ours("mixed_logit", frame, is_exact=False, **options), {"xlogit": peer}


def latent_classes(people):
    """flexmix has one start, and gives no errors."""
    frame = simulate(people, 12, 4, three_classes)
    call = f"flexmix(as.numeric(chosen) ~ {RIGHT} | person, d, k = 3, model = FLXMRcondlogit(strata = ~set))"
    mine = ours("latent_class_logit", frame, classes=3, panel="person", constants=False)
    return mine, {"R flexmix": r("flexmix", call, frame, "set.seed(1); d$set <- d$set + 1", check=None)}


SIZES = {
    "conditional logit, {:,} sets of 10": (conditional, 500, 200_000),
    "ranked logit, {:,} rankings of 5": (ranked, 300, 50_000),
    "nested logit, {:,} sets of 4": (nested, 500, 50_000),
    "probit with a free covariance, {:,} sets of 4": (probit, 500, 5_000),
    "mixed logit, {:,} people": (mixed, 60, 400),
    "willingness-to-pay space, {:,} people": (willingness_to_pay, 60, 400),
    "three latent classes, {:,} people": (latent_classes, 100, 3_000),
}
CASES = {name.format(size): partial(case, size) for name, (case, *sizes) in SIZES.items() for size in sizes}
