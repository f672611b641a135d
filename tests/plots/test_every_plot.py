import pytest

import oclnb
from oclnb import plots


@pytest.mark.parametrize("name", [name for name in plots.__all__ if name.startswith("plot_")])
def test_the_wrong_kind_of_argument_gets_a_clear_error(name):
    for wrong in (None, "results.json"):
        with pytest.raises(oclnb.InputError):
            getattr(plots, name)(*[wrong] * (2 if name == "plot_cutoff" else 1))
