"""Survey designs against the linearised variance of a weighted mean, worked by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polytome as pt

DESIGN = {"weights": "weight", "weight_type": "sampling", "strata": "stratum", "cluster": "psu"}


def survey(psus=(2, 3, 2, 4), seed=0):
    """The numbers of the PSUs restart in each stratum."""
    rng = np.random.default_rng(seed)
    units = [(stratum, psu) for stratum, count in enumerate(psus) for psu in range(count)]
    frame = pd.DataFrame(np.repeat(units, 6, axis=0), columns=["stratum", "psu"])
    return frame.assign(y=rng.normal(size=len(frame)), weight=rng.uniform(1, 4, len(frame)))


def by_hand(frame, inside, stratum, psu):
    """The error of the domain's mean, from every PSU; and the degrees of freedom, from those in the domain."""
    weights = frame.weight * inside
    mean = np.average(frame.y[inside], weights=weights[inside])
    totals = (weights * (frame.y - mean).fillna(0) / weights.sum()).groupby([stratum, psu]).sum()
    variance = totals.groupby(level=0).agg(lambda own: len(own) * own.var()).sum()
    return np.sqrt(variance), len({*zip(stratum[inside], psu[inside], strict=True)}) - stratum[inside].nunique()


def error_and_multiplier(fit):
    row = fit.coef().iloc[0]
    return row.std_error, (row.conf_high - row.estimate) / row.std_error


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("clustered", [True, False])
@pytest.mark.parametrize("left_out_by", ["subset", "gap", "weight"])
def test_a_domain_has_its_own_degrees_of_freedom(seed, clustered, left_out_by):
    frame = survey(seed=seed)
    inside = (np.random.default_rng(seed).random(len(frame)) < 0.3) & (frame.stratum != 2)
    error, df = by_hand(frame, inside, frame.stratum, frame.psu if clustered else frame.index.to_series())
    options = DESIGN | {"cluster": "psu" if clustered else None}
    if left_out_by == "subset":
        fit = pt.linear("y ~ 1", frame.assign(inside=inside * 1), subset="inside == 1", **options)
    elif left_out_by == "gap":
        fit = pt.linear("y ~ 1", frame.assign(y=frame.y.where(inside)), **options)
    else:
        fit = pt.linear("y ~ 1", frame.assign(weight=frame.weight * inside), **options)
    assert error_and_multiplier(fit) == pytest.approx((error, stats.t.ppf(0.975, df)))


def test_a_domain_with_one_psu_in_each_stratum_has_an_error_but_no_test():
    frame = survey()
    with pytest.warns(pt.PolytomeWarning, match="no degrees of freedom"):
        fit = pt.linear("y ~ 1", frame, subset="psu == 0", **DESIGN)
    assert fit.coef().std_error[0] == pytest.approx(by_hand(frame, frame.psu == 0, frame.stratum, frame.psu)[0])
    for table in (fit.coef(), fit.predictions(at={})):
        assert table[["statistic", "p_value", "conf_low", "conf_high"]].isna().all(axis=None)
    with pytest.raises(pt.OptionError, match="no degrees of freedom"):
        fit.wald("Intercept = 0")
    assert "no design degrees of freedom" in " ".join(str(fit).split())


def test_a_joint_test_needs_as_many_degrees_of_freedom_as_restrictions():
    frame = survey().assign(level=lambda d: d.index % 3)
    row = pt.linear("y ~ C(level)", frame, subset="stratum == 0", **DESIGN).test_terms().iloc[0]
    assert np.isnan(row.p_value)
    assert "at most 1 " in row.note


def test_a_lone_psu_matters_only_if_it_has_a_row_in_the_analysis():
    frame = survey((2, 3, 1))
    error, df = by_hand(frame, frame.stratum < 2, frame.stratum, frame.psu)
    fit = pt.linear("y ~ 1", frame, subset="stratum < 2", **DESIGN)
    assert error_and_multiplier(fit) == pytest.approx((error, stats.t.ppf(0.975, df)))
    with pytest.raises(pt.DataError, match="Stratum '2' of 'stratum' has only one PSU"):
        pt.linear("y ~ 1", frame, **DESIGN)


@pytest.mark.parametrize(("kind", "key"), [(int, "stratum"), (str, "stratum"), (int, "Stratum")])
def test_merged_strata_keep_their_psus_apart(kind, key, tmp_path):
    frame = survey((2, 3, 1))
    error, df = by_hand(frame, frame.y.notna(), frame.stratum.clip(upper=1), 10 * frame.stratum + frame.psu)
    frame["stratum"] = frame.stratum.map(kind)
    fit = pt.linear("y ~ 1", frame, recode={key: {kind(2): kind(1)}}, **DESIGN)
    assert error_and_multiplier(fit) == pytest.approx((error, stats.t.ppf(0.975, df)))
    fit.save(tmp_path / "fit.json")
    assert error_and_multiplier(pt.load(tmp_path / "fit.json", data=frame))[0] == pytest.approx(error)


@pytest.mark.parametrize("options", [{}, {"subset": "psu != 2"}])
def test_merged_strata_in_a_choice_model(options):
    rng, sets = np.random.default_rng(0), survey((2, 3, 1)).rename_axis("set").reset_index()
    frame = sets.merge(pd.DataFrame({"mode": ["a", "b"]}), how="cross")
    frame["price"] = rng.normal(size=len(frame))
    frame["chosen"] = (frame["mode"] == "a") == (frame.y > 0)
    options = options | DESIGN | {"group": "set", "alternative": "mode"}
    merged = pt.conditional_logit("chosen ~ price", frame, recode={"stratum": {2: 1}}, **options)
    renumbered = frame.assign(stratum=frame.stratum.clip(upper=1), unit=10 * frame.stratum + frame.psu)
    expected = pt.conditional_logit("chosen ~ price", renumbered, **options | {"cluster": "unit"})
    pd.testing.assert_frame_equal(merged.coef(), expected.coef())
