"""Atomic output keeps modes and links, and never replaces an input."""

import stat
from pathlib import Path

import pytest

from evonet.errors import InputError
from evonet.files import open_atomic, validate_output_path, write_atomically


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_overwriting_keeps_the_mode_and_follows_a_link(tmp_path):
    target = tmp_path / "target.csv"
    target.write_text("old")
    target.chmod(0o640)
    link = tmp_path / "link.csv"
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert get_mode(target) == 0o640


def test_private_file_is_never_readable_by_others(tmp_path):
    with open_atomic(tmp_path / "rows", private=True):
        assert [get_mode(path) for path in tmp_path.iterdir()] == [0o600]
    assert get_mode(tmp_path / "rows") == 0o600


def test_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "output"
    path.write_text("old")
    with pytest.raises(RuntimeError), open_atomic(path) as file:
        file.write(b"partial")
        raise RuntimeError
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_error_names_the_requested_path(tmp_path):
    path = tmp_path / "absent" / "output"
    with pytest.raises(FileNotFoundError) as error:
        write_atomically(path, b"")
    assert error.value.filename == str(path)


@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
def test_input_is_rejected_as_output_under_another_name(tmp_path, create_link):
    table = tmp_path / "table.csv"
    table.write_text("a\n1\n")
    create_link(tmp_path / "alias.csv", table)
    with pytest.raises(InputError, match="is an input"):
        validate_output_path(tmp_path / "alias.csv", True, ["sqlite:///other.db", None, table])
