"""scikit-learn estimators. They need scikit-learn: pip install scikit-learn."""

from polytome.api.sklearn import MultinomialClassifier, OrderedClassifier

__all__ = ["MultinomialClassifier", "OrderedClassifier"]
