"""A made-up survey. It uses no random numbers, so that R's answers for it hold with any NumPy."""

import numpy as np
import pandas as pd


def survey_sample(rows=600):
    """Six strata of three or four PSUs, with gaps, ties, and 20 jackknife weights."""
    row = np.arange(rows)

    def scattered(step):
        return (row**2 * step + row * 7919) % 1009 / 1009

    psu = row % 20
    level = np.sin(psu * 1.7)
    group = np.array(["a", "b", "c"])[np.searchsorted([0.4, 0.75], scattered(31) + 0.12 * level)]
    frame = pd.DataFrame(
        {
            "psu": psu,
            "stratum": psu % 6,
            "population": 12 + psu % 6,
            "weight": np.round(50 + 300 * scattered(57) ** 2, 1),
            "group": group,
            "arm": np.where(group == "a", "control", "treated"),
            "age": np.round(20 + 50 * scattered(83) + 4 * level + 3 * (group == "b"), 1),
            "visits": np.floor(9 * scattered(101) ** 2 + (group == "c") + level / 2 + 0.5),
            "income": np.round(np.exp(2 * scattered(173) + 0.2 * level + 0.2 * (group == "c")), 2) + row / 1e6,
            "smoking": np.array(["former", "never", "now"])[
                np.searchsorted([0.3, 0.8], scattered(139) + 0.1 * level + 0.08 * (group == "c"))
            ],
        }
    )
    frame.loc[row % 23 == 0, "age"] = np.nan
    frame.loc[row % 31 == 0, "smoking"] = None
    # One PSU has no row in the domain.
    frame["inside"] = ((scattered(211) < 0.7) & (psu != 7)).astype(int)
    replicates = {f"rep{out}": frame["weight"] * (psu != out) * 20 / 19 for out in range(20)}
    return frame.assign(**replicates)
