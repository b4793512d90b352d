"""Branch profiles from perf.data, public and crafted, and bad input. test_lbr_branches.py records them."""

import re
import shutil
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import TESTS
from harness.branches import counts, disassemble, ends
from harness.perf_data import ANY_BRANCH, BRANCH_STACK, BUILD_IDS, PID, PUBLIC_FILES, PerfData, padded, record, words
from harness.product import BINARY
from harness.terminal import Terminal

BASE, KERNEL = 0x550000000000, 0xFFFFFFFF81000000
MISSED, PREDICTED, WRONG_PATH = 1, 2, 1 << 24
CALLS_ONLY = 0x10
PUBLIC_NAMES = ["amd-spec-5.19", "fp-3.8", "haswell-6.8", "hwidx-5.15"]


def for_old_perf(path, copy):
    """Debian 12's perf refuses an attribute of more than 128 bytes. Nothing that it needs lies past them."""
    data = bytearray(path.read_bytes())
    entry_size, start, size = struct.unpack_from("<3Q", data, 16)
    entries = [data[at : at + entry_size] for at in range(start, start + size, entry_size)]
    if entry_size > 144:
        cut = b"".join(entry[:4] + struct.pack("<I", 128) + entry[8:128] + entry[-16:] for entry in entries)
        data[start : start + len(cut)] = cut
        struct.pack_into("<3Q", data, 16, 144, start, len(cut))
    copy.write_bytes(data)
    return copy


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_public_files_count_as_perf_script_does(lbrstack, tmp_path, name):
    path = PUBLIC_FILES / f"branch-{name}.data"
    if not path.exists():
        pytest.skip("no public perf.data files: set LBRSTACK_PERF_DATA")
    script = ["perf", "script", "-f", "-F", "brstack", "-i", for_old_perf(path, tmp_path / "perf.data")]
    entries = re.findall(r"0x(\w+)/0x(\w+)/([MP-])/", subprocess.check_output(script, text=True))
    assert entries

    # perf gives a process's addresses, and lbrstack a file's. They agree within a page, and in the kernel.
    def key(*addresses):
        return tuple(address if address >> 63 else address & 0xFFF for address in addresses)

    expected, found = Counter(), Counter()
    for source, target, flag in entries:
        if (source, target) != ("0", "0"):  # an empty slot
            expected[key(int(source, 16), int(target, 16)), "count"] += 1
            expected[key(int(source, 16), int(target, 16)), "mispredicted"] += flag == "M"
    for branch in lbrstack.json(path)["branches"]:
        for member in "count", "mispredicted":
            found[key(*ends(branch)), member] += branch[member]
    assert found == expected
    assert "Cycles" not in lbrstack.run("report", "--format", "branches", path).stdout


def test_a_kept_recording_gives_the_same_branches(lbrstack):
    path = TESTS / "recordings" / "v1-branches.data"
    report = lbrstack.json(path, "--function", "choose")
    lines = ["{from[address]} {to[address]} {kind} {count}".format_map(row) for row in report["branches"]]
    assert lines == path.with_suffix(".branches").read_text().splitlines()


@dataclass
class Odds:
    """Some real branches of odds.c, each as its source and target."""

    program: Path
    call: tuple[int, int]
    back: tuple[int, int]
    leave: tuple[int, int]


@pytest.fixture
def odds(compile_program, tmp_path):
    program = Path(shutil.copy(compile_program("odds.c"), tmp_path))
    repeat, play = disassemble(program, "repeat"), disassemble(program, "play")
    call, after = next(pair for pair in zip(play, play[1:]) if "<repeat>" in pair[0].operand)
    back, leave = (next(one for one in repeat if one.mnemonic == mnemonic) for mnemonic in ("jne", "ret"))
    return Odds(program, (call.address, call.target), (back.address, back.target), (leave.address, after.address))


def crafted(odds, histories, name="perf.data", path=None, branch_filter=ANY_BRANCH):
    """A history is oldest first, and each entry a source, a target and any flags. Each has a thread of its own."""
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", odds.program], text=True))[1]
    path = str(path or odds.program)
    entry = record(0, bytes(4) + bytes.fromhex(build_id) + bytes([20, 0, 0, 0]) + padded(path), misc=0x8002)
    data = PerfData(BRANCH_STACK, branch_filter=branch_filter, features={BUILD_IDS: entry})
    data.name("odds", is_exec=True)
    data.map(path, BASE + 0x1000, 0x1000, offset=0x1000)
    for number, history in enumerate(histories):
        entries = [
            words(*(end + BASE if 0 < end < KERNEL else end for end in (source, target)), sum(flags))
            for source, target, *flags in reversed(history)
        ]
        data.sample(BASE + odds.back[1], words(len(entries)) + b"".join(entries), tid=PID + number)
    (odds.program.parent / name).write_bytes(data.as_file())
    return name


def cycles(count):
    return count << 4


def one_call(odds):
    """Four trips of the loop, whose first branch back is mispredicted."""
    back = [(*odds.back, MISSED, cycles(9)), (*odds.back, PREDICTED, cycles(2)), (*odds.back, PREDICTED, cycles(4))]
    return [(*odds.call, PREDICTED), *back, (*odds.leave, PREDICTED, cycles(20))]


def test_odds_predictions_cycles_and_trips(lbrstack, odds):
    report = lbrstack.json(crafted(odds, [one_call(odds)] * 10))
    back = report["branches"][0]
    assert (ends(back), back["count"], back["mispredicted"]) == (odds.back, 30, 10)
    assert (back["kind"], back["taken"], back["cycles"]) == ("conditional", 0.75, 5)
    source = back["from"]
    assert (source["name"], source["library"], Path(source["file"]).name) == ("repeat", "odds", "odds.c")
    assert {ends(block): (block["count"], block["cycles"]) for block in report["blocks"]} == {
        (odds.call[1], odds.back[0]): (10, 9),
        (odds.back[1], odds.back[0]): (20, 3),
        (odds.back[1], odds.leave[0]): (10, 20),
    }
    assert [(int(loop["header"]["address"], 16), loop["trips"]) for loop in report["loops"]] == [(odds.back[1], 4)]
    text = lbrstack.run("report", "--format", "branches", "perf.data").stdout
    assert re.search(r"^ +30 +60.0% +75.0% +33.3% +5.0 +conditional +odds 0x\w+ repeat \(odds.c:\d+\) -> ", text, re.M)
    assert re.search(r"^ +40 +10 +4.0 +odds 0x\w+ repeat", text, re.M)


def test_what_the_cpu_does_not_give_is_left_out(lbrstack, odds):
    report = lbrstack.json(crafted(odds, [[odds.call, odds.back, odds.leave]]))
    assert len(report["branches"]) == 3
    assert not any({"mispredicted", "cycles"} & set(row) for row in report["branches"] + report["blocks"])
    assert "trips" not in report["loops"][0]
    assert not re.search("(?i)mispred|  Cycles", lbrstack.run("report", "--format", "branches", "perf.data").stdout)


def test_only_straight_runs_are_counted(lbrstack, odds):
    def blocks(*history, **options):
        return counts(lbrstack.json(crafted(odds, [history], **options))["blocks"])

    body = odds.back[::-1]
    resume = (KERNEL + 8, odds.back[1])
    assert blocks(odds.back, odds.back) == {body: 1}
    assert blocks(odds.back, (*odds.leave, WRONG_PATH), odds.back) == {body: 1}
    assert blocks(odds.back, (0, 0), odds.back) == {}
    assert blocks(odds.back, resume, odds.back) == {}
    assert blocks(odds.back, (odds.back[0], KERNEL), resume, odds.back) == {}
    assert blocks(odds.back, odds.back, branch_filter=CALLS_ONLY) == {}
    # The return between these two is lost.
    assert odds.back[1] < odds.call[0] and blocks(odds.back, odds.call) == {}


def test_entries_that_the_binary_contradicts_are_dropped(lbrstack, odds):
    history = [odds.back, (odds.back[1], odds.back[0]), (odds.call[0], odds.back[1]), (*odds.leave, WRONG_PATH)]
    assert counts(lbrstack.json(crafted(odds, [history]))["branches"]) == {odds.back: 1}


def test_merging_and_filters(lbrstack, odds):
    file = crafted(odds, [one_call(odds), [odds.back]])
    assert counts(lbrstack.json(file, file)["branches"]) == {odds.back: 8, odds.call: 2, odds.leave: 2}
    assert counts(lbrstack.json(file, "--thread", PID + 1)["branches"]) == {odds.back: 1}
    assert counts(lbrstack.json(file, "--function", "play")["branches"]) == {odds.call: 1, odds.leave: 1}
    assert lbrstack.json(file, "--process", "other")["branches"] == []
    refused = lbrstack.run("report", "--format", "branches", "--time", "0.5us-", file, status=2)
    assert "all times and CPUs" in refused.stderr
    assert "branches" not in lbrstack.json(file, "--time", "0.5us-")


def test_a_binary_from_elsewhere_gives_the_same_profile(lbrstack, odds):
    here, there = crafted(odds, [one_call(odds)]), crafted(odds, [one_call(odds)], "there.data", "/missing/app")
    for name in "bolt", "llvm":
        profile = lbrstack.run("report", "--format", name, here).stdout
        assert lbrstack.run("report", "--format", name, "--binary", "odds", there).stdout == profile
    assert f"B {odds.back[0]:x} {odds.back[1]:x} 3 1\n" in lbrstack.run("report", "--format", "bolt", here).stdout
    assert "cannot open /missing/app" in lbrstack.run("report", "--format", "bolt", there, status=1).stderr


def test_bad_reports_are_refused_and_lose_nothing(lbrstack, odds, compile_program, tmp_path):
    def refusal(*arguments, status=1):
        (tmp_path / "out").write_text("kept")
        message = lbrstack.run("report", "-o", "out", "--format", *arguments, status=status).stderr
        assert (tmp_path / "out").read_text() == "kept"
        return message

    file = crafted(odds, [one_call(odds)])
    (tmp_path / "stacks.folded").write_text("a;b 1\n")
    for name in "branches", "bolt", "llvm":
        assert "has no branches" in refusal(name, "stacks.folded")
    assert "never ran" in refusal("bolt", "--binary", "/bin/true", file)
    assert "No such file" in refusal("llvm", "--binary", "missing", file)
    assert "not a file" in refusal("llvm", "--binary", ".", file)
    assert "cannot use stacks.folded" in refusal("bolt", "--binary", "stacks.folded", file)
    assert "is an input" in refusal("bolt", "--binary", "out", file, status=2)
    assert "--binary is for" in refusal("text", "--binary", "odds", file, status=2)
    assert "needs the runs" in refusal("bolt", crafted(odds, [[odds.call]], "calls.data", branch_filter=CALLS_ONLY))
    shutil.copy(compile_program("odds.c", "-O1"), odds.program)
    for choice in [], ["--binary", "odds"]:
        assert "not the build that ran: its build id is" in refusal("bolt", *choice, file)


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--unwind", "lbr,cfi"], "--unwind lbr"),
        (["--off-cpu"], "--off-cpu"),
        (["--wall"], "--wall"),
        (["--probe", "syscall:write"], "--probe"),
    ],
)
def test_bad_captures_are_refused_before_the_command_starts(lbrstack, tmp_path, options, cause):
    result = lbrstack.run("record", "--branches", *options, "--", "touch", "ran", status=2)
    assert "--branches" in result.stderr and cause in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(any(Path("/sys/bus/event_source/devices").glob("cpu*/caps/branches")), reason="this CPU has an LBR")
def test_no_branch_hardware(lbrstack, tmp_path):
    assert "--branches needs" in lbrstack.run("record", "--branches", "--", "touch", "ran", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_top_shows_branches_beside_the_instructions_and_saves_them(lbrstack, odds, tmp_path):
    file = crafted(odds, [one_call(odds)] * 10)
    with Terminal(f"{BINARY} top {file}", tmp_path, width=140) as terminal:
        terminal.expect("repeat")
        terminal.press("a")
        terminal.expect(r"jnz .*; taken 75.0% of 40, 33.3% mispredicted, 5.0 cycles")
        terminal.expect(r"; loop of 4.0 trips")
        terminal.press("s", "C-u", "saved.data", "Enter")
        terminal.expect("(?i)saved 10 samples|wrote 10 samples")
    saved, original = lbrstack.json("saved.data"), lbrstack.json(file)
    assert all(saved[member] == original[member] for member in ("branches", "blocks", "loops"))
