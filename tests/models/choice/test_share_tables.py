import polytome as pt


def test_shares_go_side_by_side_without_stars():
    fit = pt.conditional_logit("chosen ~ wait", pt.datasets.travel_mode(), group="traveller", alternative="mode")
    text = str(pt.table([fit.shares(), fit.shares(remove="bus")], names=["Now", "No bus"]))
    # With constants, the predicted shares are the observed ones: 30 of 210 took the bus.
    assert [line.split() for line in text.splitlines() if line.startswith("bus")] == [["bus", f"{30 / 210:.3f}"]]
