"""`make check-compilers`: builds with each clang and gcc that Debian offers, and loads every result."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT
from harness.vm import HIDE_KERNEL_NAMES

OLDEST_CLANG = 14


def offered_compilers():
    listing = subprocess.check_output(["apt-cache", "search", "--names-only", "^(clang|gcc)-[0-9]+$"], text=True)
    found = re.findall(r"^(\w+)-(\d+)", listing, re.M)
    return [f"{name}-{version}" for name, version in sorted(found) if name == "gcc" or int(version) >= OLDEST_CLANG]


COMPILERS = os.environ.get("COMPILERS", "").split() or offered_compilers()


def binary_of(compiler):
    return BUILD / "compilers" / compiler / "lbrstack"


@pytest.mark.parametrize("compiler", COMPILERS)
def test_it_builds_without_a_warning(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    binary = binary_of(compiler)
    binary.unlink(missing_ok=True)
    tools = [f"CC={compiler}", f"CLANG={compiler if 'clang' in compiler else 'clang'}"]
    subprocess.run(
        ["make", "-s", f"-j{os.cpu_count()}", "WERROR=1", "CFLAGS=-O2", f"BUILD={binary.parent}", *tools, binary],
        cwd=ROOT,
        check=True,
    )


def test_each_clang_s_programs_for_the_runtimes_load_on_linux_6_1(vm):
    folders = [binary_of(compiler).parent for compiler in COMPILERS if "clang" in compiler]
    paths = {f"{folder.name}-{path.name}": path for folder in folders for path in folder.glob("bpf/runtime/*.o")}
    objects = [vm.add(path, name).name for name, path in paths.items() if "unlinked" not in name]
    vm.add(BUILD / "tools" / "verifier_budget")
    output = vm.run(f"verifier_budget {' '.join(objects)}", cpu="none", kernel="6.1", smp=1, timeout=3000).stdout
    assert objects and output.count("after_sample ") == len(objects), output


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_each_build_loads_all_its_programs_and_records(lbrstack, vm, maze, kernel):
    built = [
        vm.add(binary_of(compiler), f"by-{compiler}").name for compiler in COMPILERS if binary_of(compiler).exists()
    ]
    vm.add(maze("bare").program)
    # The verifier skips what the settings rule out. A pid namespace and these options bring the rest in.
    vm.run(
        f"""
        {HIDE_KERNEL_NAMES}
        export LBRSTACK_DEBUG=1
        for build in {" ".join(built)}; do
            $build record --no-debug-info -c 100003 -o $build.data -- ./maze 2 400000 || true
            unshare -pf --mount-proc sh -c "
                $build record --wall --cgroup /sys/fs/cgroup -d 0.1 -o /tmp/wall.data &&
                $build record --probe syscall:read --probe tracepoint:sched:sched_switch \
                    --probe uprobe:libc:malloc -o /tmp/probes.data -- true
            " && echo loaded
        done &>log || true
        """,
        kernel=kernel,
        timeout=3000,
    )
    log = vm.read("log")
    assert built and log.count("loaded\n") == len(built) and "copying 32 KB" not in log, log[-4000:]
    for name in built:
        score = maze("bare").score(lbrstack.folded(vm.folder / f"{name}.data"))
        print(name, score)
        assert score.exact >= 99 and score.wrong == 0 and score.judged > 100
