"""Time each feature beside the fastest peer that has it: `python benchmarks/run.py [PATTERN]`.

It needs the extra `bench`. R's peers run where `Rscript` (or the program in RSCRIPT) has data.table, fixest, ordinal,
VGAM, pscl, survey, sandwich, logistf, lme4, glmmTMB, mice, mlogit, flexmix and marginaleffects. A peer that stops more
than 0.01 short of our log-likelihood does not count.
"""

import argparse
import re
import subprocess
import sys
import warnings

import afterwards
import choice
import commands
import families
import fits
import fixed_effects
import grouped
import grouped_analyses
import imputation
import papers
import surveys

CASES = fits.CASES | grouped.CASES | families.CASES | afterwards.CASES | imputation.CASES | surveys.CASES
CASES |= choice.CASES | papers.CASES | fixed_effects.CASES | grouped_analyses.CASES | commands.CASES


def compare(name, alone):
    ours, peers = CASES[name]()
    seconds, value = ours()
    times = {}
    for peer, measure in () if alone else peers.items():
        try:
            theirs, check = measure()
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"{name}: {peer} did not run: {str(getattr(error, 'stderr', error))[-200:]}", file=sys.stderr)
            continue
        gap = 0.0 if value is None or check is None else value - check
        if abs(gap) > 0.01:
            print(f"{name}: our log-likelihood is {gap:+.3g} from that of {peer}", file=sys.stderr)
        if gap <= 0.01:
            times[peer] = theirs
    if not times:
        return f"| {name} | {seconds:.3g} | | | |"
    peer = min(times, key=times.get)
    return f"| {name} | {seconds:.3g} | {peer} | {times[peer]:.3g} | {times[peer] / seconds:.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names of the cases")
    parser.add_argument("--alone", action="store_true", help="time polytome only")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Job | polytome, s | Fastest peer | Peer, s | Ratio |\n|---|--:|---|--:|--:|")
    for case in filter(re.compile(arguments.pattern).search, CASES):
        print(compare(case, arguments.alone), flush=True)
