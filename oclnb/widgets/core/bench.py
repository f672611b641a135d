"""What the user has chosen: a device, a kernel and a problem. Panels share it, and observe it."""

from __future__ import annotations

import functools
import itertools
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import traitlets

from oclnb.errors import Error, InputError
from oclnb.opencl import DeviceError, Runtime
from oclnb.opencl.hardware.devices import no_device_message
from oclnb.opencl.programs import Message
from oclnb.opencl.programs.program import BuildSummary
from oclnb.profiling import Place
from oclnb.widgets.core import hand
from oclnb.widgets.core.cells import Slot
from oclnb.widgets.core.kernel import EditedKernel
from oclnb.widgets.core.outcome import IncompleteError, Inputs
from oclnb.widgets.editor import LineCost
from oclnb.workloads import Workload

_revisions = itertools.count(1)
_opened_on: weakref.WeakKeyDictionary[Runtime, weakref.ref[Bench]] = weakref.WeakKeyDictionary()


class Problem(Protocol):
    """What a kernel is run on, frozen: a user's workload, or a choice of atoms and physics."""

    def fit(self, kernel: EditedKernel | None, rt: Runtime) -> EditedKernel | None:
        """The kernel that the editor should show, given the one that it shows now."""

    def check(self, rt: Runtime) -> None:
        """Raise unless there is something to run. It is called often, and must be quick."""

    def workload(self, rt: Runtime, kernel: EditedKernel | None = None) -> Workload:
        """The problem with `kernel`, or by default with the kernel that it came with."""

    def reloaded(self) -> Problem:
        """The same, with any files that have changed on disk read again."""

    def changed_since(self, earlier: Any) -> str:
        """As for `Inputs`."""

    def python_lines(self, **builds: Workload) -> list[str]:
        """Python that makes each of `builds` under its name."""


@dataclass(frozen=True, eq=False)
class Setup(Inputs):
    """A bench at one moment, as a tool runs it. The `swept` defines take no part in comparing."""

    rt: Runtime = field(compare=False)
    device: str
    problem: Problem
    kernel: EditedKernel
    swept: frozenset[str] = frozenset()

    def changed_since(self, earlier: Setup) -> str:
        if self.device != earlier.device:
            return "device changed"
        if type(self.problem) is not type(earlier.problem):
            return "workload changed"
        ignored = self.swept | earlier.swept
        words = self.problem.changed_since(earlier.problem)
        return words or self.kernel.changed_since(earlier.kernel, ignoring=ignored)

    @functools.cached_property
    def workload(self) -> Workload:
        return self.problem.workload(self.rt, self.kernel)


@dataclass(frozen=True)
class Marks:
    """What a tool has found out about a kernel. An editor shows it only beside that very kernel."""

    kernel: EditedKernel
    messages: tuple[Message, ...] = ()
    costs: Mapping[Place, LineCost] = field(default_factory=dict)
    build: BuildSummary | None = None
    undeclared: tuple[str, ...] = ()
    """Names that the compiler did not know, which may be defines."""
    focus: Place | None = None
    """The line to turn to. By default it is the file of the first error."""
    current: Place | None = None
    """The line at which the debugger stands."""


class HintsAbout(NamedTuple):
    """What the hints of a bench's runtimes belong to, such as "the last run" of a setup."""

    subject: str
    setup: Setup


class Bench(traitlets.HasTraits):
    """The state that panels share. It changes only through its methods, and shows nothing.

    Attributes:
        revision: goes up after each change. This is what panels observe.
        runtime: None only while there is no device to open.
        stand_in: Intel's dry run, if each run is to be repeated there for its hints.
        kernel, problem: what is edited, and what that is run on.
        refusals: why each box that holds a refused text was refused. Nothing runs meanwhile.
        marks: the latest of each kind, such as "run" and "profile".
        cursor: the line that was last chosen in the source.
        hints_about: set by the tool that last cleared the runtimes' hints.
        labels: what controls are called, by the library's name for their parameter.
        runner: what Shift+Enter in the editor goes on to once it has built.
        slot: that of the panel which lays the others out.
    """

    revision = traitlets.Int()

    def __init__(self) -> None:
        super().__init__()
        self.runtime: Runtime | None = None
        self.stand_in: Runtime | None = None
        self.kernel: EditedKernel | None = None
        self.problem: Problem | None = None
        self.refusals: Mapping[str, Error] = {}
        self.marks: Mapping[str, Marks] = {}
        self.cursor: Place | None = None
        self.hints_about: HintsAbout | None = None
        self.labels: dict[str, str] = {}
        self.runner: Callable[[], object] | None = None
        self.slot: Slot | None = None
        self.leader: Bench | None = None
        self._followers: weakref.WeakSet[Bench] = weakref.WeakSet()
        self._lock = threading.RLock()

    # The device

    @property
    def rt(self) -> Runtime:
        """`runtime`, which must be there."""
        if self.runtime is None:
            raise DeviceError(no_device_message())
        return self.runtime

    def use(self, source: object) -> None:
        """Take a `Runtime`, or follow the device of a `ContextPanel` from now on."""
        runtime, leader = runtime_of(source), bench_behind(source)
        if leader is self or (leader is None and runtime is self.runtime):
            return
        self.follow(leader)
        self.change(runtime=runtime, stand_in=leader and leader.stand_in)

    def follow(self, leader: Bench | None) -> None:
        """Take each new device of `leader`, in place of any earlier leader's."""
        if self.leader is not None:
            self.leader._followers.discard(self)
        self.leader = leader
        if leader is not None:
            leader._followers.add(self)

    def adopt(self, runtime: Runtime, stand_in: Runtime | None = None) -> None:
        """Use a runtime that was opened for this bench. Whoever is given it follows the bench."""
        _opened_on.setdefault(runtime, weakref.ref(self))
        self.change(runtime=runtime, stand_in=stand_in)

    # The kernel and the problem

    def change(self, **changes: Any) -> None:
        """Set any of `runtime`, `stand_in`, `kernel` and `problem`. A refusal changes nothing."""
        self._update(lambda: changes, is_choice=True)

    def edit(self, change: Callable[[EditedKernel], EditedKernel]) -> None:
        """Replace the kernel by `change(kernel)`, with no other thread coming in between."""
        self._update(lambda: {"kernel": change(self.require_kernel())}, is_choice=True)

    def reload(self) -> None:
        """Read the files of the kernel and of the problem again."""
        before = self.problem
        problem = before and before.reloaded()  # This may take long, so nothing is locked.

        def changes() -> dict[str, Any]:
            kernel = self.kernel and self.kernel.reloaded()
            return {
                "kernel": kernel,
                "problem": problem if self.problem is before else self.problem,
            }

        if self.kernel or problem:
            self._update(changes, is_choice=False)

    def require_kernel(self) -> EditedKernel:
        if self.kernel is None:
            raise IncompleteError("There is no kernel yet.")
        return self.kernel

    def setup(self, problem: Problem | None = None) -> Setup:
        """What a tool would run now, on the bench's problem or its own. Raises if it is refused."""
        with self._lock:
            if self.refusals:
                raise next(iter(self.refusals.values()))
            rt, problem = self.rt, problem or self.problem
            if problem is None:
                raise IncompleteError(
                    "There is nothing to run the kernel on yet. An oclnb.KernelWorkload gives it "
                    "its arguments and sizes."
                )
            problem.check(rt)
            return Setup(rt, rt.device.id, problem, self.require_kernel())

    # What panels tell each other

    def refuse(self, box: str, error: Error) -> None:
        """The text in `box` is not in use, because of `error`."""
        self.refusals = {**self.refusals, box: error}
        self._announce()

    def withdraw(self, boxes: Iterable[str]) -> None:
        """These boxes no longer hold a refused text."""
        if gone := self.refusals.keys() & set(boxes):
            self.refusals = {box: why for box, why in self.refusals.items() if box not in gone}
            self._announce()

    def mark(self, kind: str, marks: Marks | None) -> None:
        """Replace the marks of one kind."""
        with self._lock:
            others = {name: each for name, each in self.marks.items() if name != kind}
            self.marks = others if marks is None else {**others, kind: marks}
            if marks is not None and any(each is marks for each in self.current_marks()):
                self.cursor = marks.focus or _file_at_fault(marks) or self.cursor
        self._announce()

    def current_marks(self) -> list[Marks]:
        """Those that are about the kernel as it is now, the latest last."""
        kernel = self.require_kernel()
        return [each for each in self.marks.values() if not kernel.changed_since(each.kernel)]

    def point_at(self, place: Place | None) -> None:
        """Choose a line of the source."""
        if place != self.cursor:
            self.cursor = place
            self._announce()

    def clear_hints_for(self, subject: str, setup: Setup, other: Runtime | None = None) -> None:
        """Forget the runtimes' hints and traces. Those that arrive next are about `subject`."""
        for rt in filter(None, (setup.rt, other)):
            rt.trace.clear()
            rt.hints.clear()
        self.hints_about = HintsAbout(subject, setup)
        self._announce()

    def _update(self, make_changes: Callable[[], Mapping[str, Any]], *, is_choice: bool) -> None:
        with self._lock:
            before = self.runtime, self.stand_in
            names = "runtime", "stand_in", "kernel", "problem"
            state = {name: getattr(self, name) for name in names}
            changes = make_changes()
            state.update(changes)
            try:
                state["kernel"] = _fitted(state["kernel"], state["problem"], state["runtime"])
            except InputError:  # A file that is gone must not keep the device from changing.
                if changes.keys() & {"kernel", "problem"}:
                    raise
            vars(self).update(state)
            if is_choice and changes.keys() & {"kernel", "problem"} and not hand.is_acting():
                self.refusals = {}  # Code has taken over, and the boxes show what it has set.
            moved = before != (self.runtime, self.stand_in)
            if moved:
                self.hints_about = None
        for follower in list(self._followers) if moved else ():
            follower.change(runtime=self.runtime, stand_in=self.stand_in)
        self._announce()

    def _announce(self) -> None:
        self.revision = next(_revisions)


def _file_at_fault(marks: Marks) -> Place | None:
    placed = [m for m in marks.kernel.located(marks.messages) if m.file in marks.kernel.names]
    errors = [message.file for message in placed if message.severity == "error"]
    return Place(errors[0], 0) if errors and errors[0] else None


def _fitted(
    kernel: EditedKernel | None, problem: Problem | None, rt: Runtime | None
) -> EditedKernel | None:
    """The kernel that suits the problem and the device, with its files read."""
    if rt is not None and problem is not None:
        kernel = problem.fit(kernel, rt)
    return kernel if kernel is None or rt is None else kernel.read_for(rt.device)


def bench_behind(source: object) -> Bench | None:
    """The bench of a panel, or the one that a runtime was opened for and is still in use on.

    People write `HintPanel(context.runtime)` and mean the context, so both forms follow it.
    """
    if isinstance(source, Runtime):
        bench = _opened_on[source]() if source in _opened_on else None
        return bench if bench is not None and bench.runtime is source else None
    found: object = getattr(source, "bench", source)
    return found if isinstance(found, Bench) else None


def runtime_of(source: object) -> Runtime:
    """`source` itself, or the runtime that a `ContextPanel` has open now."""
    if isinstance(source, Runtime):
        return source
    if (bench := bench_behind(source)) is None:
        raise InputError(
            "expected a Runtime or a ContextPanel as the first argument, "
            f"not {type(source).__name__}"
        )
    if bench.runtime is None and (error := getattr(source, "error", None)):
        raise DeviceError(str(error))
    return bench.rt
