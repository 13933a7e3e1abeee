"""The multinomial and ordered models as scikit-learn classifiers."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from polytome.api.fit import Fit
from polytome.api.models.categories import multinomial, ordered
from polytome.arrays import Array, Floats, Ints
from polytome.data.columns import label_of
from polytome.data.names import fold
from polytome.design.specification import label_list
from polytome.errors import ConvergenceError, DataError, OptionError, PolytomeWarning, SeparationWarning, listing, warn
from polytome.options.declare import declared_attributes, parameters_of
from polytome.options.models import ClassOrder, Link, OrderedFamily, PriorWeight

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import Tags
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("The estimators need scikit-learn. Install it with: pip install scikit-learn") from error


class _Classifier(ClassifierMixin, BaseEstimator, ABC):
    """Maximum likelihood where it has a finite maximum, and otherwise a fit with a weak prior."""

    prior_weight: float

    @abstractmethod
    def _model(self, formula: str, data: object, **options: Any) -> Fit: ...

    def _ranking(self, y: ArrayLike) -> Ints:
        """The positions in `classes_`, in the model's order."""
        return np.arange(len(self.classes_))

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Weights that are whole numbers are frequencies, and any others are sampling weights."""
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        for name, parameter in parameters_of(type(self)).items():
            parameter.checked(getattr(self, name))
        weights = _check_sample_weight(sample_weight, x, dtype=np.float64, ensure_non_negative=True)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        present = np.bincount(codes, weights) > 0
        if present.sum() < 2:
            raise DataError("A classifier needs two classes whose weight is not zero, but there is only one class.")
        ranking = self._ranking(y)
        self._outcomes = ranking[present[ranking]]
        enough_rows = np.count_nonzero(weights) > x.shape[1] + 1
        given_weights = None if sample_weight is None else weights
        fit = self._finite_fit(x, codes, given_weights) if enough_rows else None
        self.regularised_ = fit is None
        if fit is None:
            warn(
                "The classes are separable, or nearly, so maximum likelihood gives no finite estimate. A weak prior "
                f"(prior_weight={self.prior_weight:g}) keeps the coefficients and probabilities finite.",
                SeparationWarning,
            )
            total = self.prior_weight * _weight_of_a_row(weights)
            fit = self._fit_rows(*_with_prior(x, codes, weights, self._outcomes, total))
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

    def _columns(self, x: Floats) -> dict[str, Floats | pd.Categorical]:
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
        kind = "frequency" if _are_frequencies(weights) else "sampling"
        return self._model(f"{outcome} ~ .", data | {weight: weights}, weights=weight, weight_type=kind)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """A column for each of `classes_`."""
        check_is_fitted(self, "fit_")
        x = validate_data(self, X, dtype=np.float64, reset=False)
        chances = np.zeros((len(x), len(self.classes_)))
        chances[:, self._outcomes] = self.fit_.predict(self._columns(x)).to_numpy()
        return chances

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _estimates(self) -> Floats:
        """The estimates in the order of `fit_.coef()`. An aliased feature has no effect."""
        check_is_fitted(self, "fit_")
        return self.fit_.coef()["estimate"].fillna(0.0).to_numpy()


def _are_frequencies(weights: Floats) -> bool:
    return bool((weights == np.rint(weights)).all())


def _weight_of_a_row(weights: Floats) -> float:
    """Sampling weights have no natural scale, so a row's worth is their mean."""
    return 1.0 if _are_frequencies(weights) else float(weights[weights > 0].mean())


def _unused(name: str, taken: Iterable[str]) -> str:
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


@declared_attributes
class MultinomialClassifier(_Classifier):
    """The multinomial logit, with no penalty unless the classes are separable.

    Separable classes have no finite estimate. The fit then adds `prior_weight` rows' worth of imaginary data that
    favour no class, sets `regularised_`, and warns. `fit_` is the polytome `Fit`, with its table and tests.

    `coef_` and `intercept_` are laid out as in scikit-learn's `LogisticRegression`.

    Examples
    --------
    >>> data = pt.datasets.anes96()
    >>> pt.sklearn.MultinomialClassifier().fit(data[["age", "income"]], data["party"]).coef_.shape
    (3, 2)
    """

    def __init__(self, *, prior_weight: PriorWeight = 1.0) -> None:
        self.prior_weight = prior_weight

    def _model(self, formula: str, data: object, **options: Any) -> Fit:
        return multinomial(formula, data, **options)

    @property
    def coef_(self) -> Floats:
        """As in LogisticRegression: a row for each class, and they sum to zero; or one row, if there are two."""
        return self._by_class()[:, 1:]

    @property
    def intercept_(self) -> Floats:
        """The intercept of each row of `coef_`."""
        return self._by_class()[:, 0]

    def _by_class(self) -> Floats:
        against_base = self._estimates().reshape(len(self._outcomes) - 1, -1)
        if len(self.classes_) == 2:
            return against_base
        fitted = np.vstack([np.zeros(against_base.shape[1]), against_base])
        rows = np.zeros((len(self.classes_), fitted.shape[1]))
        # A class whose rows have no weight is never predicted.
        rows[:, 0] = -np.inf
        rows[self._outcomes] = fitted - fitted.mean(axis=0)
        return rows


@declared_attributes
class OrderedClassifier(_Classifier):
    """Regression for ranked classes. Separable classes are treated as in `MultinomialClassifier`.

    `coef_` has one row. Text classes with no `order` are sorted, with a warning. In `cross_val_predict` and ensembles,
    `order` must list just the classes that occur.

    Examples
    --------
    >>> data = pt.datasets.anes96()
    >>> model = pt.sklearn.OrderedClassifier(link="probit").fit(data[["age", "income"]], data["party_id"])
    """

    def __init__(
        self,
        *,
        order: ClassOrder = None,
        link: Link = "logit",
        family: OrderedFamily = "cumulative",
        prior_weight: PriorWeight = 1.0,
    ) -> None:
        self.order = order
        self.link = link
        self.family = family
        self.prior_weight = prior_weight

    def _model(self, formula: str, data: object, **options: Any) -> Fit:
        return ordered(formula, data, link=self.link, family=self.family, **options)

    @property
    def coef_(self) -> Floats:
        """One row of slopes. A positive one moves rows to higher classes."""
        return self._estimates()[np.newaxis, : self.n_features_in_]

    def _ranking(self, y: ArrayLike) -> Ints:
        labels = [label_of(label) for label in self.classes_]
        order = self.order
        dtype = getattr(y, "dtype", None)
        if order is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
            order = list(dtype.categories)
        if order is None:
            if len(labels) > 2 and isinstance(self.classes_[0], str):
                warn(f"The classes are taken to rank as they sort: {listing(labels)}. Give their `order`.")
            return np.arange(len(labels))
        ranks = {label: rank for rank, label in enumerate(label_list("order", order))}
        if unlisted := [label for label in labels if label not in ranks]:
            if not _are_codes(self.classes_, len(order)):
                raise OptionError(
                    f"`order` does not list {listing(unlisted)}. List every class that occurs, and no other, from "
                    "lowest to highest.",
                    "order",
                )
            labels = _decoded(self.classes_, order)
        return np.argsort([ranks[label] for label in labels])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # One score cannot tell apart classes that have no order, such as those of scikit-learn's own checks.
        tags.classifier_tags.poor_score = True
        return tags


def _are_codes(classes: Array, count: int) -> bool:
    """Whether these are the codes that cross_val_predict and the ensembles put in place of `count` classes.

    If the last code is absent, any class could be the one that is missing, and the codes cannot be read.
    """
    return classes.dtype.kind in "iu" and classes[0] >= 0 and classes[-1] == count - 1


def _decoded(codes: Array, order: Sequence[object]) -> list[str]:
    """A code is a position among the sorted classes."""
    classes = np.unique(np.asarray(order))
    if classes.dtype.kind in "iuf":
        warn(f"The classes 0 to {codes[-1]} are taken to be scikit-learn's codes for {listing(classes)}.")
    return [label_of(label) for label in classes[codes]]
