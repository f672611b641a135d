import pytest

import oclnb


@pytest.fixture
def open_panel(rt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panels = []

    def opened(*arguments, **keywords):
        panels.append(oclnb.KernelPanel(rt, *arguments, **keywords))
        return panels[-1]

    yield opened
    for panel in panels:
        panel.close()
