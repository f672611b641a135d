"""Bundles the front end whenever the package is built, for an editable install too."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A failure does not stop the install: the panels do without, and say why.
        subprocess.run([sys.executable, Path(self.root, "scripts", "bundle.py")], check=False)
