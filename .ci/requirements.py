"""Prints what pyproject.toml requires, one to a line, for the package and the extras given."""

import argparse
import tomllib
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("extras", nargs="*")
parser.add_argument("--oldest", action="store_true", help="pin each to its lowest version")
args = parser.parse_args()

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
groups = [project["dependencies"], *(project["optional-dependencies"][e] for e in args.extras)]
for group in groups:
    for requirement in group:
        print(requirement.replace(">=", "==", 1) if args.oldest else requirement)
