"""record: targets, events, signals and bad input."""

import json
import os
import pty
import resource
import shutil
import signal
import subprocess

import pytest

from harness.product import BINARY, parse_folded
from harness.stacks import wait_for_recording, wait_until

pytestmark = pytest.mark.bpf


def has_lbr(lbrstack):
    return json.loads(lbrstack.run("doctor", "--format", "json").stdout)["checks"]["lbr"]["ok"]


def test_it_says_what_it_fell_back_to_and_ends_with_a_summary(lbrstack, compile_program):
    lines = lbrstack.run("record", "--", compile_program("work_for.c"), 100, 0).stderr.splitlines()
    event = lbrstack.json()["events"][0]["name"]
    assert sum("no LBR" in line and f"falling back to {event}" in line for line in lines) == (not has_lbr(lbrstack))
    assert all(word in lines[-1] for word in ("samples", "% complete", "sources: ", "0 lost"))


def test_a_source_that_was_asked_for_must_be_had(lbrstack):
    result = lbrstack.run("record", "--unwind", "lbr,fp", "--", "touch", "ran", status=None)
    assert (result.returncode, "no LBR" in result.stderr) == ((0, False) if has_lbr(lbrstack) else (1, True))
    assert (lbrstack.folder / "ran").exists() == (result.returncode == 0)


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137), ("true", 0)])
def test_the_commands_status_is_passed_on(lbrstack, script, status):
    lbrstack.run("record", "--", "sh", "-c", script, status=status)


def test_each_sample_keeps_its_event_and_period(lbrstack, compile_program):
    lbrstack.record("-g", "-e", "cpu-clock,task-clock:u", "-c", 500000, "--", compile_program("work_for.c"), 200, 0)
    events = lbrstack.json()["events"]
    assert [event["name"] for event in events] == ["cpu-clock", "task-clock:u"]
    assert all(event["samples"] > 200 and event["period"] == 500000 * event["samples"] for event in events)


def test_attaching_samples_present_and_later_threads_once_each(lbrstack, compile_program, tmp_path):
    with subprocess.Popen([compile_program("sleepy.c"), "work-when-told"], stdin=subprocess.PIPE) as target:
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 2)
        recorder = lbrstack.start("record", "-e", "task-clock", "-p", target.pid)
        wait_for_recording(tmp_path / "lbrstack.data")
        target.communicate(b"\n")
    assert recorder.wait(60) == 0
    report = lbrstack.json()
    samples = {thread["comm"]: thread["weight"] for thread in report["threads"]}
    assert 200 < samples["present"] < 400 and 200 < samples["later"] < 400
    assert report["complete"] >= 0.99 * report["samples"]


def test_a_duration_ends_the_run_and_leaves_the_target_running(lbrstack, compile_program):
    with subprocess.Popen([compile_program("work_for.c"), "60000", "0"]) as target:
        lbrstack.record("-p", target.pid, "-d", "0.3")
        assert target.poll() is None
        target.kill()
    assert 0 < lbrstack.json()["samples"] <= 320


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_whole_recording(lbrstack, compile_program, tmp_path, number):
    recorder = lbrstack.start("record", "--", compile_program("work_for.c"), 60000, 0, start_new_session=True)
    wait_for_recording(tmp_path / "lbrstack.data")
    wait_until(lambda: lbrstack.json()["samples"])
    os.killpg(recorder.pid, number)
    summary = recorder.communicate()[1].splitlines()[-1]
    assert lbrstack.run("report").stderr.splitlines() == [summary]


def test_equal_stacks_merge_across_processes_and_addresses(lbrstack, maze):
    program = maze("libc").program
    lbrstack.record("--", "sh", "-c", f"{program} 2 8000000; {program} 2 8000000")
    lines = [frames for frames, _ in parse_folded(lbrstack.folded()) if frames[-1].startswith("mz_leaf")]
    assert len(lines) == len({frames[-1] for frames in lines}) == 12


def test_short_programs_get_their_share(lbrstack, compile_program):
    programs = {"true": "/bin/true", "ls": "/bin/ls", "date": "/bin/date"}
    output = lbrstack.run("record", "--no-debug-info", "--", compile_program("time_children.c"), 700, *programs.values()).stdout
    times = dict(zip(programs, map(int, output.split())))
    samples = {name: sum(w for frames, w in parse_folded(lbrstack.folded()) if frames[0] == name) for name in programs}
    for name in programs:
        ratio = samples[name] / sum(samples.values()) / (times[name] / sum(times.values()))
        print(name, samples[name], times[name], ratio)
        assert 0.75 <= ratio <= 1.25


def test_a_period_of_one_misses_nothing_of_short_programs(lbrstack):
    lbrstack.record("--buffer", 65536, "-e", "page-faults:u", "-c", 1, "--", "sh", "-c", "for i in $(seq 100); do /bin/true; done")
    faults = sorted(thread["weight"] for thread in lbrstack.json()["threads"] if thread["comm"] == "true")
    assert len(faults) == 100 and faults[0] >= 0.8 * faults[50]


def test_a_storm_of_forks_and_execs_with_reused_pids_keeps_names_apart(lbrstack, maze):
    programs = [maze(kind).program for kind in ("fp", "libc")]
    script = "".join(f"echo 100 >/proc/sys/kernel/ns_last_pid; {program} 1 1000000; /bin/true; " for program in programs)
    inner = [BINARY, "record", "-F", "5000", "--", "sh", "-c", f"for i in $(seq 25); do {script} done"]
    subprocess.run(["unshare", "-pf", "--mount-proc", *inner], cwd=lbrstack.folder, check=True)
    true_paths = {line for kind in ("fp", "libc") for line in (maze(kind).folder / "paths").read_text().split()}
    seen = [frames for frames, _ in parse_folded(lbrstack.folded()) if frames[-1].startswith("mz_leaf")]
    assert {";".join(frames[frames.index("main") :]) for frames in seen} == true_paths
    assert {thread["pid"] for thread in lbrstack.json()["threads"] if thread["comm"] == "maze"} == {101}


def test_the_least_capabilities_do(lbrstack, maze):
    drop = ["setpriv", "--bounding-set=-all,+bpf,+perfmon", "--inh-caps=-all"]
    subprocess.run([*drop, BINARY, "record", "--", maze("libc").program, "3", "8000000"], cwd=lbrstack.folder, check=True)
    report = lbrstack.json()
    assert maze("libc").score(lbrstack.folded()).exact >= 99 and report["copied"] < 0.05 * report["samples"]


WITHOUT_BPF = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", BINARY]
needs_own_events = pytest.mark.skipif(
    int(open("/proc/sys/kernel/perf_event_paranoid").read()) > 2, reason="perf_event_paranoid forbids events without privilege"
)


@needs_own_events
def test_without_bpf_stacks_are_copied(lbrstack, maze):
    result = subprocess.run([*WITHOUT_BPF, "record", "--", maze("libc").program, "3", "8000000"], cwd=lbrstack.folder, capture_output=True, text=True)
    assert result.returncode == 0 and sum("CAP_BPF" in line for line in result.stderr.splitlines()) == 1
    assert maze("libc").score(lbrstack.folded()).exact >= 99


@needs_own_events
def test_without_bpf_losses_at_the_very_end_are_counted(lbrstack, compile_program, tmp_path):
    script = f"kill -STOP $PPID; {compile_program('work_for.c')} 600 0; kill -CONT $PPID"
    subprocess.run([*WITHOUT_BPF, "record", "--buffer", "256", "--", "sh", "-c", script], cwd=tmp_path, check=True)
    report = lbrstack.json()
    assert report["lost"] > 0 and report["samples"] + report["lost"] > 450


def test_ctrl_c_leaves_the_command_time_to_clean_up(lbrstack, tmp_path):
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(tmp_path)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(BINARY, [BINARY, "record", "--", "sh", "-c", "trap 'sleep 0.6; exit 3' INT; touch ready; while :; do sleep 0.05; done"])
    wait_until((tmp_path / "ready").exists)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 3
    os.close(terminal)


def test_a_setuid_program_is_not_missed_in_silence(lbrstack, compile_program, tmp_path):
    program = shutil.copy(compile_program("work_for.c"), tmp_path)
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    assert "setuid" in lbrstack.run("record", "--", program, 1500, 0).stderr
    assert lbrstack.json()["samples"] > 100


@pytest.mark.parametrize("option", ["--off-cpu", "--probe=syscall:write"])
def test_without_bpf_an_option_that_needs_it_says_so(tmp_path, option):
    result = subprocess.run([*WITHOUT_BPF, "record", option, "--", "touch", "ran"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and not (tmp_path / "ran").exists()
    assert f"{option.split('=')[0]} needs BPF" in result.stderr and "CAP_BPF" in result.stderr


@pytest.mark.parametrize("options, user", [([], "65534 nobody"), (["--keep-root"], "0 root")])
def test_under_sudo_the_command_runs_as_the_invoking_user(lbrstack, options, user):
    sudo = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534", "USER": "root"}
    assert lbrstack.run("record", "-o", "/dev/null", *options, "--", "sh", "-c", "echo $(id -u) $USER", env=sudo).stdout == f"{user}\n"


@pytest.mark.parametrize("limit", range(8, 44, 5))
def test_too_few_descriptors_is_one_clear_line(lbrstack, limit):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))

    result = lbrstack.run("record", "--no-debug-info", "--", "touch", "ran", preexec_fn=lower_limit, status=None)
    assert (lbrstack.folder / "ran").exists() == (result.returncode == 0), result.stderr
    if result.returncode:
        assert result.returncode == 1 and "ulimit -n" in result.stderr and len(result.stderr.splitlines()) == 1


def test_a_killed_recorder_leaves_the_target_running_and_nothing_loaded(lbrstack, compile_program, tmp_path):
    with subprocess.Popen([compile_program("work_for.c"), "60000", "0"]) as target:
        recorder = lbrstack.start("record", "--wall", "-p", target.pid)
        wait_for_recording(tmp_path / "lbrstack.data")
        infos = subprocess.run(f"cat /proc/{recorder.pid}/fdinfo/*", shell=True, capture_output=True, text=True).stdout
        programs = {line.split()[1] for line in infos.splitlines() if line.startswith("prog_id")}
        recorder.kill()
        recorder.wait()
        assert programs and open(f"/proc/{target.pid}/stat").read().split()[2] == "R"
        target.kill()
    wait_until(lambda: all(subprocess.run(["bpftool", "prog", "show", "id", id], capture_output=True).returncode for id in programs))


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("-e cpu-clok -- touch ran", 2, "did you mean cpu-clock"),
        ("-e cycles:pp -- touch ran", 2, "precise"),
        ("-e cpu-clock,sched:sched_switch -- touch ran", 2, "--probe tracepoint:"),
        ("--call-graph dwarf -- touch ran", 2, "--unwind"),
        ("--probe uprobe:libc:0x12g -- touch ran", 2, "is no address"),
        ("-p 4194303", 1, "no process 4194303"),
        ("-p nvim", 2, "--comm takes a name"),
        ("-- no-such-program", 1, "cannot run no-such-program"),
        ("-- /etc/passwd", 1, "Permission denied"),
        ("-o missing/x -- touch ran", 1, "missing"),
        ("-F 99999999 -- touch ran", 1, "perf_event_max_sample_rate"),
        ("-F 0 -- touch ran", 2, "whole number"),
        ("-F 99 -c 5 -- touch ran", 2, "exclude each other"),
        ("--off-cpu --wall -- touch ran", 2, "exclude each other"),
        ("--off-cpu --probe syscall:read -- touch ran", 2, "exclude each other"),
        ("--min-sleep 5 -- touch ran", 2, "--off-cpu"),
        ("--sample-sleeps 1ms -- touch ran", 2, "--off-cpu"),
        ("--off-cpu --sample-sleeps 2s -- touch ran", 2, "up to 1s"),
        ("--unwind dwarf -- touch ran", 2, "lbr,fp,cfi,stitch"),
        ("-p 1 -- touch ran", 2, "one target"),
        ("-d soon -- touch ran", 2, "-d takes"),
        ("--cgroup no/such", 1, "no cgroup"),
        ("-C 3-1", 2, "list of CPUs"),
        ("-C 9999", 1, "not online"),
        ("", 2, "no target"),
        ("--probe syscall:wirte -- touch ran", 1, "did you mean write"),
        ("--probe tracepoint:sched:sched_swich -- touch ran", 1, "did you mean sched_switch"),
        ("--probe uprobe:libc:maloc -- touch ran", 1, "did you mean malloc"),
        ("--probe uprobe:no-such:f -- touch ran", 1, "cannot find the binary"),
        ("--probe usdt:libc:a:b -- touch ran", 1, "no USDT marker"),
        ("--probe fprobe:f -- touch ran", 2, "is no probe"),
    ],
)
def test_bad_input_gets_one_line_and_runs_nothing(lbrstack, arguments, status, words):
    (line,) = lbrstack.run("record", *arguments.split(), status=status).stderr.splitlines()
    assert words in line and not list(lbrstack.folder.iterdir())


def test_doctor_tells_what_this_user_can_do(lbrstack):
    diagnosis = json.loads(lbrstack.run("doctor", "--format", "json").stdout)
    assert diagnosis["bpf"] and diagnosis["can_record"] and diagnosis["checks"]["off-cpu"]["ok"]
    denied = subprocess.run([*WITHOUT_BPF, "doctor"], capture_output=True, text=True, check=True).stdout
    assert any(line.split()[:2] == ["NO", "bpf"] and "CAP_BPF" in line for line in denied.splitlines())
