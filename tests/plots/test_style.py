import io

import matplotlib.style
import numpy as np
import PIL.Image

from oclnb.plots import style


def pixels(figure):
    return np.asarray(PIL.Image.open(io.BytesIO(style.to_png(figure))).convert("RGBA"))


def sample():
    figure, axes = style.new_figure(size=(3, 2), title="Energy")
    axes.plot([0, 1], label="LJ")
    style.label(axes, x="r (nm)", y="V (kJ/mol)")
    style.legend(axes)
    return figure


def test_a_users_dark_or_transparent_theme_changes_nothing():
    plain = pixels(sample())
    with matplotlib.style.context(["dark_background", {"savefig.transparent": True}]):
        themed = pixels(sample())
    assert np.array_equal(plain, themed)
    assert plain[..., 3].min() == 255


def test_names_are_drawn_as_they_are():
    figure, axes = style.new_figure(size=(3, 2), title=r"$\nonsense{$")
    axes.plot([0, 1], label=style.plain_text("_private"))
    (entry,) = style.legend(axes).get_texts()
    assert entry.get_text().endswith("_private")
    assert style.to_png(figure).startswith(b"\x89PNG")


def test_figure_shows_itself_with_a_stable_text():
    figure = sample()
    assert repr(figure) == "<Plot: Energy>"
    assert figure._repr_png_()[1] == {"width": 288}
