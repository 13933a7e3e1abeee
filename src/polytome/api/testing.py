"""The methods of `Fit` that test hypotheses."""

from collections.abc import Sequence
from typing import Any

from polytome.api.base import Holder
from polytome.chunks.threads import blas_for
from polytome.errors import OptionError


class Testing(Holder):
    """Each test gives `statistic`, `df`, `p_value`, the `method` that ran, and a `note`. An F has `df_denominator`."""

    def wald(self, *restrictions: str | Sequence[str]) -> Any:
        """The joint Wald test of linear restrictions, such as "[Prof]ed = [Craft]ed", "2*x - z = 1" or "a = b = 0".

        A bare term stands for all its columns in all equations, and an expression with no "=" is set to zero.
        """
        from polytome.inference.hypotheses.wald import wald_table

        texts: list[Any] = [
            t for given in restrictions for t in (given if isinstance(given, list | tuple) else [given])
        ]
        return wald_table(self._fitted, texts)

    def linear_combination(self, text: str, *, level: float = 0.95, exponentiate: bool = False) -> Any:
        """A sum of coefficients, such as "x + 10 * x:z", with its error and interval."""
        from polytome.inference.hypotheses.wald import combination_table

        return combination_table(self._fitted, text, level, exponentiate)

    def test_terms(self, method: str | None = None) -> Any:
        """A type II test of each term, in all equations at once.

        `method` is `lr`, or `wald`, which is the default with clusters, sampling weights or robust errors.
        """
        from polytome.inference.hypotheses.terms import term_table

        return term_table(self._fitted, method)

    def test_combine(self, method: str | None = None) -> Any:
        """For each pair of a multinomial's outcomes, the test that all their slopes are equal.

        A large p-value means that the predictors do not tell the two apart. `method` is as in `test_terms`.
        """
        from polytome.inference.hypotheses.terms import combine_table

        return combine_table(self._fitted, method)

    def test_iia(self, method: str | None = None, *, replications: int = 999, seed: int = 0) -> Any:
        """Test the independence of irrelevant alternatives, dropping each outcome in turn.

        `method` is `bootstrap`, `hausman`, `wald` or `small-hsiao`. The default is the bootstrap, or Wald's form where
        clusters, sampling weights or the size of the data rule that out. A conditional logit has no bootstrap, and
        Hausman's test takes its place.
        """
        from polytome.inference.hypotheses import choice_tests, iia
        from polytome.models.choice.model import ChoiceModel

        tests = choice_tests if isinstance(self._fitted.model, ChoiceModel) else iia
        with blas_for(self._fitted.rank):
            return tests.iia_table(self._fitted, method, replications, seed)

    def test_parallel(self, method: str | None = None) -> Any:
        """Test that an ordered model's slopes are the same at every cut, for `All` terms and for each.

        `method` is `brant`, `lr` or `wald`. `mean_change` and `max_change` say how far the predicted probabilities
        move when the slopes are freed.
        """
        from polytome.inference.hypotheses.parallel_slopes import parallel_table

        return parallel_table(self._fitted, method)


def lr_test(first: Holder, second: Holder) -> Any:
    """The likelihood-ratio test of two nested fits, in either order. For linear models it is the F test.

    Fits that are not nested, or that differ in their rows, outcome or weights, are refused.
    """
    from polytome.inference.hypotheses.likelihood_ratio import ratio_table

    if not (isinstance(first, Holder) and isinstance(second, Holder)):
        raise OptionError("lr_test takes two fitted models, such as those that `multinomial` returns.")
    return ratio_table(first._fitted, second._fitted)
