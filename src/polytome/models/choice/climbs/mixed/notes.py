"""What a reader must know of a mixed logit: spreads at their bounds, too few draws, and rows of logarithms."""

from polytome.arrays import Bools, Floats
from polytome.models.choice.model import ChoiceModel

_ERROR_WORTH_WARNING = 0.05


def mixing_warnings(model: ChoiceModel, theta: Floats, zero: Bools) -> list[str]:
    mixing = model.mixed.mixing
    warnings = [
        f"{name!r} varies only in step with the other random coefficients: their covariance is singular, on its bound."
        if mixing.factor(theta)[index].any()
        else f"sd[{name}] = 0, its lower bound: the coefficient does not vary, and the fit is that with it fixed."
        for index, name in enumerate(model.random_names)
        if zero[index]
    ]
    if model.options.draws is None and mixing.error is not None and mixing.error.estimates > _ERROR_WORTH_WARNING:
        warnings.append(
            f"Even with {mixing.draws:,} draws, another seed would move an estimate by about "
            f"{mixing.error.estimates:.2g} standard errors. Use more `draws`, or make fewer coefficients random."
        )
    return warnings


def mixing_notes(model: ChoiceModel) -> list[str]:
    mixing = model.mixed.mixing
    notes = [
        f"The coefficient of {name!r} is {'exp(b)' if sign > 0 else '-exp(b)'}, where b is normal. "
        "Its rows give b's mean and sd."
        for feature, name, sign in zip(mixing.features, model.random_names, mixing.signs.tolist(), strict=False)
        if sign and feature != mixing.money
    ]
    if mixing.money is not None:
        name = model.labels[mixing.money].text
        notes.append(
            f"Utility is exp(s) (w'x - {name}). The rows of {name!r} describe s, and the others w, in its units."
        )
    return notes
