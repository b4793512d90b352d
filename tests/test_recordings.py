"""Recordings under faults, in series, and merged."""

import os
import re
import resource
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness import TESTS, recordings
from harness.naming import running
from harness.product import BINARY, parse_folded
from harness.stacks import wait_for_recording, wait_until

KEPT_FOR_GOOD = TESTS / "recordings" / "v1.data"
ROOM = 48 * 1024  # for several chunks, since the one that is cut is lost


@pytest.fixture
def endless(maze):
    return ["--", maze("fp").program, 10**9, 200000]


def samples_taken(stderr):
    return int(re.findall(r"(\d+) samples, ", stderr)[-1])


@pytest.mark.parametrize("path", sorted((TESTS / "recordings").glob("*.data")), ids=lambda path: path.stem)
def test_recordings_of_every_version_stay_readable(lbrstack, path):
    assert lbrstack.folded(path, "--lines") == path.with_suffix(".folded").read_text()
    assert lbrstack.run("report", path).stderr == path.with_suffix(".summary").read_text()


@pytest.mark.parametrize("path", sorted((TESTS / "recordings").glob("*/*.data")), ids=lambda path: path.stem)
def test_a_releases_recordings_of_every_mode_give_the_same_folded_text(lbrstack, path):
    assert lbrstack.folded(path, "--lines") == path.with_suffix(".folded").read_text()


def test_a_damaged_chunk_costs_only_that_chunk(lbrstack, tmp_path):
    whole = KEPT_FOR_GOOD.read_bytes()
    total = lbrstack.json(KEPT_FOR_GOOD)["samples"]
    lost = 0
    for chunk in recordings.chunks(whole)[:-1]:
        (tmp_path / "damaged").write_bytes(whole[: chunk.start] + bytes(chunk.end - chunk.start) + whole[chunk.end :])
        report = lbrstack.json("damaged")
        assert report["losses"]["damaged-chunk"] == 1 and report["samples"] + report["lost"] == total
        assert "damaged is damaged" in lbrstack.run("report", "damaged").stderr
        lost += report["lost"]
    assert lost == total


def test_a_hundred_recordings_merge_to_the_sum_of_their_counts(lbrstack):
    one, merged = lbrstack.json(KEPT_FOR_GOOD), lbrstack.json(*[KEPT_FOR_GOOD] * 100)
    assert merged["samples"] == 100 * one["samples"] and merged["run"] == one["run"]
    assert [stack["weight"] for stack in merged["stacks"]] == [100 * stack["weight"] for stack in one["stacks"]]
    joined = lbrstack.run("report", "-", input=KEPT_FOR_GOOD.read_bytes() * 3, text=False)
    assert samples_taken(joined.stderr.decode()) == 3 * one["samples"]


@pytest.mark.bpf
@pytest.mark.parametrize("flags", [["-e", "cpu-clock"], ["--off-cpu"]], ids=["unit", "mode"])
def test_different_units_are_refused_with_both_names(lbrstack, maze, flags):
    lbrstack.record(*flags, "--", maze("fp").program, 1, 2000000, 1000, output="other.data")
    message = lbrstack.run("report", KEPT_FOR_GOOD, "other.data", status=1).stderr.splitlines()[-1]
    assert "different units" in message and "v1.data" in message and "other.data" in message


@pytest.mark.bpf
def test_a_recording_is_private_and_the_old_one_is_kept_once_set_up_has_succeeded(lbrstack, tmp_path):
    first = lbrstack.record("--", "true").read_bytes()
    for failure in ["-e", "no-such-event", "--", "true"], ["--", "./no-such-command"]:
        assert lbrstack.run("record", *failure, status=None).returncode
        assert os.listdir(tmp_path) == ["lbrstack.data"] and (tmp_path / "lbrstack.data").read_bytes() == first
    assert lbrstack.record("--", "true").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "lbrstack.data.old").read_bytes() == first


@pytest.mark.bpf
@pytest.mark.parametrize("output", ["absent/out", "/dev/full"])
def test_the_command_never_runs_if_the_output_cannot_be_written(lbrstack, tmp_path, output):
    assert "cannot write" in lbrstack.run("record", "-o", output, "--", "touch", "ran", status=1).stderr
    assert not os.listdir(tmp_path)


@pytest.mark.bpf
def test_a_recording_on_standard_output_is_not_mixed_with_the_commands(lbrstack, maze):
    script = f"echo noise; {maze('fp').program} 2 4000000"
    recorded = lbrstack.run("record", "-o", "-", "--", "sh", "-c", script, text=False)
    report = lbrstack.run("report", "-", input=recorded.stdout, text=False).stderr.decode()
    assert b"noise" in recorded.stderr and len(report.splitlines()) == 1
    assert samples_taken(report) == samples_taken(recorded.stderr.decode()) > 0


@pytest.mark.bpf
def test_sigkill_spares_what_was_written_second_by_second(lbrstack, endless, tmp_path):
    file = tmp_path / "lbrstack.data"
    with subprocess.Popen(map(str, endless[1:])) as target:
        try:
            recorder = lbrstack.start("record", "-p", target.pid)
            wait_for_recording(file)
            # So few samples fill no chunk: only the passing of time makes the recorder write one.
            wait_until(lambda: len(recordings.chunks(file.read_bytes())) >= 4)
            recorder.kill()
            recorder.wait()
        finally:
            target.kill()
    report = lbrstack.json()
    assert report["run"]["seconds"] >= 1 and report["samples"] and not report["lost"]
    assert any(function["name"].startswith("mz_leaf") for function in report["functions"])
    assert "unfinished" in lbrstack.run("report").stderr


@pytest.mark.bpf
def test_a_full_disk_is_an_error_and_the_file_opens(lbrstack, endless, tmp_path):
    if subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace")
    (tmp_path / "disk").mkdir()
    script = f'mount -t tmpfs -o size={ROOM} none disk && "$@"; status=$?; cp disk/out .; exit $status'
    command = ["unshare", "-m", "sh", "-c", script, "sh", BINARY, "record", "-F", 5000, "-o", "disk/out", *endless]
    result = subprocess.run(map(str, command), cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and "cannot write disk/out: No space left" in result.stderr
    assert lbrstack.json("out")["samples"] > 100


@pytest.mark.bpf
def test_a_limit_on_file_size_is_an_error_and_the_file_opens(lbrstack, endless):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, ROOM))

    assert "ulimit -f" in lbrstack.run("record", "-F", 5000, *endless, status=1, preexec_fn=limit).stderr
    assert lbrstack.json()["samples"] > 100


@pytest.mark.bpf
def test_a_closed_pipe_is_an_error_and_what_went_through_opens(lbrstack, endless, tmp_path):
    recorder = lbrstack.start("record", "-F", 5000, "-o", "-", *endless, text=False)
    (tmp_path / "start").write_bytes(recorder.stdout.read(ROOM))
    recorder.stdout.close()
    assert recorder.wait(60) == 1 and b"Broken pipe" in recorder.stderr.read()
    assert lbrstack.json("start")["samples"] > 100


def cpu_seconds(process):
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


def start_with_stalled_reader(lbrstack, *command):
    """Gives a recorder that was told to stop, after its target had run on for a while with the pipe full."""
    pipe = {"text": False, "pipesize": 4096}
    with running(*command) as target:
        recorder = lbrstack.start("record", "-F", 10000, "--buffer", 64, "-o", "-", "-p", target.pid, **pipe)
        assert select.select([recorder.stdout], [], [], 60)[0]
        start = cpu_seconds(target)
        wait_until(lambda: cpu_seconds(target) > start + 2.5)
        recorder.send_signal(signal.SIGTERM)
    return recorder


@pytest.mark.bpf
def test_samples_that_a_stalled_reader_costs_are_counted(lbrstack, compile_program, tmp_path):
    # Only very deep stacks fill the recorder's own queue this soon.
    recorder = start_with_stalled_reader(lbrstack, "env", "SPINS=900000000000", compile_program("tricky.c"), "recurse", 1000)
    recording, messages = recorder.communicate(timeout=60)
    (tmp_path / "lbrstack.data").write_bytes(recording)
    report = lbrstack.json()
    assert report["samples"] == samples_taken(messages.decode()) and report["losses"]["buffer-full"] > 0


@pytest.mark.bpf
@pytest.mark.slow
def test_a_stalled_reader_cannot_keep_the_recorder_from_stopping(lbrstack, endless):
    recorder = start_with_stalled_reader(lbrstack, *endless[1:])
    assert recorder.wait(60) == 1 and b"nothing takes the bytes" in recorder.stderr.read()


def record_series(lbrstack, file_count, *arguments):
    """Stops once that many files have been begun, and gives the recorder's messages."""
    seen = set(lbrstack.folder.glob("series.*Z"))
    wanted = len(seen) + file_count
    recorder = lbrstack.start("record", "-o", "series", *arguments)
    wait_until(lambda: seen.update(lbrstack.folder.glob("series.*Z")) or len(seen) >= wanted)
    recorder.terminate()
    return recorder.communicate(timeout=60)[1]


@pytest.mark.bpf
@pytest.mark.parametrize("flags", [[], ["--wall"]], ids=["on-cpu", "wall"])
def test_rotated_files_open_alone_and_add_up_to_the_run(lbrstack, maze, tmp_path, flags):
    command = [maze("fp").program, 10**9, 2000000, 500]
    messages = record_series(lbrstack, 5, *flags, "--rotate", "400ms", "--", *command)
    files = sorted(tmp_path.iterdir())
    reports = [lbrstack.json(file) for file in files]
    merged = lbrstack.json(*reversed(files))
    assert len(files) >= 5 and all(re.fullmatch(r"series\.\d{8}T\d{6}\.\d{3}Z", file.name) for file in files)
    assert sum(report["samples"] for report in reports) == merged["samples"] == samples_taken(messages) > 0
    assert sum(report["run"]["seconds"] for report in reports) == pytest.approx(merged["run"]["seconds"], abs=1e-6)
    assert f", {merged['lost']} lost" in messages and (flags or not merged["lost"])
    assert "unfinished" not in lbrstack.run("report", *files).stderr
    assert "main;mz_" in lbrstack.folded(files[1])


@pytest.mark.bpf
def test_a_run_that_sheds_its_stacks_loses_no_sample_and_no_sleep(lbrstack, compile_program):
    """wander fills the catalog several times, while the shell sleeps."""
    script = f"{compile_program('wander.c')} 2; true"
    result = lbrstack.run("record", "--wall", "-F", 5000, "--", "sh", "-c", script)
    report = lbrstack.run("report", "--format", "folded")
    stacks = parse_folded(report.stdout)
    walks = [stack[stack.index("main") + 1 :] for stack, _ in stacks if stack[-1] == "arrive"]
    assert samples_taken(report.stderr) == samples_taken(result.stderr)
    assert len(walks) > 1000 and all(len(walk) == 201 and set(walk[:-1]) <= {"left", "right"} for walk in walks)
    sleep, _ = max((line for line in stacks if line[0][0] == "sh"), key=lambda line: line[1])
    assert "__libc_start_main" in sleep and "do_wait_[k]" in sleep


@pytest.mark.bpf
def test_a_run_with_ever_new_names_starts_new_catalogs_and_loses_no_sample(lbrstack, tmp_path):
    rename = "import os\ncomm = os.open('/proc/self/comm', os.O_WRONLY)\nfor n in range(120000): os.write(comm, b'%d' % n)"
    result = lbrstack.run("record", "--probe", "syscall:write", "--buffer", 65536, "--", "python3", "-c", rename)
    identities = {chunk.content()[2:10] for chunk in recordings.chunks((tmp_path / "lbrstack.data").read_bytes())}
    stacks = parse_folded(lbrstack.folded())
    assert len(identities) > 1 and len(stacks) == samples_taken(result.stderr)
    assert all(weight == 1 and "Py_BytesMain" in stack for stack, weight in stacks)


@pytest.mark.bpf
def test_rotation_deletes_only_what_it_wrote(lbrstack, endless, tmp_path):
    strangers = [tmp_path / "series", tmp_path / "series.20200101T000000.000Z", tmp_path / "series.notes"]
    for stranger in strangers:
        stranger.write_text("mine")
    record_series(lbrstack, 5, "--rotate", "200ms", "--keep", 2, *endless)
    assert [stranger.read_text() for stranger in strangers] == ["mine"] * 3
    assert len(os.listdir(tmp_path)) == 3 + 2


@pytest.mark.parametrize("flags", [["--keep", 2], ["--rotate", "1ms"], ["--rotate", 1, "-o", "-"]], ids=str)
def test_senseless_rotation_is_wrong_usage(lbrstack, flags):
    assert "--rotate" in lbrstack.run("record", *flags, "--", "true", status=2).stderr
