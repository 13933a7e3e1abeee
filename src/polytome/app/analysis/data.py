"""The data as an analysis has prepared them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import pandas as pd

import polytome as pt
from polytome.api.frontend import Cancelled
from polytome.api.guidance import Suggestion, Variable
from polytome.app.analysis.calls import Call, File, Runner
from polytome.app.analysis.description import Preparation, Source


def stages(source: Source, file: File | None, preparation: Preparation) -> list[Call]:
    """The call that reads the data, and then one for each step."""
    calls = [Call("data", "read", (file,), source.options) if file else Call("data", f"datasets.{source.name}")]
    for step in preparation.steps:
        calls.append(Call("data", step.function, (calls[-1],), step.options))
    return calls


class Data:
    """Where a step fails, as it may on a newer file, these are the data before it."""

    def __init__(self, runner: Runner, source: Source, file: File | None, preparation: Preparation) -> None:
        self.source = source
        self.file = file
        self.calls = stages(source, file, preparation)
        if preparation.subset:
            self.calls.append(Call("rows", "prepare", (self.calls[-1],), {"subset": preparation.subset}))
        self.frame = pd.DataFrame()
        self.whole_frame = self.frame
        """With the rows outside the subset too."""
        self.failure: BaseException | None = None
        self.done = 0
        """How many of the calls succeeded."""
        self.warnings: list[Warning] = []
        self._variables: dict[str, Variable] = {}
        self._suggestions: dict[str, list[Suggestion]] = {}
        try:
            for call in self.calls:
                self._advance(runner, call)
        except (Exception, Cancelled) as error:
            self.failure = error

    def _advance(self, runner: Runner, call: Call) -> None:
        answer = runner.run(call)
        assert isinstance(answer.value, pd.DataFrame)
        self.frame = answer.value
        self.warnings += answer.warnings
        self.done += 1
        if call.variable == "data":
            self.whole_frame = self.frame

    @cached_property
    def labels(self) -> Mapping[str, str]:
        """Every column, with its label if it has one."""
        known = self.frame.attrs.get("variable_labels", {})
        return {name: str(known.get(name, "")) for name in map(str, self.frame.columns)}

    @cached_property
    def numeric(self) -> frozenset[str]:
        """Known from the types alone, which takes no pass over the rows."""
        return frozenset(str(name) for name, kind in self.frame.dtypes.items() if kind.kind in "iuf")

    def matching(self, search: str) -> list[str]:
        words = search.casefold().split()
        return [name for name, label in self.labels.items() if all(w in f"{name} {label}".casefold() for w in words)]

    def variable(self, name: str) -> Variable:
        if name not in self._variables:
            try:
                self._variables[name] = pt.variable(self.frame, name)
            except pt.PolytomeError as error:
                # Such as a column of lists, or one of two with the same name.
                label = self.labels.get(name, "")
                self._variables[name] = Variable(
                    name, label, "categories", len(self.frame), 0, 0, {}, (), (str(error),)
                )
        return self._variables[name]

    def suggested(self, outcome: str) -> list[Suggestion]:
        """None, and no error, for an outcome that no model suits."""
        with suppress(pt.PolytomeError):
            return self.suggestions(outcome)
        return []

    def suggestions(self, outcome: str) -> list[Suggestion]:
        if outcome not in self._suggestions:
            self._suggestions[outcome] = pt.suggest(self.frame, outcome)
        return self._suggestions[outcome]
