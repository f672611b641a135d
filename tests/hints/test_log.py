from dataclasses import replace

import oclnb
from oclnb.hints import HintGroup, HintLog
from oclnb.hints.log import MAX_GROUPS
from tests.support.hints import MAP_SHARES, READ_COPIES, message

READ = replace(
    oclnb.parse_hint(message(READ_COPIES)), action="read", subject="forces", nbytes=972_000
)


def test_a_group_reads_as_a_sentence_without_addresses():
    group = HintGroup(READ, count=200, total_bytes=200 * 972_000, total_ms=80, timed=200)
    assert group.sentence() == "reading `forces` copied 972 kB in 0.4 ms, 200 times"
    assert repr(group) == "[bad, driver] reading `forces` copied 972 kB, 200 times"


def test_repeats_at_other_addresses_are_one_group_and_the_worst_comes_first():
    log = HintLog()
    log.add(oclnb.parse_hint(message(MAP_SHARES)))
    for pointer in range(4096, 4101):
        log.add(oclnb.parse_hint(message(READ_COPIES, pointer=pointer)))
    assert [(g.hint.kind.name, g.count) for g in log.groups()] == [
        (READ_COPIES, 5),
        (MAP_SHARES, 1),
    ]
    assert (log.clear(), log.total, list(log)) == (6, 0, [])


def test_drivers_hints_and_estimates_are_never_added_up():
    log = HintLog()
    log.add(READ)
    log.add(replace(READ, source="estimate"))
    assert [group.hint.source for group in log.groups()] == ["driver", "estimate"]


def test_groups_are_bounded_and_counts_exact():
    log = HintLog()
    for number in range(3 * MAX_GROUPS):
        log.add(replace(READ, subject=f"buffer {number}"))
    assert len(log.groups()) == MAX_GROUPS + 1
    assert log.counts() == {READ_COPIES: 3 * MAX_GROUPS}


def test_an_empty_log_does_not_read_as_no_copies():
    assert "does not mean that nothing is copied" in repr(HintLog())
    assert "does not mean that nothing is copied" in HintLog()._repr_html_()


def test_names_stay_text():
    log = HintLog()
    log.add(replace(READ, subject="<img src=x>", where="<i>.py:1"))
    assert "<img" not in log._repr_html_() and "<i>" not in log._repr_html_()
