import math

from hypothesis import given, strategies as st

import oclnb
from oclnb.opencl.programs import BuildRequest
from oclnb.opencl.programs.export import build_call


def read_back(request):
    return eval(build_call(request, "make"), {"oclnb": oclnb, "make": BuildRequest})


def test_a_shipped_file_goes_by_its_short_name():
    request = BuildRequest("examples/saxpy.cl", defines={"PER_ITEM": 4})
    assert build_call(request) == "rt.build('examples/saxpy.cl', defines={'PER_ITEM': 4})"


def test_every_part_of_a_request_is_written(tmp_path):
    request = BuildRequest(
        "nonbonded/all_pairs.cl",
        source="// mine\n",
        name="it's mine",
        defines={"A": math.nan, "B": -math.inf, "C": '"text"', "D": None, "E": 1.0},
        include_dirs=[tmp_path],
        options=oclnb.BuildOptions(fast_math=True, language="1.2", extra="-w"),
        overrides={"nonbonded/interactions.clh": "// edited\n", tmp_path / "new.h": ""},
    )
    assert read_back(request).is_like(request) and read_back(request).name == request.name


@given(st.text("a\"'\\\n\té\x0c", max_size=12))
def test_any_source_survives(text):
    assert read_back(BuildRequest(source=text)).source == text
