"""record --branches on an emulated LBR, and the optimizers that read its profiles."""

import os
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass

import pytest

from harness import ROOT, WIDE
from harness.branches import TOOLS, branch_section_size, counts, largest_gap, read_fdata, read_llvm_text
from harness.product import Lbrstack
from harness.programs import PROGRAMS
from harness.stacks import user_stacks
from harness.vm import HIDE_KERNEL_NAMES, Vm

SOURCE = PROGRAMS / "odds.c"
RECORD = "lbrstack record --no-debug-info --branches -e cycles:u"
PERF = "perf --buildid-dir cache record -q --no-bpf-event -j any,u -e cycles:u"
BUILDS = """
    clang -O2 -g -Wl,--emit-relocs -no-pie -fuse-ld=lld -o fixed app.c
    gcc -O2 -g -Wl,--emit-relocs -fcf-protection -shared -fPIC -DLIBRARY -o libodds.so app.c
    gcc -O2 -DHOST -o host app.c libodds.so -Wl,-rpath,$PWD
"""
# Each program, and the binary that holds its branches.
BINARIES = {"app": "app", "fixed": "fixed", "host": "libodds.so"}
ROUNDS = 100000  # a tenth of those in the docs
TWO_FILES_APART = f"""
    ./app {ROUNDS}; before=(series.*); now=()
    until ((${{#now[@]}} > ${{#before[@]}} + 1)); do sleep 0.3; now=(series.*); done; ./app {ROUNDS}
"""
WITHOUT_BPF = f"""
    sysctl -q kernel.perf_event_paranoid=2
    setpriv --bounding-set -all {RECORD} -c 100003 -o copied.data -- ./app {ROUNDS}
"""
LEAVES = {"often": 60, "sometimes": 30, "seldom": 10}
CALLERS = {"choose": [*LEAVES], "play": ["choose", "usual_target", "rare_target", "repeat"], "main": ["play"]}


@dataclass
class Guest:
    vm: Vm
    lbrstack: Lbrstack
    maze: object
    later_commands: str

    def shell(self, script):
        environment = {**os.environ, "PATH": f"{self.vm.folder}:{os.environ['PATH']}"}
        options = {"cwd": self.vm.folder, "env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = subprocess.run(["bash", "-euc", script], text=True, **options)
        assert result.returncode == 0, result.stdout
        return result.stdout


def commands_of_the_docs():
    section = (ROOT / "docs" / "branches.md").read_text().partition("## Optimizing a program")[2]
    return re.findall(r"^    (\S.*)", section, re.MULTILINE)


@pytest.fixture(
    scope="module",
    params=[("skylake", "6.1"), pytest.param(("sapphirerapids", "6.12"), marks=pytest.mark.wide)],
    ids="-".join,
)
def guest(request, new_vm, maze):
    vm, built = new_vm(), maze("mixed" if WIDE else "libc")
    build, record, *rest = commands_of_the_docs()
    guest = Guest(vm, Lbrstack(vm.folder), built, "\n".join(rest))
    for tool in TOOLS:
        (vm.folder / os.path.basename(tool)).symlink_to(tool)
    vm.add(SOURCE, "app.c")
    vm.add(built.program, "maze")
    guest.shell(build + BUILDS)
    vm.run(
        HIDE_KERNEL_NAMES
        + f"""
        {record}
        for program in fixed host; do {RECORD} -c 10007 -o $program.data -- ./$program {ROUNDS}; done
        for program in app fixed host; do {PERF} -c 10007 -o $program.perf -- ./$program {ROUNDS}; done
        {RECORD} -c 100003 -o short.data -- ./app {ROUNDS}
        {RECORD} -c 100003 -o maze.data -- ./maze 4 200000
        {RECORD} -c 100003 {"-a" if WIDE else ""} --rotate 300ms -o series -- bash -c '{TWO_FILES_APART}'
        lbrstack record --branches -e cpu-clock -- touch ran 2> software.log || echo $? >> software.log
        {WITHOUT_BPF if WIDE else ""}
        """,
        *request.param,
    )
    return guest


def shares(branches, source, kind):
    """Of the branches of one kind from a function, the percentage to each other function."""
    targets = Counter()
    for branch in branches:
        if (branch["from"]["name"], branch.get("kind")) == (source, kind):
            targets[branch["to"]["name"]] += branch["count"]
    return {name: 100 * count / targets.total() for name, count in targets.items()}


@pytest.mark.parametrize("file", ["app.data", "fixed.data", "host.data", "host.perf"])
def test_known_odds_are_reported(guest, file):
    report = guest.lbrstack.json(file)
    branches = report["branches"]
    print(shares(branches, "choose", "call"), shares(branches, "play", "indirect-call"))
    assert shares(branches, "choose", "call") == pytest.approx(LEAVES, abs=3)
    assert shares(branches, "play", "indirect-call") == pytest.approx({"usual_target": 75, "rare_target": 25}, abs=3)
    assert not any(row[end]["name"] == "never" for row in branches + report["blocks"] for end in ("from", "to"))

    # A compiler may test a condition or its opposite.
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    known = {number: float(match[1]) for number, line in lines if (match := re.search(r"odds: ([\d.]+)", line))}
    tests = [row for row in branches if (row["from"]["name"], row.get("kind")) == ("choose", "conditional")]
    assert len(tests) >= 2
    for row in tests:
        odds = known[row["from"]["line"]]
        print(odds, row["taken"])
        assert min(abs(100 * row["taken"] - odds), abs(100 * row["taken"] - (100 - odds))) <= 3, row
    trips = [loop["trips"] for loop in report["loops"] if loop["header"]["name"] == "repeat"]
    assert trips == [pytest.approx(6, abs=0.3)]
    assert not any(loop["header"]["name"] == "choose" for loop in report["loops"])


def test_stacks_are_exact_in_the_same_run(guest):
    def is_exact(frames):
        own = frames[frames.index("main") :] if "main" in frames else [None, None]
        return frames[0] == "_start" and all(callee in CALLERS.get(caller, []) for caller, callee in zip(own, own[1:]))

    stacks = user_stacks(guest.lbrstack, "app.data")
    exact = 100 * sum(weight for frames, weight in stacks if is_exact(frames)) / sum(weight for _, weight in stacks)
    score = guest.maze.score(guest.lbrstack.folded("maze.data"))
    print(exact, score)
    assert exact >= 99 and score.exact >= 99 and score.wrong == 0
    report = guest.lbrstack.json("maze.data")
    assert report["branches"] and not report["sources"]["lbr"]


@pytest.mark.parametrize("program", BINARIES)
def test_optimizers_make_the_same_of_our_profile_and_of_perfs(guest, program):
    binary, folder = BINARIES[program], guest.vm.folder
    log = guest.shell(f"""
        lbrstack report --format bolt --binary {binary} -o ours.bolt {program}.data
        perf2bolt {binary} --pa -p ours.bolt -o ours.fdata
        lbrstack report --format llvm --binary {binary} -o ours.llvm {program}.data
        llvm-profgen --binary={binary} --unsymbolized-profile=ours.llvm --format=text --output=ours.prof
    """)
    assert re.search(r"mismatching disassembled function contents: 0\b", log), log
    assert re.search(r"(?i)out of range traces involving unknown regions: 0\b", log), log
    assert not re.search(r"(?m)^warning: (?!.*more samples)", log), log
    guest.shell(f"""
        perf2bolt {binary} -p {program}.perf -o perfs.fdata
        perf script -f --show-mmap-events -F ip,brstack -i {program}.perf > perfs.script
        llvm-profgen --binary={binary} --perfscript=perfs.script --format=text --output=perfs.prof
    """)
    gaps = [
        largest_gap(read_fdata(folder / "ours.fdata"), read_fdata(folder / "perfs.fdata")),
        largest_gap(read_llvm_text(folder / "ours.prof"), read_llvm_text(folder / "perfs.prof")),
    ]
    print(gaps)
    assert max(gaps) <= 3


def test_the_commands_of_the_docs_give_programs_that_work(guest):
    log = guest.shell(guest.later_commands)
    assert re.search(r"BOLT-INFO: basic block reordering modified layout of [1-9]", log), log
    assert len({guest.shell(f"./{program} 12345") for program in ("app", "app-bolt", "app-fdo")}) == 1
    assert "branch_weights" in guest.shell("clang -O2 -g -fprofile-sample-use=app.prof -S -emit-llvm -o - app.c")
    assert guest.shell("lbrstack report --format bolt app.data 2>/dev/null") == guest.vm.read("app.bolt.txt")


def test_size_follows_the_code_and_not_the_time(guest):
    short, long = (guest.lbrstack.json(file)["samples"] for file in ("short.data", "app.data"))
    sizes = [branch_section_size(guest.vm.folder / file) for file in ("short.data", "app.data")]
    print(short, long, sizes)
    assert long > 8 * short and sizes[1] < 2 * sizes[0]


def test_a_series_merges_and_filters(guest):
    files = sorted(guest.vm.folder.glob("series.*"))
    whole = guest.lbrstack.json("--process", "app", *files)
    parts = [Counter(counts(guest.lbrstack.json("--process", "app", file).get("branches", []))) for file in files]
    assert sum(map(bool, parts)) > 1 and sum(parts, Counter()) == Counter(counts(whole["branches"]))
    assert shares(whole["branches"], "choose", "call").keys() == LEAVES.keys()
    assert max(map(max, counts(guest.lbrstack.json(*files)["branches"]))) < 2**47  # none is the kernel's

    pids = [str(thread["pid"]) for thread in whole["threads"]]
    by_pid = guest.lbrstack.json("--process", ",".join(pids), "--thread", "app", *files)
    assert by_pid["branches"] == whole["branches"]
    # The cgroup of a process that has ended by the time it is looked up is unknown, which sets it apart.
    is_pooled = len({thread["cgroup"] for thread in whole["threads"]}) == 1
    status = 2 if is_pooled else 0
    one = guest.lbrstack.run("report", "--format", "branches", "--process", pids[0], *files, status=status)
    assert ('called "app" are counted together' in one.stderr) == is_pooled


@pytest.mark.wide
def test_branches_need_no_bpf(guest):
    report = guest.lbrstack.json("copied.data")
    assert report["copied"] == report["samples"]
    assert shares(report["branches"], "choose", "call").keys() == LEAVES.keys()


def test_a_software_event_is_refused(guest):
    assert guest.vm.read("software.log").endswith("needs a hardware event, such as cycles, and not cpu-clock\n2\n")
    assert not (guest.vm.folder / "ran").exists()


def test_a_recording_needs_no_binary(guest, lbrstack):
    shutil.move(guest.vm.folder / "fixed", lbrstack.folder)
    try:
        text = lbrstack.run("report", "--format", "branches", guest.vm.folder / "fixed.data").stdout
        assert re.search(r"play +indirect-call\n.*% +-> 0x\w+ usual_target", text), text
        assert lbrstack.run("report", "--format", "bolt", "--binary", "fixed", guest.vm.folder / "fixed.data").stdout
    finally:
        shutil.move(lbrstack.folder / "fixed", guest.vm.folder)
