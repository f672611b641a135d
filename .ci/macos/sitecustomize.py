"""With this folder in PYTHONPATH, pyopencl loses each name that its macOS wheel does not have.

That wheel is built against OpenCL 1.2. MACOS_PYOPENCL names its compiled module, which is not run:
a name that the module defines is one of its strings.
"""

import importlib.machinery
import os
import sys
from pathlib import Path


class MacLoader(importlib.machinery.ExtensionFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        strings = set(Path(os.environ["MACOS_PYOPENCL"]).read_bytes().split(b"\0"))
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        for owner in (*classes, module):
            for name in list(vars(owner)):
                if name.encode() not in strings and not name.endswith("_"):  # Those are Python's.
                    delattr(owner, name)
        module.get_cl_header_version = lambda: (1, 2)


class MacFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "pyopencl._cl":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        spec.loader = MacLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, MacFinder)
