"""The profiled program runs as it would have alone, and no run costs another its file."""

import os
import resource
import signal
import subprocess

import pytest

from harness.naming import run
from harness.product import BINARY
from harness.stacks import wait_for_recording, wait_until

pytestmark = pytest.mark.bpf

UNTIL_TOLD = ["--", "sh", "-c", "read line; true"]


@pytest.mark.parametrize("is_stripped", [False, True], ids=["symbols", "stripped"])
def test_only_the_start_of_an_instruction_is_probed(lbrstack, compile_program, tmp_path, is_stripped):
    program = compile_program("odd_code.S")
    symbols = map(str.split, run("nm", "--defined-only", program).splitlines())
    labels = {name: int(address, 16) for address, _, name in symbols}
    if is_stripped:
        run("strip", "-o", tmp_path / "stripped", program)
        program = tmp_path / "stripped"

    def probes(prefix):
        return [f"--probe=uprobe:{program}:{labels[name]:#x}" for name in labels if name.startswith(prefix)]

    lbrstack.record(*probes("safe_"), "--", program)
    assert [event["samples"] for event in lbrstack.json()["events"]] == [1] * 4
    assert len(probes("unsafe_")) == 7
    for probe in probes("unsafe_"):
        assert "corrupt the program" in lbrstack.run("record", probe, "--", "touch", "ran", status=1).stderr
    assert not (tmp_path / "ran").exists()
    advice = lbrstack.run("record", *probes("unsafe_last_byte"), "--", program, status=1).stderr
    assert f"probe its start, {labels['safe_call']:#x}" in advice


NAMED_PLACES = """
    .globl main, plain, exits, table, pool, saves_flags
    main: .cfi_startproc; call plain; call saves_flags; mov pool(%rip), %eax; jmp 1f
    pool: .long 0; 1: call exits; .cfi_endproc
    plain: mov table(%rip), %eax; ret
    table: .long 1, 2, 3, 4
    exits: xor %edi, %edi; call _exit@plt
    saves_flags: pushfq; popfq; ret
    .section .note.GNU-stack, "", @progbits
"""


def test_a_name_is_not_probed_where_that_would_do_harm(lbrstack, tmp_path):
    (tmp_path / "named.s").write_text(NAMED_PLACES)
    run("gcc", tmp_path / "named.s", "-o", tmp_path / "named")
    lbrstack.record(*(f"--probe=uprobe:./named:{name}" for name in ("main", "plain", "exits")), "--", "./named")
    assert [event["samples"] for event in lbrstack.json()["events"]] == [1] * 3
    for name in "table", "pool", "saves_flags":
        refusal = lbrstack.run("record", f"--probe=uprobe:./named:{name}", "--", "./named", status=1).stderr
        assert "corrupt the program" in refusal


def test_a_marker_whose_note_is_stale_is_refused(lbrstack, compile_program, tmp_path):
    program = compile_program("sleepy.c")
    address = int(run("readelf", "--notes", program).split("Location: ")[1].split(",")[0], 16)
    start, end = program.read_bytes().split(b"stapsdt\0" + address.to_bytes(8, "little"))
    (tmp_path / "stale").write_bytes(start + b"stapsdt\0" + (address + 2).to_bytes(8, "little") + end)
    assert "corrupt" in lbrstack.run("record", "--probe=usdt:./stale:sleepy:marker", "--", "true", status=1).stderr


def usual_caller():
    pass


def odd_caller():
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2, signal.SIGXFSZ])
    resource.setrlimit(resource.RLIMIT_NOFILE, (300, 1000))
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    os.nice(1)
    os.umask(0o27)
    os.dup2(1, 9)
    os.close(0)
    os.close(2)


@pytest.mark.parametrize("caller", [usual_caller, odd_caller])
@pytest.mark.parametrize("words", ["record", "trace", "compare", "top --batch", "serve --listen 127.0.0.1:0"])
def test_the_command_starts_as_it_would_have_alone(lbrstack, compile_program, tmp_path, words, caller):
    program = compile_program("inheritance.c")
    options = {"cwd": tmp_path, "preexec_fn": caller, "close_fds": False, "capture_output": True, "timeout": 60}
    options["env"] = {"PATH": "/usr/bin:/bin", "ODD": "a b", "LC_ALL": "none"}
    subprocess.run([program, "alone"], **options)
    status = subprocess.run([BINARY, *words.split(), "--", program, "profiled"], **options).returncode
    assert (tmp_path / "profiled").read_text() == (tmp_path / "alone").read_text()
    if words == "record":
        assert status == 7 and not lbrstack.json()["lost"]


@pytest.mark.parametrize("second", [["record", "--", "touch", "ran"], ["report", "in.folded"]], ids=lambda w: w[0])
def test_a_file_that_another_run_is_writing_is_refused(lbrstack, tmp_path, second):
    (tmp_path / "in.folded").write_text("app;main 1\n")
    first = lbrstack.start("record", "-o", "same", *UNTIL_TOLD, stdin=subprocess.PIPE)
    wait_for_recording(tmp_path / "same")
    assert "another lbrstack is writing it" in lbrstack.run(second[0], "-o", "same", *second[1:], status=1).stderr
    first.communicate("\n")
    assert first.returncode == 0 and sorted(os.listdir(tmp_path)) == ["in.folded", "same"]
    assert "unfinished" not in lbrstack.run("report", "same").stderr


def test_of_runs_that_start_together_one_gets_the_file(lbrstack, tmp_path):
    runs = [lbrstack.start("record", *UNTIL_TOLD, stdin=subprocess.PIPE) for _ in range(4)]
    wait_until(lambda: sum(one.poll() is None for one in runs) <= 1)
    for one in runs:
        one.communicate("\n")
    assert sorted(one.returncode for one in runs) == [0, 1, 1, 1] and os.listdir(tmp_path) == ["lbrstack.data"]


def test_a_killed_run_does_not_block_the_next(lbrstack, tmp_path):
    killed = lbrstack.start("report", "-o", "out", "-", stdin=subprocess.PIPE)
    wait_until(lambda: os.listdir(tmp_path))
    killed.kill()
    killed.wait()
    lbrstack.record("--", "true", output="out")
    assert os.listdir(tmp_path) == ["out"]
