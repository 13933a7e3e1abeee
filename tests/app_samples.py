"""Made-up files like those of textbook analyses."""

import numpy as np
import pandas as pd


def wage_earners(rows=2_000, seed=0):
    """No woman has function level 5, and -99 stands for an unknown experience."""
    rng = np.random.default_rng(seed)
    education, age = rng.integers(1, 8, rows), rng.integers(18, 65, rows)
    sex = rng.choice(["man", "woman"], rows, p=[0.7, 0.3])
    standing = 0.5 * education + 0.03 * age - 0.3 * (sex == "woman") + rng.logistic(size=rows)
    level = 1 + np.digitize(standing, [0.5, 1.5, 2.5, 3.5, 3.7, 4.5, 5.5, 6.5])
    return pd.DataFrame(
        {
            "level": np.where((level == 5) & (sex == "woman"), 4, level),
            "education": education,
            "sex": sex,
            "age": age,
            "experience": np.where(rng.random(rows) < 0.03, -99, rng.integers(0, age - 17)),
            "wage": (8 + education + 2 * (sex == "man") + rng.normal(0, 2, rows)).round(2),
            "accidents": rng.poisson(rng.gamma(1, 0.5 + age / 40)),
            "opinion": rng.choice(["Disagree", "Neither", "Agree"], rows),
        }
    )
