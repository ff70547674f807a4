import pytest

from emberboost.model import write_atomically


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    write_atomically(path, b"old")
    path.chmod(0o600)
    with pytest.raises(TypeError):
        write_atomically(path, "not bytes")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])
    write_atomically(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
    with pytest.raises(FileNotFoundError, match="absent/model"):
        write_atomically(tmp_path / "absent" / "model", b"")
