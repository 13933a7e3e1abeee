import numpy as np
import pandas as pd
import pytest

import polytome as pt


@pytest.fixture(scope="session")
def anes():
    data = pt.datasets.anes96()
    rows = np.arange(len(data))
    return data.assign(y=(data.vote == "Dole") * 1, w=1 + rows % 5, s=rows % 4, c=rows % 40, few=rows % 3)


@pytest.fixture(scope="session")
def party(anes):
    return pt.multinomial("party ~ age + income + tv_news", anes)


@pytest.fixture(scope="session")
def separated():
    """Every row with z = 1 has y = 1, and none has k = 'c'."""
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=120), (np.arange(120) < 15) * 1
    y = np.maximum(z, rng.random(120) < 1 / (1 + np.exp(-x)))
    k = (np.outer(x, [0, 1, -1, 0.5]) + rng.gumbel(size=(120, 4)) - np.outer(z, [0, 0, 99, 0])).argmax(axis=1)
    return pd.DataFrame({"x": x, "z": z, "y": y, "k": np.array(list("abcd"))[k]})
