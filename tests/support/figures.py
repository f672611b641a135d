"""Reads a plot as a viewer would."""

from matplotlib.text import Text

from oclnb.plots.style import to_png


def drawn_text(figure):
    """All words of a figure, after checking that none of its axes or legends runs off it."""
    to_png(figure)
    frame = figure.bbox.padded(1)
    for part in [*figure.axes, *figure.legends]:
        box = part.get_tightbbox()
        assert all(frame.contains(*corner) for corner in box.corners()), f"{part} is cut off"
    return "\n".join(text.get_text() for text in figure.findobj(Text))
