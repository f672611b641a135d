"""Fetching Intel's driver, with the real apt on package sources in a temporary folder.

The driver in them is a stand-in. `.ci/legs/newcomer` fetches the real one.
"""

import ctypes
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import oclnb
from oclnb.cli import main
from oclnb.opencl import Health
from oclnb.opencl.hardware import drivers, dryrun, installing, private_driver
from tests.support.needs import need

pytestmark = pytest.mark.skipif(not dryrun.system_is_supported(), reason="needs x86-64 Linux")

LIBRARIES = "usr/lib/x86_64-linux-gnu"
DRIVER = f"{LIBRARIES}/intel-opencl/libigdrcl.so"
PACKAGES = {
    "intel-opencl-icd": (DRIVER, "Depends: libigc1, libc6\n"),
    "libigc1": (f"{LIBRARIES}/libigc.so.1", ""),
    "libc6": (f"{LIBRARIES}/libc.so.6", ""),
}


def publish(mirror, suite, names):
    """Add a suite of these packages to a mirror. Returns its line for a sources.list."""
    index = ""
    for name in names:
        file, fields = PACKAGES[name]
        tree, archive = mirror / "trees" / suite / name, mirror / f"{name}_{suite}.deb"
        control = f"Package: {name}\nVersion: 1\nArchitecture: amd64\nDescription: x\n{fields}"
        for path, text in ((tree / "DEBIAN/control", control), (tree / file, name)):
            path.parent.mkdir(parents=True, mode=0o755)
            path.write_text(text)
        subprocess.run(["dpkg-deb", "--build", tree, archive], check=True, capture_output=True)
        digest, size = hashlib.sha256(archive.read_bytes()).hexdigest(), archive.stat().st_size
        index += f"{control}Filename: {archive.name}\nSize: {size}\nSHA256: {digest}\n\n"
    listing = "main/binary-amd64/Packages"
    (mirror / "dists" / suite / listing).parent.mkdir(parents=True)
    (mirror / "dists" / suite / listing).write_text(index)
    digest = hashlib.sha256(index.encode()).hexdigest()
    (mirror / "dists" / suite / "Release").write_text(
        f"Label: Debian\nCodename: {suite}\nDate: Mon, 01 Jan 2024 00:00:00 UTC\n"
        f"SHA256:\n {digest} {len(index)} {listing}\n"
    )
    return f"deb [trusted=yes] copy:{mirror} {suite} main\n"


class Machine:
    """A system with no driver, no conda and no package sources yet."""

    def __init__(self, folder):
        self.mirror, self.programs = folder / "mirror", folder / "bin"
        self.sources, self.hook_ran = folder / "sources.list", folder / "hook-ran"
        self.home = folder / "my envirönment" / "intel-driver"
        self.health = Health()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    need(shutil.which("apt-get"), "apt is not installed")
    machine = Machine(tmp_path)
    machine.programs.mkdir()
    for program in ("apt-get", "dpkg", "dpkg-deb", "tar", "touch", "mkdir"):
        (machine.programs / program).symlink_to(shutil.which(program))
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc "{tmp_path}"; APT::Sandbox::User "root"; Acquire::Retries::Delay "false";\n'
        f'APT::Update::Post-Invoke {{ "touch {machine.hook_ran}"; }};\n'
    )
    for name in ("OCLNB_INTEL_DRIVER", "MAMBA_EXE", "CONDA_EXE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("PATH", str(machine.programs))
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(private_driver, "folders", lambda: [machine.home])
    monkeypatch.setattr(drivers, "vendor_folders", list)
    monkeypatch.setattr(dryrun, "_FOLDERS", ())
    monkeypatch.setattr(dryrun, "_trials", {})
    monkeypatch.setattr(dryrun, "run_self_test", lambda *arguments: machine.health)
    monkeypatch.setattr(installing, "_DEBIAN_12", "deb [trusted=yes] {mirror} bookworm main")
    return machine


def refusal(machine):
    """Why the install fails. It must leave nothing behind."""
    with pytest.raises(oclnb.DeviceError) as raised:
        oclnb.install_intel_driver()
    assert dryrun.can_install()
    assert list(machine.home.parent.glob("*")) == []
    return str(raised.value)


def test_the_driver_is_unpacked_with_its_needs_and_usable_at_once(machine):
    machine.sources.write_text(publish(machine.mirror, "stable", PACKAGES))
    assert dryrun.can_install() and not dryrun.available_models()
    steps = []
    assert oclnb.install_intel_driver(steps.append) == machine.home / DRIVER
    assert "2 packages" in " ".join(steps)
    assert {file.name for file in machine.home.rglob("*.so*")} == {"libigdrcl.so", "libigc.so.1"}
    assert dryrun.available_models() and not dryrun.can_install()
    assert not machine.hook_ran.exists()

    shutil.rmtree(machine.mirror)
    assert oclnb.install_intel_driver(pytest.fail) == machine.home / DRIVER


def test_a_debian_without_the_package_takes_debian_12s_from_its_own_mirror(machine):
    machine.sources.write_text(publish(machine.mirror, "trixie", ["libc6"]))
    publish(machine.mirror, "bookworm", PACKAGES)
    assert oclnb.install_intel_driver() == machine.home / DRIVER


def test_one_dead_source_does_no_harm(machine):
    dead = f"deb [trusted=yes] copy:{machine.mirror}/gone stable main\n"
    machine.sources.write_text(dead + publish(machine.mirror, "stable", PACKAGES))
    assert oclnb.install_intel_driver() == machine.home / DRIVER


def test_an_unsigned_source_is_refused(machine):
    source = publish(machine.mirror, "stable", PACKAGES)
    machine.sources.write_text(source.replace("[trusted=yes]", ""))
    assert "is not signed" in refusal(machine)


def test_a_damaged_archive_is_refused(machine):
    machine.sources.write_text(publish(machine.mirror, "stable", PACKAGES))
    archive = machine.mirror / "libigc1_stable.deb"
    archive.write_bytes(archive.read_bytes()[::-1])
    assert "Hash Sum mismatch" in refusal(machine)


def test_with_no_source_in_reach_the_command_says_what_each_way_lacks(machine, capsys):
    machine.sources.write_text(f"deb [trusted=yes] copy:{machine.mirror} stable main\n")
    assert main(["install-intel-driver"]) == 1
    message = capsys.readouterr().err
    assert "From apt: Failed to fetch" in message
    assert "From conda-forge: none of micromamba, mamba and conda is installed" in message


def test_a_driver_that_fails_its_trial_is_not_kept(machine):
    machine.sources.write_text(publish(machine.mirror, "stable", PACKAGES))
    machine.health = Health("It crashed.", output="GLIBC_2.99 not found")
    assert "From apt: It crashed. GLIBC_2.99 not found" in refusal(machine)


def test_without_apt_conda_forge_is_asked(machine):
    (machine.programs / "apt-get").unlink()
    (machine.programs / "conda").write_text(
        '#!/bin/sh\n[ "$7 $8" = "conda-forge intel-compute-runtime" ] &&\n'
        'mkdir -p "$4/lib/intel-opencl" && touch "$4/lib/intel-opencl/libigdrcl.so"\n'
    )
    (machine.programs / "conda").chmod(0o755)
    assert oclnb.install_intel_driver() == machine.home / "lib/intel-opencl/libigdrcl.so"


def test_an_environment_that_cannot_be_written_gives_way_to_the_users_folder(machine, monkeypatch):
    machine.sources.write_text(publish(machine.mirror, "stable", PACKAGES))
    monkeypatch.setattr(private_driver, "folders", lambda: [Path("/locked/driver"), machine.home])
    monkeypatch.setattr(os, "access", lambda path, mode: path != Path("/"))
    assert oclnb.install_intel_driver() == machine.home / DRIVER


def test_nothing_is_fetched_that_could_not_be_used(machine, monkeypatch):
    monkeypatch.setenv("OCLNB_INTEL_DRIVER", "")
    assert "OCLNB_INTEL_DRIVER" in refusal(machine)
    monkeypatch.setattr(dryrun, "system_is_supported", lambda: False)
    assert not dryrun.can_install()
    with pytest.raises(oclnb.DeviceError, match="x86-64 Linux"):
        oclnb.install_intel_driver()


def test_the_parts_load_after_the_unpacked_libraries_that_they_need(tmp_path, monkeypatch):
    need(shutil.which("cc"), "no C compiler is installed")
    folder = tmp_path / LIBRARIES
    folder.mkdir(parents=True)

    def build(name, code, *needs):
        command = [
            "cc",
            "-shared",
            "-fPIC",
            f"-Wl,-soname,{name}",
            "-o",
            name,
            "-xc",
            "-",
            "-xnone",
        ]
        subprocess.run([*command, *needs], input=code, text=True, cwd=folder, check=True)

    build("libinner.so.7", "int inner(void) { return 42; }")
    build("libouter.so.7", "int inner(void); int outer(void) { return inner(); }", "libinner.so.7")
    build("libigc.so.77", "int outer(void); int part(void) { return outer(); }", "libouter.so.7")
    monkeypatch.setattr(private_driver, "folders", lambda: [tmp_path])

    (folder / "libinner.so.7").rename(tmp_path / "aside")
    with pytest.raises(OSError, match=r"libinner\.so\.7"):
        private_driver.load_parts(tmp_path / DRIVER)
    (tmp_path / "aside").rename(folder / "libinner.so.7")
    private_driver.load_parts(tmp_path / DRIVER)
    assert ctypes.CDLL("libigc.so.77").part() == 42


def test_another_program_gets_the_parts_and_what_its_system_lacks(tmp_path, monkeypatch):
    private, system, links = tmp_path / "private", tmp_path / "system", tmp_path / "links"
    shared = ["libigc.so.1", "libz.so.1"]
    for folder, names in ((private / LIBRARIES, [*shared, "libLLVM-14.so.1"]), (system, shared)):
        folder.mkdir(parents=True)
        for name in names:
            (folder / name).touch()
    monkeypatch.setattr(private_driver, "folders", lambda: [private])
    monkeypatch.setattr(private_driver, "_SYSTEM_FOLDERS", [system])
    assert not private_driver.link_libraries(system / "intel-opencl/libigdrcl.so", links)
    assert private_driver.link_libraries(private / DRIVER, links)
    assert sorted(os.listdir(links)) == ["libLLVM-14.so.1", "libigc.so.1"]
