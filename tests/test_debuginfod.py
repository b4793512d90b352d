"""Debug files from debuginfod servers, and reports that come whatever the server does."""

import contextlib
import http.server
import os
import shutil
import socket
import subprocess
import threading
import time

import pytest

from harness.naming import build_id, run, running
from harness.product import BINARY
from harness.programs import compile_program

pytestmark = pytest.mark.bpf

NAMED, UNNAMED = "main;outer;middle;inner", ";inlined+0x"


@pytest.fixture
def report(lbrstack, tmp_path):
    """Reports on a stripped program that is gone, and whose debug file lies in the folder "served"."""
    program = shutil.copy(compile_program("inlined.c"), tmp_path)
    (tmp_path / "served").mkdir()
    run("objcopy", "--only-keep-debug", program, tmp_path / "served/inlined.debug")
    run("strip", program)
    lbrstack.record("--", program)
    os.unlink(program)

    def run_report(port, *arguments, wrapper=(), **variables):
        variables.update(DEBUGINFOD_URLS=f"http://127.0.0.1:{port}", DEBUGINFOD_CACHE_PATH=str(tmp_path / "cache"))
        command = [*wrapper, BINARY, "report", "--format", "folded", *arguments]
        environment = {**os.environ, "no_proxy": "*", **variables}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        return result.stdout, result.stderr

    return run_report


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to make a network namespace")
def test_a_real_server_names_a_stripped_binary(report, tmp_path):
    # The server listens on every interface, so it gets a network that has only loopback.
    script = f"busybox ip link set lo up && echo && exec debuginfod -p 8002 -d :memory: -F {tmp_path / 'served'}"
    with running("unshare", "-n", "sh", "-c", script) as server:
        server.stdout.readline()
        inside = ["nsenter", "-n", "-t", str(server.pid)]
        url = f"http://127.0.0.1:8002/buildid/{build_id(compile_program('inlined.c'))}/debuginfo"
        deadline = time.monotonic() + 60
        while subprocess.run([*inside, "busybox", "wget", "-Y", "off", "-qO/dev/null", url]).returncode:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert UNNAMED in report(8002, "--no-debuginfod", wrapper=inside)[0]
        folded, status = report(8002, wrapper=inside)
    assert NAMED in folded and "debug information for inlined" in status

    folded, status = report(8002, wrapper=["unshare", "-n"])
    assert NAMED in folded and "debug information for inlined" not in status


@pytest.mark.parametrize("state", ["down", "silent"])
def test_the_report_comes_without_the_server(report, state):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if state == "silent":
            server.listen()
        folded, status = report(server.getsockname()[1], DEBUGINFOD_TIMEOUT="1")
    assert UNNAMED in folded and status.count("going on without debuginfod") == 1


@contextlib.contextmanager
def serving(content, pause=0.0, on_request=lambda: None):
    """Answers every request with the content, in pieces of 100 bytes. Gives the port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            on_request()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                for start in range(0, len(content), 100):
                    self.wfile.write(content[start : start + 100])
                    time.sleep(pause)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def test_a_slow_download_shows_progress_and_meets_the_time_limit(report):
    with serving(bytes(100000), pause=0.1) as port:
        folded, status = report(port, DEBUGINFOD_MAXTIME="2")
    assert UNNAMED in folded
    assert "fetching debug information for" in status and status.count("going on without debuginfod") == 1


def test_a_file_of_another_build_is_refused(report):
    with serving(compile_program("inlined.c", "-Douter=impostor").read_bytes()) as port:
        folded, status = report(port)
    assert UNNAMED in folded and "impostor" not in folded and "another build" in status


def test_no_download_holds_up_a_rotation(lbrstack, tmp_path):
    original = compile_program("inlined.c")
    run("strip", "-o", tmp_path / "inlined", original)
    files_at_requests = set()
    with serving(original.read_bytes(), on_request=lambda: files_at_requests.add(len(list(tmp_path.glob("series.*"))))) as port:
        variables = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        environment = {**os.environ, "no_proxy": "*", **variables}
        lbrstack.run("record", "--rotate", "200ms", "-o", "series", "--", "./inlined", 1, env=environment)
    files = sorted(tmp_path.glob("series.*"))
    assert len(files) > 1 and files_at_requests == {len(files)}
    assert NAMED in lbrstack.run("report", "--format", "folded", *files, env=environment).stdout
