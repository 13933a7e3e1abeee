"""What a model file says of replicate weights, the jackknife and the bootstrap.

The replicates' estimates are kept, for percentiles and for predictions, unless each could show a few people's rows.
"""

from dataclasses import replace

import numpy as np

from polytome.design.replication import Replication
from polytome.design.specification import Specification
from polytome.engine.variance.base import Variance
from polytome.engine.variance.refits import Refits
from polytome.linalg.forms import dense
from polytome.models.base import Model
from polytome.models.fitted import Fitted
from polytome.storage.facts import Entry, Facts, Json, packed
from polytome.storage.separation import FEWEST_PEOPLE, limit_from_signs, reported_forms

_LEAVING_OUT = ("jk1", "jk2", "jkn", "other")


def errors_facts(specification: Specification) -> Facts:
    """The options of this kind that were given."""
    facts: dict[str, Json] = {}
    if specification.single_psu:
        facts["single_psu"] = specification.single_psu
    if (replication := specification.replication) is not None:
        facts["replicates"] = {
            "columns": replication.columns,
            "type": replication.kind,
            "fay": replication.fay,
            "scale": replication.scale,
        }
    if specification.vcov == "bootstrap":
        facts |= {"replications": specification.bootstrap_size, "seed": specification.seed}
    return facts


def read_replication(facts: Entry) -> Replication:
    fay, scale = facts["fay"].optional(Entry.number), facts["scale"].optional(Entry.numbers)
    replication = Replication(facts["columns"].texts(), facts["type"].text(), fay, scale)
    if len(replication.scales) < 2:
        raise ValueError("it names too few replicate weights")
    return replication


def refits_facts(fitted: Fitted[Model]) -> Facts:
    refits = fitted.variance.refits
    if refits is None or _might_show_rows(fitted, len(refits.thetas)):
        return {}
    thetas, separated = refits.thetas.copy(), []
    forms = reported_forms(fitted.model.parameters)
    for replicate in np.flatnonzero(refits.found).tolist():
        own = refits.limits.get(replicate)
        if (limit := own or fitted.estimate.limit) is None:
            continue
        # As for the fit itself, the file keeps no more of a separated replicate than its table would show.
        signs = limit.signs(forms) if own else None
        space = limit.space if signs is None else limit_from_signs(forms, signs).space
        thetas[replicate] -= dense(space) @ np.linalg.lstsq(dense(space), thetas[replicate], rcond=None)[0]
        if signs is not None:
            separated.append({"replicate": replicate, "signs": signs.tolist()})
    return {"refits": {"thetas": packed(thetas), "separated": separated}}


def _might_show_rows(fitted: Fitted[Model], count: int) -> bool:
    """A jackknife's replicate differs from the full fit by the rows that it leaves out."""
    spec = fitted.model.specification
    if spec.replication is None:
        return spec.vcov == "jackknife"
    return spec.replication.kind in _LEAVING_OUT and fitted.nobs < FEWEST_PEOPLE * count


def with_refits(variance: Variance, facts: Entry, model: Model) -> Variance:
    if "refits" not in facts:
        return variance
    refits, forms = facts["refits"], reported_forms(model.parameters)
    limits = {
        entry["replicate"].whole(): limit_from_signs(forms, np.array(entry["signs"].numbers(), float))
        for entry in refits["separated"]
    }
    return replace(variance, refits=Refits(refits["thetas"].array(None, model.likelihood.size), limits))
