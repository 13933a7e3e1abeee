"""Messages name options as the command line does, and leave all else as it is."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polytome.cli.commands.test  # noqa: F401 (it loads the flags of the models and the tests)
from polytome.cli.spelling import respelt


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("'base=1' has no `base`; use link='a b'.", "'base=1' has no --base; use --link 'a b'."),
        ("Use test_terms(method='lr') or so.", "Use `polytome test terms --method lr` or so."),
        ("See `test_parallel`.", "See `polytome test parallel`."),
        ("The chooser's `base` isn't it. Set constants=False.", "The chooser's --base isn't it. Set --no-constants."),
        ("Try recode={'a}': {-9: None, 'b,c': 1}}.", r"Try --recode 'a}:-9=,b\,c=1'."),
        ("Free them with nonparallel=['a', 'b'].", "Free them with --nonparallel 'a + b'."),
        ("Say event='-1', or header_row=...", "Say --event=-1, or --header-row"),
        ("Load it with data=.", "Load it with a data file (FILE)."),
    ],
)
def test_options_become_flags(python, shell):
    assert respelt(python) == shell


@pytest.mark.parametrize(
    "text", ["bs(x, size=3) and log(`size`)", "no row with size = 3", "I(size==3)", "`multinomial`", "a ( b"]
)
def test_formulas_and_other_names_stay(text):
    assert respelt(text) == text


@given(st.lists(st.sampled_from(["'", '"', "\\", "`base`", "link='a'", "test_terms()", " ", "é", "(", "\n"])))
@settings(max_examples=200, derandomize=True, deadline=None)
def test_quoted_text_stays(pieces):
    text = repr("".join(pieces))
    assert respelt(f"The level {text} is no `base`.") == f"The level {text} is no --base."
