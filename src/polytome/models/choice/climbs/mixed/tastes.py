"""From a mixed logit's options to its `Mixing`: which coefficients vary, and how."""

from functools import partial

import numpy as np

from polytome.arrays import Bools, Floats
from polytome.chunks.base import Chunks
from polytome.engine.extremes import find_tails, within
from polytome.engine.integration.mixing import Mixing
from polytome.engine.likelihood import Chunk
from polytome.errors import OptionError, listing, suggestion
from polytome.formula.levels import find_label
from polytome.models.choice.anchoring import FEW_DRAWS
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.sets import sets_of
from polytome.models.choice.utility import features_named

# The error of a share falls as the points, and its standard error as the root of the number of people.
_POINTS_PER_ROOT = 64
_FEWEST_POINTS, _MOST_POINTS = 512, 4096
_POINTS_ON_A_LINE = 128
# An eigenvalue of a matrix of correlations below this is rounding.
_NOTHING_NEW = 1e-12


def learn_mixing(model: ChoiceModel, chunks: Chunks[Chunk], variances: Floats) -> Mixing:
    """`variances` is the features' covariance within sets."""
    chosen, money = _distributions(model), _money(model)
    if money in chosen:
        if "lognormal" not in chosen[money]:
            raise OptionError(
                f"With `wtp`, the coefficient of {model.options.wtp!r} scales the whole utility, so it cannot be "
                f"{chosen[money]}. Make it 'lognormal', or leave it out of `random`.",
                "random",
            )
        chosen[money] = "negative_lognormal"
    columns = np.linalg.inv(model.to_user[model.features])
    spreads = np.einsum("pk,pq,qk->k", columns, _typical_variances(model, chunks, variances), columns)
    scales = dict(zip(model.features.tolist(), (spreads**-0.5).tolist(), strict=True))
    features = tuple(feature for feature in model.labels if feature in chosen)
    return Mixing(
        features,
        tuple(chosen[feature] for feature in features),
        tuple(scales[feature] for feature in features),
        _correlated(model, features, chosen),
        FEW_DRAWS,
        model.options.seed,
        _components(model),
        money,
        1.0 if money is None else scales[money],
        points=_points(chunks.reduce(len), len(features) + len(model.options.error_components)),
    )


def _points(people: int, dimensions: int) -> int:
    """A power of two that leaves predictions an error well below their standard errors."""
    if dimensions == 1:
        return _POINTS_ON_A_LINE
    wanted = _POINTS_PER_ROOT * np.sqrt(people)
    return int(2 ** np.ceil(np.log2(np.clip(wanted, _FEWEST_POINTS, _MOST_POINTS))))


def _identified(model: ChoiceModel, name: str, option: str) -> list[int]:
    """The features that an option names."""
    found = features_named(name, model.labels)
    if not found:
        known = dict.fromkeys(text for label in model.labels.values() for text in (label.term, label.text))
        raise OptionError(
            f"`{option}` names {name!r}, which is not a term of the model. {suggestion(name, known)}", option
        )
    if not (found := [feature for feature in found if feature in model.features]):
        raise OptionError(
            f"`{option}` names {name!r}, which is not identified: within choice sets it is constant, or repeats "
            "other terms. Remove it, or give a chooser's own variable in `individual`.",
            option,
        )
    return found


def _distributions(model: ChoiceModel) -> dict[int, str]:
    chosen: dict[int, str] = {}
    for name, distribution in model.options.random.items():
        for feature in _identified(model, name, "random"):
            if chosen.setdefault(feature, distribution) != distribution:
                text = model.labels[feature].text
                raise OptionError(f"`random` gives {text!r} two distributions. Give it one.", "random")
    return chosen


def _money(model: ChoiceModel) -> int | None:
    if (name := model.options.wtp) is None:
        return None
    feature, *others = _identified(model, name, "wtp")
    label = model.labels[feature]
    if others or label.equation is not None or label.name != label.term:
        raise OptionError(f"`wtp` names {name!r}, but it has to name the price: one numeric attribute.", "wtp")
    return feature


def _correlated(model: ChoiceModel, features: tuple[int, ...], distributions: dict[int, str]) -> tuple[int, ...]:
    wanted = model.options.correlated
    if isinstance(wanted, bool):
        return features if wanted else ()
    found: list[int] = []
    for name in wanted:
        own = [feature for feature in _identified(model, name, "correlated") if feature in features]
        if not own:
            raise OptionError(f"`correlated` names {name!r}, which does not vary. Add it to `random`.", "correlated")
        if any(distributions[feature] == "triangular" for feature in own):
            raise OptionError(f"{name!r} is triangular, and cannot be `correlated`. Make it 'normal'.", "correlated")
        found += own
    if len(set(found)) < 2:
        raise OptionError("`correlated` has to name at least two random coefficients, or be True.", "correlated")
    return tuple(sorted(set(found)))


def _components(model: ChoiceModel) -> dict[str, tuple[int, ...]]:
    found = {}
    for name, members in model.options.error_components.items():
        labels = {find_label(label, model.outcomes, f"In the component {name!r}, the alternative") for label in members}
        if len(labels) in (0, len(model.outcomes)):
            raise OptionError(
                f"The component {name!r} would change no choice. Give it some of the alternatives, but not all.",
                "error_components",
            )
        if any(name == label.text for label in model.labels.values()):
            raise OptionError(f"The component {name!r} has the name of a term. Give it another.", "error_components")
        found[name] = tuple(sorted(map(model.outcomes.index, labels)))
    return found


def require_distinct_spreads(model: ChoiceModel, chunks: Chunks[Chunk], fixed: Bools) -> None:
    """Normal terms act only through the covariance of utility differences, so each has to add something new to it."""
    likelihood = model.mixed
    rows, columns = likelihood.mixing.entries
    normal = (likelihood.mixing.signs == 0) & ~likelihood.mixing.triangular
    free = ~fixed[-len(rows) :] & normal[rows] & normal[columns]
    rows, columns = rows[free], columns[free]
    if len(rows) < 2:
        return
    gram = chunks.reduce(partial(likelihood.covariance_gram, rows, columns))
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    amounts, directions = np.linalg.eigh(gram / np.outer(sizes, sizes))
    if (alike := (directions[:, amounts < _NOTHING_NEW] ** 2 > _NOTHING_NEW).any(axis=1)).any():
        names = [model.random_names[place] for place in np.union1d(rows[alike], columns[alike])]
        raise OptionError(
            f"The data cannot tell apart the spreads or correlations of {listing(names)}, since only differences of "
            "utility matter. Leave one out of `random`, `correlated` or `error_components`, or hold its sd in `fixed`."
        )


def _typical_variances(model: ChoiceModel, chunks: Chunks[Chunk], variances: Floats) -> Floats:
    """The features' covariance within sets, without stray values: by those, any real spread would look boundless."""
    plain = model.conditional
    tails = find_tails(plain.covariates, chunks)
    stray = tails.stray & (tails.core.mean > 0)
    if not stray.any():
        return variances
    typical = chunks.view(partial(within, plain.covariates, tails.fences[-1].only(stray)))
    gram = np.asarray(typical.reduce(partial(plain.index_gram, np.zeros(plain.size))))
    sets = typical.reduce(lambda chunk: sets_of(chunk).shape[0] * len(chunk))
    return gram / sets if (gram.diagonal() > 0).all() else variances
