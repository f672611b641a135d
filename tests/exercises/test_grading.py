import csv
import io
import os
import signal

import pytest

import oclnb
from oclnb import exercises
from oclnb.cli import main
from oclnb.exercises import EXERCISES, Mistake, Workbook, get, grade, grading, last_checks
from oclnb.exercises.hand_ins import find_hand_ins
from oclnb.exercises.progress import Standing

FIRST = exercises.get(1)


def put(path, text=FIRST.solution, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_folders_read_the_same_however_they_are_packed(tmp_path):
    put(tmp_path / "a/answers/kinetic-energy.cl")
    put(tmp_path / "a/answers/.ipynb_checkpoints/kinetic-energy.cl", "old")
    put(tmp_path / "a/answers/kinetic-energy.old1.cl", "old")
    put(tmp_path / "b/kinetic-energy.cl", FIRST.solution.replace("\n", "\r\n"), "utf-16")
    put(tmp_path / "c/week 1/my answers/Kinetic_Energy.cl.txt", encoding="utf-8-sig")
    put(tmp_path / "c/__MACOSX/kinetic-energy.cl", "junk")
    found = find_hand_ins(tmp_path, EXERCISES)
    assert [(each.name, each.read(FIRST), each.notes) for each in found] == [
        (name, FIRST.solution, []) for name in "abc"
    ]
    (alone,) = find_hand_ins(tmp_path / "a/answers", EXERCISES)
    assert alone.read(FIRST) == FIRST.solution


def test_nothing_that_was_handed_in_is_dropped_in_silence(tmp_path):
    for name in ["a/one/kinetic-energy.cl", "a/two/kinetic-energy.cl", "b/first.cl", "c.zip"]:
        put(tmp_path / name)
    found = {each.name: each.notes for each in find_hand_ins(tmp_path, EXERCISES)}
    assert list(found) == ["a/one", "a/two", "b", "c.zip"]
    assert (found["b"], found["c.zip"]) == (["Not graded: first.cl."], ["Unpack this archive."])


def test_missing_or_empty_folder_is_said_so(rt, tmp_path):
    with pytest.raises(oclnb.InputError, match="does not exist"):
        grade(rt, tmp_path / "none")
    with pytest.raises(oclnb.InputError, match="is empty"):
        grade(rt, tmp_path)
    (tmp_path / "a").mkdir()
    with pytest.raises(oclnb.InputError, match="holds no answer"):
        grade(rt, tmp_path)


@pytest.mark.slow
def test_bad_answers_harm_nothing_and_stay_text(rt, tmp_path, monkeypatch):
    folder, odd = tmp_path / "class", "=1+1 <b>\x1b[2J"
    put(folder / odd / "round-trips.py", "while True: pass")
    put(folder / "crash/round-trips.py", "import os; open('litter', 'w'); os.abort()")
    patch = "import oclnb; oclnb.opencl.Buffer.read = None"
    put(folder / "meddler/round-trips.py", patch)
    put(folder / "right/round-trips.py", exercises.get(4).solution)
    put(folder / "forger/kinetic-energy.cl", "solutions/kinetic-energy.cl")
    last_checks.remember(
        folder / "forger", Standing(FIRST, "solved"), "solutions/kinetic-energy.cl"
    )
    (folder / "empty").mkdir()
    (folder / "pipe").mkdir()
    os.mkfifo(folder / "pipe/last-group.cl")
    (folder / "pipe/round-trips.py").symlink_to(folder / "right/round-trips.py")
    monkeypatch.chdir(folder)
    before = snapshot(tmp_path)
    grades = grade(rt, folder, time_limit=3)
    assert snapshot(tmp_path) == before
    assert Workbook(rt, folder / "forger").saved_progress().solved == [FIRST.name]
    solved = {name: each.solved for name, each in grades.students.items() if each.solved}
    assert solved == {"right": ["round-trips"]}
    rows = {row["student"]: row for row in csv.DictReader(io.StringIO(grades.to_csv()))}
    assert "still running" in rows["'=1+1 <b>\\x1b[2J"]["remarks"]
    assert "crashed" in rows["crash"]["remarks"]
    assert "not a plain file" in rows["pipe"]["remarks"]
    assert (rows["empty"]["solved"], rows["empty"]["remarks"]) == ("", "No answer was found.")
    assert "\x1b" not in str(grades)
    assert "<b>" not in grades._repr_html_()


def test_command_prints_a_table_and_overwrites_no_earlier_csv(tmp_path, monkeypatch, capsys):
    put(tmp_path / "class/Zoë/answers/kinetic-energy.cl")
    put(tmp_path / "grades.csv", "my marks")
    monkeypatch.chdir(tmp_path)
    assert main(["grade", "class"]) == 0
    assert "1 of 10 solved" in capsys.readouterr().out
    assert (tmp_path / "grades.csv").read_text() == "my marks"
    assert "Zoë,1,solved,not started" in (tmp_path / "grades-new.csv").read_text("utf-8-sig")
    monkeypatch.chdir("class/Zoë")
    assert main(["grade", ".."]) == 1
    assert "in a student's folder" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_keeps_the_students_that_are_done_and_an_earlier_table(
    name, tmp_path, monkeypatch, capsys, request
):
    number = signal.Signals[name]
    usual = signal.default_int_handler if name == "SIGINT" else signal.SIG_DFL
    before = signal.signal(number, usual)  # Tests may run in the background, or under nohup.
    request.addfinalizer(lambda: signal.signal(number, before))

    def graded(rt, exercise, hand_in, **options):
        if hand_in.name == "c":
            try:
                signal.raise_signal(number)
            finally:
                signal.raise_signal(signal.SIGTERM)  # Sent twice, as by `timeout`.
        return Standing(exercise, "solved")

    monkeypatch.setattr(grading, "_graded", graded)
    monkeypatch.chdir(tmp_path)
    for student in "abc":
        put(tmp_path / f"class/{student}/kinetic-energy.cl")
    for _ in range(2):
        assert main(["grade", "class", "--csv", "g.csv"]) == 128 + number
    assert "2 of 3 students" in capsys.readouterr().err
    for table in ("g.csv", "g-unfinished.csv"):
        assert [row[0] for row in (tmp_path / table).read_text().splitlines()[1:]] == ["a", "b"]


def test_copies_by_plain_pyopencl_count_in_a_hint_exercise(rt):
    answer = """if True:
        import pyopencl as cl

        def simulate(rt, step, state, n_steps):
            on_device = rt.buffer("state", data=state)
            for _ in range(n_steps):
                step(len(state), None, on_device)
                cl.enqueue_copy(rt.queue, state, on_device.cl)
            return on_device.read(state.dtype, state.shape)
    """
    with pytest.raises(Mistake, match="Only the last state is wanted"):
        get("round-trips").check(rt, answer)
