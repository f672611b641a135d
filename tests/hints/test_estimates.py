"""Our verdicts, against those of Intel's real driver."""

import random
from collections import Counter

import numpy as np
import pytest

import oclnb
from oclnb.hints.estimates import MemoryModel, MemorySpec, TransferSpec, estimate_transfer
from tests.support.hints import MAP_SHARES, READ_COPIES, copy_and_share
from tests.support.needs import need_dry_run

OFFSETS = (0, 0, 4, 32, 64, 192, 2048)


def host_array(rng, nbytes):
    """A slice has no padding, so the size is as ragged as it looks."""
    return oclnb.aligned_empty(nbytes + 1, np.uint8, offset=rng.choice(OFFSETS))[:nbytes]


def new_buffer(rng, rt):
    size = rng.choice([1024, 4000, 4096, 4160, 65536, 65540])
    option = rng.choice(["plain", "pinned", "data", "host", "host", "host"])
    options = {"plain": {}, "pinned": {"pinned": True}}.get(option, {option: host_array(rng, size)})
    return rt.buffer(option, size, access=rng.choice(["r", "w", "rw"]), **options)


def random_operation(rng, rt, buffers):
    buffer = rng.choice(buffers)
    offset = rng.choice([0, 0, 4, 64, 128])
    size = rng.choice([buffer.nbytes - offset, 64, 100])
    action = rng.choice(["new", "sub", "map", "map", "move", "move", "move", "rectangle"])
    if action == "new":
        buffers.append(new_buffer(rng, rt))
    elif action == "sub" and not buffer.spec.parent:
        buffers.append(buffer.sub(rng.choice([0, 128, 512]), rng.choice([300, 512])))
    elif action == "map":
        with buffer.mapped(np.uint8, size, rng.choice(["r", "w", "rw"]), offset=offset):
            pass
    elif action == "move":
        array = host_array(rng, size)
        if buffer.host is not None and rng.random() < 0.5:
            array = buffer.host[offset : offset + size]
        move = rng.choice([buffer.upload, buffer.download])
        move(array, offset=offset, blocking=rng.random() < 0.5).wait()
    elif action == "rectangle":
        in_place = buffer.host is not None and rng.random() < 0.5
        array = (buffer.host if in_place else host_array(rng, 256))[:256].reshape(4, 64)
        corner = rng.choice([(0, 0), (1, 8)])
        move = rng.choice([buffer.upload_rect, buffer.download_rect])
        block = {"origin": corner, "host_origin": rng.choice([corner, (0, 0)]), "region": (2, 32)}
        move(array, (4, 64), blocking=rng.random() < 0.5, **block).wait()
    rt.finish()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("model", ["tgllp", "skl", "mtl", "lnl"])
def test_our_copy_verdicts_equal_the_drivers(model, seed):
    need_dry_run(model)
    rng = random.Random(seed)
    with oclnb.Runtime(f"intel-dry-run:{model}", diagnostics=True) as rt:
        buffers = [new_buffer(rng, rt) for _ in range(4)]
        for _ in range(150):
            random_operation(rng, rt, buffers)
    verdicts = Counter()
    for operation in rt.trace:
        if operation.kind == "create" and operation.name != "host":
            continue
        told = {hint.copies for hint in operation.hints} - {None}
        assert told == {operation.estimate().copies} - {None}, (operation, operation.spec)
        verdicts[operation.copies, operation.source] += 1
    # Both verdicts must have come up. The newer models share far fewer kinds of buffer.
    assert verdicts[True, "driver"] > 10
    assert verdicts[False, "driver"] > (0 if model in ("mtl", "lnl") else 10)


def test_a_silent_driver_gets_estimates_that_say_so(rt):
    copy_and_share(rt)
    assert {hint.source for hint in rt.hints} == {"estimate"}
    assert rt.hints.counts()[READ_COPIES] == 3
    assert rt.hints.counts()[MAP_SHARES] == rt.device.unified_memory


def test_a_driver_that_talks_is_not_mixed_with_estimates(dry_rt):
    copy_and_share(dry_rt)
    assert {hint.source for hint in dry_rt.hints} == {"driver"}


@pytest.mark.parametrize("action", ["read", "write", "map", "unmap"])
def test_no_estimate_promises_zero_copy_without_unified_memory(action):
    memory = MemorySpec("x", 4096, backing="host", address=4096)
    transfer = TransferSpec(memory, 4096, in_place=True, mode="rw")
    assert estimate_transfer(action, transfer, MemoryModel(unified=True)).copies is False
    assert estimate_transfer(action, transfer, MemoryModel(unified=False)).copies is True


@pytest.mark.parametrize("diagnostics", [True, False])
def test_no_label_promises_zero_copy_on_a_discrete_card(diagnostics):
    need_dry_run()
    rng = random.Random(0)
    with oclnb.Runtime("intel-dry-run:discrete", diagnostics) as rt:
        buffers = [rt.buffer("aligned", host=oclnb.aligned_empty(4096, np.uint8))]
        for _ in range(80):
            random_operation(rng, rt, buffers)
    assert not rt.device.unified_memory and rt.trace.copied_bytes
    assert False not in {item.copies for item in [*rt.hints, *rt.trace]}
    shown = repr(rt.hints) + repr(rt.trace)
    assert not any(words in shown for words in ("zero-copy", "without a copy", "shares memory"))


@pytest.mark.parametrize("diagnostics", [True, False])
@pytest.mark.parametrize("model", ["mtl", "lnl"])
def test_where_a_map_copies_the_advice_leads_to_one_that_does_not(model, diagnostics, tmp_path):
    need_dry_run(model)
    with oclnb.Runtime(f"intel-dry-run:{model}", diagnostics) as rt:
        large = oclnb.aligned_empty(1 << 20)
        for buffer in (rt.buffer("small", 4096), rt.buffer("large", data=large)):
            buffer.read(np.uint8)
            with buffer.mapped(np.uint8):
                pass
        before = oclnb.Recording.load(rt.trace.save(tmp_path / "before.json")).hints
        rt.trace.clear()
        with rt.buffer("advised", host=large).mapped(np.uint8):
            pass
    assert False not in {hint.copies for hint in before}
    copying = [hint for hint in before if hint.copies]
    assert {hint.title for hint in copying} == {f"the {x} copies" for x in ("read", "map", "unmap")}
    assert all("host=" in hint.remedy and "instead" not in hint.remedy for hint in copying)
    assert [operation.copies for operation in rt.trace] == [False] * 3
