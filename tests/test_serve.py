"""serve, with real clients on loopback."""

import json
import os
import re
import socket
import ssl
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT
from harness.product import Lbrstack
from harness.server import Server

PROFILE = "/debug/pprof/profile"
UNIT = ROOT / "packaging" / "systemd" / "lbrstack.service"
FOREVER = ("1000000000", "200000")  # the maze's arguments


def start(lbrstack, *arguments, tls=None):
    process = lbrstack.start("serve", "--listen", "127.0.0.1:0", *arguments, stdout=subprocess.DEVNULL)
    return Server(process, tls)


def pprof(folder, *arguments):
    environment = {**os.environ, "PPROF_TMPDIR": str(folder), "no_proxy": "*"}
    return subprocess.check_output(["go", "tool", "pprof", *map(str, arguments)], env=environment, text=True)


def raw_profile(folder, body):
    (folder / "profile").write_bytes(body)
    return pprof(folder, "-raw", folder / "profile")


def sample_count(raw):
    return sum(map(int, re.findall(r"^ +(\d+) +\d+: \d", raw, re.M)))


def request(path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionError:
        return True


@pytest.fixture(scope="module")
def busy(maze):
    with subprocess.Popen(["nice", "-n5", maze("libc").program, *FOREVER]) as process:
        yield process.pid
        process.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory, busy):
    product = Lbrstack(tmp_path_factory.mktemp("serve"))
    started = start(product, "-F", 999, "-p", busy)
    started.wait_for("lbrstack_samples_total", 20)
    yield started
    product.stop_all()


@pytest.mark.bpf
def test_pprof_fetches_named_and_labelled_stacks(server, maze, busy, tmp_path):
    folded = ""
    for _ in range(15):  # a loaded machine gives the maze little time
        traces = pprof(tmp_path, "-traces", "-sample_index=samples", f"{server.url}{PROFILE}?seconds=2")
        for trace in re.split(r"-+\+-+\n", traces)[1:-1]:
            count, *frames = (word for line in trace.splitlines() if ": " not in line for word in line.split())
            folded += f"maze;{';'.join(reversed(frames))} {count}\n"
        if folded and (score := maze("libc").score(folded)).judged >= 100:
            break
    assert score.judged >= 100 and score.exact >= 99 and score.wrong == 0
    assert re.search(r"Duration: 2(\.\d+)?s", traces)
    assert re.search(rf"pid: +{busy}\n", traces) and "process:  maze" in traces and "cgroup:  /" in traces


@pytest.mark.bpf
def test_the_other_paths(server):
    page = server.get("/")
    assert page.headers.get_content_type() == "text/html" and b"main" in page.body
    assert server.get("/?seconds=1").status == 200
    assert server.get("/healthz").body == b"ok\n"
    assert server.get("/healthz", method="HEAD").status == 200


@pytest.mark.bpf
def test_promtool_passes_the_metrics_and_they_add_up(server):
    subprocess.run(["promtool", "check", "metrics"], input=server.get("/metrics").body, check=True)
    metrics = server.metrics()
    incomplete = sum(value for name, value in metrics.items() if name.startswith("lbrstack_incomplete"))
    assert metrics["lbrstack_samples_total"] == metrics["lbrstack_complete_samples_total"] + incomplete
    assert metrics["process_resident_memory_bytes"] > 1e6 and metrics["process_cpu_seconds_total"] > 0


@pytest.mark.bpf
def test_prometheus_scrapes_with_the_documented_settings(server, tmp_path):
    settings = re.search(r"### Prometheus.*?```yaml\n(.*?)```", (ROOT / "docs/serve.md").read_text(), re.S)[1]
    (tmp_path / "settings.yml").write_text(settings.replace("7117", str(server.port)).replace("30s", "1s"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = ["prometheus", "--config.file=settings.yml", "--storage.tsdb.path=.", f"--web.listen-address={address}"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        found, deadline = [], time.monotonic() + 60
        while not found and time.monotonic() < deadline:
            time.sleep(0.3)
            try:
                found = json.load(opener.open(f"http://{address}/api/v1/query?query=lbrstack_samples_total"))
                found = found["data"]["result"]
            except OSError:
                pass
        prometheus.kill()
    assert float(found[0]["value"][1]) >= 20


@pytest.mark.bpf
def test_bad_requests(server):
    for seconds in ("=0", "=-1", "=1.5", "=x", "=", "", "=3601", "=1%00x", "=99999999999999999999"):
        assert server.get(f"{PROFILE}?seconds{seconds}").status == 400, seconds
    for path in ("/debug/pprof/heap", "/metrics/", "/../README.md"):
        assert server.get(path).status == 404
    assert server.get("/metrics", method="POST").status == 405
    assert server.get("/metrics", {"Content-Length": "1000000000"}).status == 413
    assert server.get("/metrics", {"Host": "example.org"}).status == 403
    with server.send(request("/" + "x" * 20000)) as connection:
        assert connection.recv(12) == b"HTTP/1.1 414"


@pytest.mark.bpf
def test_too_many_requests_and_abandoned_ones(server):
    waiting = [server.send(request(f"{PROFILE}?seconds=3600")) for _ in range(64)]
    server.wait_for("lbrstack_pending_profiles", 64)
    refusal = server.get(f"{PROFILE}?seconds=1")
    assert (refusal.status, refusal.headers["Retry-After"]) == (429, "5")
    assert server.get("/healthz").status == 200
    for connection in waiting:
        connection.close()
    server.wait_for("lbrstack_pending_profiles", 0, 0)
    assert server.get("/").status == 200


@pytest.mark.bpf
def test_fifty_clients_some_stalled_lose_no_sample(server, tmp_path):
    def fetch(seconds):
        before = server.metrics()["lbrstack_samples_total"]
        body = server.get(f"{PROFILE}?seconds={seconds}").body
        return body, server.metrics()["lbrstack_samples_total"] - before

    def drip():
        with server.send("GET /metrics HTTP/1.1\r\nHost: localhost\r\nX: ") as connection:
            with pytest.raises(ConnectionError):
                for _ in range(150):
                    connection.sendall(b"x")
                    time.sleep(0.2)

    silent = [server.send("GET /metr"[:length]) for length in range(10)]
    deaf = [server.send(request("/")) for _ in range(5)]
    with ThreadPoolExecutor(35) as pool:
        drips = [pool.submit(drip) for _ in range(5)]
        fetched = list(pool.map(fetch, [1, 2, 3] * 10))
    assert all(dripped.result() is None for dripped in drips) and all(map(is_closed, silent))
    for body, taken_meanwhile in fetched:
        assert 0 < sample_count(raw_profile(tmp_path, body)) <= taken_meanwhile
    metrics = server.metrics()
    assert not any(value for name, value in metrics.items() if name.startswith("lbrstack_losses"))
    assert metrics['lbrstack_http_dropped_connections_total{reason="slow"}'] == 15
    for connection in silent + deaf:
        connection.close()


@pytest.mark.bpf
def test_overlapping_requests_hold_every_sample_and_outlive_the_server(lbrstack, tmp_path, maze):
    command = ["sh", "-c", 'echo; read _; exec "$0" 8 2000000 >/dev/null', maze("libc").program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        server = start(lbrstack, "-F", 999, "-p", target.pid)
        with ThreadPoolExecutor(3) as pool:
            replies = [pool.submit(server.get, f"{PROFILE}?seconds=600") for _ in range(3)]
            server.wait_for("lbrstack_pending_profiles", 3)
            server.get("/")  # by its answer, the earlier requests have started
            target.stdin.close()
    total = int(re.search(r"(\d+) samples, ", server.process.stderr.read())[1])
    assert server.process.wait() == 0 and total > 20
    assert [sample_count(raw_profile(tmp_path, reply.result().body)) for reply in replies] == [total] * 3


@pytest.mark.bpf
@pytest.mark.parametrize("mode, sample_type", [("--off-cpu", "off_cpu"), ("--wall", "wall")])
def test_a_sleep_that_never_ends_is_served_for_the_time_asked(lbrstack, tmp_path, mode, sample_type):
    server = start(lbrstack, mode, "--", "sleep", 60)
    server.wait_for("lbrstack_samples_total", 1)
    raw = raw_profile(tmp_path, server.get(f"{PROFILE}?seconds=2").body)
    server.process.terminate()
    assert f"{sample_type}/nanoseconds" in raw
    duration = float(re.search(r"Duration: ([\d.]+)", raw)[1])
    assert sum(map(int, re.findall(r"^ +\d+ +(\d+): \d", raw, re.M))) / 1e9 == pytest.approx(duration, abs=0.3)
    assert server.process.wait(30) == 0


@pytest.mark.bpf
@pytest.mark.parametrize("options, is_sampled", [([], True), (["--sample-sleeps=0"], False)])
def test_short_sleeps_are_sampled_by_default(lbrstack, tmp_path, options, is_sampled):
    naps = "select undef, undef, undef, 0.0001 while 1"
    server = start(lbrstack, "--off-cpu", *options, "--", "perl", "-e", naps)
    server.wait_for("lbrstack_samples_total", 1)
    raw = raw_profile(tmp_path, server.get(f"{PROFILE}?seconds=1").body)
    asleep = sum(map(int, re.findall(r"^ +\d+ +(\d+): \d", raw, re.M)))
    assert (asleep / sample_count(raw) > 8e6) == is_sampled


@pytest.mark.bpf
def test_token_and_tls(lbrstack, tmp_path, busy):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf s3cret\r\n")
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        " -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(),
        cwd=tmp_path,
        check=True,
    )
    trust = ssl.create_default_context(cafile=tmp_path / "cert")
    options = ["--token-file", "token", "--tls-cert", "cert", "--tls-key", "key"]
    server = start(lbrstack, *options, "-p", busy, tls=trust)
    for path in ("/", "/metrics", "/healthz", "/unknown", PROFILE):
        assert server.get(path).status == server.get(path, {"Authorization": "Bearer s3cre"}).status == 401
    for _ in range(30):  # at 19 Hz, a loaded machine may give no sample in a second
        raw = raw_profile(tmp_path, server.get(f"{PROFILE}?seconds=1", {"Authorization": "Bearer s3cret"}).body)
        if sample_count(raw):
            break
    assert sample_count(raw) > 0
    assert f"Period: {10**9 // 19}" in raw and "cpu/nanoseconds[dflt]" in raw or "cycles/count[dflt]" in raw


@pytest.mark.bpf
def test_a_command_that_fails_is_not_passed_over_in_silence(lbrstack):
    assert "ended with status 7" in lbrstack.run("serve", "--listen", "127.0.0.1:0", "--", "sh", "-c", "exit 7").stderr


def test_a_port_in_use_stops_the_command_from_running(lbrstack, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = lbrstack.run("serve", "--listen", address, "--", "touch", "ran", status=1)
    assert f"cannot listen on {address}: Address already in use" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        (["--listen", ":0"], 2, "--token-file"),
        (["--listen", "7117"], 2, "numeric address and a port"),
        (["--tls-cert", "words"], 2, "go together"),
        (["--tls-cert", "words", "--tls-key", "words"], 1, "matching pair in PEM"),
        (["--token-file", "missing"], 1, "missing: No such file"),
        (["--token-file", "words"], 1, "one word"),
        (["--token-file", "/dev/null"], 1, "one word"),
        (["--token-file", "/dev/zero"], 1, "plain text"),
    ],
)
def test_bad_arguments(lbrstack, tmp_path, arguments, status, cause):
    (tmp_path / "words").write_text("two words\n")
    assert cause in lbrstack.run("serve", "--listen", "127.0.0.1:0", *arguments, "--", "true", status=status).stderr


def test_the_whole_machine_with_only_the_units_capabilities(vm, maze, tmp_path):
    names = re.search(r"^AmbientCapabilities=(.*)", UNIT.read_text(), re.M)[1].lower().split()
    capabilities = ",".join(name.replace("cap_", "+") for name in names)
    vm.add(maze("bare").program)
    vm.run(
        f"""
        busybox ip link set lo up
        install lbrstack maze /tmp; cd /tmp
        group=/sys/fs/cgroup/docker-{"c0ffee00" * 8}.scope
        mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
        mkdir $group
        sh -c "echo 0 >$group/cgroup.procs; exec ./maze 1000000000 400000" &
        maze=$!
        ./lbrstack top -d 2 -c 1000003 >{vm.folder}/top
        setpriv --reuid 61234 --regid 61234 --clear-groups --inh-caps {capabilities} \\
            --ambient-caps {capabilities} ./lbrstack serve -a -c 1000003 &
        server=$!
        until busybox wget -qO- http://127.0.0.1:7117/healthz; do kill -0 $server; sleep 1; done
        busybox wget -qO {vm.folder}/all.pprof 'http://127.0.0.1:7117{PROFILE}?seconds=4'
        busybox wget -qO {vm.folder}/metrics http://127.0.0.1:7117/metrics
        kill $server $maze
        wait $server
        """
    )
    assert re.search(r"% +\d+  maze +mz_leaf", vm.read("top"))
    assert re.search(r'source="lbr"} [1-9]', vm.read("metrics"))
    listing = pprof(tmp_path, "-top", f"-tagfocus=container={'c0ffee00' * 8}", vm.folder / "all.pprof")
    assert float(re.search(r"([\d.]+)% +main$", listing, re.M)[1]) > 30 and "mz_leaf" in listing
