from contextlib import closing

import pytest

import oclnb


@pytest.fixture(scope="session")
def small_water():
    return oclnb.water(300)


@pytest.fixture
def panel(rt, small_water, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(oclnb.NonbondedPanel(rt, small_water)) as opened:
        yield opened
