import io
import shlex
from typing import NamedTuple

import pandas as pd
import pytest

import polytome as pt
from polytome.cli import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def frame(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), float_precision="round_trip")


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that holds anes.csv, trips.csv, and a multinomial fit of the first in model.json."""
    monkeypatch.chdir(tmp_path)
    pt.datasets.anes96().to_csv("anes.csv", index=False)
    pt.datasets.travel_mode().to_csv("trips.csv", index=False)
    pt.multinomial("party ~ age + vote", "anes.csv").save("model.json")

    def command(line):
        return Outcome(run(shlex.split(line)), *capfd.readouterr())

    return command
