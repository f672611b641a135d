"""Files as people really save them read the same; damaged files get an error of ours."""

import codecs
import gzip
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import oclnb

DATA = Path(__file__).parent / "data"
KINDS = ["gro", "g96", "pdb", "xyz", "top", "mdp"]
VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-32": lambda text: text.encode("utf-32"),
    "bom on latin-1": lambda text: codecs.BOM_UTF8 + text.replace("Two", "Två").encode("latin-1"),
    "end-of-file mark": lambda text: text.encode() + b"\x1a",
    "gzip": lambda text: gzip.compress(text.encode()),
    "accents": lambda text: text.replace("Two waters", "Två Wässer").encode(),
    "latin-1": lambda text: text.replace("Two waters", "Två Wässer").encode("latin-1"),
    "tabs": lambda text: re.sub(" +", "\t", text).encode(),
    "single spaces": lambda text: re.sub(" +", " ", text).encode(),
    "hard spaces": lambda text: text.replace(" ", "\u00a0").replace("-0", "\u22120").encode(),
    "upper case": lambda text: text.upper().encode(),
    "lower case": lambda text: text.lower().encode(),
    "indented": lambda text: re.sub("(?m)^", "  ", text).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n".encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


def read(path):
    """Everything that the file contributes to an energy."""
    if path.suffix == ".mdp":
        return oclnb.Settings.from_mdp(path)
    is_top = path.suffix == ".top"
    system = oclnb.load_system(
        *((DATA / "brine.gro", path) if is_top else (path, DATA / "brine.top"))
    )
    fields = (
        system.positions,
        system.box,
        system.charges,
        system.c6[system.types[0], system.types],
    )
    numbers = [None if field is None else np.round(field, 12).tolist() for field in fields]
    return numbers, system.exclusions.tolist(), system.notes


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_variant_reads_the_same(tmp_path, kind, variant):
    path = tmp_path / f"brine é.{kind}"
    path.write_bytes(VARIANTS[variant]((DATA / f"brine.{kind}").read_text()))
    assert read(path) == read(DATA / ("brine.mdp" if kind == "mdp" else "brine.gro"))


_PIECES = ["", " ", "\n", "\t", "-", ".", ",", "0", "9" * 25, "1e999", "nan", "é", "²", "٣", "\\"]
_PIECES += ["[", "]", "#", ";", "=", '"', "#else", "#include", "\0", "-1", "[ atoms ]\n", "END\n"]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(_PIECES)), max_size=3)
)
@pytest.mark.slow
def test_damage_is_read_or_refused_with_the_file_named(tmp_path_factory, kind, edits):
    text = (DATA / f"brine.{kind}").read_text()
    for place, length, piece in edits:
        at = int(place * 1_000_003) % len(text)
        text = text[:at] + piece + text[at + length :]
    path = tmp_path_factory.getbasetemp() / f"damaged.{kind}"
    path.write_text(text, encoding="utf-8")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*sets nothing")
        try:
            read(path)
        except oclnb.InputError as error:
            assert path.name in str(error)


@pytest.mark.parametrize("reader", ["conf", "top", "mdp"])
@pytest.mark.parametrize(
    ("name", "words"),
    [("run.tpr", r"\.gro, the \.top .* the \.mdp"), ("traj.xtc", "trjconv")],
)
def test_binary_files_are_met_with_what_to_bring_instead(
    tmp_path, monkeypatch, reader, name, words
):
    monkeypatch.delenv("OCLNB_GMX", raising=False)
    monkeypatch.setenv("PATH", "")
    (tmp_path / name).write_bytes(b"\0\0\0\x0fVERSION 2022\0\1")
    files = {"conf": DATA / "brine.gro", "top": DATA / "brine.top", reader: tmp_path / name}
    with pytest.raises(oclnb.UnsupportedError, match=words):
        oclnb.load_system(**files)


@pytest.mark.parametrize("kind", KINDS)
def test_missing_binary_and_oversized_files(tmp_path, kind):
    path = tmp_path / f"file.{kind}"
    with pytest.raises(oclnb.InputError, match="no such file"):
        read(path)
    path.write_bytes(b"\x89PNG\0\1\2")
    with pytest.raises(oclnb.InputError, match="not a text file"):
        read(path)
    path.write_bytes(gzip.compress(b"cut short" * 50)[:-9])
    with pytest.raises(oclnb.InputError, match="cannot be read"):
        read(path)
    with path.open("wb") as sparse:
        sparse.truncate(2_000_000_001)
    with pytest.raises(oclnb.InputError, match="larger than the limit"):
        read(path)
    path.unlink()


def test_the_limit_also_holds_after_unpacking(tmp_path):
    (tmp_path / "run.mdp").write_bytes(gzip.compress(b";" * 2_000_000))
    with pytest.raises(oclnb.InputError, match="limit of 1 MB"):
        read(tmp_path / "run.mdp")
