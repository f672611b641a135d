"""The host's structs and constants are those that the device's compiler finds in the kernels."""

import numpy as np

import oclnb
from oclnb.forces import layout

STRUCTS = {name: kind for name, kind in vars(layout).items() if isinstance(kind, np.dtype)}
CONSTANTS = ["LIST_BLOCK", "PADDING_TAG", "NO_SITE", "LOCAL", "NON_LOCAL", "ALL_PARTS"]
HEADERS = [
    "dynamics/motion.cl",
    "pairlist/window.clh",
    "nonbonded/interactions.clh",
    "nonbonded/totals.cl",
]


def facts(name, struct):
    """C expressions, each with the value that the host believes it has."""
    yield f"sizeof({name})", struct.itemsize
    for field, (kind, offset) in struct.fields.items():
        yield f"(char *)&a_{name}.{field} - (char *)&a_{name}", offset
        yield f"sizeof(a_{name}.{field})", kind.itemsize
        if kind.base.names is None:  # Only an integer rounds a half down to nothing.
            first = f"a_{name}.{field}{'[0]' if kind.shape else ''}"
            yield f"({first} = 1) / 2 == 0", int(kind.base.kind == "u")


def ask_compiler(rt, headers, expressions):
    lines = [f'#include "{header}"' for header in headers]
    lines += ["__kernel void ask(__global uint *answers) {"]
    lines += [f"{name.title()} a_{name.title()};" for name in STRUCTS]
    lines += [f"answers[{n}] = {text};" for n, text in enumerate(expressions)]
    defines = oclnb.nonbonded.Calculation.of(rt, oclnb.argon(200)).fixed_defines | {"LANES": 1}
    answers = np.zeros(len(expressions), np.uint32)
    rt.build(source="\n".join([*lines, "}"]), defines=defines).ask(1, None, answers)
    return dict(zip(expressions, answers.tolist(), strict=True))


def test_sizes_offsets_types_and_constants_match(on_device):
    expected = {name: getattr(layout, name) for name in CONSTANTS}
    for name, struct in STRUCTS.items():
        expected.update(facts(name.title(), struct))
    assert len(STRUCTS) >= 12
    assert ask_compiler(on_device, HEADERS, list(expected)) == expected
