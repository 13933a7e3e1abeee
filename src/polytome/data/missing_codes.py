"""Telling a labelled point of a scale from a code for "no answer"."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from polytome.arrays import Array, Floats

_NO_ANSWER = re.compile(
    r"\b(do(n.?t| not) know|refus\w+|no (answer|response)|missing|(not |in)applicable|not (asked|ascertained|stated)"
    r"|unknown|can(.?t| ?not) (choose|say)|prefer not|skipped|no reply|(not |un)answered|not reported"
    r"|(rather not|(declined?|wish|want) to) (answer|say|state)"
    r"|wei(ß|ss) nicht|keine angabe|ne sai[st] pas|no (sabe|contesta))\b"
    r"|^(dk|na|n/a|iap|dk/na)$",
    re.IGNORECASE,
)
_NO_POSITION = re.compile(r"(not |un)(sure|certain|decided)|no opinion|does(n.?t| not) apply", re.IGNORECASE)
"""These are often the middle of a scale, and then belong to it."""
_SURENESS = re.compile(r"\b(sure|certain|decided|applies)\b", re.IGNORECASE)
"""A scale with other such points may well end in "Not sure"."""
_CUSTOMARY = re.compile(r"9*[789]|9+[0-6]|7{2,}|8{2,}|6{2,}")
"""The numbers that codebooks reserve: 7, 8 and 9, 97 to 99, 990 to 999, 77, 888 and the like."""
_TOP_POINTS = 10
"""So many of the highest values show whether a labelled one ends the scale."""
_FEWEST_POINTS = 3
"""With fewer values there is no usual step, so none can lie apart."""


def means_no_answer(label: str) -> bool:
    return _NO_ANSWER.search(label) is not None


def no_answer_labels(ranked: Sequence[str]) -> tuple[str, ...]:
    """Those of a scale's labels, from lowest to highest, that are no points of it."""
    scale = [label for label in ranked if not means_no_answer(label)]
    while len(scale) > _FEWEST_POINTS and _NO_POSITION.fullmatch(scale[-1]):
        if any(_SURENESS.search(label) and not _NO_POSITION.fullmatch(label) for label in scale):
            break
        scale.pop()
    points = set(scale)
    return tuple(label for label in ranked if label not in points)


def looks_reserved(code: float, label: str) -> bool:
    """Whether a code that lies apart is more than a wide step of the scale, such as a dose of 50 after 0 and 10."""
    return bool(
        code < 0 or means_no_answer(label) or _NO_POSITION.fullmatch(label) or _CUSTOMARY.fullmatch(f"{code:.0f}")
    )


def missing_codes(values: Array, labels: Mapping[float, str]) -> list[float]:
    """The labelled codes among the values that are no quantity: by their label, or by lying apart from the rest."""
    if not labels:
        return []
    present = np.unique(values).astype(np.float64)
    present = present[np.isfinite(present)]
    worded = no_answer_labels([labels.get(point, "") for point in np.union1d(present[-_TOP_POINTS:], list(labels))])
    by_label = [code for code, label in labels.items() if label in worded and code in present]
    scale = present[~np.isin(present, by_label)]
    if len(scale) < _FEWEST_POINTS:
        return sorted(by_label)
    # Unlabelled values are surely on the scale. If all have labels, the middle one is.
    sure = np.flatnonzero(~np.isin(scale, list(labels))).tolist() or [(len(scale) - 1) // 2]
    end = _end_of_scale(scale, labels, sure[-1])
    start = _start_of_scale(scale[:end], labels, sure[0])
    return sorted([*by_label, *scale[:start].tolist(), *scale[end:].tolist()])


def _end_of_scale(values: Floats, labels: Mapping[float, str], last_sure: int) -> int:
    """The position of the first code above the scale, among ascending values."""
    usual_step = np.quantile(np.diff(values), 0.5, method="lower")
    only_ends_labelled = len(labels) == 2 and min(labels) <= values[0]
    for place in range(last_sure + 1, len(values)):
        code = values[place]
        gap = code - values[place - 1]
        # On a scale of 1 to 9 with both ends labelled, 9 is an end even if nobody chose 8.
        is_end = only_ends_labelled and code == max(labels) and code < 10 and gap <= 2
        is_customary = code > 0 and _CUSTOMARY.fullmatch(f"{code:.0f}") and not is_end
        # Ages may run up to 97, but a scale does not end in two labelled points such as 98 and 99.
        is_paired = is_customary and code > 90 and code + 1 in labels and code - 1 not in labels
        is_far = gap > values[place - 1] - min(values[0], *labels)
        if is_paired or (gap > usual_step and (is_customary or is_far)):
            return place
    return len(values)


def _start_of_scale(values: Floats, labels: Mapping[float, str], first_sure: int) -> int:
    """The position of the first value on the scale, after any negative codes."""
    for place in range(first_sure - 1, -1, -1):
        code = values[place]
        following = values[place + 1]
        # A scale from -3 to 3 is labelled at both ends.
        is_end = -code in labels and -code <= values[-1]
        is_far = following - code > values[-1] - following
        if code < 0 and not is_end and (following >= 0 or is_far):
            return place + 1
    return 0
