"""Where a command's output goes, and what it leaves alone."""

import os
import stat
import subprocess

import pytest

FOLDED = "app;main 1\n"
NOBODY = 65534

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")


@pytest.fixture
def write(lbrstack, tmp_path):
    (tmp_path / "in.folded").write_text(FOLDED)
    return lambda path, **options: lbrstack.run("report", "in.folded", "--format", "folded", "-o", path, **options)


def test_devices_pipes_and_descriptors_are_written_in_place(write, tmp_path):
    assert write("-").stdout == write("/dev/stdout").stdout == FOLDED
    assert write("/dev/null").stdout == "" and stat.S_ISCHR(os.stat("/dev/null").st_mode)
    os.mkfifo(tmp_path / "fifo")
    with subprocess.Popen(["cat", tmp_path / "fifo"], stdout=subprocess.PIPE, text=True) as reader:
        write("fifo")
        assert reader.stdout.read() == FOLDED


@pytest.mark.parametrize(
    "path, cause, remedy",
    [
        ("absent/out", "No such file", "create its folder"),
        (".", "Is a directory", "name a file"),
        ("/dev/full", "No space left", "free some space"),
        ("x" * 300, "too long", "another path"),
    ],
    ids=["no-folder", "folder", "full", "long"],
)
def test_a_bad_output_gets_its_cause_and_remedy(write, tmp_path, path, cause, remedy):
    message = write(path, status=1).stderr.splitlines()[-1]
    assert f"cannot write {path}" in message and cause in message and remedy in message
    assert os.listdir(tmp_path) == ["in.folded"]


def test_a_failed_report_leaves_the_old_output(lbrstack, tmp_path):
    (tmp_path / "out.txt").write_text("old")
    lbrstack.run("report", "-", "-o", "out.txt", input=FOLDED + "bad\n", status=1)
    assert os.listdir(tmp_path) == ["out.txt"] and (tmp_path / "out.txt").read_text() == "old"


def test_a_recording_that_is_named_as_the_output_is_kept(write, tmp_path):
    (tmp_path / "perf.data").write_text("PERFILE2...")
    write("perf.data")
    assert (tmp_path / "perf.data.old").read_text() == "PERFILE2..."


def test_ones_own_symlinks_are_followed(write, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "to-folder").symlink_to(tmp_path / "folder")
    (tmp_path / "to-file").symlink_to("to-folder/../folder/out")
    (tmp_path / "loop").symlink_to("loop")
    write("to-file")
    assert (tmp_path / "folder" / "out").read_text() == FOLDED and (tmp_path / "to-file").is_symlink()
    assert "symbolic links" in write("loop", status=1).stderr


@as_root
@pytest.mark.parametrize("target, path", [("kept/file", "link"), ("kept/new", "link"), ("kept", "link/file")])
def test_another_users_symlink_is_never_followed(write, tmp_path, target, path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "file").write_text("precious")
    (tmp_path / "link").symlink_to(target)
    os.lchown(tmp_path / "link", NOBODY, NOBODY)
    assert "link is a symlink that belongs to another user" in write(path, status=1).stderr
    assert [file.read_text() for file in (tmp_path / "kept").iterdir()] == ["precious"]


@as_root
def test_another_users_pipe_is_refused(write, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    os.chown(tmp_path / "fifo", NOBODY, NOBODY)
    assert "another user's pipe" in write("fifo", status=1).stderr


@as_root
def test_under_sudo_the_invoking_user_owns_the_output(write, tmp_path):
    write("out", env={"SUDO_UID": str(NOBODY), "SUDO_GID": "100"})
    assert ((tmp_path / "out").stat().st_uid, (tmp_path / "out").stat().st_gid) == (NOBODY, 100)
