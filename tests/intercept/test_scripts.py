"""Unmodified pyopencl scripts, in the styles that people write."""

import sys
import textwrap

import numpy as np
import pyopencl as cl
import pytest

import oclnb
from tests.support.hints import MAP_SHARES, MISALIGNED, READ_COPIES, WRITE_COPIES
from tests.support.needs import need_dry_run
from tests.support.processes import output_of

DRY = "intel-dry-run"
OPENING = """\
import numpy as np, pyopencl as cl
ctx = cl.create_some_context()
queue = cl.CommandQueue(ctx)
data = np.ones(1024, np.float32)
buf = cl.Buffer(ctx, cl.mem_flags.READ_WRITE, data.nbytes)
"""


@pytest.fixture
def run(tmp_path):
    need_dry_run()

    def diagnose(code, device=DRY, *args, opening=OPENING):
        (tmp_path / "job.py").write_text(opening + textwrap.dedent(code).lstrip("\n"))
        return oclnb.diagnose(tmp_path / "job.py", args, device=device)

    return diagnose


def lines_of(diagnosis, kind):
    groups = diagnosis.hints.groups()
    return {g.hint.where: g.count for g in groups if g.hint.kind.name == kind}


@pytest.mark.parametrize(("wish", "source"), [(DRY, "driver"), ("cpu", "estimate")])
def test_hints_come_by_line_with_names_and_sizes(run, wish, source):
    diagnosis = run(
        """
        cl.enqueue_copy(queue, buf, data)
        for _ in range(7):
            cl.enqueue_copy(queue, data[:10], buf, src_offset=8)
        view, _ = cl.enqueue_map_buffer(queue, buf, cl.map_flags.READ, 0, (4,), np.float32)
        del view
        flags = cl.mem_flags.USE_HOST_PTR
        odd = cl.Buffer(ctx, flags, hostbuf=data[1:])
        """,
        wish,
    )
    assert diagnosis.outcome == "finished"
    assert {hint.source for hint in diagnosis.hints} == {source}
    assert lines_of(diagnosis, WRITE_COPIES) == {"job.py:6": 1}
    assert lines_of(diagnosis, READ_COPIES) == {"job.py:8": 7}
    assert lines_of(diagnosis, MAP_SHARES) == {"job.py:9": 1}
    assert lines_of(diagnosis, "CL_ENQUEUE_UNMAP_MEM_OBJ_DOESNT_REQUIRE_COPY_DATA") == {
        "job.py:10": 1
    }
    assert lines_of(diagnosis, MISALIGNED) == {"job.py:12": 1}
    assert "reading `buf` copied 40 B, 7 times" in repr(diagnosis)
    assert diagnosis.copied_bytes == 4096 + 7 * 40 + 4092


@pytest.mark.parametrize(
    "making",
    [
        "cl.Context()",
        "cl.Context(dev_type=cl.device_type.GPU)",
        "Context(get_platforms()[0].get_devices(cl.device_type.GPU)[:1])",
        "cl.Context(properties=[(cl.context_properties.PLATFORM, get_platforms()[-1])])",
        "cl.create_some_context(interactive=True, answers=['9'])",
    ],
)
def test_every_way_to_make_a_context_gets_the_driver(run, making):
    code = f"""
        import numpy as np, pyopencl as cl, pyopencl.array
        from pyopencl import Context, get_platforms
        ctx: cl.Context | None = {making}
        assert isinstance(ctx, Context) and ctx.properties
        x = cl.array.to_device(cl.CommandQueue(ctx, ctx.devices[0]), np.ones(9))
        """
    diagnosis = run(code, opening="")
    assert (diagnosis.outcome, diagnosis.reason) == ("finished", "")
    assert "[bad, driver] job.py:5: writing `x` copied 72 B" in repr(diagnosis.hints)


@pytest.mark.filterwarnings("error")
def test_arrays_and_helper_modules_report_the_users_line(run, tmp_path):
    (tmp_path / "job_helper.py").write_text("def fetch(array):\n    return array.get()\n")
    diagnosis = run("""
        import pyopencl.array, job_helper
        doubled = 2 * cl.array.to_device(queue, data)
        job_helper.fetch(doubled)
        """)
    del sys.modules["job_helper"]
    assert (diagnosis.outcome, diagnosis.reason) == ("finished", "")
    assert lines_of(diagnosis, READ_COPIES) == {"job_helper.py:2": 1}
    assert lines_of(diagnosis, "BAD_LOCAL_WORKGROUP_SIZE") == {"job.py:7": 1}


def test_a_script_computes_the_same_under_interception(run):
    diagnosis = run(
        """
        class Named(cl.Buffer):
            pass
        assert isinstance(Named(ctx, 1, 64), cl.Buffer)
        cl.enqueue_copy(queue, buf, np.arange(1024, dtype=np.float32).tobytes())
        block = np.zeros((2, 2), np.float32)
        cl.enqueue_copy(queue, block, buf, buffer_origin=(4, 1), host_origin=(0, 0), region=(8, 2),
                        buffer_pitches=(128,), is_blocking=False)
        assert block.tolist() == [[33, 34], [65, 66]]  # The dropped event has waited.
        image = cl.image_from_array(ctx, np.ones((4, 4, 4), np.float32), 4)
        cl.enqueue_copy(queue, data, image, origin=(0, 0), region=(4, 2))
        for wrong, error in [(np.ones(9999), cl.LogicError), (object(), TypeError)]:
            try:
                cl.enqueue_copy(queue, buf, wrong)
            except error:
                continue
            raise SystemExit("no error")
        """,
        "cpu",
    )
    assert (diagnosis.outcome, diagnosis.reason) == ("finished", "")
    assert diagnosis.copied_bytes == 4096 + 16 + 128


@pytest.mark.parametrize(
    "check", ["assert (data == 7).all()", "raise ValueError('mismatch')", "raise SystemExit(3)"]
)
def test_a_script_that_stops_on_zeros_keeps_its_hints_and_is_told_why(run, check):
    diagnosis = run(f"cl.enqueue_copy(queue, data, buf)\n{check}")
    assert diagnosis.outcome == "stopped" and diagnosis.reason.startswith("job.py:7: ")
    assert lines_of(diagnosis, READ_COPIES) == {"job.py:6": 1}
    assert "runs no kernel" in diagnosis.why_stopped


@pytest.mark.parametrize(
    ("code", "wish", "opening"),
    [("print(undefined)", DRY, OPENING), ("assert 0", "cpu", OPENING), ("assert 0", DRY, "")],
)
def test_other_faults_are_not_blamed_on_the_dry_run(run, code, wish, opening):
    assert run(code, wish, opening=opening).outcome == "failed"


def test_a_script_runs_as_main_and_leaves_nothing_behind(run):
    before = cl.Context, cl.Buffer, cl.get_platforms, sys.argv, sys.path[:], sys.stdout
    code = """
        import io, sys, threading, time
        assert (__name__, sys.argv[1:]) == ("__main__", ["--n", "5"])
        sys.stdout = io.StringIO()
        threading.Timer(0.05, lambda: cl.enqueue_copy(queue, data, buf)).start()
        """
    assert lines_of(run(code, DRY, "--n", "5"), READ_COPIES) == {"job.py:9": 1}
    assert (cl.Context, cl.Buffer, cl.get_platforms, sys.argv, sys.path, sys.stdout) == before
    listed = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    assert oclnb.opencl.select_device(DRY).cl not in listed


def test_a_script_without_opencl_does_not_read_as_no_copies(run):
    assert "says nothing about copies" in repr(run("pass", opening=""))


def test_a_script_runs_dry_only_if_that_is_named(run, monkeypatch):
    monkeypatch.delenv("OCLNB_DEVICE", raising=False)
    code = 'cl.Program(ctx, "kernel void k(global double *x) { *x = 1; }").build()'
    found = run(code, None)
    assert found.outcome == "finished" and not found.recording.dry_run
    refused = run(code, DRY)
    assert refused.outcome == "failed" and "`--device intel-dry-run:" in refused.reason


def test_dividing_by_the_zero_time_of_a_write_is_put_down_to_the_dry_run(run):
    assert run("cl.enqueue_copy(queue, buf, data); 4096 / 0").outcome == "stopped"
    assert run("4096 / 0").outcome == "failed"


def test_kernels_still_launch_after_the_first_was_made_in_a_diagnosis(tmp_path):
    script = tmp_path / "job.py"
    kernel = 'cl.Program(ctx, "kernel void k(global int *x) {}").build().k(queue, (1,), None, buf)'
    script.write_text(f"{OPENING}{kernel}\nqueue.finish()")
    code = f"""
        import oclnb, runpy
        print(oclnb.diagnose({str(script)!r}, device="cpu").outcome)
        runpy.run_path({str(script)!r})
    """
    assert output_of(code).strip() == "finished"


SLOW = """
    source = "kernel void slow(global float *x) { for (int i = 0; i < 9999; i++) *x = sin(*x); }"
    cl.Program(ctx, source).build().slow(queue, (8,), (1,), buf)
    cl.enqueue_copy(queue, data, buf)
"""


def test_a_slow_kernel_leads_the_report_although_its_queue_has_no_profiling(run, tmp_path):
    plain = run(SLOW, "cpu")
    assert [(row.name, row.timed) for row in plain.costs] == [("slow", 1), ("buf", 1)]
    both = oclnb.diagnose(tmp_path / "job.py", device="cpu", second_opinion=True)
    assert both.to_json()["kernels"][0]["ms"] > 0 and "dry run" in both.to_json()["hints_from"]
    report = both.report()
    assert report.index("job.py:7: launching `slow`") < report.index("job.py:8: reading `buf`")
    assert {hint.source for hint in both.hints} == {"driver"}


def test_advice_that_a_required_work_group_size_rules_out_is_dropped(run, dry_rt):
    source = "__attribute__((reqd_work_group_size(2, 1, 1))) kernel void k(global int *x) {}"
    for text, advised in [(source, 0), (source[source.index("kernel") :], 1)]:
        diagnosis = run(f"cl.Program(ctx, {text!r}).build().k(queue, (64,), (2,), buf)")
        dry_rt.build(source=text).kernel("k")(64, 2, None)
        for hints in (diagnosis.hints, dry_rt.hints):
            assert hints.counts()["BAD_LOCAL_WORKGROUP_SIZE"] == advised


@pytest.mark.parametrize("wish", ["cpu", DRY])
def test_a_struct_gets_its_true_layout(run, wish):
    code = """
        import pyopencl.tools as tools
        fields = [("a", "i1"), ("b", cl.cltypes.float4), ("c", "i2", 3), ("d", "i8"), ("e", "i1")]
        laid, _ = tools.match_dtype_to_c_struct(ctx.devices[0], "mixed", np.dtype(fields))
        assert [laid.fields[name][1] for name in "abcde"] == [0, 16, 32, 40, 48]
        assert laid.itemsize == 64
        """
    diagnosis = run(code, wish)
    assert (diagnosis.outcome, diagnosis.reason) == ("finished", "")


def test_a_package_installed_with_target_is_not_blamed(run, tmp_path):
    (tmp_path / "vendored.py").write_text("def fetch(cl, *args):\n    cl.enqueue_copy(*args)\n")
    (tmp_path / "vendored-1.dist-info").mkdir()
    (tmp_path / "vendored-1.dist-info" / "RECORD").write_text("vendored.py,,\n")
    diagnosis = run("import vendored\nvendored.fetch(cl, queue, data, buf)", "cpu")
    del sys.modules["vendored"]
    assert lines_of(diagnosis, READ_COPIES) == {"job.py:7": 1}


def test_plain_calls_on_a_runtime_get_names_sizes_and_a_second_opinion(rt):
    need_dry_run()
    forces, result = rt.buffer("forces", 4096), np.empty(1024, np.float32)
    program = cl.Program(rt.context, "kernel void k(global float *x) { *x = 1; }").build()
    with oclnb.trace_plain_calls():
        program.k(rt.queue, (64,), (2,), forces.cl)
        cl.enqueue_copy(rt.queue, result, forces.cl)
        forces.download(result)
    assert "reading `forces` copied 4.1 kB, 2 times" in repr(rt.hints)
    opinion = rt.second_opinion()
    assert not opinion.refusals and opinion.hints.counts()["BAD_LOCAL_WORKGROUP_SIZE"] == 1


def test_an_interrupted_second_opinion_keeps_the_run(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.delenv("OCLNB_DEVICE", raising=False)
    monkeypatch.setattr("oclnb.intercept.player.Player.play", interrupt)
    found = run("cl.enqueue_copy(queue, data, buf)", None)
    assert found.copied_bytes == 4096 and "it was interrupted" in " ".join(found.remarks)
