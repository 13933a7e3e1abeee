"""Every method gives what it gave when it was recorded. A deliberate change is recorded again, with its reason."""

import json

import pytest
from recorded.recording import FOLDER, calls, outcome_of
from storage.saved_cases import CASES, fit_of


def same(found, recorded):
    if isinstance(recorded, dict):
        return (
            isinstance(found, dict) and list(found) == list(recorded) and same([*found.values()], [*recorded.values()])
        )
    if isinstance(recorded, list):
        return isinstance(found, list) and len(found) == len(recorded) and all(map(same, found, recorded))
    if isinstance(recorded, float):
        # Estimates are promised to a millionth of a standard error, and small p-values magnify that.
        return isinstance(found, float) and found == pytest.approx(recorded, rel=2e-5, abs=1e-7)
    return found == recorded


@pytest.mark.parametrize("case", CASES)
def test_methods_give_what_was_recorded(case):
    recorded = json.loads((FOLDER / f"{case}.json").read_text("utf-8"))
    found = {name: outcome_of(call, fit_of(case)) for name, call in calls(case).items()}
    changed = [name for name in recorded if not same(found[name], recorded[name])]
    assert {name: found[name] for name in changed} == {name: recorded[name] for name in changed}
