"""Telling a labelled point of a scale from a code for "no answer"."""

import re
from collections.abc import Mapping

import numpy as np

from polytome.arrays import Array

_NO_ANSWER = re.compile(
    r"\b(do(n.?t| not) know|refus\w+|no (answer|response)|missing|(not |in)applicable|not (asked|ascertained|stated)"
    r"|unknown|can.?t choose|prefer not|skipped)\b|^(dk|na|n/a|iap|dk/na)$",
    re.IGNORECASE,
)
_CUSTOMARY = re.compile(r"9*[789]|9+[0-6]|7{2,}|8{2,}|6{2,}")


def missing_codes(values: Array, labels: Mapping[float, str]) -> list[float]:
    """The labelled codes among the values that are no quantity: by their label, or by lying apart from the rest."""
    if not labels:
        return []
    present = np.unique(values).astype(np.float64)
    present = present[np.isfinite(present)]
    far = [code for code in labels if _NO_ANSWER.search(labels[code]) and code in present]
    scale = present[~np.isin(present, far)]
    if len(scale) < 3:
        return sorted(far)
    unlabelled = np.flatnonzero(~np.isin(scale, list(labels)))
    low, high = (unlabelled[0], unlabelled[-1]) if len(unlabelled) else ((len(scale) - 1) // 2,) * 2
    step = np.quantile(np.diff(scale), 0.5, method="lower")
    for place in range(high + 1, len(scale)):
        code, gap = scale[place], scale[place] - scale[place - 1]
        # On a scale of 1 to 9 with both ends labelled, 9 is an end even if nobody chose 8.
        is_end = code < 10 and gap <= 2 and code == max(labels) and min(labels) <= scale[0] and len(labels) == 2
        customary = code > 0 and _CUSTOMARY.fullmatch(f"{code:.0f}") and not is_end
        # Ages may run up to 97, but a scale does not end in two labelled points such as 98 and 99.
        paired = customary and code > 90 and code + 1 in labels and code - 1 not in labels
        if paired or (gap > step and (customary or gap > scale[place - 1] - min(scale[0], *labels))):
            far += scale[place:].tolist()
            scale = scale[:place]
            break
    for place in range(low - 1, -1, -1):
        code, gap = scale[place], scale[place + 1] - scale[place]
        is_end = -code in labels and -code <= scale[-1]
        if code < 0 and not is_end and (scale[place + 1] >= 0 or gap > scale[-1] - scale[place + 1]):
            far += scale[: place + 1].tolist()
            break
    return sorted(far)
