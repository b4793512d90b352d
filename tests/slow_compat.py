"""`make check-compat`: whatever worked with the released version works with this one."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, TESTS
from harness.cache import cached_folder
from harness.product import BINARY
from harness.server import Server

RELEASE = "a9fe33a"
KEPT = TESTS / "recordings" / "0.1.0"
COMMANDS = ["record", "report", "diff", "compare", "trace", "top", "serve", "doctor", "bench"]

# Each mode, and the arguments that record it.
MODES = {
    "clock": "-e cpu-clock -F 99 --unwind fp,cfi -- ./tricky signal 1",
    "events": "-e cycles:u,instructions:u -c 1000003 -- ./tricky tail 1",
    "lbr": "-c 200003 --unwind lbr,stitch -- ./bare recurse 60",
    "marks": "-c 1000003 --unwind fp,cfi -- ./tricky generated 0",
    "compare": "--compare -c 1000003 -- ./tricky recurse 3",
    "off-cpu": "--off-cpu --waker-stacks -- ./sleepy contend 50",
    "wall": "--wall -F 49 -- ./sleepy naps",
    "probes": "--probe uprobe:./sleepy:probed --probe usdt:./sleepy:sleepy:marker --probe syscall:getppid"
    " --probe tracepoint:sched:sched_process_fork -- ./sleepy calls 5",
    "series": "--rotate 500ms -c 1000003 -- ./sleepy naps",
}

VIEWS = [
    "", "--lines", "--no-inline", "--full-names", "--user", "--kernel", "--states", "--weight period",
    "--group-by host,process,thread", "--only-event all", "--function main", "--process sleepy", "--thread first",
    "--only-cpu 0", "--time 0.1-", "--state blocked",
]  # fmt: skip

# What to give each option that takes a value.
VALUES = {
    "buffer": "64", "cgroup": "/", "comm": "x", "cpu": "0-1", "debug-dir": "/", "duration": "2", "event": "cpu-clock",
    "format": "json", "frequency": "199", "function": "main", "group-by": "host,cgroup,process,thread", "host": "x",
    "interval": "1s", "keep": "2", "limit": "5", "listen": "127.0.0.1:0", "load": "shallow,medium,deep",
    "method": "no-stack,fp,lbr,cfi,merged", "min-percent": "1.5", "min-sleep": "1ms", "only-cpu": "0",
    "only-event": "all", "output": "out", "period": "1000", "pid": "1", "probe": "syscall:write", "process": "x*",
    "rotate": "1m", "rounds": "3", "run-time": "100ms", "sort": "total", "state": "running,blocked,preempted",
    "sysroot": "/", "thread": "x", "time": "1.5-3", "tls-cert": "cert", "tls-key": "key", "token-file": "token",
    "unwind": "lbr,fp,cfi,stitch", "weight": "period", "window": "30s",
}  # fmt: skip


@pytest.fixture(scope="session")
def release():
    """The released source tree, built."""

    def build(folder):
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-xC", folder], input=archive, check=True)
        subprocess.run(["make", "-sC", folder, f"-j{os.cpu_count()}", "BUILD=build"], check=True)

    return cached_folder("release", [RELEASE], build)


@pytest.fixture
def both(release, tmp_path):
    """Runs the released program, and then this one."""

    def run(*arguments):
        options = {"cwd": tmp_path, "capture_output": True, "stdin": subprocess.DEVNULL, "timeout": 120}
        return [subprocess.run([program, *arguments], **options) for program in (release / "build/lbrstack", BINARY)]

    return run


@pytest.fixture(scope="session")
def fresh(release, new_vm, compile_program):
    """A folder with a new recording of each mode by the release. The kept ones were made so too."""
    vm = new_vm()
    vm.add(release / "build/lbrstack")
    # Static programs leave nothing for a report to look up on the machine that it runs on.
    flags = ["-static", f"-ffile-prefix-map={ROOT}=/src"]
    vm.add(compile_program("sleepy.c", *flags))
    vm.add(compile_program("tricky.c", *flags))
    vm.add(compile_program("tricky.c", *flags, "-g0", "-fno-asynchronous-unwind-tables"), "bare")
    runs = "".join(f"lbrstack record -o {mode}.data {arguments}\n" for mode, arguments in MODES.items())
    vm.run(
        f"cp sleepy tricky bare /tmp; cd /tmp; export SPINS=4000000\n{runs}"
        'cat series.data.* >series.data; cp *.data "$OLDPWD"',
        timeout=1800,
    )
    return vm.folder


@pytest.fixture(params=["kept", "fresh"])
def recordings(request):
    return KEPT if request.param == "kept" else request.getfixturevalue("fresh")


@pytest.mark.parametrize("mode", MODES)
def test_recordings_give_the_same_folded_text(both, recordings, mode):
    for view in VIEWS:
        old, new = both("report", "--format", "folded", recordings / f"{mode}.data", *view.split())
        assert (new.returncode, new.stdout) == (old.returncode, old.stdout), view
        assert old.stdout or view


def fields(value, path=""):
    """The path and type of each value in a JSON document."""
    if isinstance(value, dict):
        return {field for key, inner in value.items() for field in fields(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for inner in value for field in fields(inner, f"{path}[]")}
    return {(path, "number" if type(value) in (int, float) else type(value).__name__)}


@pytest.mark.parametrize(
    "words", [*(f"report {mode}" for mode in MODES), "diff lbr compare", "compare compare", "doctor"]
)
def test_json_keeps_its_fields(both, words):
    command, *modes = words.split()
    results = both(command, "--format", "json", *(KEPT / f"{mode}.data" for mode in modes))
    old, new = (json.loads(result.stdout) for result in results)
    assert fields(old) <= fields(new)
    assert all(new[key] == old[key] for key in ("samples", "weight", "complete", "lost") if key in old)


@pytest.mark.parametrize("name", ["text", "tree", "svg", "html", "pprof", "firefox"])
def test_each_format_is_still_written(both, name):
    for mode in MODES:
        old, new = both("report", "--format", name, KEPT / f"{mode}.data")
        assert (old.returncode, new.returncode) == (0, 0) and new.stdout, mode


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_still_taken(both, command):
    """--usage ends the program once the options before it have been read."""
    options = re.findall(r"^  (?:(-\w), |    )--([\w-]+)(=?)", both(command, "--help")[0].stdout.decode(), re.MULTILINE)
    assert len(options) >= 3
    for letter, name, takes_value in options:
        for spelling in filter(None, [letter, f"--{name}"]):
            old, new = both(command, spelling, *([VALUES[name]] if takes_value else []), "--usage")
            assert (old.returncode, new.returncode) == (0, 0), (spelling, old.stderr, new.stderr)


@pytest.mark.bpf
def test_every_route_still_answers(lbrstack, maze):
    command = [maze("fp").program, 10**9, 200000]
    server = Server(lbrstack.start("serve", "--listen", "127.0.0.1:0", "--", *command, stdout=subprocess.DEVNULL))
    try:
        for route in "/", "/healthz", "/metrics", "/debug/pprof/profile?seconds=1":
            assert server.get(route).status == 200, route
    finally:
        server.process.terminate()
        server.process.wait()


def build_client(release, source, folder):
    """Built with the released header and library, as a user's program was."""
    program = shutil.copy(release / source, folder / "client.c").with_suffix("")
    flags = ["-D_GNU_SOURCE", f"-I{release}/include", f"-L{release}/build", "-llbrstack"]
    subprocess.run(["gcc", "-o", program, f"{program}.c", *flags], check=True)
    return program


def run_with(libraries, *command):
    return subprocess.check_output([*map(str, command)], env={**os.environ, "LD_LIBRARY_PATH": libraries}, text=True)


@pytest.mark.bpf
def test_the_released_example_profiles_with_this_library(release, maze, tmp_path):
    built = maze("libc")
    output = run_with(BUILD, build_client(release, "examples/print_stacks.c", tmp_path), built.program, 4, 8000000)
    stacks = [re.findall(r"^\t(\S+)", sample, re.MULTILINE) for sample in output.split("\n\n")]
    score = built.score("".join(";".join(["maze", *reversed(stack)]) + " 1\n" for stack in stacks))
    assert score.exact >= 99 and score.wrong == 0 and score.judged >= 30


def test_a_released_client_reads_the_same_samples_with_this_library(release, tmp_path):
    client = build_client(release, "tests/programs/api_client.c", tmp_path)
    for mode in MODES:
        old, new = (run_with(folder, client, "files", KEPT / f"{mode}.data") for folder in (release / "build", BUILD))
        assert new == old and "\nframe\t" in old, mode
