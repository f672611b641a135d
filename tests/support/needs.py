"""Skips for what a developer's machine may lack, but CI must have."""

import os

import pytest


def need(condition, reason):
    """Skip unless `condition` holds. In CI fail instead, so that no test goes quietly unrun."""
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI lacks something that it should have installed: {reason}")
    pytest.skip(reason)


def need_dry_run(model=None):
    """No release of Intel's driver has every model, so a missing model skips, also in CI."""
    from oclnb.opencl.hardware import dryrun

    if not dryrun.system_is_supported():
        pytest.skip("Intel's GPU driver exists only for x86-64 Linux")
    need(dryrun.find_library(), dryrun.advice())
    if model is not None and model not in dryrun.available_models():
        need(dryrun.available_models(), dryrun.why_unavailable())
        pytest.skip(f"this release of Intel's driver has no {model}")
