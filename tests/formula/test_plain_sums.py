"""A sum of plain names is read without formulaic, and has to mean the same."""

import subprocess
import sys

import pytest

from polytome.errors import FormulaError
from polytome.formula.parse import parse_formula


@pytest.mark.parametrize("outcome", ["y", " vote2 ", "True"])
@pytest.mark.parametrize("right", ["x", "b+a", " x_1 +  X1 + c ", "a + b + a", "in + nan + e + C + lambda", "âge + x"])
def test_a_plain_sum_means_the_same_in_brackets(outcome: str, right: str) -> None:
    assert parse_formula(f"{outcome}~{right}") == parse_formula(f"{outcome}~({right})")


def test_the_outcome_cannot_be_in_the_sum() -> None:
    with pytest.raises(FormulaError, match="on both sides"):
        parse_formula("y ~ x + y")


def test_a_plain_fit_does_not_import_formulaic() -> None:
    fit = "pt.multinomial('party ~ age', pt.datasets.anes96())"
    script = f"import sys, polytome as pt; {fit}; print('formulaic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
