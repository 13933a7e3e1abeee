"""The plot that suits some fits or frames of results: a forest of estimates, or curves along a variable."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from polytome.data.columns import label_of
from polytome.design.numbering import INTERCEPT
from polytome.errors import OptionError
from polytome.inference.estimates.table import at_level
from polytome.report.arrange import arrange, check_shown, namer_for, with_shared_lines
from polytome.report.comparison.plain import has_estimates
from polytome.report.estimates.base import Estimates, Line
from polytome.report.estimates.of_frame import effect_part, from_frame, indicators_in
from polytome.report.labels import Namer, TermPart
from polytome.report.plots import canvas
from polytome.report.plots.curves import EFFECT, FACETS, GROUP, MODEL, OUTCOME, Curves
from polytome.report.plots.forest import Forest, chosen_outcomes

Names = str | Sequence[str] | None

# Two values of a variable are a comparison, and no curve.
_FEWEST_FOR_CURVE = 3


@dataclass(frozen=True)
class Look:
    """The options that all plots of estimates share."""

    level: float = 0.95
    terms: Names = None
    omit: Names = None
    rename: Mapping[str, str] = field(default_factory=dict)
    outcomes: Sequence[Hashable] | Hashable = None
    numbers: bool = False
    reference: bool = False
    ax: canvas.UsersAxes = None


class Along(NamedTuple):
    """What runs along the axis of a plot of curves."""

    heading: str
    """In the frame."""
    column: str
    """In the data."""
    discrete: bool
    whose: str = ""
    """Words that follow its label."""


def slopes_shown(models: Sequence[Estimates], look: Look) -> list[Line]:
    """Intercepts and cut points appear only if `terms` names them, or if there is nothing else."""
    lines = arrange(models, look.terms, look.omit, look.rename)
    slopes = [line for line in lines if not line.ancillary and line.term != INTERCEPT]
    return slopes if look.terms is None and slopes else lines


def plot_coefficients(models: Mapping[str, Estimates], exponentiate: bool, look: Look) -> Figure:
    """Those of fits, by their names in the legend."""
    fits = [model.fitted for model in models.values() if model.fitted is not None]
    names = {fitted.wording.estimate_name(exponentiate) for fitted in fits}
    bases = {fitted.model.base if fitted.wording.side_by_side else None for fitted in fits}
    if len(bases - {None}) > 1:
        raise OptionError("The models have different base outcomes, so their coefficients differ in meaning. `rebase`.")
    quantity = names.pop() if len(names) == 1 else "exp(coefficient)"
    if base := next(iter(bases - {None}), None):
        quantity += f" against {look.rename.get(base, base)}"
    return _forest(models, quantity, exponentiate, look)


def plot_frames(frames: Mapping[str, pd.DataFrame], look: Look, along: Along | None = None) -> Figure:
    """Frames of one kind, by their names in the legend."""
    for name, frame in frames.items():
        if not has_estimates(frame):
            raise OptionError(
                f"{frame.attrs.get('title', name or 'The frame')!r} holds no estimates with intervals, so it cannot be "
                "plotted here. See `pt.table`, or a fit's own plots, such as `plot_roc`."
            )
    frames = {name: _without_sides(frame) for name, frame in frames.items()}
    first = next(iter(frames.values()))
    for name, frame in frames.items():
        if _kind(frame) != _kind(first):
            raise OptionError(f"{name!r} holds another quantity than the first frame, so they cannot share an axis.")
    if along := along or _along(first):
        return _curves(frames, along, look).draw(look.ax)
    models = {name: from_frame(frame, look.level, look.reference) for name, frame in frames.items()}
    return _forest(models, _quantity(frames), first.attrs.get("null") == 1, look)


def _without_sides(frame: pd.DataFrame) -> pd.DataFrame:
    """Of effects in two fits only the comparison is drawn, since the two effects have no intervals here."""
    return frame.drop(columns=["first", "second"]) if frame.attrs.get("content") == "comparisons" else frame


def _forest(models: Mapping[str, Estimates], quantity: str, ratio: bool, look: Look) -> Figure:
    shared = with_shared_lines(list(models.values()))
    lines = slopes_shown(shared, look)
    if ratio and any(line.ancillary for line in lines):
        raise OptionError(
            "Cut points and dispersions are not ratios. Leave them out of `terms`, or do not exponentiate."
        )
    named = dict(zip(models, shared, strict=True))
    forest = Forest(named, lines, namer_for(shared, look.rename), quantity, look.level, ratio, look.numbers)
    return forest.draw(look.outcomes, look.ax)


def _kind(frame: pd.DataFrame) -> list[object]:
    return [frame.attrs.get(key) for key in ("content", "null", "quantity", "at", "by")]


def _is_prediction(frame: pd.DataFrame) -> bool:
    return "at" in frame.attrs and not {"variable", "versus", "combination"} & set(frame.attrs["keys"])


def varying(frame: pd.DataFrame) -> list[str]:
    """The headings of the columns of `at` that take several values, and of `by`."""
    return [name for name in frame.attrs["at"] if frame[name].nunique() > 1] + frame.attrs["by"]


def _along(frame: pd.DataFrame) -> Along | None:
    """A number that `at` varies or, for predictions, anything that tells the rows apart."""
    if "at" not in frame.attrs or "versus" in frame:
        return None
    counts = {name: frame[name].nunique() for name in frame.attrs["at"] if frame[name].dtype.kind in "iuf"}
    if max(counts.values(), default=0) >= _FEWEST_FOR_CURVE:
        name = max(counts, key=lambda name: counts[name])
        return Along(name, name, discrete=False)
    if not _is_prediction(frame):
        return None
    if names := varying(frame):
        return Along(names[0], names[0], discrete=True)
    return Along("outcome", frame.attrs["outcomes_column"], discrete=True)


def _quantity(frames: Mapping[str, pd.DataFrame]) -> str:
    """What the estimates are, for their axis."""
    first = next(iter(frames.values()))
    about = first.attrs
    title = str(about.get("title", "Estimate"))
    if "quantity_in_words" not in about:
        return title
    same = all(frame.attrs["quantity_in_words"] == about["quantity_in_words"] for frame in frames.values())
    quantity = about["quantity_in_words" if same else "quantity"]
    if _is_prediction(first):
        return f"Predicted {quantity}"
    if about["null"] == 1 and about["content"] == "effects":
        return f"Ratio of the predicted {quantity}"
    return f"{title} on the {quantity}" if about["content"] == "effects" and "versus" not in first else title


def _curves(frames: Mapping[str, pd.DataFrame], along: Along, look: Look) -> Curves:
    first = next(iter(frames.values()))
    for option in ("numbers", "reference", "terms", "omit"):
        if getattr(look, option):
            raise OptionError(f"`{option}` is for a forest plot, and these results run along {along.column!r}.", option)
    check_shown("rename", look.rename, set().union(*(_renamable(frame, along) for frame in frames.values())))
    namer = Namer.of([frame.attrs["variable_labels"] for frame in frames.values()], look.rename)
    groups = list(dict.fromkeys(name for frame in frames.values() for name in varying(frame) if name != along.heading))
    labels = dict.fromkeys(label for frame in frames.values() for label in frame["outcome"].fillna(""))
    shown = chosen_outcomes(list(labels), look.outcomes)
    parts = []
    for name, frame in frames.items():
        rows = at_level(frame, look.level)
        rows = pd.concat([rows[rows["outcome"].fillna("") == outcome] for outcome in shown])
        parts.append(_points(rows, along, groups, namer).assign(**{MODEL: name}))
    about, points = first.attrs, pd.concat(parts, ignore_index=True).drop_duplicates()
    if points.duplicated(["value", *FACETS]).any():
        raise OptionError("A frame has two estimates for one point. Give each model's frame apart, in a dict.")
    return Curves(
        points,
        namer.variable(along.column) + along.whose,
        _quantity(frames),
        look.level,
        headings={GROUP: ", ".join(map(namer.variable, groups)), OUTCOME: namer.variable(about["outcomes_column"])},
        null=about["null"],
        is_probability=_is_prediction(first) and about["quantity"] == "probability",
    )


def _renamable(frame: pd.DataFrame, along: Along) -> set[str]:
    about = frame.attrs
    names = {about["outcome"], about["outcomes_column"], *frame["outcome"].dropna()}
    columns = {name: name for name in (*about["at"], *about["by"])} | {along.heading: along.column}
    for heading, column in columns.items():
        names.add(column)
        if along.discrete or heading != along.heading:
            names.update(TermPart(column, _text(value)).name for value in frame[heading].unique())
    return names | {name for part in _effects(frame) for name in (part.variable, part.name)}


def _effects(frame: pd.DataFrame) -> list[TermPart]:
    if "variable" not in frame:
        return []
    parts = [
        TermPart(name, level or None) for name, level in zip(frame["variable"], frame["level"].fillna(""), strict=True)
    ]
    indicators = indicators_in(frame, frame.attrs)
    return [effect_part(part, frame.attrs, indicators) for part in parts]


def _points(frame: pd.DataFrame, along: Along, groups: Sequence[str], namer: Namer) -> pd.DataFrame:
    """The frame as `Curves` takes it, in the words of the plot."""
    blank = [""] * len(frame)

    def levels(heading: str, column: str) -> list[str]:
        return [namer.level(TermPart(column, _text(value))) for value in frame[heading]]

    outcomes = [namer.outcome(label) for label in frame["outcome"].fillna("")]
    effects = [f"Effect of {namer.whole((part,))}" for part in _effects(frame)]
    if effects and "alternative" in frame:
        pairs = zip(effects, frame["alternative"].fillna(""), strict=True)
        effects = [f"{effect} of {alternative}" if alternative else effect for effect, alternative in pairs]
    if along.heading == "outcome":
        values, outcomes = outcomes, blank
    else:
        values = levels(along.heading, along.column) if along.discrete else frame[along.heading].tolist()
    group = [", ".join(row) for row in zip(*map(levels, groups, groups), strict=True)]
    numbers = {name: frame[name].to_numpy(float) for name in ("estimate", "conf_low", "conf_high")}
    return pd.DataFrame(
        {"value": values, GROUP: group or blank, OUTCOME: outcomes, EFFECT: effects or blank, **numbers}
    )


def _text(value: object) -> str:
    """A mean or a quantile has more digits than a legend needs."""
    return f"{value:.6g}" if isinstance(value, float) and not value.is_integer() else label_of(value)
