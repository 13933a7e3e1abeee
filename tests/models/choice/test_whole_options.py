"""Options that count something stay whole numbers from the command line to the model file."""

import subprocess
import sys

import pytest

import polytome as pt

TRIPS = pt.datasets.travel_mode().assign(speed=lambda data: data.groupby("traveller").travel_time.rank("first"))
CASES = pytest.mark.parametrize(
    ("model", "formula", "option"),
    [("ranked_logit", "speed ~ cost", "depth"), ("latent_class_logit", "chosen ~ cost + wait - 1", "starts")],
)


@CASES
def test_a_model_from_the_command_line_loads(model, formula, option, tmp_path):
    TRIPS.to_csv(tmp_path / "trips.csv", index=False)
    options = ["--group", "traveller", "--alternative", "mode", f"--{option}", "2", "--save", "model.json"]
    command = [sys.executable, "-m", "polytome", "fit", model, formula, "trips.csv", *options]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert pt.load(tmp_path / "model.json").nobs == TRIPS.traveller.nunique()


@CASES
def test_a_fraction_is_refused(model, formula, option):
    with pytest.raises(pt.OptionError, match=f"`{option}` must be a whole number"):
        getattr(pt, model)(formula, TRIPS, group="traveller", alternative="mode", **{option: 1.5})
