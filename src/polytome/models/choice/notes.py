"""The cause of aliasing or separation in a choice model, in the data's own words."""

import numpy as np

from polytome.arrays import Ints
from polytome.chunks.base import Chunks
from polytome.design.numbering import INTERCEPT
from polytome.engine.likelihood import Chunk
from polytome.errors import listing
from polytome.models.aliasing import dropped_column_notes
from polytome.models.choice.model import ChoiceModel
from polytome.models.choice.sets import sets_of
from polytome.models.fitted import Fitted


def aliasing_notes(model: ChoiceModel) -> list[str]:
    labels, reasons = model.labels, {}
    for feature, others in model.design.basis.aliased.items():
        if (label := labels.get(feature)) is None:
            continue
        if named := [labels[other].text for other in others if other in labels]:
            reasons[label.text] = f"within choice sets it is a combination of {listing(named, 6)}"
        elif label.equation is None:
            reasons[label.text] = (
                "it is constant within every choice set, so it is not identified. For a slope per alternative, give "
                f"individual=[{label.term!r}]"
            )
        else:
            reasons[label.text] = "no choice set has any information on it"
    return dropped_column_notes(model.schema, reasons)


def separation_note(fitted: Fitted[ChoiceModel], marked: Chunks[Chunk]) -> str:
    model, count = fitted.model, len(fitted.model.outcomes)
    parameters, labels = model.parameters, list(model.labels.values())
    values = fitted.estimate.values(parameters.loadings)
    affected = [label for row, label in enumerate(labels) if not (np.isfinite(values[row]) or parameters.aliased[row])]

    def tally(chunk: Chunk) -> tuple[Ints, Ints]:
        """By alternative: the sets in which it keeps a chance against others, and those that rule it out."""
        sets = sets_of(chunk)
        divergence = np.asarray(chunk.divergence).reshape(sets.shape) != 0
        present = np.ones(sets.shape, bool) if sets.offset is None else np.isfinite(sets.offset)
        contested = present[:, 1:].any(axis=1)
        rejected = (present & ~divergence)[:, 1:]
        kept = np.append(sets.alternatives[:, 0][contested], sets.alternatives[:, 1:][rejected])
        return np.bincount(kept, minlength=count), np.bincount(sets.alternatives[divergence], minlength=count)

    possible, ruled_out = marked.reduce(tally)
    never = np.flatnonzero((possible == 0) & (ruled_out > 0))

    def other_sets(chunk: Chunk) -> int:
        divergence = np.asarray(chunk.divergence).reshape(sets_of(chunk).shape) != 0
        return int((divergence & ~np.isin(sets_of(chunk).alternatives, never)).any(axis=1).sum())

    causes, remedies = [], []
    if len(never):
        names = [model.outcomes[index] for index in never]
        causes.append(
            f"{model.identifiers.alternative} = {listing(names, 8)} {'are' if names[1:] else 'is'} never chosen"
        )
        remedies.append("leave such an alternative out with `subset`")
        if model.base in names:
            remedies.append("choose another `base`")
    if sets := marked.reduce(other_sets):
        terms = list(dict.fromkeys(label.term for label in affected if label.term != INTERCEPT))
        which = listing(terms, 8) or "the alternative itself"
        if len(terms) > 1:
            which = f"a combination of {which}"
        extent = "1 choice set" if sets == 1 else f"{sets:,} choice sets"
        causes.append(f"{which} predicts the choice perfectly, in whole or part, in {extent}")
        remedies.append("remove the term, or merge its levels with `recode`")
    return (
        f"Separation: {'; '.join(causes)}. No finite estimate exists for {listing((a.text for a in affected), 8)}; all "
        f"that is still identified is reported as usual. To avoid it, {', or '.join(remedies)}."
    )
