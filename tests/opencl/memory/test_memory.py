import gc
import time
import weakref

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given, strategies as st

import oclnb
from oclnb.opencl.memory.alignment import padded_bytes
from oclnb.opencl.memory.svm import has_svm
from oclnb.opencl.memory.windows import GRACE_SECONDS
from tests.support.hints import SCALE
from tests.support.processes import output_of

DATA = np.arange(1024, dtype=np.float32)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=3), st.sampled_from(["u1", "f4", "c16"]))
def test_the_allocator_aligns_address_and_size_to_a_page(shape, dtype):
    array = oclnb.aligned_empty(shape, dtype)
    assert (array.shape, array.dtype) == (tuple(shape), dtype)
    assert array.ctypes.data % 4096 == 0
    assert padded_bytes(array).nbytes == -(-array.nbytes // 4096) * 4096


def test_offsets_count_bytes(rt):
    buffer = rt.buffer("x", data=DATA)
    buffer.upload(np.full(2, -1, np.float32), offset=8)
    assert buffer.read(np.float32, 5, offset=4).tolist() == [1, -1, -1, 4, 5]
    assert [(op.kind, op.nbytes) for op in rt.trace] == [
        ("create", 4096),
        ("write", 8),
        ("read", 20),
    ]
    assert rt.trace[-1].ms >= 0


@pytest.mark.parametrize("offset", [0, 4])
def test_a_kernel_and_the_host_meet_in_a_mapped_host_array(rt, offset):
    buffer = rt.buffer("x", host=oclnb.aligned_empty(1000, offset=offset))
    with buffer.mapped(np.float32, mode="w") as array:
        array[:] = DATA[:1000]
    rt.build(source=SCALE).kernel("scale")(1000, None, buffer, 2.0)
    with buffer.mapped(np.float32, mode="r") as array:
        assert np.array_equal(array, 2 * DATA[:1000]) and not array.flags.writeable


def test_a_map_ends_when_its_block_raises(rt):
    with rt.buffer("x", 64) as buffer, pytest.raises(oclnb.InputError, match="while it is mapped"):  # noqa: SIM117
        with buffer.mapped(np.uint8):
            buffer.release()
    assert rt.trace[-1].kind == "unmap"


def test_rectangles_move_the_block_that_numpy_would(rt):
    expected, block = DATA.reshape(4, 16, 16).copy(), -DATA[:120].reshape(3, 5, 8)
    buffer = rt.buffer("x", data=expected)
    where = {"origin": (1, 2, 3), "host_origin": (1, 1, 2), "region": (2, 3, 4)}
    assert buffer.upload_rect(block, expected.shape, **where).nbytes == 96
    expected[1:3, 2:5, 3:7] = block[1:3, 1:4, 2:6]
    assert np.array_equal(buffer.read(np.float32, expected.shape), expected)
    out = np.empty((2, 4, 6), np.float32)
    buffer.download_rect(out, expected.shape, origin=(2, 1, 0))
    assert np.array_equal(out, expected[2:4, 1:5, :6])


def test_sub_buffers_fills_and_copies(rt):
    parent, target = rt.buffer("x", data=DATA), rt.buffer("y", 16)
    parent.sub(2048, 8).fill(np.float32(7))
    parent.copy_to(target, offset=2044, nbytes=16)
    assert target.read(np.float32).tolist() == [511, 7, 7, 514]


DROPPED_WINDOWS = """
import numpy as np, oclnb
rt, right = oclnb.Runtime(), 0
for _ in range(10_000):
    parent, target = rt.buffer("x", data=np.arange(1024, dtype="f4")), rt.buffer("y", 16)
    parent.sub(2048, 8).fill(np.float32(7))
    parent.copy_to(target, offset=2044, nbytes=16)
    del parent
    right += target.read("f4").tolist() == [511, 7, 7, 514]
print(right)
"""


@pytest.mark.slow
def test_dropping_sub_buffers_in_use_does_not_crash_the_driver():
    assert output_of(DROPPED_WINDOWS).split() == ["10000"]


def test_a_window_outlives_its_parent_and_is_freed_in_the_end(rt):
    parent = rt.buffer("x", data=DATA)
    handle, window = parent.cl, parent.sub(2048, 8)
    parent.release()
    assert window.read(np.float32).tolist() == [512, 513]
    if rt.device.vendor != "intel":  # Its runtime does not count a window as a reference.
        assert handle.reference_count > 1
    window.release()
    for _ in range(50):
        time.sleep(GRACE_SECONDS)
        rt.buffer("later", 4)
        if handle.reference_count == 1:
            break
    assert handle.reference_count == 1


@pytest.mark.parametrize(("shape", "channels"), [((64,), 1), ((5, 7), 4), ((3, 5, 7), 1)])
def test_images_keep_their_pixels(rt, shape, channels):
    image = rt.image("picture", shape, channels=channels)
    pixels = np.resize(DATA, image.array_shape(shape))
    image.upload(pixels)
    with image.mapped() as mapped:
        assert np.array_equal(mapped, pixels)
        mapped[1] = pixels[1] = -1
    assert np.array_equal(image.read(), pixels)
    corner = np.empty_like(pixels[1:])
    image.download(corner, origin=(1, 0, 0)[: len(shape)])
    assert np.array_equal(corner, pixels[1:])


def test_shared_virtual_memory_where_the_device_has_it(rt):
    if not has_svm(rt.device):
        with pytest.raises(oclnb.UnsupportedError, match="shared virtual memory"):
            rt.svm("x", 1024)
        return
    shared = rt.svm("x", 1024)
    shared.upload(DATA)
    rt.build(source=SCALE).kernel("scale")(1024, None, shared, 3.0)
    with shared.mapped("r") as array:
        assert np.array_equal(array, 3 * DATA)
    assert np.array_equal(shared.read(), 3 * DATA)


def test_a_host_array_lives_until_its_transfer_ends_and_no_longer(rt):
    buffer, gate, array = rt.buffer("x", 4096), cl.UserEvent(rt.context), DATA.copy()
    alive = weakref.ref(array)
    buffer.upload(array, blocking=False, wait_for=gate)
    del array
    rt.trace.clear()
    gc.collect()
    waited = alive() is not None
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert np.array_equal(buffer.read(np.float32), DATA)
    assert waited and alive() is None


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rt, b: rt.buffer("y"), "needs a size"),
        (lambda rt, b: rt.buffer(64, 64), "needs a name"),
        (lambda rt, b: rt.buffer("y", 2**62), "largest allocation"),
        (lambda rt, b: rt.buffer("y", data=DATA, host=DATA), "excludes"),
        (lambda rt, b: b.upload(DATA, offset=4), "not a range within 'x'"),
        (lambda rt, b: b.upload(DATA[:1], offset=-4), "offset must be"),
        (lambda rt, b: b.upload(DATA[::2]), "not C-contiguous"),
        (lambda rt, b: b.upload([1.0]), "must be a NumPy array"),
        (lambda rt, b: b.upload(DATA, wait_for=3), "wait_for takes"),
        (lambda rt, b: b.download(np.frombuffer(b"1234", np.uint8)), "read-only"),
        (lambda rt, b: b.fill(1.5), "give the fill value a type"),
        (lambda rt, b: b.sub(4), "must start at a multiple"),
        (lambda rt, b: b.mapped(np.uint8, mode="x").__enter__(), "mode must be"),
        (lambda rt, b: b.upload_rect(DATA.reshape(32, 32), (16, 64)), "not within the buffer"),
        (lambda rt, b: (b.release(), b.read(np.uint8)), "has been released"),
        (lambda rt, b: rt.image("y", (4, 4)).upload(np.zeros((4, 4))), "takes float32"),
        (lambda rt, b: oclnb.aligned_empty(4, alignment=48), "power of two"),
        (lambda rt, b: oclnb.aligned_empty(2**60), "cannot allocate"),
    ],
)
def test_bad_input_is_named(rt, call, cause):
    with pytest.raises(oclnb.Error, match=cause):
        call(rt, rt.buffer("x", 4096))
