"""The unit, under systemd itself."""

import gzip
import re
import subprocess

from harness import ROOT
from harness.product import BINARY

UNIT = ROOT / "packaging" / "systemd" / "lbrstack.service"


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("ExecStart=lbrstack", f"ExecStart={BINARY}"))
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert result.returncode == 0 and UNIT.name not in result.stderr, result.stderr
    subprocess.run(["systemd-analyze", "security", "--offline=yes", "--threshold=35", unit], check=True)


def test_the_unit_serves_another_users_stacks_with_the_drop_in_of_the_docs(vm, maze):
    drop_in = re.search(r"```ini\n(.*?)```", (ROOT / "docs" / "serve.md").read_text(), re.DOTALL)[1]
    (vm.folder / "docs.conf").write_text(drop_in.replace("/etc/lbrstack", "/run").replace("=-a", "=-a -c 1000003"))
    vm.add(UNIT)
    vm.add(maze("bare").program)
    vm.run(
        """
        units=/run/systemd/system
        mount -t tmpfs tmpfs /var/tmp
        install -D lbrstack maze -t /run/bin
        install -D docs.conf -t $units/lbrstack.service.d
        (umask 077; echo secret >/run/token)
        sed 's|^ExecStart=|&/run/bin/|' lbrstack.service >$units/lbrstack.service
        printf '%s\\n' [Unit] Wants=lbrstack.service [Service] User=daemon \\
            'ExecStart=/run/bin/maze 1000000000 400000' >$units/maze.service
        # Nothing else is to start.
        mkdir $units/service.d
        printf '%s\\n' [Unit] DefaultDependencies=no [Service] StandardOutput=append:/run/log \\
            >$units/service.d/alone.conf
        trap 'cat /run/log' EXIT
        container=test unshare -pf --mount-proc --propagation shared /lib/systemd/systemd --unit=maze.service &

        get() { busybox wget -q --header 'Authorization: Bearer secret' -O "$1" "http://127.0.0.1:7117/$2"; }
        until get health healthz; do ((SECONDS < 120)); sleep 1; done
        get all.pprof 'debug/pprof/profile?seconds=4'
        get metrics metrics
        busybox wget -q http://127.0.0.1:7117/metrics 2>refusal || true
        """
    )
    assert re.search(r'source="lbr"} [1-9]', vm.read("metrics"))
    assert "401" in vm.read("refusal")
    profile = gzip.decompress((vm.folder / "all.pprof").read_bytes())
    assert b"mz_leaf" in profile and b"__libc_start_main" in profile
