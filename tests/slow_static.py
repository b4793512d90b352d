"""`make check-static`: the static binary, in a root that holds nothing else."""

import json
import os
import shutil
import subprocess

import pytest

from harness import BUILD
from harness.server import Server

STATIC = BUILD / "static" / "lbrstack"
ENTER = """
for folder in proc sys dev; do mkdir -p $folder && mount --rbind /$folder $folder; done
exec chroot . /lbrstack "$@"
"""

pytestmark = pytest.mark.bpf


def run_alone(root, *arguments, **variables):
    command = ["unshare", "-m", "sh", "-c", ENTER, "-", *arguments]
    result = subprocess.run(
        command, cwd=root, env={"PATH": os.environ["PATH"], **variables}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "variables", [{}, {"SUDO_UID": "1234", "SUDO_GID": "1234", "LANG": "en_US.UTF-8"}], ids=["root", "sudo"]
)
def test_it_records_and_reports_in_an_empty_root(tmp_path, compile_program, variables):
    tmp_path.chmod(0o777)
    shutil.copy(STATIC, tmp_path)
    shutil.copy(compile_program("many_stacks.c", "-static"), tmp_path)
    run_alone(tmp_path, "record", "--", "/many_stacks", "2", **variables)
    report = json.loads(run_alone(tmp_path, "report", "--format", "json"))
    totals = {function["name"]: function["total"] for function in report["functions"]}
    print(report["samples"], "samples,", totals["main"], "in main")
    assert report["samples"] > 50 and totals["main"] > 0.95 * report["samples"] and totals["north"]
    for form in ("text", "svg", "html", "pprof", "firefox"):
        run_alone(tmp_path, "report", "--format", form, "-o", "/out")
        assert (tmp_path / "out").stat().st_size > 500
    assert "unwind in BPF" in run_alone(tmp_path, "doctor")


def test_it_serves_but_not_with_tls(tmp_path):
    serve = [STATIC, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen([*serve, "--", "sleep", "60"], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert Server(process).get("/debug/pprof/profile?seconds=1").status == 200
        finally:
            process.terminate()
    (tmp_path / "pem").write_text("-----BEGIN")
    (tmp_path / "pem").chmod(0o600)
    refused = subprocess.run(
        [*serve, "--tls-cert", "pem", "--tls-key", "pem", "--", "true"], cwd=tmp_path, capture_output=True, text=True
    )
    assert refused.returncode == 1 and "no TLS" in refused.stderr
