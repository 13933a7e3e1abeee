"""Print the lowest version that pyproject.toml admits of each dependency, as constraints for pip."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
optional = [text for extra in project["optional-dependencies"].values() for text in extra]
for text in project["dependencies"] + optional:
    requirement = Requirement(text)
    bounds = [clause.version for clause in requirement.specifier if clause.operator == ">="]
    if bounds:
        print(f"{requirement.name}=={bounds[0]}")
    elif text in project["dependencies"]:
        raise SystemExit(f"{text} has no lower bound.")
