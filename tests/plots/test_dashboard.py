import io

import numpy as np
from matplotlib.image import imread

import oclnb
from oclnb.dynamics import History, Report
from oclnb.physics import radial_distribution
from oclnb.plots.dashboard import Dashboard

SALT = oclnb.salt()


def show(dashboard, count, size=100.0):
    reports = [Report(n, 0.01 * n, size * np.sin(n), 0, 0, 300 + np.cos(n)) for n in range(count)]
    history = History(tuple(reports), 512, ((0.0, 300.0),))
    dashboard.update(history, [radial_distribution(SALT)])
    return [(axes.get_xlim(), axes.get_ylim()) for axes in dashboard.figure.axes]


def test_axes_hold_still_until_the_data_leave_them():
    dashboard = Dashboard(SALT)
    first = show(dashboard, 30)
    assert show(dashboard, 90, size=110) == first
    (times, energies), *_ = show(dashboard, 120, size=500)
    assert times == (0, 2) and energies[0] < -490 < 490 < energies[1]


def test_a_long_run_adds_no_artists_and_few_points_but_ends_at_its_last_report():
    dashboard = Dashboard(SALT)
    show(dashboard, 10)
    artists = [len(axes.get_children()) for axes in dashboard.figure.axes]
    show(dashboard, 20_001)
    assert [len(axes.get_children()) for axes in dashboard.figure.axes] == artists
    times = dashboard.figure.axes[0].lines[0].get_xdata()
    assert len(times) <= 801 and times[-1] == 200


def test_a_picture_on_the_kept_backdrop_equals_one_drawn_afresh():
    kept, fresh = Dashboard(SALT), Dashboard(SALT)
    show(kept, 30)
    before = kept.to_png()
    show(fresh, 30)
    for count in (60, 150):  # The second outgrows the time axis.
        assert show(kept, count) == show(fresh, count)
        fresh._backdrop = None, None
        assert kept.to_png() == fresh.to_png() != before
    assert (imread(io.BytesIO(before))[..., 3] == 1).all()  # Opaque.


def test_the_legend_of_g_lies_above_every_line():
    curves = [radial_distribution(SALT, kind, "Na") for kind in ("Na", "Cl", "Na")]
    for count in (1, 3):
        dashboard = Dashboard(SALT)
        dashboard.update(None, curves[:count])
        axes = dashboard.figure.axes[2]
        highest = max(line.get_window_extent().y1 for line in axes.lines)
        assert highest <= axes.get_legend().get_window_extent().y0


def test_no_label_leaves_the_figure_whatever_the_energies():
    dashboard = Dashboard(SALT)
    for size in (1e-3, 5e3, 3e5, 1e12):
        show(dashboard, 50, size)
        figure = dashboard.figure
        used, axis = figure.get_tightbbox(), figure.axes[0].yaxis
        assert used.x0 >= 0 and used.y0 >= 0 and (used.max <= figure.get_size_inches()).all()
        ticks = min(text.get_window_extent().x0 for text in axis.get_ticklabels())
        assert axis.label.get_window_extent().x1 <= ticks
