import pandas as pd
import pytest

import polytome as pt
from polytome.formula.parse import parse_formula

COLUMNS = ["y", "n", "age", "race", "w", "my age"]


@pytest.mark.parametrize(
    ("foreign", "ours", "options"),
    [
        ("y ~ i.race + c.age", "y ~ C(race) + age", ""),
        ("y ~ i.race##c.age", "y ~ C(race) * age", ""),
        ("y ~ i.race#c.age", "y ~ C(race):age", ""),
        ("y ~ c.age##c.age", "y ~ age + I(age**2)", ""),
        ("y ~ 2.race", "y ~ I(race == 2)", ""),
        ("y ~ ib2.race", "y ~ C(race)", "reference={'race': 2}"),
        ("y ~ np.log(age) + as.factor(race)", "y ~ log(age) + C(race)", ""),
        ("y ~ np.power(age, 2) + Q('my age')", "y ~ I(age**2) + `my age`", ""),
        ("y ~ C(race, Treatment('b'))", "y ~ C(race)", "reference={'race': 'b'}"),
        ("y ~ relevel(factor(race), ref = 2)", "y ~ C(race)", "reference={'race': 2}"),
        ("y ~ offset(log(n)) + age", "y ~ age", "exposure='n'"),
        ("y age i.race [pw=w]", "y ~ age + C(race)", "weights='w' and weight_type='sampling'"),
        ("y age if age > 30", "y ~ age", "subset='age > 30'"),
        ("cbind(y, n - y) ~ ln(age)", "y ~ log(age)", "trials='n'"),
        ("cbind(y, n) ~ age", "n + y ~ age", "pt.multinomial"),
        ("cbind(y, n, w) ~ age", "y + n + w ~ age", "pt.multinomial"),
    ],
)
def test_it_is_refused_with_the_same_formula_in_ours(foreign, ours, options):
    with pytest.raises(pt.FormulaError) as caught:
        parse_formula(foreign, COLUMNS)
    assert repr(ours) in str(caught.value)
    assert options in str(caught.value)
    assert parse_formula(ours, COLUMNS).right.terms


@pytest.mark.parametrize(
    "formula", ["y ~ i.race", "y ~ `a#b`", "y ~ I(race == 'c.age #1')", "y ~ factor(race)", "y ~ I(age * 2.e3)"]
)
def test_names_and_labels_that_look_foreign_are_left_alone(formula):
    assert len(parse_formula(formula, [*COLUMNS, "i.race", "a#b"]).right.terms) == 1


@pytest.mark.parametrize("options", [{"subset": "np.log(age) > 1"}, {"zero": "np.log(age)"}])
def test_options_get_the_same_advice(options):
    with pytest.raises(pt.FormulaError, match=r"Write 'log\(age\)"):
        pt.hurdle("y ~ age", pd.DataFrame(columns=COLUMNS), dist="poisson", **options)
