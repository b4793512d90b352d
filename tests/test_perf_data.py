"""perf.data files as input: public ones, those of the real perf, and crafted ones."""

import csv
import json
import shutil
import struct
import subprocess

import pytest

from harness import perf_data
from harness.maze import KINDS
from harness.perf_data import KERNEL, USER, USER_DEFERRED, PerfData, branches, chain, perf_record, record, string, words
from harness.product import parse_folded

MANIFEST = perf_data.PUBLIC_FILES / "MANIFEST.tsv"
STACK = chain(USER, 0x1010)


@pytest.mark.skipif(not MANIFEST.exists(), reason="no public perf.data files: set LBRSTACK_PERF_DATA")
def test_public_files_give_all_their_samples(lbrstack):
    rows = list(csv.DictReader(MANIFEST.read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        path = perf_data.PUBLIC_FILES / row["file"]
        report = lbrstack.json(path)
        assert report["samples"] == int(row["samples"]) if row["samples"] != "-" else report["samples"] > 0, path
        assert report["losses"]["unknown-record"] == report["losses"]["unreadable"] == 0, path
        assert bool(report["sources"]["lbr"]) == (row["kind"] == "lbr-callstack"), path
        piped = lbrstack.run("report", "--format", "json", "-", input=path.read_bytes(), text=False)
        assert json.loads(piped.stdout)["stacks"] == report["stacks"], path


@pytest.mark.bpf
@pytest.mark.parametrize(
    "flags, exact_kinds",
    [
        (["-g"], {"fp"}),
        (["--call-graph", "dwarf,65528", "-m", "32M"], {"fp", "libc", "mixed", "longjmp", "signal"}),
        pytest.param(
            ["--call-graph", "dwarf,32768", "-m", "32M", "-z"],
            {"fp", "libc", "longjmp", "signal"},
            marks=pytest.mark.wide,
        ),
    ],
    ids=["fp", "dwarf", "compressed"],
)
def test_mazes_are_never_wrong_and_as_exact_as_with_perf(lbrstack, maze, tmp_path, flags, exact_kinds):
    mazes = {kind: maze(kind) for kind in KINDS}
    for kind, built in mazes.items():
        shutil.copy(built.program, tmp_path / kind)
    perf_record(tmp_path, *flags, "sh", "-c", " && ".join(f"./{kind} 1 6000000" for kind in KINDS))

    scores = perf_data.scores(mazes, lbrstack.folded("perf.data"), tmp_path / "perf.data")
    for kind, (ours, perfs) in scores.items():
        assert ours.judged >= 10 and ours.wrong == 0 and ours.exact_weight >= perfs.exact_weight, kind
        assert ours.exact >= 90 or kind not in exact_kinds, kind


@pytest.mark.bpf
@pytest.mark.parametrize("flags", [[], ["-z"]], ids=["plain", "compressed"])
def test_perf_can_pipe_into_report(lbrstack, maze, tmp_path, flags):
    # In the kernel, a sample may find the stack's page still absent, and then it has no copy.
    arguments = [*flags, "--all-user", "--call-graph", "dwarf", "-m", "16M", "--buildid-mmap", "-o", "-"]
    stream = perf_record(tmp_path, *arguments, maze("libc").program, "2", "4000000", stdout=subprocess.PIPE).stdout
    result = lbrstack.run("report", "--format", "folded", "-", input=stream, text=False)
    assert maze("libc").score(result.stdout.decode()).exact >= 99
    assert b"cut short" not in result.stderr


@pytest.mark.bpf
def test_a_replaced_binary_is_listed_unless_the_build_id_cache_has_it(lbrstack, maze, tmp_path, monkeypatch):
    program = shutil.copy(maze("libc").program, tmp_path / "app")
    perf_record(tmp_path, "--all-user", "--call-graph", "dwarf", "-m", "16M", "./app", "2", "4000000")
    program.unlink()
    shutil.copy(maze("libc", seed=2).program, program)

    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "no-cache"))
    assert "mz_" not in lbrstack.folded("perf.data") and ";app+0x" in lbrstack.folded("perf.data")
    assert [entry["path"] for entry in lbrstack.json("perf.data")["missing"]] == [str(program)]
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))
    assert maze("libc").score(lbrstack.folded("perf.data")).exact >= 99


@pytest.mark.bpf
def test_kernel_frames_are_named_only_for_the_same_build(lbrstack, tmp_path):
    perf_record(tmp_path, "-g", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000", "status=none")
    assert ";vfs_read_[k];" in lbrstack.folded("perf.data")

    data = bytearray((tmp_path / "perf.data").read_bytes())
    data[data.rindex(b"[kernel.kallsyms]\0") - 24] ^= 1
    (tmp_path / "other.data").write_bytes(data)
    frames = {frame for stack, _ in parse_folded(lbrstack.folded("other.data")) for frame in stack}
    assert {frame[:9] for frame in frames if frame.endswith("_[k]")} == {"[kernel]+"}


def started(**options):
    data = PerfData(**options)
    data.name("app", is_exec=True)
    data.map("/missing/app", 0x1000)
    return data


@pytest.fixture
def read(lbrstack, tmp_path):
    """Gives the json report of some bytes, with `folded` lines and the `warnings` added."""

    def read_bytes(content, *arguments):
        (tmp_path / "perf.data").write_bytes(content)
        result = lbrstack.run("report", "--format", "json", "perf.data", *arguments)
        folded = sorted(lbrstack.folded("perf.data", *arguments).splitlines())
        return {**json.loads(result.stdout), "folded": folded, "warnings": result.stderr}

    return read_bytes


def test_every_form_of_a_file_reads_alike(read):
    for example in perf_data.examples():
        forms = [example.as_pipe(), example.compressed().as_file(), example.compressed(7).as_pipe()]
        expected = read(example.as_file())
        assert expected["samples"] and expected["lost"] == 3
        assert [read(form) for form in forms] == [expected] * 3


def test_records_are_put_in_time_order_across_rounds(read):
    data = started()
    data.sample(0x1010, STACK)
    data.map("/missing/newer", 0x1000)
    data.sample(0x1010, STACK)
    name, old_mapping, old_sample, new_mapping, new_sample = data.records
    data.records = [new_sample, old_sample, record(68, b""), name, new_mapping, old_mapping]
    assert read(data.as_file())["folded"] == ["app;[truncated];app+0x10 1", "app;[truncated];newer+0x10 1"]


def test_deferred_chains_join_the_samples_with_their_cookie(read):
    data = started()
    for cookie in 4, 5, 5:
        data.sample(2**63, chain(KERNEL, 2**63, USER_DEFERRED, cookie))
    data.add(22, words(5) + chain(0x1010))
    data.sample(2**63, chain(KERNEL, 2**63, USER_DEFERRED, 6))
    kernel = "[kernel]+0x8000000000000000_[k]"
    assert read(data.as_file())["folded"] == [f"app;[truncated];{kernel} 2", f"app;[truncated];app+0x10;{kernel} 2"]


@pytest.mark.parametrize("mode, callers", [(perf_data.CALL_STACK, "app+0x20;"), (perf_data.ANY_BRANCH, "")])
def test_branches_are_a_stack_only_in_call_stack_mode(read, mode, callers):
    data = started(fields=perf_data.CALLCHAIN | perf_data.BRANCH_STACK, branch_filter=mode)
    data.sample(0x1010, STACK + branches((0x1020, 0x1000)))
    report = read(data.as_file())
    assert report["folded"] == [f"app;[truncated];{callers}app+0x10 1"]
    assert report["unchecked"] == bool(callers)


def test_events_can_be_chosen_and_group_members_get_their_counts(read):
    data = started(fields=perf_data.READ, events=("cycles", "misses"), read_format=perf_data.GROUP_WITH_IDS)
    for cycles, misses in (100, 7), (250, 7), (300, 9):
        data.sample(0x1010, words(2, cycles, 1, misses, 2))
    events = read(data.as_file())["events"]
    assert [(event["name"], event["samples"], event["period"]) for event in events] == [
        ("cycles", 3, 300),
        ("misses", 2, 9),
    ]
    assert read(data.as_file(), "-e", "misses")["weight"] == 9


def test_losses_are_counted_once_and_unknown_records_are_skipped(read):
    data = started()
    data.add(2, words(1, 40))
    data.add(55, bytes(8))
    data.records += [record(200, bytes(16)), record(13, words(40, 0, 0, 1))]
    data.sample(0x1010, STACK)
    data.sample(0x1010, chain(USER, 0x1010)[:-8])
    report = read(data.as_file())
    assert report["samples"] == 1
    assert {kind: count for kind, count in report["losses"].items() if count} == {
        "buffer-full": 40,
        "unknown-record": 2,
        "unreadable": 1,
    }


def test_a_cut_or_unfinished_file_gives_its_whole_samples_and_a_warning(read):
    data = started()
    for _ in range(10):
        data.sample(0x1010, STACK)
    whole = data.as_file()
    end = whole.rindex(data.records[-1]) + len(data.records[-1])
    cases = [
        (whole[: end + 5], 10, "cut short"),
        (whole[: end - 1], 9, "cut short"),
        (data.as_pipe()[:-1], 9, "cut short"),
        (whole[:48] + words(0) + whole[56 : end - 1], 9, "perf was killed"),
        (whole.replace(data.records[-3], bytes(len(data.records[-3]))), 7, "damaged at byte"),
    ]
    for content, samples, warning in cases:
        report = read(content)
        assert report["samples"] == samples and warning in report["warnings"]
        assert report["events"][0]["name"] == "cycles"


def test_threads_keep_the_host_of_their_file(lbrstack, tmp_path):
    for host in "north", "south":
        data = started(features={perf_data.HOSTNAME: string(host)})
        data.sample(0x1010, STACK)
        (tmp_path / host).write_bytes(data.as_file())
    stacks = parse_folded(lbrstack.folded("--group-by", "host", "north", "south"))
    assert sorted(stack[0] for stack, _ in stacks) == ["north", "south"]


def test_a_folder_of_perf_s_is_read_by_its_main_file(lbrstack, tmp_path):
    data = started()
    data.sample(0x1010, STACK)
    (tmp_path / "perf.data/kcore_dir").mkdir(parents=True)
    (tmp_path / "perf.data/data").write_bytes(data.as_file())
    assert lbrstack.folded("perf.data") == "app;[truncated];app+0x10 1\n"


def with_trace():
    data = started()
    data.records.append(record(71, words(24, 0, 0, 0, 0)) + b"\x02\x82" * 12)
    return data.as_file()


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"2ELIFREP" + struct.pack(">Q", 104) + bytes(200), "big-endian"),
        (with_trace(), "Intel PT"),
        (started(features={24: words(1)}).as_file(), "--threads"),
        (started().as_file()[:60], "header is cut or damaged"),
        (started().as_file()[:32] + words(2**62) + started().as_file()[40:], "header is cut or damaged"),
        (b"PERFILE2" + words(16), "names no event"),
    ],
    ids=["big-endian", "trace", "folder", "cut-header", "huge-length", "empty-pipe"],
)
def test_what_cannot_be_read_is_refused_by_name(lbrstack, tmp_path, content, cause):
    (tmp_path / "perf.data").write_bytes(content)
    (message,) = lbrstack.run("report", "perf.data", status=1).stderr.splitlines()
    assert cause in message and "perf.data" in message
