"""What the workbench compiles before a click, counted by what appears in empty caches."""

from contextlib import ExitStack, closing

import psutil
import pytest

import oclnb
from oclnb.opencl.programs.compilation.cache import BuildCache
from oclnb.workers import close_workers
from tests.support import workloads
from tests.support.needs import need_dry_run
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


class Session:
    def __init__(self, folder, **what):
        self.folder, self._seen = folder, set()
        self.bench = oclnb.Workbench("cpu", **what)
        self.ahead = self.bench.tool("run").builds_ahead

    def compiled(self):
        """The names of PoCL's new machine code, and how many new builds oclnb has kept."""
        self.ahead.join()
        now = {*self.folder.glob("pocl/**/*.so"), *BuildCache().folder.glob("*")}
        new, self._seen = now - self._seen, now
        kernels = sorted(file.stem for file in new if file.suffix == ".so")
        return kernels, len(new) - len(kernels)

    def hints(self):
        return sorted(group.hint.kind.name for group in self.bench.hints.filter())


@pytest.fixture
def open_session(tmp_path, monkeypatch):
    with oclnb.Runtime("cpu") as rt:
        if rt.device.vendor != "pocl":
            pytest.skip("these count the files in PoCL's cache")
    monkeypatch.delenv("OCLNB_BUILD_AHEAD")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    monkeypatch.setenv("OCLNB_CACHE_DIR", str(tmp_path / "oclnb"))
    close_workers()
    with ExitStack() as stack:
        stack.callback(close_workers)

        def open_one(**what):
            session = Session(tmp_path, **what)
            stack.enter_context(closing(session.bench))
            return session

        yield open_one


def test_a_run_compiles_nothing_and_a_change_only_what_it_reaches(open_session):
    need_dry_run()
    session = open_session(diagnostics=True, system=oclnb.water(300))
    bench = session.bench
    assert "search" in session.compiled()[0]
    assert not list(bench.rt.trace) and not list(bench.bench.stand_in.trace)
    assert bench.run().comparison.ok
    assert session.compiled() == ([], 0)
    hints = session.hints()

    bench.kernel.set_defines({"SKIP_LJ": 0})
    assert session.compiled()[0] == ["cpu_clusters"] * 2, "with and without energies"
    assert session.hints() == hints and bench.nonbonded.stale
    assert bench.run().comparison.ok
    assert session.compiled() == ([], 0)
    assert session.hints() == hints


@pytest.mark.parametrize("local_size", [8, None])
def test_an_own_kernel_is_compiled_and_never_run(open_session, local_size):
    """A kernel that ran would never end, and so neither would its build."""
    workload = workloads.twice(local_size=local_size).with_defines({"FAULT": workloads.ENDLESS})
    session = open_session(workload=workload)
    assert session.compiled()[0] == ["twice"]
    for fault in (workloads.CRASH, workloads.PRINTING):
        session.bench.kernel.set_defines({"FAULT": fault})
        assert session.compiled()[0] == ["twice"]
    assert session.bench.run().printed.startswith("n is 1000")
    assert session.compiled() == ([], 0)


def test_the_compilers_words_wait_for_the_run_and_hints_are_those_of_any_run(open_session):
    need_dry_run()
    session = open_session(workload=workloads.twice(), diagnostics=True)
    bench, panel = session.bench, session.bench.tool("run")
    bench.kernel.set_defines({"FAULT": workloads.SYNTAX})
    session.compiled()
    assert panel.error is None and not bench.kernel.messages
    with pytest.raises(oclnb.BuildError, match="oops"):
        bench.run()

    bench.kernel.remove_define("FAULT")
    bench.kernel.edit(f"#warning mind the gap\n{workloads.SOURCE}")
    session.compiled()
    assert "mind the gap" in bench.kernel.build().log
    bench.run()
    hints = session.hints()
    session.ahead.close()
    bench.kernel.set_defines({"WASTE": 1})
    bench.run()
    assert hints and session.hints() == hints


def slow_to_compile():
    """Macros that take many seconds to expand, to nothing."""
    macros = [f"#define M{n} M{n - 1} M{n - 1}\n" for n in range(1, 29)]
    return "".join(["#define M0\n", *macros, "M28\n", workloads.SOURCE])


def test_neither_a_run_nor_closing_waits_for_an_obsolete_build(open_session):
    before = set(psutil.Process().children())
    session = open_session(workload=workloads.twice())
    bench, builder = session.bench, session.ahead._builders[session.bench.rt]
    session.compiled()
    for n in range(20):
        bench.kernel.edit(f"{bench.kernel.text()}__constant int typed_{n} = 1;\n")
    assert len(session.compiled()[0]) < 10, "changes that do not rest are not built"

    def start_a_slow_build():
        bench.kernel.edit(slow_to_compile())
        wait_until(lambda: builder._order.begun and builder._worker.pid)
        process = psutil.Process(builder._worker.pid)
        began = process.cpu_times().user
        wait_until(lambda: process.cpu_times().user > began + 0.2)
        return process

    process = start_a_slow_build()
    bench.kernel.reset()
    assert bench.run().measurement.ok
    wait_until(lambda: not process.is_running())

    session.compiled()
    start_a_slow_build()
    bench.close()
    close_workers()
    assert set(psutil.Process().children()) <= before
