"""The multinomial and ordered models as scikit-learn classifiers."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from polytome.api.fit import Fit
from polytome.api.models import multinomial, ordered
from polytome.arrays import Floats, Ints
from polytome.data.columns import label_of
from polytome.data.names import fold
from polytome.errors import ConvergenceError, DataError, OptionError, PolytomeWarning, SeparationWarning, listing, warn

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("The estimators need scikit-learn. Install it with: pip install scikit-learn") from error


class _Classifier(ClassifierMixin, BaseEstimator, ABC):
    """Maximum likelihood where it has a finite maximum, and otherwise a fit with a weak prior."""

    prior_weight: float

    @abstractmethod
    def _model(self, formula: str, data: object, **options: Any) -> Fit: ...

    def _ranking(self, y: Any) -> Ints:
        """The positions in `classes_`, in the model's order."""
        return np.arange(len(self.classes_))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weights that are whole numbers are frequencies, and any others are sampling weights."""
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if not 0 < self.prior_weight < np.inf:
            raise OptionError(f"prior_weight must be a number above zero, not {self.prior_weight!r}.")
        weights = _check_sample_weight(sample_weight, x, dtype=np.float64, ensure_non_negative=True)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        present = np.bincount(codes, weights) > 0
        if present.sum() < 2:
            raise DataError("A classifier needs two classes whose weight is not zero, but there is only one class.")
        ranking = self._ranking(y)
        self._outcomes = ranking[present[ranking]]
        enough_rows = np.count_nonzero(weights) > x.shape[1] + 1
        fit = self._finite_fit(x, codes, None if sample_weight is None else weights) if enough_rows else None
        self.regularised_ = fit is None
        if fit is None:
            warn(
                "The classes are separable, or nearly, so maximum likelihood gives no finite estimate. A weak prior "
                f"(prior_weight={self.prior_weight:g}) keeps the coefficients and probabilities finite.",
                SeparationWarning,
            )
            fit = self._fit_rows(*_with_prior(x, codes, weights, self._outcomes, self.prior_weight))
        self.fit_ = fit
        return self

    def _finite_fit(self, x: Floats, codes: Ints, weights: Floats | None) -> Fit | None:
        """The maximum-likelihood fit, unless the classes are separable, or so nearly that no maximum is reached."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PolytomeWarning)
            try:
                fit = self._fit_rows(x, codes, weights)
            except ConvergenceError:
                return None
        if fit._fitted.estimate.limit is not None:
            return None
        for warning in caught:
            warnings.warn(warning.message, stacklevel=3)
        return fit

    def _columns(self, x: Floats) -> dict[str, Any]:
        names = list(getattr(self, "feature_names_in_", ()))
        if len(set(map(fold, names))) < x.shape[1]:
            names = [f"x{place}" for place in range(x.shape[1])]
        return dict(zip(names, x.T, strict=True))

    def _fit_rows(self, x: Floats, codes: Ints, weights: Floats | None) -> Fit:
        data = self._columns(x)
        outcome, weight = (_unused(name, data) for name in ("y", "weight"))
        labels = [label_of(label) for label in self.classes_]
        data[outcome] = pd.Categorical.from_codes(codes, labels).set_categories(
            [labels[place] for place in self._outcomes], ordered=True
        )
        if weights is None:
            return self._model(f"{outcome} ~ .", data)
        kind = "frequency" if (weights == np.rint(weights)).all() else "sampling"
        return self._model(f"{outcome} ~ .", data | {weight: weights}, weights=weight, weight_type=kind)

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        check_is_fitted(self, "fit_")
        x = validate_data(self, X, dtype=np.float64, reset=False)
        chances = np.zeros((len(x), len(self.classes_)))
        chances[:, self._outcomes] = self.fit_.predict(self._columns(x)).to_numpy()
        return chances

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _unused(name: str, taken: Any) -> str:
    folded = set(map(fold, taken))
    while name in folded:
        name += "_"
    return name


def _with_prior(x: Floats, codes: Ints, weights: Floats, classes: Ints, total: float) -> tuple[Floats, Ints, Floats]:
    """Add rows of every class, a standard deviation either side of the mean in each feature, that weigh `total`.

    No direction separates them, so the maximum is finite. They move with the data's units, so those do not matter.
    """
    mean = np.average(x, 0, weights)
    spread = np.sqrt(np.average((x - mean) ** 2, 0, weights))
    steps = np.diag(np.where(np.ptp(x[weights > 0], axis=0) > 0, spread, np.maximum(np.abs(mean), 1.0)))
    points = np.tile(np.vstack([mean + steps, mean - steps]), (len(classes), 1))
    shares = np.full(len(points), total / len(points))
    return np.vstack([x, points]), np.append(codes, classes.repeat(2 * len(mean))), np.append(weights, shares)


class MultinomialClassifier(_Classifier):
    """The multinomial logit, with no penalty unless the classes are separable.

    Separable classes have no finite estimate. The fit then adds `prior_weight` rows' worth of imaginary data that
    favour no class, sets `regularised_`, and warns. `fit_` is the polytome `Fit`, with its table and tests.
    """

    def __init__(self, *, prior_weight: float = 1.0) -> None:
        self.prior_weight = prior_weight

    def _model(self, formula: str, data: object, **options: Any) -> Fit:
        return multinomial(formula, data, **options)


class OrderedClassifier(_Classifier):
    """Regression for ranked classes, with `link` and `family` as in `ordered`.

    `order` lists the classes from lowest to highest. By default it is that of an ordered categorical, or else the
    sorted order, with a warning if the classes are text. The rest is as in `MultinomialClassifier`.
    """

    def __init__(
        self,
        *,
        order: Sequence[object] | None = None,
        link: str = "logit",
        family: str = "cumulative",
        prior_weight: float = 1.0,
    ) -> None:
        self.order, self.link, self.family, self.prior_weight = order, link, family, prior_weight

    def _model(self, formula: str, data: object, **options: Any) -> Fit:
        return ordered(formula, data, link=self.link, family=self.family, **options)

    def _ranking(self, y: Any) -> Ints:
        kind, labels = getattr(y, "dtype", None), [label_of(label) for label in self.classes_]
        order = kind.categories if self.order is None and getattr(kind, "ordered", False) else self.order  # type: ignore[union-attr]
        if order is None:
            if len(labels) > 2 and isinstance(self.classes_[0], str):
                warn(f"The classes are taken to rank as they sort: {listing(labels)}. Give their `order`.")
            return np.arange(len(labels))
        ranks = {label_of(label): rank for rank, label in enumerate(order)}
        if unlisted := [label for label in labels if label not in ranks]:
            raise OptionError(f"`order` does not list {listing(unlisted)}. List every class, from lowest to highest.")
        return np.argsort([ranks[label] for label in labels])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # One score cannot tell apart classes that have no order, such as those of scikit-learn's own checks.
        tags.classifier_tags.poor_score = True
        return tags
