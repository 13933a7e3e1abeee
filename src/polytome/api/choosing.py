"""The methods of `Fit` that only conditional, nested and mixed logits have."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from polytome.api.base import Holder
from polytome.models.fitted import Fitted
from polytome.readers.load import load_chunks, open_data

if TYPE_CHECKING:
    from polytome.inference.effects.population import NewData


def new_sets(fitted: Fitted[Any], data: object) -> "NewData | None":
    """Data other than the fit's own, in chunks that keep each choice set whole."""
    from polytome.inference.effects.population import NewData
    from polytome.inference.effects.variables import spelt

    if data is None:
        return None
    source = open_data(data)
    names = fitted.model.identifiers
    together = names.unit if spelt(names.unit, source.names) else names.group
    return NewData(source.names, partial(load_chunks, source, together=together))


class Choosing(Holder):
    def shares(
        self,
        data: object = None,
        *,
        at: Mapping[str, Any] | None = None,
        scale: Mapping[str, Any] | None = None,
        add: Mapping[Any, Mapping[str, Any]] | None = None,
        remove: object = None,
        by: str | Iterable[str] | None = None,
        level: float = 0.95,
    ) -> Any:
        """Each alternative's predicted share of the choices, with its interval, after any changes.

        `at` sets attributes and `scale` multiplies them, for all alternatives as in {"cost": 1.1} or for some as in
        {"cost": {"air": 1.1}}. add={"tram": {"like": "bus", "time": 20}} copies an alternative, with its constant and
        nest. `remove` names alternatives. With a change come `baseline`, `change` and its standard error.
        """
        from polytome.inference.effects.shares import share_table
        from polytome.models.choice.predict import choice_model

        choice_model(self._fitted, "shares")
        return share_table(self._fitted, new_sets(self._fitted, data), at, by, level, scale, add, remove)

    def elasticities(
        self,
        variables: str | Iterable[str] | None = None,
        *,
        alternatives: object = None,
        at: Mapping[str, Any] | None = None,
        by: str | Iterable[str] | None = None,
        data: object = None,
        level: float = 0.95,
    ) -> Any:
        """The percentage change in the share of `outcome` when the variable rises by 1% for `alternative`.

        `kind` is `own`, `cross` or, for the chooser's own variable, `chooser`. `alternatives` limits whose changes.
        """
        from polytome.inference.effects.choice_effects import elasticity_table
        from polytome.models.choice.predict import choice_model

        choice_model(self._fitted, "elasticities")
        return elasticity_table(self._fitted, variables, new_sets(self._fitted, data), at, by, level, alternatives)

    def willingness_to_pay(
        self, price: str, terms: str | Sequence[str] | None = None, *, level: float = 0.95, method: str = "delta"
    ) -> Any:
        """What one more unit of each term is worth in units of `price`: minus the ratio of their coefficients.

        In a mixed logit it is the mean over people. `method` is `delta`, or `fieller` for intervals that allow for
        an uncertain price coefficient, and are unbounded if it may be zero.
        """
        from polytome.inference.tastes import willingness_table

        return willingness_table(self._fitted, price, terms, level, method)

    def test_nests(self, method: str | None = None) -> Any:
        """Test a nested logit against the conditional logit. `method` is as in `test_terms`."""
        from polytome.inference.hypotheses.choice_tests import nests_table

        return nests_table(self._fitted, method)

    def individual_coefficients(self) -> Any:
        """In a mixed logit, each person's random coefficients given their choices: the mean, and the `sd` about it."""
        from polytome.inference.tastes import person_table

        return person_table(self._fitted)

    def check_draws(self, draws: int | None = None) -> Any:
        """Refit a mixed logit with more draws, by default four times as many. `moved` is in standard errors."""
        from polytome.inference.tastes import draws_table

        return draws_table(self._fitted, draws)
