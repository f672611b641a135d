import pytest

from oclnb import BuildError, CheckError, InputError
from oclnb.testing import expect_error


def test_error_is_kept_and_shown_as_text():
    with expect_error(InputError, "odd") as caught:
        raise InputError("<b>odd</b>")
    assert repr(caught) == "<InputError, as expected>"
    assert "InputError: &lt;b&gt;odd" in caught._repr_html_()
    assert isinstance(caught.error, InputError)


def test_no_error_fails():
    with pytest.raises(CheckError, match="nothing was raised"), expect_error():
        pass


def test_other_words_fail():
    with pytest.raises(CheckError, match="says: even"), expect_error(InputError, "odd"):
        raise InputError("even")


def test_another_kind_of_error_goes_through():
    with pytest.raises(InputError), expect_error(BuildError):
        raise InputError("odd")


def test_words_in_place_of_a_class_are_refused():
    with pytest.raises(InputError, match="class of exception"), expect_error("odd"):
        pass
