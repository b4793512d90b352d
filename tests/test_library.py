"""liblbrstack, through its public header."""

import collections
import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT
from harness.product import parse_folded
from harness.programs import PROGRAMS

HEADER = ROOT / "include/lbrstack/lbrstack.h"
KERNEL, TRUNCATED, RUNTIME = 1 << 5, 1 << 7, 1 << 9

Frame = collections.namedtuple("Frame", "function source is_inlined file line reason")
Sample = collections.namedtuple("Sample", "comm period count is_off_cpu is_complete frames")


@pytest.fixture(scope="module")
def client(compile_program):
    flags = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-llbrstack"]
    program = compile_program("api_client.c", *flags)
    return lambda *words: subprocess.run([program, *map(str, words)], capture_output=True, text=True, timeout=60)


def parse(result):
    """The samples, and the totals: samples, complete stacks, and the command's status."""
    assert result.returncode == 0, result.stdout[-1000:] + result.stderr
    samples = []
    *rows, totals = (line.split("\t") for line in result.stdout.splitlines())
    for kind, name, *fields in rows:
        if kind == "sample":
            samples.append(Sample(name, *map(int, fields), []))
        else:
            samples[-1].frames.append(Frame(name, int(fields[0]), fields[1] == "1", *fields[2:]))
    return samples, tuple(map(int, totals[1:]))


def test_the_header_the_version_script_and_the_library_agree():
    declared = set(re.findall(r"LBRSTACK_API [^(;]*?(lbrstack_\w+)\(", HEADER.read_text()))
    listed = set(re.findall(r"(lbrstack_\w+);", (ROOT / "packaging/liblbrstack.map").read_text()))
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / "liblbrstack.so"], text=True)
    exported = {line.split()[2] for line in symbols.splitlines() if line.split()[1] != "A"}
    assert all("@@LBRSTACK_" in symbol for symbol in exported)
    assert declared == listed == {symbol.partition("@")[0] for symbol in exported} != set()


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "clang -xc -std=c17", "g++ -xc++ -std=c++11"])
def test_the_header_stands_alone(compiler):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    assert subprocess.run([*compiler.split(), *strict, HEADER]).returncode == 0


def test_the_library_has_the_version_of_the_program(client, lbrstack):
    assert f"lbrstack {client('version').stdout}" == lbrstack.run("--version").stdout


@pytest.mark.parametrize(
    "words, message",
    [
        (["newer", "true"], "E2BIG: the options need a newer liblbrstack"),
        (["no-size", "true"], "EINVAL: set the options' `size`"),
        (["two-targets", "true"], "EINVAL: give one target"),
        (["command"], "EINVAL: the command, or the list of pids, is empty"),
        (["files"], "EINVAL: give at least one file"),
        (["files", "/no/such/file"], "ENOENT: .*/no/such/file"),
    ],
)
def test_a_bad_request_gets_an_errno_and_a_message(client, words, message):
    result = client(*words)
    assert result.returncode == 1 and re.search(message, result.stdout)


@pytest.mark.bpf
@pytest.mark.parametrize("scenario", ["command", "older"])
def test_a_command_is_profiled_and_gives_its_status(client, scenario):
    result = client(scenario, "bash", "-c", "for ((i = 0; i < 100000; i++)); do :; done; exit 7")
    samples, totals = parse(result)
    assert totals == (len(samples), sum(sample.is_complete for sample in samples), 7)
    assert sum("main" in (frame.function for frame in sample.frames) for sample in samples) > 20
    assert all(line.startswith("notice: ") for line in result.stderr.splitlines())


@pytest.mark.bpf
def test_python_functions_are_frames(client):
    samples, _ = parse(client("command", "/usr/bin/python3", PROGRAMS / "python" / "cases.py", "spin"))
    stacks = [[frame.function for frame in sample.frames if frame.source == RUNTIME] for sample in samples]
    assert stacks.count(["spin (cases.py)", "<module> (cases.py)"]) > 20


@pytest.mark.bpf
def test_a_recording_gives_the_stacks_that_report_shows(client, lbrstack):
    command = [BUILD / "lbrstack", "bench", "--stopwatch=2000000", "--load=calls"]
    recording = lbrstack.record("--", *command, errors="replace")
    samples, _ = parse(client("files", recording))

    def label(frame):
        return frame.function + "_[k]" * (frame.source == KERNEL)

    stacks = collections.Counter((sample.comm, *map(label, reversed(sample.frames))) for sample in samples)
    assert stacks == {tuple(stack): weight for stack, weight in parse_folded(lbrstack.folded(recording))}
    inlined = {(frame.function, frame.file.rpartition("/")[2]) for s in samples for frame in s.frames if frame.is_inlined}
    assert ("descend", "load_code.c") in inlined


@pytest.mark.bpf
def test_a_recording_gives_its_inlines_from_the_first_sample_on(client, lbrstack, compile_program, tmp_path):
    program = shutil.copy(compile_program("inlined.c"), tmp_path)
    recording = lbrstack.record("--", program, 0.7)
    os.unlink(program)
    samples, _ = parse(client("files", recording))
    stacks = [[frame.function for frame in sample.frames] for sample in samples]
    in_inner = sum(weight for stack, weight in parse_folded(lbrstack.folded()) if "inner" in stack)
    assert sum("inner" in names for names in stacks) == in_inner > 100


def test_a_line_of_folded_text_is_one_sample_with_a_count(client, tmp_path):
    (tmp_path / "folded").write_text("app;main;work 40\napp;main 2\n")
    samples, totals = parse(client("files", tmp_path / "folded"))
    assert [(sample.frames[0].function, sample.count) for sample in samples] == [("work", 40), ("main", 2)]
    assert totals[0] == 42


@pytest.mark.bpf
def test_a_short_stack_says_why(client, lbrstack, maze):
    samples, _ = parse(client("files", lbrstack.record("--unwind=fp", "--", maze("bare").program, 2, 8000000)))
    roots = [sample.frames[-1] for sample in samples if sample.frames[0].function.startswith("mz_leaf")]
    assert roots and all(root[:2] == ("[truncated]", TRUNCATED) and root.reason for root in roots)


@pytest.mark.bpf
def test_a_sleep_is_a_sample_with_its_length(client):
    samples, _ = parse(client("off-cpu", "sleep", 0.3))
    assert sum(sample.period for sample in samples if sample.is_off_cpu) >= 0.29e9


@pytest.mark.bpf
def test_a_quiet_target_times_out_and_can_be_stopped(client):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle:
        _, totals = parse(client("idle", idle.pid))
        assert idle.poll() is None and totals[2] == 0
