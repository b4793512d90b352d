"""Runs shell scripts as root on an emulated Intel CPU. tests/lbr-vm/README.md has the limits."""

import os
import shutil
import subprocess
import warnings
from pathlib import Path

from harness import TESTS
from harness.product import BINARY

LAUNCHER = TESTS / "lbr-vm" / "lbr-vm"
GUEST_FAILED = 125
# QEMU 7.2 has races between its CPUs, which now and then hang or crash a boot.
BOOT_FAULTS = ("Kernel panic", "did not boot")
# The script's first act is to create this file. A crash after that may be our doing.
STARTED = "job.started"
MAX_BOOTS = 3
# Lines for a script. Reading the kernel's names is a third of a short recording's work.
HIDE_KERNEL_NAMES = "mount --bind /dev/null /proc/kallsyms\n"
SHOW_KERNEL_NAMES = "umount /proc/kallsyms\n"


class Vm:
    """The guest works in `folder`, at the same path as on the host, and has it first in its PATH.

    It sees the host's other files read-only, but nothing under /tmp, where the repository may lie.
    So `add` whatever the script needs from the repository. lbrstack is there already.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.add(BINARY)

    def add(self, file: Path, name: str | None = None) -> Path:
        return Path(shutil.copy(file, self.folder / (name or file.name)))

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def run(
        self,
        script: str,
        cpu: str = "skylake",
        kernel: str = "6.1",
        smp: int = 2,
        timeout: int = 600,
        status: int | None = 0,
    ) -> "subprocess.CompletedProcess[str]":
        """Boots once, and runs the script with `bash -eu`. Asserts its status, unless that is None."""
        kernel = os.environ.get("LBR_VM_KERNEL", kernel)
        (self.folder / "job.sh").write_text(f": >{STARTED}; {script}")
        (self.folder / STARTED).unlink(missing_ok=True)
        machine = ["--cpu", cpu, "--kernel", kernel, "--smp", str(smp), "--timeout", str(timeout)]
        for _ in range(MAX_BOOTS):
            result = subprocess.run(
                [str(LAUNCHER), *machine, "--", "bash", "-eu", "job.sh"],
                cwd=self.folder,
                env={**os.environ, "PATH": f"{self.folder}:/usr/sbin:/usr/bin:/sbin:/bin"},
                capture_output=True,
                text=True,
                errors="replace",
            )
            is_known_fault = result.returncode == GUEST_FAILED and any(fault in result.stderr for fault in BOOT_FAULTS)
            if not is_known_fault or (self.folder / STARTED).exists():
                break
            warnings.warn(f"the guest failed on {cpu}, Linux {kernel}:\n{result.stderr[-4000:]}", stacklevel=2)
        assert result.returncode != GUEST_FAILED and status in (None, result.returncode), (
            f"the job ended with {result.returncode} on {cpu}, Linux {kernel}:\n{result.stdout}{result.stderr}"
        )
        return result


def why_no_vm() -> str | None:
    missing = [tool for tool in ("qemu-system-x86_64", "busybox", "cpio", "apt-get") if not shutil.which(tool)]
    if missing:
        return f"the VM needs {', '.join(missing)}"
    if "version 7.2." not in subprocess.check_output(["qemu-system-x86_64", "--version"], text=True):
        return "the VM needs QEMU 7.2, as in Debian 12"
    return None
