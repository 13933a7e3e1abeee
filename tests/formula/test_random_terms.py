import pytest

import polytome as pt
from polytome.formula.random_terms import split_random


def written(formula):
    fixed, terms = split_random(formula)
    effects = [["1"] * term.side.intercept + [each.name for each in term.side.variables] for term in terms]
    bars = ["|" if term.correlated else "||" for term in terms]
    return fixed, [f"{'+'.join(a)}{bar}{':'.join(t.groups)}" for a, bar, t in zip(effects, bars, terms, strict=True)]


@pytest.mark.parametrize(
    ("formula", "fixed", "random"),
    [
        ("y ~ x + (1 | g)", "y ~ x", ["1|g"]),
        ("y ~ (x | g) + z - 1", "y ~ z - 1", ["1+x|g"]),
        ("y ~ (1 | a) + (0 + log(x) || b)", "y ~ 1", ["1|a", "log(x)||b"]),
        ("y ~ x + (1 | a/b/c) + z", "y ~ x + z", ["1|a", "1|a:b", "1|a:b:c"]),
        ("y ~ x + (1 | a:C(b))", "y ~ x", ["1|a:b"]),
        ("y ~ I((x > 1) | (z > 1)) + (1 | `a|b`)", "y ~ I((x > 1) | (z > 1))", ["1|a|b"]),
        ("y ~ I(f == '(a|b)') + `(1|g)`", "y ~ I(f == '(a|b)') + `(1|g)`", []),
    ],
)
def test_random_terms_are_taken_out_of_the_formula(formula, fixed, random):
    assert written(formula) == (fixed, random)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x * (1 | g)", "term of its own"),
        ("y ~ x - (1 | g)", "term of its own"),
        ("y ~ ( | g)", "needs effects"),
        ("y ~ (0 | g)", "no effect"),
        ("y ~ (1 | 1)", "needs a column"),
        ("y ~ (1 | log(g))", "have to be columns"),
    ],
)
def test_a_malformed_term_is_named(formula, message):
    with pytest.raises(pt.FormulaError, match=message):
        split_random(formula)
