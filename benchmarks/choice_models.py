"""The probit beside R's mlogit, and latent classes beside a mixed logit: `python benchmarks/choice_models.py`.

The data come from mlogit, so it needs R (`RSCRIPT`). mlogit simulates the probit's likelihood with its default 40
draws, so the two maxima differ a little.
"""

import io
import os
import subprocess

import pandas as pd
import timing

import polytome as pt

MODES = ["bus", "car", "carpool", "rail"]
TERMS = ["pf", "cl", "loc", "wk", "tod", "seas"]


def from_mlogit(name: str) -> pd.DataFrame:
    script = f'data({name}, package = "mlogit"); write.csv({name}, row.names = FALSE)'
    command = [os.environ.get("RSCRIPT", "Rscript"), "-e", script]
    return pd.read_csv(io.StringIO(subprocess.run(command, check=True, capture_output=True, text=True).stdout))


def probit() -> None:
    wide = from_mlogit("Mode")
    long = pt.wide_to_long(wide, choice="choice", attributes={"cost": "cost.{}", "time": "time.{}"}, alternatives=MODES)

    def ours() -> float:
        fit = pt.multinomial_probit("chosen ~ cost + time", long, group="set", alternative="alternative")
        fit.coef()
        return fit.loglik

    theirs = timing.r(
        "mlogit",
        "mlogit(choice ~ cost + time, indexed, probit = TRUE, seed = 20)",
        wide,
        before='indexed <- dfidx(d, choice = "choice", varying = 2:9)',
    )
    results = {"polytome": timing.python(ours)(), "mlogit": theirs()}
    for name, (seconds, loglik) in results.items():
        print(f"{name}: {seconds:.2f} s, log-likelihood {loglik:.3f}")
    print(f"{results['mlogit'][0] / results['polytome'][0]:.1f} times as fast")


def classes() -> None:
    attributes = {term: term + "{}" for term in TERMS}
    long = pt.wide_to_long(from_mlogit("Electricity"), choice="choice", attributes=attributes)
    formula, names = "chosen ~ " + " + ".join(TERMS), {"group": "set", "panel": "id"}
    random = dict.fromkeys(TERMS, "normal")
    latent, _ = timing.python(lambda: pt.latent_class_logit(formula, long, classes=3, **names).coef())()
    mixed, _ = timing.python(lambda: pt.mixed_logit(formula, long, random=random, **names).coef())()
    print(f"three classes: {latent:.2f} s, mixed logit: {mixed:.2f} s, {latent / mixed:.2f} times as long")


if __name__ == "__main__":
    probit()
    classes()
