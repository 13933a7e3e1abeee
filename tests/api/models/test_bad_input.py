import numpy as np
import pandas as pd
import pytest
from catalogue import simulate

import polytome as pt

DATA = simulate().assign(
    one="same",
    endless=lambda d: d.x.where(d.index != 4, np.inf),
    nothing=np.nan,
    arm=lambda d: d.event.map({0: "control", 1: "case"}),
    gappy=lambda d: d.school.where(d.index != 2),
    lonely=lambda d: d.f.where(d.school != 3, "solo"),
)
SAMPLING = {"weights": "weight", "weight_type": "sampling"}


@pytest.mark.parametrize(
    ("model", "formula", "options", "message"),
    [
        ("multinomial", "kind ~ scor", {}, "Did you mean 'score'"),
        ("multinomial", "one ~ x", {}, "'one' is 'same' in every row"),
        ("multinomial", "kind ~ endless", {}, "'endless' is inf in row 5"),
        ("multinomial", "kind ~ nothing", {}, "No rows are left.*nothing: 400"),
        ("multinomial", "kind ~ x", {"subset": "z > 9"}, "400 rows outside the subset"),
        ("multinomial", "kind ~ x", {"subset": "f != 'bb'"}, "no row of 'f' has it"),
        ("multinomial", "kind ~ x", {"subset": "z"}, "not true or false"),
        ("multinomial", "kind ~ x", {"subset": "z = 2"}, "write == to compare"),
        ("multinomial", "kind ~ x", {"base": "s"}, "base outcome 's'.*'p', 'q', 'r'"),
        ("multinomial", "kind ~ x", {"bas": "p"}, "no option 'bas'. Did you mean 'base'"),
        ("multinomial", "kind ~ x", {"offset": "z"}, "no offset"),
        ("multinomial", "kind ~ x", {"vcov": "HC3"}, "single linear predictor"),
        ("multinomial", "kind ~ x", {"recode": {"kind": {"s": "p"}}}, "`recode` names 's'"),
        ("multinomial", "kind ~ x", {"reference": {"x": 1}}, "Write C.x."),
        ("multinomial", "kind ~ f", {"levels": {"f": ["a", "b"]}}, "'c', which `levels` does not list"),
        ("multinomial", "kind ~ x^2", {}, r"Write I\(x\*\*2\)"),
        ("multinomial", "kind ~ log(x)", {}, "log.x. is not a finite number in row 2"),
        ("multinomial", "kind ~ log(f)", {}, "'f' holds labels"),
        ("multinomial", "kind ~ x +", {}, "Cannot read"),
        ("multinomial", "kind", {}, "needs an outcome"),
        ("multinomial", "kind ~ bs(x, df=2)", {}, "df must be"),
        ("multinomial", "kind ~ poly(copies, 3)", {}, "distinct values"),
        ("binary", "kind ~ x", {}, "has 3.*`multinomial`"),
        ("binary", "arm ~ x", {}, "event='case' or event='control'"),
        ("binary", "event ~ x", {"link": "identity"}, "'probit'"),
        ("binary", "event ~ x", {"link": "probit", "penalty": "firth"}, "logits"),
        ("binary", "event ~ x", {"weights": "weight"}, "what kind of weight"),
        ("binary", "event ~ x", {"weights": "weight", "weight_type": "frequency"}, "whole numbers.*sampling"),
        ("binary", "event ~ x", {"weights": "x", "weight_type": "sampling"}, "'x' is -0.*negative"),
        ("binary", "event ~ x", {"weights": "weight", "weight_type": "analytic"}, "'frequency', 'sampling'"),
        ("binary", "event ~ x", {**SAMPLING, "vcov": "model"}, "not valid"),
        ("binary", "event ~ x", {"cluster": "gappy"}, "'gappy' is missing in row 3"),
        ("binary", "event ~ x", {**SAMPLING, "cluster": "school", "strata": "lonely"}, "'solo'.*only one PSU"),
        ("binary", "event ~ x", {**SAMPLING, "strata": "f", "fpc": "trials"}, "several values of 'trials'"),
        ("binomial", "wins ~ x", {"trials": 3}, "exceed the trials.*`poisson`"),
        ("binomial", "wins ~ x", {}, "needs `trials`"),
        ("ordered", "kind ~ x", {}, "no known order"),
        ("ordered", "rank ~ x", {"nonparallel": ["z"]}, "not a term"),
        ("poisson", "z ~ x", {}, "whole number.*`linear`"),
        ("poisson", "count ~ x", {"exposure": "event"}, "Exposure must be positive"),
        ("poisson", "count ~ x", {"subset": "count == 0"}, "is 0 in every row"),
        ("hurdle", "count ~ x", {}, "needs `dist`: 'poisson'"),
        ("linear", "kind ~ x", {}, "holds labels"),
        ("linear", "score ~ poly(x, 3) * z", {"subset": "x > 2.1"}, "8 columns, but there are only [1-7] obs"),
    ],
)
def test_one_clear_message(model, formula, options, message):
    with pytest.raises(pt.PolytomeError, match=message):
        getattr(pt, model)(formula, DATA, **options)


@pytest.mark.parametrize(
    "text",
    [
        "open('made', 'w')",
        "np.log(x)",
        "I(x.mean())",
        "I(x[0])",
        "I((lambda: x)())",
        "{x if z else z}",
        "I([x for x in z])",
        "I(f'{x}')",
    ],
)
def test_a_formula_is_never_run_as_code(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pt.FormulaError):
        pt.linear(f"score ~ z + {text}", DATA)
    with pytest.raises(pt.FormulaError):
        pt.linear("score ~ z", DATA, subset=text)
    assert not list(tmp_path.iterdir())


def test_limits():
    rows = np.arange(30_000)
    data = pd.DataFrame({"amount": rows / 7, "y": rows % 5, "town": rows % 6000})
    with pytest.raises(pt.LimitError, match=r"'amount'.*looks continuous"):
        pt.multinomial("amount ~ y", data)
    with pytest.raises(pt.LimitError, match=r"24,000 parameters.*'C\(town\)'"):
        pt.multinomial("y ~ C(town)", data)
    with pytest.raises(pt.LimitError, match="5,000 terms"):
        pt.multinomial(f"y ~ ({' + '.join(f'x{i}' for i in range(60))})**30", data)
