"""`make check-reports`: diffs of real runs, and the report of PostgreSQL's waits."""

import json
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.stacks import wait_until

pytestmark = pytest.mark.bpf

PAIRS, SAMPLES, RATE = 20, 10_000, 20_000
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


def test_diffs_of_real_runs(lbrstack, compile_program):
    shop = compile_program("shop.c")

    def record(name, orders, percent):
        return lbrstack.record("-F", RATE, "--", shop, "batch", orders, percent, output=name)

    def significant(*files):
        functions = json.loads(lbrstack.run("diff", "--format", "json", *files).stdout)["functions"]
        return [f["name"] for f in functions if f["self"]["significant"] or f["total"]["significant"]]

    orders = 2000 * SAMPLES // lbrstack.json(record("trial", 2000, 0))["samples"]
    alarms, finds = [], 0
    for _ in range(PAIRS):
        first, second, slower = record("first", orders, 0), record("second", orders, 0), record("slower", orders, 25)
        alarms.append(significant(first, second))
        finds += "add_tax" in significant(first, slower)
    print(
        f"{lbrstack.json(first)['samples']} samples a side; false alarms: {list(filter(None, alarms))}; found: {finds}"
    )
    assert sum(map(bool, alarms)) <= 1 and finds >= PAIRS - 1


@pytest.fixture
def postgres():
    """The postmaster's pid, and how to run pgbench against it."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not programs:
        pytest.skip("postgresql is not installed")
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        shutil.chown(folder, "nobody")
        address = ["-h", "127.0.0.1", "-p", str(free.getsockname()[1])]
        free.close()
        subprocess.run([*AS_NOBODY, programs / "initdb", "-N", "-U", "postgres", "db"], cwd=folder, check=True)
        with subprocess.Popen(
            [*AS_NOBODY, programs / "postgres", "-D", "db", "-k", folder, *address], cwd=folder
        ) as server:
            try:
                wait_until(lambda: subprocess.run([programs / "pg_isready", *address]).returncode == 0)
                yield server.pid, [programs / "pgbench", *address, "-U", "postgres", "postgres"]
            finally:
                server.terminate()


def test_postgres_waits_fit_a_screen(lbrstack, postgres):
    pid, pgbench = postgres
    subprocess.run([*pgbench, "-i", "-s", "2"], check=True)
    with subprocess.Popen([*pgbench, "-c", "8", "-T", "6"]):
        lbrstack.record("--off-cpu", "--children", "-p", pid, "-d", 4)
    report = lbrstack.run("report").stdout
    print(report)
    first_ten = "\n".join(report.splitlines()[:10])
    assert len(report.splitlines()) <= 60
    assert re.search(r" lock .*Lock", first_ten) and re.search(r" network .*secure_read", first_ten)
    assert re.search(r"secure_read.*\n.*woken by pgbench", report)
