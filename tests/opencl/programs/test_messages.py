import pytest
from hypothesis import given, strategies as st

from oclnb.opencl.programs import BuildRequest, Message
from oclnb.opencl.programs.messages import read_log
from oclnb.opencl.programs.preprocessor.unit import assemble
from oclnb.opencl.programs.resources import ptxas_usage

UNIT = assemble(BuildRequest(source="one\ntwo\nthree\n", defines={"A": 1}, name="mine.cl"))
SECOND_LINE = UNIT.text.split("\n").index("two") + 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("error: /a b/k.cl:3:7: no", Message("error", "no", "/a b/k.cl", 3, 7)),
        ("error: /k.cl:3:7 <Spelling=/h.h:1:2>: no", Message("error", "no", "/k.cl", 3, 7)),
        ("/k.cl:3:7: fatal error: a: b", Message("error", "a: b", "/k.cl", 3, 7)),
        (r"C:\a\k.cl:3: warning: hm", Message("warning", "hm", r"C:\a\k.cl", 3)),
        (f"<kernel>:{SECOND_LINE}:1: note: here", Message("note", "here", "mine.cl", 2, 1)),
        ("ptxas error   : too much", Message("error", "too much")),
    ],
)
def test_each_compilers_spelling(line, message):
    assert read_log(line, UNIT)[1] == (message,)


def test_other_lines_are_kept_and_repeats_are_not():
    log, messages = read_log("warning: /k.cl:1:1: hm\n" * 2 + "  x == 1;\n    ^\n\0", UNIT)
    assert log == "/k.cl:1:1: warning: hm\n  x == 1;\n    ^"
    assert len(messages) == 1


def test_registers_and_spills_belong_to_their_own_kernel():
    log = "".join(
        f"ptxas info    : Compiling entry function '{name}' for 'sm_90'\n"
        f"ptxas info    : Function properties for {name}\n"
        f"ptxas         .     {spills} bytes spill stores, 4 bytes spill loads\n"
        f"ptxas info    : Used {registers} registers\n"
        for name, registers, spills in [("force", 64, 0), ("force_energy", 255, 96)]
    )
    assert ptxas_usage(log, "force") == (64, 0)
    assert ptxas_usage(log, "force_energy") == (255, 96)
    assert ptxas_usage("", "force") == (None, None)


@given(
    st.builds(
        Message,
        st.sampled_from(["error", "warning", "note"]),
        st.text("ab '<>:;é", min_size=1).map(str.strip).filter(bool),
        st.text("ab é(/.", max_size=12).map("/{}.cl".format),
        st.integers(1, 10**6),
        st.integers(1, 500),
    )
)
def test_a_message_survives_both_spellings(message):
    place = f"{message.file}:{message.line}:{message.column}"
    for line in (str(message), f"{message.severity}: {place}: {message.text}"):
        assert read_log(line, UNIT) == (str(message), (message,))


@given(st.lists(st.sampled_from(["error: ", ": warning: ", "<kernel>:", *"07: é^\n\0"])))
def test_any_log_can_be_read(pieces):
    log, messages = read_log("".join(pieces), UNIT)
    for message in messages:
        assert message.text.strip() in log
        assert message.file != "<kernel>"
