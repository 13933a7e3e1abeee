import numpy as np
import pytest
from models.choice.markets import TRAVEL

import polytome as pt

TRIPS = pt.datasets.travel_mode()
OPTIONS = {"individual": "income", **TRAVEL}


@pytest.fixture(scope="module")
def fits():
    formula = "chosen ~ travel_time + wait"
    return [
        pt.conditional_logit(formula, TRIPS, **OPTIONS),
        pt.nested_logit(formula, TRIPS, nests={"ground": ["bus", "car", "train"]}, **OPTIONS),
        pt.mixed_logit(formula, TRIPS, random={"wait": "negative_lognormal"}, draws=50, **OPTIONS),
    ]


def test_tables_and_sentences_name_every_kind_of_parameter(fits):
    assert all("210 choice sets in 840 rows" in str(fit) and "air vs car" in str(fit) for fit in fits)
    assert all(name in str(pt.table(fits, labels=False)) for name in ("lambda[ground]", "sd[wait]", "Mixed logit"))
    assert "log-normal" in list(fits[2].explain())[1]


def test_curves_are_shares_with_one_alternatives_attribute_moved(fits):
    def curves(**options):
        return [line.get_ydata() for line in fits[1].plot_predictions("wait", values=[10, 50], **options).axes[0].lines]

    shares = fits[1].shares(at={"wait": {"train": [10, 50]}}).groupby("outcome").estimate
    np.testing.assert_allclose(curves()[1], shares.get_group("train"))
    np.testing.assert_allclose(curves(alternative="train")[3], shares.get_group("car"))


def test_calibration_has_a_panel_for_each_alternative(fits):
    panels = fits[0].plot_fit(groups=2).axes
    assert [np.mean(axes.lines[0].get_ydata()) for axes in panels[:4]] == pytest.approx(
        np.array([58, 63, 30, 59]) / 210
    )


def test_the_report_has_every_section(fits, tmp_path):
    fits[2].report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Simulation error" in page
    assert 'class="absent"' not in page


def test_a_slope_for_one_alternative_is_explained_beside_the_constants():
    trips = pt.datasets.travel_mode()
    fit = pt.conditional_logit("chosen ~ cost:mode", trips, group="traveller", alternative="mode")
    sentence = fit.explain().frame.set_index("term").sentence["cost:mode[bus]"]
    assert "one-unit increase in cost" in sentence
    assert "mode is 'bus'" in sentence
