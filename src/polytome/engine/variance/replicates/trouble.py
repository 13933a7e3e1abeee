"""What becomes of replicates that are separated, lack a level, or have no maximum. None is dropped in silence."""

import numpy as np

from polytome.arrays import Floats
from polytome.engine.maximise import nearest_maximum
from polytome.engine.variance.refits import Refits
from polytome.engine.variance.replicates.schemes import Scheme
from polytome.engine.variance.scores import Scores
from polytome.errors import ConvergenceError, DataError, listing
from polytome.linalg.forms import dense

# Bootstrap samples that fail are the extreme ones, so errors without more than this share would be far too small.
_MOST_FAILED = 0.05
_MOST_NAMED = 4
# A direction with less than this share of the information of its parameters has none in the full fit either.
_NO_INFORMATION = 1e-10


def refuse_separation(scores: Scores) -> None:
    """For a penalised fit. An empty cell is empty in every replicate, so they agree on a value that the penalty set."""
    if nearest_maximum(scores.likelihood, scores.chunks, scores.theta).limit is not None:
        raise DataError(
            "The outcome is separated, and so it is in every replicate. Their estimates would vary far too little to "
            "give standard errors. Leave out `vcov` and `cluster` for Firth's profile intervals, or merge rare levels "
            "with `recode`."
        )


def failure_notes(refits: Refits, scheme: Scheme, may_leave_out: bool) -> list[str]:
    """Only a bootstrap can do without a few replicates. In any other scheme each stands for a part of the sample."""
    failed = np.flatnonzero(~refits.found).tolist()
    if not failed:
        return []
    subject = f"No maximum was found in {_replicates(failed, scheme)}"
    if not may_leave_out or len(failed) > _MOST_FAILED * len(scheme.scales):
        raise ConvergenceError(
            f"{subject}, so the errors cannot be estimated. Merge rare categories with `recode`, use fewer terms, or "
            "use errors that need no refits."
        )
    return [f"{subject}. The errors rest on the others, and may be too small."]


def without_lost_directions(scores: Scores, refits: Refits, scheme: Scheme) -> tuple[Floats, Floats | None, list[str]]:
    """The found replicates' deviations; the model's own covariance where any has no finite estimate; and a note.

    A replicate that is separated or lacks a level still counts, with its limiting model, for all that it identifies.
    """
    thetas = refits.thetas.copy()
    spaces = {}
    if refits.limits:
        information = np.asarray(scores.likelihood.total(scores.theta, scores.chunks, True).information)
        for replicate, limit in refits.limits.items():
            space = _orthonormal(dense(limit.space), information)
            # Its place along these directions is arbitrary, so it is put as near to the full fit as they allow.
            thetas[replicate] -= space @ (space.T @ information @ (thetas[replicate] - scores.theta))
            if space.shape[1]:
                spaces[replicate] = space
    thetas = thetas[refits.found]
    deviations = thetas - scores.theta if scores.deviations is None else scores.deviations(thetas)
    if not spaces:
        return deviations, None, []
    lost = _orthonormal(np.hstack(list(spaces.values())), information)
    note = (
        f"Some estimates are infinite or undetermined in {_replicates(list(spaces), scheme)}, because the outcome is "
        "separated there or a level has no rows. Those replicates still count for the other estimates."
    )
    return deviations, lost @ lost.T, [note]


def _orthonormal(directions: Floats, information: Floats) -> Floats:
    """A basis (size, q) of what the full fit estimates in the span of these directions, with an information of 1."""
    sizes = np.sqrt(np.abs(information.diagonal()))
    sizes[sizes == 0] = 1.0
    scaled = directions * sizes[:, None]
    axes, lengths, _ = np.linalg.svd(scaled / np.linalg.norm(scaled, axis=0), full_matrices=False)
    span = axes[:, lengths**2 > _NO_INFORMATION] / sizes[:, None]
    amounts, turned = np.linalg.eigh(span.T @ information @ span)
    informed = amounts > _NO_INFORMATION
    return span @ turned[:, informed] / np.sqrt(amounts[informed])


def _replicates(which: list[int], scheme: Scheme) -> str:
    names = listing(map(scheme.name, which), _MOST_NAMED)
    return f"{len(which):,} of the {len(scheme.scales):,} replicates ({names})"
