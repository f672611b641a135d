"""A progress bar for a rerun, in a terminal or in a notebook."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from oclnb.trajectories.results import EnergySeries

Progress = Callable[[EnergySeries], object]


@contextlib.contextmanager
def progress_bar(done: int) -> Iterator[Progress]:
    """It goes away at the end, and is not drawn into a file or a pipe."""
    from tqdm.auto import tqdm

    with tqdm(initial=done, unit=" frames", leave=False, disable=None) as bar:

        def show(series: EnergySeries) -> None:
            # Only reading a whole file would count its frames, so the total is an estimate.
            bar.total = max(round(len(series) / max(series.share_done, 1e-9)), len(series))
            if container := getattr(bar, "container", None):  # A notebook's bar keeps its own.
                container.children[1].max, container.children[1].layout.width = bar.total, None
            bar.update(len(series) - bar.n)

        yield show
