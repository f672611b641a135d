"""Fetches Intel's GPU driver for the dry run, with no root and no change to the system.

apt does the downloading, so the machine's own sources, proxy and signatures apply. Where apt has no
such package, conda-forge's is tried.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from oclnb.opencl.errors import DeviceError
from oclnb.opencl.hardware import dryrun, private_driver

Progress = Callable[[str], object]

_DEBIAN_PACKAGE, _CONDA_PACKAGE = "intel-opencl-icd", "intel-compute-runtime"
# Debian 13 dropped the package. Its mirrors and its keyring also serve Debian 12, whose build runs.
_DEBIAN_12 = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {mirror} bookworm main"
# A process has its own copies of these already, and cannot take second ones.
_RUNTIMES = re.compile(r"libc6|libgcc-s1|libstdc\+\+6|gcc-\d+-base|ocl-icd-libopencl1")
# The system's hooks would act on the system's folders, and its other indexes are of no use here.
_APT_SETTINGS = """
#clear APT::Update;
#clear APT::Architectures;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::DEP-11-icons-small;
#clear Acquire::IndexTargets::deb::DEP-11-icons;
#clear Acquire::IndexTargets::deb::CNF;
#clear Acquire::IndexTargets::deb::Contents-deb;
APT::Architectures { "amd64"; };
Acquire::Languages "none";
Acquire::Retries "1";
Acquire::http::Timeout "20";
"""


def install_intel_driver(progress: Progress | None = None) -> Path:
    """Get Intel's GPU driver for the dry-run device, unless one works already. Needs no root.

    It is unpacked into this Python's environment, or under `~/.local` if that cannot be written.
    The device can be used at once, with no restart.

    Args:
        progress: is called with a line of text before each step.

    Returns:
        The driver's library.

    Raises:
        DeviceError: the driver could not be had, or does not work here. The message says why.

    Example:
        oclnb.install_intel_driver(print)
    """
    if not dryrun.system_is_supported():
        raise DeviceError(dryrun.advice())
    if working := _working_driver():
        return working
    if "OCLNB_INTEL_DRIVER" in os.environ:
        raise DeviceError("OCLNB_INTEL_DRIVER names no driver that works, and hides all others.")
    report = progress or (lambda line: None)
    folder = _writable_folder()
    faults = []
    for source, fetch in (("apt", _fetch_with_apt), ("conda-forge", _fetch_with_conda)):
        try:
            _replace(folder, fetch, report)
            report("Trying the driver")
            return _checked_driver(folder)
        except (DeviceError, OSError) as error:
            faults.append(f"From {source}: {error}")
    raise DeviceError("\n".join(["Intel's driver could not be installed.", *faults]))


def _working_driver() -> Path | None:
    return next(filter(None, map(dryrun.library_for, dryrun.DRY_RUN_MODELS)), None)


def _writable_folder() -> Path:
    for folder in private_driver.folders():
        if os.access(next(filter(os.path.exists, folder.parents)), os.W_OK):
            folder.parent.mkdir(parents=True, exist_ok=True)
            return folder
    places = " nor ".join(map(str, private_driver.folders()))
    raise DeviceError(f"Intel's driver has no place to go: neither {places} can be written.")


def _replace(folder: Path, fetch: Callable[[Path, Progress], None], report: Progress) -> None:
    """Fill `folder` in one step, so that a download which breaks off leaves no half of a driver."""
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="unfinished-") as scratch:
        unpacked = Path(scratch, "new")
        fetch(unpacked, report)
        if not private_driver.drivers_in(unpacked):
            raise DeviceError("the package holds no libigdrcl.so")
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        unpacked.rename(folder)


def _checked_driver(folder: Path) -> Path:
    """The new driver. One that is shown not to work is deleted, so the offer to install stays."""
    dryrun.forget_trials()
    if working := _working_driver():
        return working
    driver = private_driver.drivers_in(folder)[0].resolve()
    health = dryrun.trial(driver, dryrun.DEFAULT_MODEL)
    if not health.inconclusive:
        shutil.rmtree(folder)
    raise DeviceError(" ".join([health.fault, *health.output.splitlines()[-1:]]))


def _fetch_with_apt(target: Path, report: Progress) -> None:
    if not shutil.which("apt-get"):
        raise DeviceError("this system has no apt-get")
    with tempfile.TemporaryDirectory(prefix="oclnb-apt-") as scratch:
        apt = _PrivateApt(Path(scratch))
        report("Reading the package lists")
        try:
            packages = apt.find(_DEBIAN_PACKAGE)
        except DeviceError:
            if not (mirror := apt.debian_mirror()):
                raise
            report(f"This Debian has no {_DEBIAN_PACKAGE}, so reading Debian 12's list")
            apt.use_only(_DEBIAN_12.format(mirror=mirror))
            packages = apt.find(_DEBIAN_PACKAGE)
        packages = [name for name in packages if not _RUNTIMES.fullmatch(name)]
        report(f"Downloading {_DEBIAN_PACKAGE} and what it needs: {len(packages)} packages")
        archives = apt.download(packages)
        report(f"Unpacking {sum(file.stat().st_size for file in archives) / 1e6:.0f} MB")
        for archive in archives:
            _run("dpkg-deb", "--extract", archive, target)


def _fetch_with_conda(target: Path, report: Progress) -> None:
    # The two variables cover installations that the shell knows only as a function.
    names = ["micromamba", "mamba", "conda", os.getenv("MAMBA_EXE", ""), os.getenv("CONDA_EXE", "")]
    conda = next(filter(None, map(shutil.which, names)), None)
    if conda is None:
        raise DeviceError("none of micromamba, mamba and conda is installed")
    report(f"Asking conda-forge for {_CONDA_PACKAGE}")
    channel = ("--override-channels", "--channel", "conda-forge")
    _run(conda, "create", "--yes", "--prefix", target, *channel, _CONDA_PACKAGE)


class _PrivateApt:
    """apt-get with its state in `folder`. It takes nothing as installed, so lists every need."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        (folder / "lists" / "partial").mkdir(parents=True)
        (folder / "status").touch()
        (folder / "apt.conf").write_text(_APT_SETTINGS)
        folder.chmod(0o755)  # For root, apt downloads as a user of its own.
        self._options = {"Dir::State": folder, "Dir::Cache": folder}
        self._options |= {f"Dir::State::{name}": folder / name for name in ("lists", "status")}

    def use_only(self, source: str) -> None:
        """Replace the machine's sources by one line of a sources.list."""
        (self._folder / "only.list").write_text(f"{source}\n")
        self._options["Dir::Etc::SourceList"] = self._folder / "only.list"
        self._options["Dir::Etc::SourceParts"] = self._folder / "none"

    def find(self, package: str) -> list[str]:
        """The names of `package` and of all that it depends on."""
        unreachable = None
        try:
            self._call("-o", "APT::Update::Error-Mode=any", "update")
        except DeviceError as error:  # One dead source among several does no harm.
            unreachable = error
        try:
            plan = self._call("--simulate", "--no-install-recommends", "install", package)
        except DeviceError as error:
            hint = "On Ubuntu, it is in the component “universe”."
            raise unreachable or DeviceError(f"{error}\n  {hint}") from None
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def debian_mirror(self) -> str:
        """The address of the machine's Debian mirror, or "" if it has reached none."""
        mirrors = self._call("indextargets", "--format", "$(REPO_URI)", "Label: Debian")
        return mirrors.partition("\n")[0]

    def download(self, packages: list[str]) -> list[Path]:
        """Their archives, which apt has checked against the signed lists."""
        self._call("download", *packages)
        return sorted(self._folder.glob("*.deb"))

    def _call(self, *arguments: str) -> str:
        options = [f"-o{name}={value}" for name, value in self._options.items()]
        settings = self._folder / "apt.conf"
        return _run("apt-get", "-q", "-c", settings, *options, *arguments, cwd=self._folder)


def _run(*command: str | Path, cwd: Path | None = None) -> str:
    """What the command prints. If it fails, the first lines of its error are raised."""
    child = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if child.returncode == 0:
        return child.stdout
    lines = [line.strip().removeprefix("E: ") for line in child.stderr.strip().splitlines()]
    errors = [line for line in lines if not line.startswith(("W: ", "N: ", "warning"))]
    raise DeviceError("\n  ".join(errors[:3]) or f"{command[0]} failed")
