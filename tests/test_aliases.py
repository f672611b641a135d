"""Released import paths, each tried as the first thing that a program does."""

import pytest

from tests.support.processes import output_of


@pytest.mark.parametrize(
    "code",
    [
        "from oclnb.opencl.devices import Device; import oclnb;"
        "print(callable(oclnb.opencl.devices))",
        "import oclnb.opencl.build.kernel as k, oclnb; print(k is oclnb.opencl.programs.kernel)",
        "import oclnb; print(oclnb.opencl.build.build is oclnb.opencl.programs.build)",
        "from oclnb.tuning import *; print(check_memory.__name__ == 'check_memory')",
        "import oclnb; print(oclnb.nonbonded.dynamics.Dynamics is oclnb.Dynamics)",
        "import pickle;"
        "print(pickle.loads(b'coclnb.tuning.outputs\\nOutput\\n.').__name__ == 'Output')",
    ],
)
def test_released_path_leads_to_todays_object(code):
    assert output_of(code).strip() == "True"


def test_a_path_that_never_existed_is_still_an_error():
    with pytest.raises(ModuleNotFoundError):
        import oclnb.opencl.build.nothing
    import oclnb.tuning

    assert not hasattr(oclnb.tuning, "nothing")
