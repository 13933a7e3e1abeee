"""The multinomial probit beside R's mlogit, on Train's Mode data: `python benchmarks/probit.py`.

The data come from mlogit, so it needs R (`RSCRIPT`). mlogit simulates the likelihood with its default 40 draws, so
the two maxima differ a little.
"""

import io
import os
import subprocess

import pandas as pd
import timing

import polytome as pt

MODES = ["bus", "car", "carpool", "rail"]
EXPORT = 'data(Mode, package = "mlogit"); write.csv(Mode, row.names = FALSE)'


def main() -> None:
    command = [os.environ.get("RSCRIPT", "Rscript"), "-e", EXPORT]
    wide = pd.read_csv(io.StringIO(subprocess.run(command, check=True, capture_output=True, text=True).stdout))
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


if __name__ == "__main__":
    main()
