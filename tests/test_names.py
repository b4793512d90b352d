"""Recorded frames have the right names, wherever their code came from and whatever became of it."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from harness import naming
from harness.naming import path_by_build_id, run, running
from harness.product import BINARY
from harness.programs import IN_OWN_TMP, PROGRAMS, compile_program

pytestmark = pytest.mark.bpf
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to make namespaces and change users")

HOT_STACK = ["main", "outer", "middle", "inner"]


class Profile:
    """A report as json. Stacks are lists of user frames' names, root first."""

    def __init__(self, lbrstack, *arguments):
        self.report = lbrstack.json(*arguments)
        self.stacks = [
            ([frame for frame in stack["frames"] if not frame.get("kernel")], stack["samples"])
            for stack in self.report["stacks"]
        ]

    def drop_gaps(self):
        for frames, _ in self.stacks:
            frames[:] = [frame for frame in frames if frame["name"] != "[gap]"]

    def count(self, *run_of_names):
        """The samples whose stacks hold these frames, one right after the other."""
        wanted = "\n".join(["", *run_of_names, ""])
        return sum(
            samples
            for frames, samples in self.stacks
            if wanted in "\n".join(["", *(frame["name"] for frame in frames), ""])
        )

    def share(self, *run_of_names):
        assert self.report["samples"] >= 50
        return self.count(*run_of_names) / self.report["samples"]

    def frames(self):
        return [frame for frames, _ in self.stacks for frame in frames]

    def assert_named_and_complete(self, *libraries):
        """Every frame in these libraries has a name, in 99% of the samples."""
        unnamed = sum(
            samples
            for frames, samples in self.stacks
            if any(frame["name"].startswith(f"{library}+0x") for frame in frames for library in libraries)
        )
        samples, complete = self.report["samples"], self.report["complete"]
        print(f"{samples} samples, {complete} complete, {unnamed} with an unnamed frame")
        assert samples >= 200 and unnamed <= 0.01 * samples
        assert complete >= 0.99 * samples, self.report["truncations"]


@pytest.fixture
def profile(lbrstack):
    def record_and_report(*arguments, **options):
        lbrstack.record(*arguments, **options)
        return Profile(lbrstack)

    return record_and_report


@pytest.fixture
def program(tmp_path):
    """A copy of inlined.c's program that a test may change."""
    return Path(shutil.copy(compile_program("inlined.c"), tmp_path))


def line_of(source, comment):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


def plugin(name, *flags):
    return compile_program("named_plugin.c", "-shared", "-fPIC", f"-Dspin={name}", *flags)


def test_inlines_and_lines_are_chosen_at_report_time(lbrstack, profile, program):
    assert profile("--", program).share(*HOT_STACK) > 0.8
    plain = Profile(lbrstack, "--no-inline")
    assert plain.share("main", "outer") > 0.8 and not plain.count("middle")
    lines = {(frame["name"].split()[0], frame.get("line")) for frame in Profile(lbrstack, "--lines").frames()}
    comments = {"main": "calls outer", "outer": "calls middle", "middle": "calls inner", "inner": "the hot line"}
    assert {(name, line_of("inlined.c", comment)) for name, comment in comments.items()} <= lines


def test_a_return_address_is_named_for_its_call(lbrstack, profile):
    recorded = profile("--", compile_program("last_calls.c", "-fno-align-functions", "-fno-reorder-functions"))
    assert recorded.count("main", "ends_in_call", "before_inline", "endless") == recorded.count("endless") > 50
    assert not recorded.count("never_runs")
    frames = Profile(lbrstack, "--lines", "--function", "endless").frames()
    for caller, callee in ("main", "ends_in_call"), ("ends_in_call", "before_inline"), ("before_inline", "endless"):
        lines = {frame["line"] for frame in frames if frame["name"].split()[0] == caller}
        assert lines == {line_of("last_calls.c", f"calls {callee}")}


def test_every_linker_gives_the_same_names(profile):
    linkers = ["bfd", "gold", "lld", "mold"]
    libraries = [plugin(f"by_{linker}", f"-fuse-ld={linker}") for linker in linkers]
    recorded = profile("--", compile_program("plugin_host.c", "-fuse-ld=lld"), *libraries)
    for linker in linkers:
        assert recorded.share("main", "run", f"by_{linker}") > 0.15


def test_each_sample_gets_the_plugin_of_its_time(lbrstack, tmp_path):
    libraries = [shutil.copy(plugin(name), tmp_path / f"{name}.so") for name in ("first", "other")]
    places = lbrstack.run("record", "--", compile_program("plugin_host.c"), *libraries).stdout.split()
    assert places[0] == places[1]
    recorded = Profile(lbrstack)
    assert recorded.share("main", "run", "first") > 0.35 and recorded.share("main", "run", "other") > 0.35


def test_programs_that_last_20_ms(profile, program):
    recorded = profile("--", "sh", "-c", f"for i in $(seq 25); do {program} 0.02; done")
    assert recorded.share(*HOT_STACK) > 0.7
    assert recorded.count("_start", "__libc_start_main", "__libc_start_call_main", "main") == recorded.count("main")
    recorded.assert_named_and_complete("inlined", "libc.so.6", "[unknown]")


@as_root
@pytest.mark.parametrize("capabilities", ["+all", "-all,+bpf,+perfmon"])
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_binary_that_went_before_the_attach(lbrstack, program, tmp_path, fate, capabilities):
    limited = ["setpriv", f"--bounding-set={capabilities}"]
    with running(*limited, program, 30) as process:
        while Path(f"/proc/{process.pid}/exe").resolve() != program:
            time.sleep(0.01)
        program.unlink()
        if fate == "replaced":
            shutil.copy(compile_program("inlined.c", "-Douter=impostor"), program)
        run(*limited, BINARY, "record", "-p", process.pid, "-F", 4999, "-d", 0.5, cwd=tmp_path)
    assert Profile(lbrstack).share(*HOT_STACK) > 0.8


def test_a_worker_that_outlives_the_main_thread(profile, tmp_path):
    program = Path(shutil.copy(compile_program("lone_worker.c"), tmp_path))
    with running(program) as process:
        process.stdout.readline()
        program.unlink()
        recorded = profile("-p", process.pid, "-F", 4999, "-d", 0.5)
    assert recorded.share("start_thread", "worker", "spin") > 0.8


def test_plt_stubs_and_the_vdso(profile):
    recorded = profile("-F", 4999, "--", compile_program("tiny_calls.c", "-fno-builtin"))
    assert recorded.count("main", "call_libc", "labs@plt") == recorded.count("labs@plt") > 0
    in_vdso = [frames for frames, _ in recorded.stacks if frames and frames[-1]["library"] == "[vdso]"]
    assert any("call_vdso" in [frame["name"] for frame in frames] for frames in in_vdso)
    assert all("main" in [frame["name"] for frame in frames] for frames in in_vdso)
    assert any("clock_gettime" in frames[-1]["name"] for frames in in_vdso)


@as_root
def test_kernel_functions_and_bpf_programs(lbrstack):
    with running(compile_program("run_bpf.c")) as process:
        process.stdout.readline()
        lbrstack.record("-p", process.pid, "-F", 4999, "-d", 0.5)
    functions = {function["name"]: function for function in lbrstack.json()["functions"]}
    hottest = max(functions.values(), key=lambda function: function["self"])
    assert re.fullmatch("bpf_prog_[0-9a-f]{16}_busy", hottest["name"]) and hottest["library"] == "[bpf]"
    assert functions["__sys_bpf"]["library"] == "[kernel]"


@as_root
def test_debug_files_installed_later_improve_a_recording(lbrstack, program, tmp_path):
    debug_file = path_by_build_id(tmp_path / "debug", program)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)
    (tmp_path / "empty").mkdir()
    hiding = ["unshare", "-m", "sh", "-c", 'mount --bind empty /usr/lib/debug && exec "$@"', "-", BINARY]
    run(*hiding, "record", "--", program, cwd=tmp_path)
    program.unlink()

    before = json.loads(run(*hiding, "report", "--format", "json", cwd=tmp_path))
    hottest = [frame["name"] for frame in max(before["stacks"], key=lambda stack: stack["samples"])["frames"]]
    assert re.fullmatch(r"_start __libc_start_main libc.so.6\+0x\w+ main inlined\+0x\w+", " ".join(hottest))
    assert {"inlined", "libc.so.6"} <= {entry["library"] for entry in before["unnamed"]}

    whole = ["__libc_start_main", "__libc_start_call_main", *HOT_STACK]
    assert Profile(lbrstack, "--debug-dir", "debug").share(*whole) > 0.8
    (tmp_path / "root/usr/lib").mkdir(parents=True)
    (tmp_path / "debug").rename(tmp_path / "root/usr/lib/debug")
    assert Profile(lbrstack, "--sysroot", "root").share(*whole) > 0.8


def test_a_recording_needs_no_binary(lbrstack, program):
    lbrstack.record("--", program)
    expected = lbrstack.folded("--lines")
    shutil.copy(compile_program("inlined.c", "-Douter=impostor"), program)
    assert "inner" in expected and lbrstack.folded("--lines") == expected


def test_a_recording_keeps_the_lines_of_a_binary_that_lacks_its_dwo_file(lbrstack, tmp_path):
    run("gcc", "-O2", "-g", "-gsplit-dwarf", PROGRAMS / "inlined.c", "-o", "inlined", cwd=tmp_path)
    next(tmp_path.glob("*.dwo")).unlink()
    lbrstack.record("--", "./inlined")
    (tmp_path / "inlined").unlink()
    lines = {(frame["name"].split()[0], frame.get("line")) for frame in Profile(lbrstack, "--lines").frames()}
    assert {("main", line_of("inlined.c", "calls outer")), ("outer", line_of("inlined.c", "the hot line"))} <= lines


def make_root(folder, program):
    """A root with the program, as /bin/true, and the libraries that it needs."""
    for path in "/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6", "/bin/true":
        (folder / path[1:]).parent.mkdir(parents=True)
        shutil.copy(program if path == "/bin/true" else path, folder / path[1:])
    (folder / "tmp").mkdir()
    return ["unshare", "-pfm", f"--root={folder}", "/bin/true"]


@as_root
def test_a_program_with_its_own_namespaces_root_and_debug_files(profile, program, tmp_path):
    run("objcopy", "--only-keep-debug", program, path_by_build_id(tmp_path / "root/usr/lib/debug", program))
    run("strip", program)
    recorded = profile("--", *make_root(tmp_path / "root", program), 0.6)
    assert recorded.share(*HOT_STACK) > 0.9
    recorded.assert_named_and_complete("true", "libc.so.6", "[unknown]")


@as_root
def test_the_recorder_inside_a_pid_namespace(lbrstack, program, tmp_path):
    run("unshare", "-pf", "--mount-proc", BINARY, "record", "--", program, cwd=tmp_path)
    recorded = Profile(lbrstack)
    assert recorded.share(*HOT_STACK) > 0.8
    assert all(thread["pid"] < 10 for thread in recorded.report["threads"])


def test_cplusplus_that_throws(profile):
    recorded = profile("--", compile_program("throwing.cc", "-gdwarf-5", compiler="g++"), 1)
    assert recorded.share("main", "shop::order", "shop::Stock::operator[]", "__cxa_throw") > 0.1
    recorded.assert_named_and_complete("throwing", "libc.so.6", "[unknown]")


def test_stripped_go(profile):
    recorded = profile("--", naming.compile_go("checksum.go", "-ldflags=-s -w"))
    assert recorded.share("main.work", "main.checksum", "main.mix") > 0.5
    recorded.assert_named_and_complete("checksum", "[unknown]")


@as_root
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(profile, flag):
    recorded = profile("--", *IN_OWN_TMP, "node", flag, "-e", (PROGRAMS / "primes.js").read_text())
    in_script = sum(samples for frames, samples in recorded.stacks if any("countPrimes" in f["name"] for f in frames))
    assert in_script > 0.7 * recorded.report["samples"]
    recorded.assert_named_and_complete("[jit]", "[unknown]")


@pytest.fixture
def toy_jit(tmp_path):
    yield compile_program("toy_jit.c", "-fno-omit-frame-pointer", "-fno-ipa-icf")
    if (tmp_path / "pid").exists():
        Path(f"/tmp/perf-{(tmp_path / 'pid').read_text()}.map").unlink(missing_ok=True)


def assert_named_as_of_their_time(recorded):
    # A recorder that falls behind finds the process gone, and then cannot vouch for the step by rbp.
    recorded.drop_gaps()
    assert recorded.share("run_old", "old") > 0.35 and recorded.share("run_new", "new") > 0.35
    assert not recorded.count("run_old", "new") and not recorded.count("run_new", "old")


@pytest.mark.parametrize("mode", ["map", "jitdump"])
def test_generated_code_is_named_as_of_the_sample(profile, toy_jit, mode):
    assert_named_as_of_their_time(profile("--", toy_jit, mode))


@as_root
@pytest.mark.parametrize("mode", ["map", "jitdump"])
def test_generated_code_in_a_container(profile, toy_jit, tmp_path, mode):
    assert_named_as_of_their_time(profile("--", *make_root(tmp_path / "root", toy_jit), mode))


def test_in_a_map_written_at_exit_the_later_line_wins(profile, toy_jit):
    recorded = profile("--", toy_jit, "late-map")
    recorded.drop_gaps()
    assert recorded.share("run_new", "new") > 0.35 and recorded.share("new") > 0.8 and not recorded.count("old")


LINE = "10000000 10 good"
PERF_MAPS = {
    "crlf": (f"printf '{LINE}\\r\\n' >$MAP", True, None),
    "cut": (f"printf '{LINE}' >$MAP", False, "cut short"),
    "garbled": (f"printf 'junk\\n\\0\\377\\n{LINE}\\n' >$MAP", True, "has lines"),
    "huge": (f"truncate -s 100G $MAP; printf '\\n{LINE}\\n' >>$MAP", True, "too large"),
    "fifo": ("mkfifo $MAP", False, "not a regular file"),
    "stranger's": (f"echo {LINE} >$MAP; chown nobody $MAP", False, "belongs to neither"),
    "stale": (f"echo {LINE} >$MAP; touch -d yesterday $MAP", False, "left over"),
}


@as_root
@pytest.mark.parametrize("kind", PERF_MAPS)
def test_a_bad_perf_map_costs_only_its_names(lbrstack, toy_jit, kind):
    setup, is_named, complaint = PERF_MAPS[kind]
    result = lbrstack.run("record", "--", "sh", "-c", f"MAP=/tmp/perf-$$.map; {setup}; exec {toy_jit} none")
    warnings = [line for line in result.stderr.splitlines() if "/tmp/perf-" in line]
    assert [complaint in warning for warning in warnings] == ([True] if complaint else [])
    recorded = Profile(lbrstack)
    assert recorded.share("main", "run_old") > 0.35
    assert recorded.share("good") > 0.8 if is_named else not recorded.count("good")


def test_a_line_that_is_still_being_written_is_no_fault(lbrstack, toy_jit):
    with running("sh", "-c", f"cd {lbrstack.folder}; printf 1000 >/tmp/perf-$$.map; echo; exec {toy_jit} endless") as jit:
        jit.stdout.readline()
        result = lbrstack.run("record", "-p", jit.pid, "-F", 4999, "-d", 0.3)
    assert "/tmp/perf-" not in result.stderr and ";[jit]+0x100000" in lbrstack.folded()


@as_root
def test_a_perf_map_cannot_link_out_of_its_container(lbrstack, toy_jit, tmp_path):
    command = make_root(tmp_path / "root", toy_jit)
    (tmp_path / "outside").write_text(f"{LINE}\n")
    (tmp_path / "root/tmp/perf-1.map").symlink_to(tmp_path / "outside")
    result = lbrstack.run("record", "--", *command, "none")
    assert result.stderr.count("/tmp/perf-1.map") == 1
    recorded = Profile(lbrstack)
    assert recorded.share("main", "run_old") > 0.35 and not recorded.count("good")


@as_root
def test_a_perf_map_of_the_process_s_own_user_is_read(profile, toy_jit, tmp_path):
    *unshare, program = make_root(tmp_path / "root", toy_jit)
    for folder in tmp_path / "root", tmp_path / "root/tmp":
        folder.chmod(0o777)
    assert_named_as_of_their_time(profile("--", *unshare, "--setuid=65534", program, "map"))
