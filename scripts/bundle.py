"""Bundles each `NAME.widget.ts` under oclnb/widgets into oclnb/widgets/static/NAME.js.

Run it after changing the front end: `python scripts/bundle.py`. It does nothing if the bundles
are current. If it fails, it leaves the reason in their place, and the panels show that.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WIDGETS = ROOT / "oclnb" / "widgets"
STATIC = WIDGETS / "static"
LOCK_FILE = ROOT / "package-lock.json"
FINGERPRINT = "sources.sha256"
TIMEOUT = 300  # seconds for each command; without a network, npm can try for much longer
_PACKAGE = re.compile(r".*node_modules/(?:@[^/]+/)?[^/]+")


class BundleError(Exception):
    """Why there is no bundle, in words that fit after "because"."""


def main() -> int:
    fingerprint = fingerprint_of_sources()
    if (STATIC / FINGERPRINT).is_file() and (STATIC / FINGERPRINT).read_text() == fingerprint:
        return 0
    shutil.rmtree(STATIC, ignore_errors=True)
    STATIC.mkdir(exist_ok=True)
    try:
        if not packages_are_installed():
            run("npm", "ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund")
        write_licences(bundle())
    except BundleError as error:
        (STATIC / "fault.txt").write_text(str(error), encoding="utf-8")
        print(f"oclnb's front end was not bundled, because {error}.", file=sys.stderr)
        return 1
    (STATIC / FINGERPRINT).write_text(fingerprint)
    return 0


def fingerprint_of_sources() -> str:
    sources = [file for pattern in ("*.ts", "*.css") for file in WIDGETS.rglob(pattern)]
    digest = hashlib.sha256()
    for file in sorted([LOCK_FILE, Path(__file__).resolve(), *sources]):
        if STATIC not in file.parents:
            digest.update(file.relative_to(ROOT).as_posix().encode() + file.read_bytes())
    return digest.hexdigest()


def packages_are_installed() -> bool:
    """Whether node_modules has all that the bundles need, at the versions in the lock file."""
    for folder, locked in json.loads(LOCK_FILE.read_bytes())["packages"].items():
        if folder and not locked.get("dev") and not locked.get("optional"):
            manifest = ROOT / folder / "package.json"
            if not manifest.is_file():
                return False
            if json.loads(manifest.read_bytes())["version"] != locked["version"]:
                return False
    return True


def bundle() -> list[str]:
    """Run esbuild, and return the files that it read."""
    entries = [
        f"{file.name.removesuffix('.widget.ts')}={file.relative_to(ROOT)}"
        for file in sorted(WIDGETS.rglob("*.widget.ts"))
    ]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        options = ["--bundle", "--minify", "--format=esm", "--target=es2022", "--log-level=warning"]
        outputs = [f"--outdir={STATIC}", f"--metafile={report}"]
        run("npm", "exec", "--no", "--", "esbuild", *entries, *options, *outputs)
        return list(json.loads(report.read_bytes())["inputs"])


def write_licences(inputs: list[str]) -> None:
    """Keep the licence of each package that went into a bundle beside the bundles."""
    sections = []
    for folder in sorted({ROOT / found[0] for found in map(_PACKAGE.match, inputs) if found}):
        package = json.loads((folder / "package.json").read_bytes())
        sections.append(f"==== {package['name']} {package['version']}: {package.get('license')}")
        for file in sorted(folder.iterdir()):
            if file.name.upper().startswith(("LICENSE", "LICENCE", "COPYING", "NOTICE")):
                sections.append(file.read_text(encoding="utf-8"))
    (STATIC / "LICENSES.txt").write_text("\n\n".join(sections), encoding="utf-8")


def run(name: str, *arguments: str) -> None:
    # conda puts Node beside Python, and that folder is on the path only once it is activated.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    program = shutil.which(name, path=path)
    if program is None:
        raise BundleError("Node.js with npm was not found")
    command = " ".join([name, arguments[0]])
    try:
        environment = {**os.environ, "PATH": path}
        subprocess.run(
            [program, *arguments], cwd=ROOT, env=environment, timeout=TIMEOUT, check=True
        )
    except subprocess.TimeoutExpired:
        raise BundleError(f"`{command}` did not finish in {TIMEOUT} s") from None
    except (subprocess.CalledProcessError, OSError):
        raise BundleError(f"`{command}` failed") from None


if __name__ == "__main__":
    sys.exit(main())
