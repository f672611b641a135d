import subprocess

from oclnb.child_python import python_command


def test_the_child_gets_the_import_path_and_its_arguments_as_they_are(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def show(*words): print(ascii(words))")
    monkeypatch.syspath_prepend(tmp_path)
    words = ("it's", 'a "b"; c', "C:\\new", "Zo\xeb", "")
    printed = subprocess.check_output(python_command("only_here", "show", *words), text=True)
    assert printed.strip() == ascii(words)
