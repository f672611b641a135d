import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import oclnb
from oclnb.opencl.programs import Parameter
from oclnb.opencl.programs.compilation import cache, compiler
from oclnb.opencl.programs.compilation.cache import BuildCache, Entry, cache_key
from tests.support.kernels import STORE, WARNS, device_like, stored, unique, write_files
from tests.support.processes import output_of

ENTRY = Entry("a log", {"k": (Parameter("x", "float*", "global", "float", True),)}, b"\0\n\xff")


@pytest.fixture
def builds(rt, monkeypatch, tmp_path):
    """An empty cache. The device has been chosen, and so checked, before the folder changes."""
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "cache"))
    return BuildCache()


def rebuilt(rt, **what):
    """A build on a new context, which has nothing but the disk to go by."""
    return oclnb.Runtime(rt.device).build(**what)


def test_a_nested_header_and_then_one_define_each_change_the_result(rt, tmp_path):
    files = {"k.cl": '#include "a.h"\n' + STORE, "a.h": '#include "b/b.h"'}
    main = write_files(tmp_path, files | {"b/b.h": "#define VALUE 10 + N"})
    assert stored(rt.build(main, defines={"N": 1})) == 11
    assert rt.build(main, defines={"N": 1}).cached
    header, before = tmp_path / "b/b.h", (tmp_path / "b/b.h").stat()
    header.write_text("#define VALUE 20 + N")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert stored(rt.build(main, defines={"N": 1})) == 21
    assert stored(rt.build(main, defines={"N": 2})) == 22


def test_options_device_and_driver_are_in_the_key(rt, builds, monkeypatch):
    real = rt.device
    assert [rt.build(source=WARNS).cached for _ in range(2)] == [False, True]
    assert not rt.build(source=WARNS, options="-cl-mad-enable").cached
    for facts in ({"name": "another"}, {"driver": "99.0"}):
        rt.device = device_like(real, **facts)
        assert not rt.build(source=WARNS).cached
    monkeypatch.setenv("AMD_OCL_BUILD_OPTIONS_APPEND", "-O0")
    assert not rt.build(source=WARNS).cached


def test_the_log_is_the_same_cold_and_warm(device):
    source = unique(WARNS)
    with oclnb.Runtime(device) as rt:
        programs = [rt.build(source=source), rt.build(source=source), rebuilt(rt, source=source)]
        assert [program.cached for program in programs] == [False, True, True]
        assert "<source>:2:12: warning" in programs[0].log
        assert len({(p.log, p.messages, repr(p), p._repr_html_()) for p in programs}) == 1


def test_the_log_outlives_our_cache_where_the_driver_has_its_own(rt, builds):
    source = unique(WARNS)
    cold = rt.build(source=source)
    builds.clear()
    again = rebuilt(rt, source=source)
    assert not again.cached and again.log == cold.log != ""


def test_a_cached_binary_spares_the_compiler_and_keeps_the_signatures(dry_rt, builds, monkeypatch):
    cold = dry_rt.build(source=WARNS)
    monkeypatch.delattr(compiler, "compile_source")
    warm = rebuilt(dry_rt, source=WARNS)
    assert (warm.log, warm.warns.signature) == (cold.log, "warns(__global int* out)")


def test_a_binary_that_the_driver_refuses_is_built_again(dry_rt, builds):
    dry_rt.build(source=WARNS)
    (file,) = builds.folder.iterdir()
    builds.store(file.name, Entry("", {}, b"not a binary"))
    assert rebuilt(dry_rt, source=WARNS).kernel_names == ["warns"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"store", b"stork")],
    ids=["empty", "cut short", "altered"],
)
def test_a_corrupt_entry_is_a_miss_and_is_mended(rt, builds, damage):
    what = {"source": STORE, "defines": {"VALUE": 1}}
    rt.build(**what)
    (file,) = builds.folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    program = rebuilt(rt, **what)
    assert not program.cached and stored(program) == 1
    assert rebuilt(rt, **what).cached


def test_an_entry_of_version_1_is_read():
    assert Entry.decode(Path(__file__).with_name("entry-v1.bin").read_bytes()) == ENTRY


def test_the_least_recently_used_entries_make_room(builds, monkeypatch):
    monkeypatch.setenv("OCLNB_CACHE_MB", "0.035")
    small, keys = BuildCache(), [cache_key(n) for n in range(4)]
    (small.folder / "notes.txt").write_text("not ours")
    for age, key in enumerate(keys):
        small.store(key, Entry("", {}, bytes(10_000)))
        os.utime(small.folder / key, (age, age))
        small.load(keys[0])
    assert [small.load(key) is not None for key in keys] == [True, False, True, True]
    assert (small.folder / "notes.txt").exists()


def test_the_number_of_entries_is_bounded(builds, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 3)
    for number in range(9):
        builds.store(cache_key(number), ENTRY)
    assert len(list(builds.folder.iterdir())) == 3


@pytest.mark.parametrize(
    ("variable", "value"), [("OCLNB_CACHE_MB", "0"), ("GMX_OCL_NOGENCACHE", "")]
)
def test_the_cache_can_be_turned_off(rt, builds, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert [rt.build(source=WARNS).cached for _ in range(2)] == [False, False]
    assert not list(builds.folder.iterdir())


def test_a_bad_size_is_named(monkeypatch):
    monkeypatch.setenv("OCLNB_CACHE_MB", "lots")
    with pytest.raises(oclnb.InputError, match="OCLNB_CACHE_MB must be a number"):
        BuildCache()


def test_a_cache_that_cannot_be_written_is_skipped(rt, builds):
    shutil.rmtree(builds.folder.parent)
    builds.folder.parent.write_text("a file, where the folder should be")
    assert rt.build(source=WARNS).kernel_names == ["warns"]


@pytest.mark.slow
def test_many_processes_share_one_small_cache(rt, builds):
    """They build the same sources at once, then fight over entries that keep being evicted."""
    code = f"""
        import sys, pathlib, oclnb
        from oclnb.opencl.programs.compilation.cache import BuildCache, Entry, cache_key
        from tests.support.kernels import STORE, stored
        from tests.support.waiting import wait_until
        rt, gate = oclnb.Runtime({rt.device.id!r}), pathlib.Path(sys.argv[1])
        (gate / sys.argv[2]).touch()
        wait_until(lambda: len(list(gate.iterdir())) == 4)
        print([int(stored(rt.build(source=STORE, defines={{"VALUE": n}}))) for n in (1, 2)])
        cache, hits = BuildCache(), 0
        for turn in range(300):
            n = turn % 7
            entry = Entry(str(n), {{}}, bytes([n]) * 20_000)
            cache.store(cache_key(n), entry)
            found = cache.load(cache_key(n))
            assert found in (None, entry)
            hits += found is not None
        print(hits > 0)
    """
    gate = builds.folder.parent / "gate"
    gate.mkdir(parents=True)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda n: output_of(code, gate, n, OCLNB_CACHE_MB=0.1), range(4)))
    assert outputs == ["[1, 2]\nTrue\n"] * 4
    assert sum(file.stat().st_size for file in builds.folder.iterdir()) <= 100_000
