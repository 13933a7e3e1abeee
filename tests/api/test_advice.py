"""Refusals that have to say what is wrong, and what to do."""

import pytest

import polytome as pt

VOTERS = pt.datasets.anes96()


def test_a_method_for_logits_names_the_probit():
    with pytest.raises(pt.OptionError, match=r"logit link, and this is a multinomial model \(Multinomial probit\)"):
        pt.multinomial("party ~ age", VOTERS, link="probit").plot_odds()


def test_a_list_as_r_writes_it():
    with pytest.raises(pt.PolytomeError, match=r"as in x in \[1, 2\]"):
        pt.multinomial("party ~ age", VOTERS, subset="age %in% c(20, 21)")


def test_sentences_are_not_a_table():
    with pytest.raises(pt.OptionError, match="Print text"):
        pt.table(pt.multinomial("party ~ age", VOTERS).explain())
