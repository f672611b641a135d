"""The rules for a launch as a whole, which weigh each cause by the cost model."""

from __future__ import annotations

from oclnb.display import format_count
from oclnb.emulator import Place
from oclnb.profiling.counters.costing.bounds import Demand
from oclnb.profiling.counters.costing.verdict import share_words
from oclnb.profiling.counters.findings.report import FindingList

# A launch that costs less is over in a few tens of microseconds, as the small input of a test or a
# lesson is. Its size then says nothing about the kernel.
_WORTH_FILLING = 50_000
_SMALL_GROUP = 128
_STARTS = ("groups", "latency")  # The bounds that fewer groups with more work would lower.


def check_launch(report: FindingList, demand: Demand) -> None:
    profile = report.profile
    if obstacles := profile.verdict.obstacles:
        problem = f"{report.model.hardware} cannot launch this: {'; '.join(obstacles)}"
        advice = "Make the work-group, or its local memory, smaller."
        report.add("cannot-launch", profile.start, report.cost, problem, advice)
    elif demand.cost >= _WORTH_FILLING:
        _too_few_work_items(report, demand)
        _small_groups(report, demand)
        _low_occupancy(report, demand)
        _contention(report, demand)
        _costly_function(report, demand)
        _private_array(report, demand)


def _too_few_work_items(report: FindingList, demand: Demand) -> None:
    profile, chip = report.profile, report.model.chip
    times = chip.units * demand.resident // demand.groups
    if times < 2:
        return
    shorter = {"lifetime": demand.lifetime / times, "longest": demand.longest / times}
    gain = demand.gain_with(groups=demand.groups * times, **shorter)
    items = format_count(demand.groups * profile.group_items, "work-item")
    problem = (
        f"the launch has only {items}, which fill {share_words(profile.verdict.filled)} of the "
        f"model's GPU ({chip.name}), and each has a long way to go"
    )
    enough = chip.units * profile.verdict.residency.warps * report.model.lanes
    advice = f"Share the work among more of them; about {float(f'{enough:.2g}'):,.0f} fill it."
    report.add("few-work-items", profile.start, gain * report.cost, problem, advice)


def _small_groups(report: FindingList, demand: Demand) -> None:
    profile = report.profile
    if profile.group_items < _SMALL_GROUP:
        problem = (
            f"the launch has {demand.groups:,} work-groups of only {profile.group_items}, and "
            "starting them takes longer than their work"
        )
        advice = f"Make the groups {_SMALL_GROUP} or more work-items, or give each more to do."
        gain = demand.gain_by_cutting("groups", 3 / 4)
        report.add("small-groups", profile.start, gain * report.cost, problem, advice)
    elif demand.bounds["groups"] > 2 * max(n for b, n in demand.bounds.items() if b not in _STARTS):
        problem = (
            f"each of the {demand.groups:,} work-groups does so little that starting them takes "
            "longer than their work"
        )
        advice = "Give each work-item more to do, such as 16 bytes or more."
        gain = demand.gain_with(groups=max(demand.groups // 4, 1))
        report.add("small-groups", profile.start, gain * report.cost, problem, advice)


def _low_occupancy(report: FindingList, demand: Demand) -> None:
    held = report.profile.verdict.residency
    if held.limit is None:
        return
    cause, advice = {
        "local memory": (
            f"a group takes {held.local_bytes:,} bytes of local memory",
            "Use less local memory for each work-item.",
        ),
        "registers": (
            f"a work-item needs about {held.registers} registers",
            "Keep fewer values alive at once, as by unrolling less.",
        ),
        "group size": (
            f"a compute unit holds at most {format_count(held.groups, 'group')} of this size",
            "Make the work-group 128 or 256 work-items.",
        ),
    }[held.limit]
    problem = f"occupancy is {held.occupancy:.0%}, too little to hide the waiting, since {cause}"
    gain = demand.gain_with(resident=held.groups / held.occupancy)
    report.add("low-occupancy", report.profile.start, gain * report.cost, problem, advice)


def _contention(report: FindingList, demand: Demand) -> None:
    queues = report.tally.contention.queues
    if not queues:
        return
    array, retries = max(queues, key=lambda key: (key[1], queues[key]))
    atomics = [e for e in report.unexplained if (e.action, e.array) == ("atomic", array)]
    worst = max(atomics, key=lambda each: each.sums["requests"])
    problem = (
        f"the launch's {sum(each.sums['lanes'] for each in atomics):,} atomics on {worst.name} go "
        f"to so few {'addresses' if retries else 'cache lines'} that they have to queue"
    )
    advice = "Add up within the work-group first, and then do one atomic for it."
    if report.profile.totals["barriers"]:
        advice = "Launch fewer work-groups, and let each add up more before its atomics."
    gain = demand.gain_by_cutting("atomics", 1)
    if report.add("contention", worst, gain * report.cost, problem, advice):
        report.unexplained = [each for each in report.unexplained if each not in atomics]


def _costly_function(report: FindingList, demand: Demand) -> None:
    tally, slots = report.tally, dict[tuple[Place, str], float]()
    for label, sums in tally.block_sums.items():
        for key, count in tally.sites.blocks[label].costly.items():
            slots[key] = slots.get(key, 0) + count * sums["requests"]
    if not slots:
        return
    total = sum(s["requests"] * tally.sites.blocks[b].slots for b, s in tally.block_sums.items())
    place, name = max(slots, key=slots.__getitem__)
    share = sum(count for (line, _), count in slots.items() if line == place) / total
    problem = f"slow operations such as {name} take about {share:.0%} of the instructions' time"
    advice = "Use floats, a `native_` function, a product or a constant divisor where one will do."
    gain = demand.gain_by_cutting("instructions", share)
    report.add("costly-function", place, gain * report.cost, problem, advice)


def _private_array(report: FindingList, demand: Demand) -> None:
    if turns := report.tally.private_turns:
        place, name = max(turns, key=turns.__getitem__)
        problem = f"`{name}` is indexed by a variable, so it is kept in memory and not in registers"
        advice = "Index it only by constants, as in an unrolled loop, or share it in local memory."
        gain = demand.gain_by_cutting("cache", sum(turns.values()) / demand.on_units["cache"])
        report.add("private-array", place, gain * report.cost, problem, advice)
