"""The notes of several data sets' fits, as those of one."""

import re
from collections.abc import Mapping, Sequence

from polytome.design.stacks import named_sets
from polytome.errors import PolytomeWarning, SeparationWarning
from polytome.models.plan import Note

_FIGURES = re.compile(r"-?\d[\d,.]*")


def merged_notes(notes: Mapping[str, Sequence[Note]], rows_used: Sequence[int]) -> list[Note]:
    """Notes that differ only in their figures are given once, with those of the first data set that has one."""
    alike: dict[str, dict[str, list[Note]]] = {}
    for label, own in notes.items():
        for note in own:
            alike.setdefault(_FIGURES.sub("", note.text), {}).setdefault(label, []).append(note)
    merged = []
    for by_set in alike.values():
        (first, shown), *others = by_set.items()
        where = ""
        if any(own != shown for _, own in others):
            where = f"In data set {first}, and likewise in {named_sets([label for label, _ in others])}: "
        elif len(by_set) < len(notes):
            where = f"In {named_sets(list(by_set))}: "
        merged += [note._replace(text=where + note.text) for note in shown]
    if any(note.warning is SeparationWarning for note in merged):
        merged.append(Note("An estimate that is infinite in any data set has no finite mean over them."))
    if min(rows_used) < max(rows_used):
        text = (
            f"The rows used depend on imputed values, and number from {min(rows_used):,} to {max(rows_used):,}. That "
            "is right for a subpopulation, if the imputation allowed its relations to differ from those of the rest."
        )
        merged.append(Note(text, PolytomeWarning))
    return merged
