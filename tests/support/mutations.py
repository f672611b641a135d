"""Wrong kernels, made by one slip each, and the cause that the feedback gives for them.

`python -m tests.support.mutations` tries every flipped sign of the shipped pair code too, and
prints the share that gets a cause. The tests try a part of those, as each is a build.
"""

import re

import oclnb
from oclnb import exercises
from oclnb.opencl.programs.sources import kernel_root

# The text to replace in the solution, what stands in for it, and the cause that should be named.
LENNARD_JONES = [
    ("force +=", "force =", "= for +="),
    ("force +=", "force -=", "flipped sign"),
    ("r2 >= cutoff", "r2 < cutoff", "inverted cut-off"),
    ("/ r2 * d", "/ r2", "no direction"),
    ("/ r2 * d", "/ r2 * normalize(d)", "wrong power of r"),
    ("/ r2 * d", "* d", "wrong power of r"),
    ("/ r2 * d", "/ r2 * fabs(d)", "net force"),
    ("/ r2 * d", "/ r2 * positions[j].xyz", "net force"),
    ("(r2 * r2 * r2)", "(r2 * r2)", "wrong power of r"),
    ("= dot(d, d)", "= length(d)", "unknown"),
    ("12.0f * c12 * inverse_r6", "12.0f * c12", "wrong power of r"),
    ("- 6.0f", "+ 6.0f", "flipped sign"),
    (
        "12.0f * c12 * inverse_r6 - 6.0f * c6",
        "12.0f * c6 * inverse_r6 - 6.0f * c12",
        "wrong factor",
    ),
    ("12.0f", "13.0f", "wrong factor"),
    ("j = 0", "j = 1", "net force"),
    ("j == i || ", "", "self pair"),
]
# Lines of the shipped kernels that reaction-field water runs through.
_PAIR_CODE = {
    "interactions.clh": r"(?s)Term reaction_field\(.*?\n\}|Term shifted\(.*?\n\}",
    "tile.clh": r"(?s)real squared_distance\(.*?\n\}|void interact_at\(.*?\n\}",
}
_SIGN = re.compile(r" ([-+])(=?) ")


def flipped_signs(file, text, region):
    """(description, text) for each + or − in a part of `text`."""
    for part in re.finditer(region, text):
        for sign in _SIGN.finditer(text, *part.span()):
            if "TINY_R2" not in text[sign.end() : sign.end() + 7]:  # That one changes nothing.
                line, at = text.count("\n", 0, sign.start()) + 1, sign.start(1)
                flipped = text[:at] + "+-"[sign[1] == "+"] + text[at + 1 :]
                yield f"{file}:{line}: {flipped[at - 14 : at + 16]!r}", flipped


def shipped_mutants():
    for file, region in _PAIR_CODE.items():
        text = (kernel_root() / "nonbonded" / file).read_text()
        for description, flipped in flipped_signs(file, text, region):
            yield description, {file: flipped}


def verdict_on(rt, overrides):
    nonbonded = oclnb.Nonbonded(rt, oclnb.water(300), overrides=overrides)
    return oclnb.run_nonbonded(nonbonded, check=False).comparison


def mistake_in(rt, name, answer):
    exercise = exercises.get(name)
    try:
        exercise.check(rt, answer(exercise.solution), seed=1)
    except exercises.Mistake as mistake:
        return mistake
    return None


def main():
    rt, causes = oclnb.Runtime(), []
    for old, new, _ in LENNARD_JONES:
        mistake = mistake_in(rt, "lennard-jones", lambda text: text.replace(old, new, 1))  # noqa: B023
        causes.append((f"lennard-jones: {new}", mistake.cause, mistake.advice))
    solution = (kernel_root() / "exercises/solutions/reaction-field.cl").read_text()
    for description, text in flipped_signs("reaction-field", solution, r"(?s)\n\{.*"):
        mistake = mistake_in(rt, "reaction-field", lambda _: text)  # noqa: B023
        causes.append((description, mistake.cause, mistake.advice))
    for description, overrides in shipped_mutants():
        verdict = verdict_on(rt, overrides)
        causes.append((description, verdict.cause, verdict.explanation))
    for row in causes:
        print(*row, sep=" | ")
    wrong = [cause for _, cause, _ in causes if cause is not None]
    print(f"{len(wrong) - wrong.count('unknown')} of {len(wrong)} wrong kernels get a cause")


if __name__ == "__main__":
    main()
