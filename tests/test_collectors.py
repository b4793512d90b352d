"""What Parca and Pyroscope demand of pprof, from report and from serve."""

import random
import subprocess
from collections import Counter

import pytest

from harness.collectors import Profile, check_parca_rules, check_pyroscope_rules
from harness.product import Lbrstack
from harness.profiles import HOSTILE, write
from harness.server import Server

COMPACT = "/debug/pprof/compact?seconds=1"


def report(lbrstack, *arguments):
    profile = Profile(lbrstack.run("report", "--format", "pprof", *arguments, text=False).stdout)
    check_parca_rules(profile)
    return profile


def totals_by_path(stacks):
    totals = Counter()
    for frames, weight in stacks.items():
        for depth in range(len(frames) + 1):
            totals[frames[:depth]] += weight
    return totals


@pytest.mark.bpf
@pytest.mark.parametrize("mode", [[], ["--wall"], ["-e", "page-faults", "-c", 1], ["--probe", "syscall:mmap"]], ids=str)
def test_a_compact_report_that_fits_loses_no_frame(lbrstack, maze, mode):
    recording = lbrstack.record(*mode, "--", "sh", "-c", f"{maze('libc').program} 2 4000000; ls /")
    for view in ([], ["--process", "ls"]):
        full, compact = report(lbrstack, recording, *view), report(lbrstack, recording, "--compact", *view)
        check_pyroscope_rules(compact)
        assert compact.stacks(-1) == full.stacks(-1) and (view or full.samples)
        assert not any({"pid", "tid"} & set(compact.labels(sample)) for sample in compact.samples)
    if "page-faults" in mode:
        assert (full.types[1], compact.types[1]) == ("page-faults", "page_faults")


def test_hostile_names_pass_both_collectors(lbrstack):
    file = write(lbrstack.folder, HOSTILE)
    check_pyroscope_rules(report(lbrstack, file))
    check_pyroscope_rules(report(lbrstack, file, "--compact"))


@pytest.mark.parametrize("count, name_length", [(20000, 4), (3000, 2000)], ids=["many samples", "many bytes"])
def test_a_large_report_is_cut_at_its_leaves_and_keeps_its_weight(lbrstack, count, name_length):
    dice = random.Random(1)
    stacks = Counter({("main", "hot", "leaf"): 5000})
    for number in range(count):
        stacks["main", *(f"f{dice.randrange(5)}" for _ in range(4)), f"g{number}".ljust(name_length, "x")] = (
            dice.randint(1, 9)
        )
    (lbrstack.folder / "large.folded").write_text(
        "".join(f"job;{';'.join(frames)} {weight}\n" for frames, weight in stacks.items())
    )
    full, compact = report(lbrstack, "large.folded"), report(lbrstack, "large.folded", "--compact")
    with pytest.raises(AssertionError):
        check_pyroscope_rules(full)
    check_pyroscope_rules(compact)
    assert len(compact.samples) > 15000 or compact.size > 3 << 20
    true, kept = totals_by_path(full.stacks()), totals_by_path(compact.stacks())
    assert kept[()] == sum(stacks.values()) and any(path[-2:] == ("hot", "leaf") for path in kept)
    assert all(weight == true[path] for path, weight in kept.items() if path[-1:] != ("[other]",))
    assert max(weight for path, weight in true.items() if path not in kept) < 6


def test_compact_is_only_for_pprof(lbrstack):
    assert "--format pprof" in lbrstack.run("report", "--compact", status=2).stderr
    lbrstack.run("report", "--compact", "-o", "out.pb.gz", write(lbrstack.folder, HOSTILE))


@pytest.fixture(scope="module")
def server(tmp_path_factory, compile_program):
    product = Lbrstack(tmp_path_factory.mktemp("serve"))
    with subprocess.Popen([compile_program("many_stacks.c"), "600"]) as busy:
        try:
            started = Server(product.start("serve", "--listen", "127.0.0.1:0", "-F", 999, "-p", busy.pid))
            started.wait_for("lbrstack_samples_total", 20)
            yield started
        finally:
            product.stop_all()
            busy.kill()


def scrape(server, path, least=40):
    """A loaded machine gives the program little time."""
    for _ in range(20):
        profile = Profile(server.get(path).body)
        check_parca_rules(profile)
        if sum(profile.stacks().values()) >= least:
            return profile
    pytest.fail("the program hardly ran")


@pytest.mark.bpf
def test_serve_passes_both_collectors(server):
    full, compact = scrape(server, "/debug/pprof/profile?seconds=1"), scrape(server, COMPACT)
    check_pyroscope_rules(full)
    check_pyroscope_rules(compact)
    assert set(full.labels(full.samples[0])) - set(compact.labels(compact.samples[0])) == {"pid", "tid"}
    assert compact.types == full.types


@pytest.mark.bpf
@pytest.mark.parametrize("limit, value", [("max_samples", 1), ("max_samples", 10), ("max_bytes", 8192)])
def test_serve_keeps_under_a_limit_without_losing_weight(server, limit, value):
    profile = scrape(server, f"{COMPACT}&{limit}={value}")
    check_pyroscope_rules(profile, **{limit: value})
    assert any(frames[-1] == "[other]" for frames in profile.stacks())
    assert any(text.startswith(f"{sum(profile.stacks().values())} samples") for text in profile.strings)


@pytest.mark.bpf
@pytest.mark.parametrize(
    "query",
    [
        "compact?max_samples=0",
        "compact?max_samples=",
        "compact?max_samples=4294967297",
        "compact?max_bytes=4MB",
        "compact?max_bytes=100",
        "profile?max_samples=5",
    ],
)
def test_serve_refuses_a_bad_limit(server, query):
    reply = server.get(f"/debug/pprof/{query}")
    assert reply.status == 400 and b"max_" in reply.body
