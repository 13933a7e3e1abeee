"""The lines outside families/ that ask which kind of model, family or outcome they hold: few, and all listed."""

import ast
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import polytome
from polytome.design.outcomes.kinds import OUTCOMES

SOURCE = Path(polytome.__file__).parent
INTERFACES = {"Family", "Model", "Likelihood", "Outcome", "Criterion", "RowClimb"}
LIMIT = 30
# Before adding to these, try a method on the family, the outcome or the model.
ALLOWED = {
    "design/specification.py": 1,
    "engine/constrained.py": 1,
    "engine/maximise.py": 1,
    "engine/newton/ascent.py": 1,
    "engine/variance/clustered.py": 1,
    "engine/variance/kinds.py": 1,
    "inference/specific/iia/run.py": 1,
    "inference/specific/narrowing.py": 1,
    "inference/specific/parallel_slopes.py": 2,
    "models/choice/anchoring.py": 1,
    "models/choice/nesting.py": 1,
    "models/fixed_effects/absorbed/likelihood.py": 1,
    "models/fixed_effects/absorbed/model.py": 1,
    "models/mixed/analyses/nesting.py": 1,
    "models/rowwise/criteria.py": 1,
    "models/rowwise/diagnostics/goodness_of_fit.py": 1,
    "models/rowwise/diagnostics/model.py": 1,
    "models/rowwise/hypotheses/nesting.py": 1,
    "models/rowwise/likelihood.py": 1,
    "models/rowwise/plan.py": 1,
    "models/rowwise/prediction/quantities.py": 2,
    "models/rowwise/wording.py": 3,
    "storage/families.py": 1,
    "storage/kinds.py": 1,
}


@cache
def modules():
    return {path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}


def names_in(*nodes):
    return {last_name(part) for node in nodes for part in ast.walk(node)} - {None}


def last_name(node):
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return None


@cache
def kind_classes():
    """The interfaces, and all that derives from them."""
    classes = [node for tree in modules().values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    found = set(INTERFACES)
    while new := {node.name for node in classes if names_in(*node.bases) & found} - found:
        found |= new
    return found


def names_a_kind(node):
    return any(isinstance(part, ast.Constant) and part.value in OUTCOMES for part in ast.walk(node))


def is_branch(node, path):
    match node:
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, classes]):
            # The helper that narrows a fit is given its class.
            return bool(names_in(classes) & kind_classes()) or path.endswith("narrowing.py")
        case ast.MatchClass(cls=pattern):
            return last_name(pattern) in kind_classes()
        case ast.Attribute(attr="quadratic", value=owner):
            # A design matrix has a method of that name.
            return last_name(owner) != "x"
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot()]) if last_name(left) == "base":
            # In a specification it is an option left out, and in a choice model it means that there are no constants.
            return path.startswith("models/rowwise/") and "spec" not in names_in(left)
        case ast.Compare(left=ast.Attribute(attr="model", value=owner)):
            return last_name(owner) in ("spec", "specification")
        case ast.Compare(left=left) | ast.Match(subject=left) if last_name(left) in ("kind", "outcome_kind"):
            # Columns have kinds too, and one of them is "number".
            return "outcome" in ast.unparse(left) or (path.startswith("models/") and names_a_kind(node))
    return False


def branch_lines(tree, path):
    return {node.lineno for node in ast.walk(tree) if is_branch(node, path)}


def test_the_branches_are_few_and_all_listed():
    outside = {path: tree for path, tree in modules().items() if not path.startswith("families/")}
    found = Counter(path for path, tree in outside.items() for _ in branch_lines(tree, path))
    assert dict(found) == ALLOWED
    assert found.total() < LIMIT


@pytest.mark.parametrize(
    "line",
    [
        "isinstance(model.family, Cumulative | Gaussian)",
        "isinstance(model, ChoiceModel)",
        "isinstance(model.likelihood, MixedLikelihood)",
        "isinstance(outcome, Ordinal)",
        "model.outcome.kind in KINDS",
        "kind == 'ordinal'",
        "family.quadratic",
        "model.base is None",
        "spec.model == 'linear'",
    ],
)
def test_each_form_is_counted(line):
    assert branch_lines(ast.parse(line), "models/rowwise/new.py") == {1}
