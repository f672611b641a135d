"""What every check does, whatever the exercise."""

import dataclasses

import numpy as np
import pytest

import oclnb
from oclnb import exercises
from oclnb.exercises import Mistake

KERNEL, HOST = exercises.get(1), exercises.get("round-trips")


def mistake_of(exercise, rt, answer, **options):
    with pytest.raises(Mistake) as caught:
        exercise.check(rt, answer, **options)
    return caught.value


def with_body(body):
    return KERNEL.starter.replace("// Your code", f"{body} //")


@pytest.mark.slow
def test_crashing_and_endless_kernels_leave_the_next_check_working(on_device):
    wild = with_body("energies[get_global_id(0) + (1L << 44)] = 1;")
    assert mistake_of(KERNEL, on_device, wild).cause in ("crash", "nothing written")
    endless = with_body("while (((volatile __global float *)atoms)[3] > 0) energies[0] += 1;")
    assert mistake_of(KERNEL, on_device, endless, time_limit=1).cause == "endless"
    assert KERNEL.check(on_device, KERNEL.solution).lesson == KERNEL.lesson


def test_endless_host_code_is_stopped(rt):
    assert mistake_of(HOST, rt, "while True: pass", time_limit=0.3).cause == "endless"


def test_build_error_names_its_line(rt):
    mistake = mistake_of(KERNEL, rt, with_body("energies[0] = oops;"))
    assert (mistake.cause, mistake.messages[0].line) == ("does not build", 5)
    assert "line 5" in mistake.advice
    assert "oops" in mistake.details


@pytest.mark.parametrize("change", [("kinetic_energy", "k"), ("*energies", "*energies, int n")])
def test_changed_signature_is_explained(rt, change):
    assert mistake_of(KERNEL, rt, KERNEL.solution.replace(*change)).cause == "signature"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("def simulate(*args):\n    return 1 / 0", "line 2. ZeroDivisionError"),
        ("\n\ndef simulate(:", "line 3. SyntaxError"),
        ("import sys; sys.exit(3)", "line 1. SystemExit"),
        ("def other(): pass", "no such function"),
    ],
)
def test_python_error_names_its_line(rt, answer, words):
    assert words in str(mistake_of(HOST, rt, answer))


def test_what_an_answer_prints_is_shown_as_text(rt):
    mistake = mistake_of(HOST, rt, "def simulate(*args): print('<b>here')")
    assert "<b>here" in str(mistake)
    assert "&lt;b&gt;here" in mistake._repr_html_()


def test_host_answer_may_be_a_function(rt):
    def simulate(rt, step, state, n_steps):
        buffer = rt.buffer("x", data=state)
        launch = step.bind(len(state), None, buffer)
        for _ in range(n_steps):
            launch()
        with buffer.mapped(np.float32, state.shape) as result:
            return result.copy()

    assert repr(HOST.check(rt, simulate)) == "<Passed: round-trips>"
    with pytest.raises(oclnb.InputError, match="none of the notebook's"):
        HOST.check(rt, lambda *args: simulate(rt, *args[1:]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_answer_may_be_a_file(rt, tmp_path, encoding):
    path = tmp_path / "my answer.cl"
    path.write_text(KERNEL.solution, encoding, newline="\r\n")
    assert KERNEL.check(rt, path) == KERNEL.check(rt, str(path))


def test_input_is_fresh_and_a_seed_repeats_it(rt):
    exercise = exercises.get("minimum-image")
    mistakes = [mistake_of(exercise, rt, exercise.starter) for _ in range(3)]
    assert len({str(mistake) for mistake in mistakes}) > 1
    again = mistake_of(exercise, rt, exercise.starter, seed=mistakes[0].seed)
    assert str(again) == str(mistakes[0])


def test_bad_arguments_are_no_mistake_of_the_student(rt):
    for call, words in [
        (lambda: KERNEL.check(KERNEL.solution, rt), "a Runtime as the first argument"),
        (lambda: KERNEL.check(rt, 5), "must be a str"),
        (lambda: HOST.check(rt, 5), "text or a function"),
        (lambda: KERNEL.check(rt, "absent.cl"), "absent.cl: cannot be read"),
        (lambda: exercises.get(0), "choose from 1 kinetic-energy"),
        (lambda: dataclasses.replace(KERNEL, name="../x"), "name has letters"),
    ]:
        with pytest.raises(oclnb.InputError, match=words):
            call()


def test_dry_run_is_refused(dry_rt):
    with pytest.raises(oclnb.DryRunError):
        KERNEL.check(dry_rt, KERNEL.solution)


def test_check_that_could_not_fail_is_refused(rt):
    with pytest.raises(oclnb.InputError, match="no case"):
        dataclasses.replace(KERNEL, cases=lambda rng: []).check(rt, KERNEL.starter)
    case = exercises.Case([np.ones((4, 4), np.float32), oclnb.Output(4)], 4, lambda found: False)
    with pytest.raises(oclnb.InputError, match="must raise Mistake"):
        dataclasses.replace(KERNEL, cases=lambda rng: [case]).check(rt, KERNEL.starter)
