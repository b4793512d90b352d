"""top, in tmux and as plain tables."""

import os
import re
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness.product import BINARY
from harness.terminal import Terminal

FOLDED = "web;main;parse;lex 40\nweb;main;parse 10\nweb;main;render;write_[k] 30\ndb;main;sort 20\n"
TOP = f"{shlex.quote(str(BINARY))} top"
COLOUR = re.compile(r"\x1b\[(\d+;)*(3[0-8]|4[0-8])[;m]")


def top(folder, arguments, before="", **size):
    """Says afterwards how top ended, and whether the terminal's modes are as they were."""
    return Terminal(
        f"trap : INT; ulimit -c 0; modes=$(stty -g); {before} {TOP} {arguments}; status=$?;"
        ' [ "$modes" = "$(stty -g)" ] && echo "restored after $status"',
        folder,
        **size,
    )


def expect_restored(terminal, status):
    terminal.expect(f"^restored after {status}$", without="F10Quit")
    assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}") == "0 1 0\n"


def samples(terminal):
    return int(terminal.expect(r"Samples (\d+)")[1])


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.fixture
def folded(tmp_path):
    (tmp_path / "a.folded").write_text(FOLDED)
    return "a.folded"


@pytest.fixture
def program(compile_program, tmp_path):
    """A relative name: top shows the command, and the checkout's path may hold any word."""
    shutil.copy(compile_program("busy_and_idle.c", "-fomit-frame-pointer", "-pthread"), tmp_path)
    return "./busy_and_idle"


def browse_functions_and_calls(terminal):
    terminal.expect(r"Self▾.*\n.* crunch$")
    terminal.press("F6")
    terminal.expect(r"Total▾")
    terminal.press(">")
    terminal.expect(r"Function▾")
    terminal.press("<", "<", "End")
    terminal.expect(r"^\d.*%", without=r"^\d.*\) crunch")
    # The rows below the first trade places, and the selection goes with them.
    for down, up in (("NPage", "PPage"), ("j", "k"), ("Down", "Up")):
        terminal.press("Home", down)
        terminal.expect(r"^\d.*%", without=r"^\d.*\) crunch")
        terminal.press(*[up] * 5)
        terminal.expect(r"^\d.*\) crunch")
    terminal.press("Enter")
    heavy, light = terminal.expect(r"Callers\n *(\S+)%.* heavy_errand\n *(\S+)%.* light_errand\n Function").groups()
    assert 2 < float(heavy) / float(light) < 4.5
    terminal.press("Up", "Enter")
    terminal.expect(r"Function\n.* light_errand\n")
    terminal.press("BSpace", "F9")
    terminal.expect(r"Lines of crunch\n.*busy_and_idle\.c:\d+ +sink = scramble\(sink\);")
    terminal.press(">")
    terminal.expect(r"Instructions\n(.*\n)+.* imul (.*\n)+.* ret$")
    terminal.press("c")
    terminal.expect("Callees")
    terminal.press("Home", "a")
    terminal.expect(r"Lines of heavy_errand(.*\n)+.* call 0x\w+ <crunch>\n(.*\n)*.* call 0x\w+ <chores::finish>$")


def browse_tree_and_flame(terminal):
    terminal.press("F5")
    terminal.expect(r"▾ main\n.*▾ heavy_errand\n.* crunch\n")
    terminal.press("F3", "heavy", "Enter", "-")
    terminal.expect(r"▸ heavy_errand\n")
    terminal.press("+", "Escape", "*", "*")
    terminal.expect("▸ busy_and_idle", without="main")
    terminal.press("*", "I")
    terminal.expect(r"inverted\n.*\n.*▾ crunch\n.*heavy_errand")
    terminal.press("I", "g")
    terminal.expect(r"By process(.*\n)+.*busy_and_idle-\d+")
    terminal.press("Tab")
    terminal.expect(r"▏heavy_errand +▏light_errand")
    terminal.press("/", "heavy", "Enter", "Right", "Enter")
    terminal.expect(r"^▏light_errand\n▏crunch", without="▏heavy")
    terminal.press("BSpace", "Left", "Escape")
    terminal.expect(r"▏heavy_errand +▏light_errand(.*\n)+.*\) heavy_errand")
    terminal.press("\\", "LIGHT_ERR", "Enter")
    terminal.expect(r"Through LIGHT_ERR", without="▏heavy")
    terminal.press("Escape", "BTab", "t")
    terminal.expect("Self▾", without="Through")


def narrow_down(terminal):
    terminal.press("F4", "_errand", "Enter")
    terminal.expect(r"Function\n.*_errand\n.*_errand\n\n")
    terminal.press("Escape", ">", "/", "_errand", "Enter")
    terminal.expect(r"\) heavy_errand")
    terminal.press("n")
    terminal.expect(r"\) light_errand")
    terminal.press("N", "f")
    terminal.expect("Through heavy_errand", without="light_errand")
    terminal.press("Escape", "Escape", "<", "5")
    terminal.expect(r"▾ busy_and_idle\n.*busy_and_idle\n.*dozer")
    terminal.press("H")
    terminal.expect("▸ busy_and_idle", without="dozer")
    terminal.press("H", "End", "Enter", "Home")
    terminal.expect(r"Thread \d+(.*\n)+.* doze$", without="crunch")
    terminal.press("Escape", "K")
    terminal.expect("Frames user", without=r"\[kernel\]")
    terminal.press("K")
    terminal.expect("Frames kernel", without="crunch")
    terminal.press("K", "i", "Home")
    terminal.expect("scramble")
    terminal.press("e")
    terminal.expect("no other event")
    terminal.press("o")
    terminal.expect("Only --off-cpu and --wall")


@pytest.mark.bpf
def test_every_key_a_resize_and_ctrl_c_on_a_live_program(tmp_path, program, lbrstack):
    with top(tmp_path, f"--interval 200ms -- {program} 900", height=40) as terminal:
        terminal.expect(r"LIVE\n Samples \d{4,} +Lost 0 +Own CPU [\d.]+%", without="hello")
        assert float(terminal.expect(r"Complete\[[| ]*([\d.]+)%\] lbr\[.*fp\[.*cfi\[\|+")[1]) > 95
        browse_functions_and_calls(terminal)
        browse_tree_and_flame(terminal)
        narrow_down(terminal)

        terminal.press("7")
        pid = terminal.expect(r"command +\\x1b\[2Jhello from (\d+)")[1]
        terminal.press("F1")
        terminal.expect("Pause the screen")
        terminal.press("q", "1", "F7")
        terminal.expect(r"PAUSED(.*\n)+.*F7Resume")
        shown = samples(terminal)
        time.sleep(0.6)
        terminal.press("F2", "C-u", "paused.data", "Enter")
        terminal.expect(f"Saved {shown} samples to paused.data")
        assert lbrstack.json("paused.data")["samples"] == shown == samples(terminal)
        assert "heavy_errand;crunch" in lbrstack.folded("paused.data")
        terminal.press("F8")
        terminal.expect("Samples 0 ")
        terminal.press("Space", "w", "C-l")
        terminal.expect(r"LIVE\n Samples [1-9].* of 300")

        for width, height in ((1, 1), (12, 3), (200, 60), (40, 12)):
            terminal.resize(width, height)
            terminal.press("4", "3", "1", "Home")
            time.sleep(0.1)
        terminal.expect(r"\A Samples \d+ +Complete(.*\n){11}F1Help", without="Library")
        terminal.resize(100, 30)
        terminal.press("C-c")
        expect_restored(terminal, 0)
        terminal.expect(r"lbrstack: \d+ samples, [\d.]+% complete")
        assert not is_running(pid)


@pytest.mark.bpf
@pytest.mark.parametrize("mode", ["--wall", "--off-cpu"])
def test_time_off_the_cpu(tmp_path, program, mode):
    with top(tmp_path, f"{mode} --interval 200ms -- {program} 60") as terminal:
        terminal.expect(r"blocked [\d.]+%(.*\n)+.*Total▾ +Time")
        terminal.press("o", "o", "\\", "doze", "Enter")
        terminal.expect(r"Only blocked(.*\n)+.* (9\d|100)\.\d\d% +[\d.]+ m?s .* doze$")
        terminal.press("F10")
        expect_restored(terminal, 0)


@pytest.mark.bpf
def test_the_screen_stays_when_the_command_ends(tmp_path, program):
    with top(tmp_path, f"-e cpu-clock -e task-clock -- {program} 2") as terminal:
        both = int(terminal.expect(r"ENDED, status 3\n Samples (\d+)(.*\n)+.* crunch")[1])
        terminal.press("e")
        assert 0 < int(terminal.expect(rf"Samples (?!{both} )(\d+) ")[1]) < both
        terminal.press("r")
        terminal.expect("only while samples arrive")


@pytest.mark.bpf
def test_a_flood_of_output_neither_blocks_the_command_nor_reaches_the_screen(tmp_path):
    with top(tmp_path, "-- seq 1000000") as terminal:
        terminal.expect("ENDED", without=r"^\d+$")
        terminal.press("7")
        terminal.expect(r"command +999999\n command +1000000\n")


@pytest.mark.bpf
def test_a_command_that_fails_at_once_is_not_called_idle(tmp_path):
    with top(tmp_path, "--probe syscall:sync -- cat missing") as terminal:
        terminal.expect("the command failed. Page 7")
        terminal.press("7")
        terminal.expect("command +cat: missing")


@pytest.mark.bpf
def test_a_recording_of_wall_time_shows_its_states(tmp_path, lbrstack):
    with top(tmp_path, lbrstack.record("--wall", "--", "sleep", 0.2).name) as terminal:
        terminal.expect("FILE")
        terminal.press("I")
        terminal.expect(r"\[blocked\]$")
        terminal.press("s")
        terminal.expect("Save as: selection.data")


def test_a_library_leads_to_its_functions(tmp_path, folded):
    with top(tmp_path, folded) as terminal:
        terminal.expect("lex")
        terminal.press("8")
        terminal.expect(r"70.0+% +100.0+% .* \[unknown\]\n +30.0+% +30.0+% .* \[kernel\]")
        terminal.press("Down", "Enter")
        terminal.expect(r"\[kernel\] +write", without="lex")


def test_suspending_gives_the_shell_its_terminal(tmp_path, folded):
    with Terminal("HISTFILE= bash --norc -i", tmp_path) as terminal:
        terminal.press(f"{TOP} {folded}", "Enter")
        terminal.expect("F10Quit")
        terminal.press("C-z")
        terminal.expect("Stopped", without="F10Quit")
        terminal.press("fg", "Enter")
        terminal.expect(r"FILE(.*\n)+.* lex$")
        terminal.press("Down")
        terminal.expect(r"\(30\) write")


@pytest.mark.bpf
def test_a_command_that_cannot_run_is_reported_on_a_restored_terminal(tmp_path):
    with top(tmp_path, "-- ./missing") as terminal:
        terminal.expect("lbrstack: .*missing")
        expect_restored(terminal, r"[1-9]\d*")


@pytest.mark.bpf
def test_batch_tables_add_up_to_the_run(lbrstack, program):
    result = lbrstack.run("top", "--interval", "500ms", "--limit", 2, "--", program, 3)
    counts = re.findall(r"^\d\d:\d\d:\d\d, [\d.]+ s, (\d+) samples, .* 0 lost.*, own CPU", result.stdout, re.M)
    assert len(counts) >= 3 and "the command ended with status 3" in result.stderr
    assert sum(map(int, counts)) == int(re.search(r"(\d+) samples", result.stderr.splitlines()[-1])[1])
    assert re.search(r"Function\n *[\d.]+% +[\d.]+% +\d+  busy_and_idle +crunch\n.*\n\n", result.stdout)


@pytest.mark.bpf
def test_names_and_counts_survive_a_stream_of_new_stacks(lbrstack, compile_program):
    """They make top renew its catalog several times, with samples in the window."""
    arguments = ["-F", 5000, "--interval", "200ms", "--window", "all", "--limit", 0]
    result = lbrstack.run("top", *arguments, "--", compile_program("many_stacks.c"), 4)
    last = result.stdout.split("\n\n")[-2]
    total = re.search(r"(\d+) samples", result.stderr.splitlines()[-1])[1]
    assert f" {total} samples" in last
    assert float(re.search(r"([\d.]+)% +\d+  many_stacks +main$", last, re.M)[1]) > 95


@pytest.mark.bpf
def test_batch_ends_its_command_when_the_reader_leaves(lbrstack, program):
    process = lbrstack.start("top", "--interval", "100ms", "--", program, 60)
    pid = next(line for line in process.stdout if "hello" in line).split()[-1]
    process.stdout.close()
    assert process.wait(30) == 0
    assert not is_running(pid)


@pytest.mark.parametrize("signal_name, status", [("TERM", 0), ("HUP", 0), ("QUIT", 0), ("SEGV", 139), ("ABRT", 134)])
def test_the_terminal_is_restored_after_a_signal(tmp_path, folded, signal_name, status):
    with top(tmp_path, folded, before="""sh -c 'echo $$ >pid; exec "$@"' - """) as terminal:
        terminal.expect("lex")
        os.kill(int((tmp_path / "pid").read_text()), signal.Signals[f"SIG{signal_name}"])
        expect_restored(terminal, status)


def test_no_color_and_ascii(tmp_path, folded):
    with top(tmp_path, folded) as terminal:
        terminal.expect("■.* lex")
        assert COLOUR.search(terminal.screen(with_colours=True))
    with top(tmp_path, folded, before="NO_COLOR=1 LC_ALL=C") as terminal:
        for page, sign in (("1", "#.* lex"), ("3", "- parse"), ("4", r"\|parse")):
            terminal.press(page)
            terminal.expect(sign)
            screen = terminal.screen(with_colours=True)
            assert screen.isascii() and not COLOUR.search(screen)


def test_standard_input_hostile_names_and_the_mouse(tmp_path):
    (tmp_path / "names").write_bytes(b"app;\x1b]0x\x07<script>\xff\xe6\x97\xa5 3\n")
    with top(tmp_path, "-", before="cat names |") as terminal:
        terminal.expect(re.escape(r"\x1b]0x\x07<script>\xff日"))
        is_modern = terminal.tmux("display", "-p", "#{mouse_sgr_flag}") == "1\n"
        terminal.tmux("send-keys", "-l", "\x1b[<0;35;5M" if is_modern else "\x1b[M C%")
        terminal.expect("▏all")
        terminal.press("q")
        expect_restored(terminal, 0)


def test_saving_keeps_the_focus_and_reports_failure(tmp_path, folded, lbrstack):
    with top(tmp_path, folded) as terminal:
        terminal.expect("lex")
        terminal.press("s", "C-u", "no/such/folder", "Enter")
        terminal.expect("Not saved: .*no/such/folder")
        terminal.press("/", "parse", "Enter", "f", "s", "C-u", "part.data", "Enter")
        terminal.expect("Saved 50 samples")
    assert sorted(lbrstack.folded("part.data").splitlines()) == ["web;main;parse 10", "web;main;parse;lex 40"]


def test_a_dumb_terminal_gets_a_table(tmp_path, folded):
    with top(tmp_path, folded, before="TERM=dumb") as terminal:
        terminal.expect(r"printing plain tables(.*\n)+.* lex\n(.*\n)+restored after 0")


def test_files_add_up_in_one_table(lbrstack, folded):
    lines = lbrstack.run("top", "--process", "web", "--sort", "total", folded, folded).stdout.splitlines()
    assert lines[0].startswith("160 samples")
    assert [line.split()[:3] + line.split()[-1:] for line in lines[2:4]] == [
        ["0.00%", "100.00%", "160", "main"],
        ["12.50%", "62.50%", "100", "parse"],
    ]


def test_a_full_disk_is_an_error(lbrstack, folded):
    with open("/dev/full", "w") as full:
        assert "No space left" in lbrstack.run("top", folded, stdout=full, status=1).stderr


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["missing.data"], 1, "missing.data"),
        (["a.folded", "-p", "1"], 2, "--process"),
        (["a.folded", "--window", "5"], 2, "--time"),
        (["a.folded", "--interval", "1ms"], 2, "100ms"),
        (["a.folded", "--limit", "-1"], 2, "--limit"),
    ],
)
def test_bad_arguments(lbrstack, folded, arguments, status, cause):
    assert cause in lbrstack.run("top", *arguments, status=status).stderr
