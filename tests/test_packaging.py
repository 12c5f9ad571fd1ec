"""The lock file and the build."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_the_lock_pins_every_requirement_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    extras = [line for extra in project["optional-dependencies"].values() for line in extra]
    for wanted in map(Requirement, project["dependencies"] + extras):
        found = [pin for pin in pins if pin.name == canonicalize_name(wanted.name)]
        assert found, f"{wanted.name} is not pinned: run make lock"
        for (exact,) in (pin.specifier for pin in found):
            assert exact.operator == "==" and exact.version in wanted.specifier, wanted
