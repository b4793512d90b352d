"""Names for perf.data files, whose binaries, kernel and vDSO need not be this machine's."""

import os
import shutil
import struct
import subprocess

import pytest

from harness import perf_data
from harness.naming import addresses_of, build_id, name_addresses, run
from harness.perf_data import PerfData, chain, padded
from harness.product import parse_folded
from harness.programs import compile_program
from harness.stacks import wait_until

LINKED_TEXT, BOOTED_TEXT, MAPPED = 0xFFFFFFFF81000000, 0xFFFFFFFF9A400000, 0x7F0000000000
KERNEL_FLAGS = "-fno-pie -mcmodel=kernel -static -nostdlib -Wl,--unresolved-symbols=ignore-all,-e,main"


def build_id_feature(path, binary, is_kernel):
    body = struct.pack("<i", -1) + bytes.fromhex(build_id(binary)).ljust(24, b"\0") + padded(path)
    return {perf_data.BUILD_IDS: perf_data.record(0, body, misc=1 if is_kernel else 2)}


@pytest.fixture
def cache_entry(tmp_path, monkeypatch):
    """The folder in perf's cache for a binary."""
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))

    def make(binary):
        folder = tmp_path / "cache/.build-id" / build_id(binary)[:2] / build_id(binary)[2:]
        folder.mkdir(parents=True)
        return folder

    return make


def leaves(lbrstack, data, *arguments):
    (lbrstack.folder / "perf.data").write_bytes(data.as_file())
    ((stack, _),) = parse_folded(lbrstack.folded("perf.data", *arguments))
    return [name for name in stack[1:] if name != "[truncated]"]


def inlined_address(binary):
    addresses = addresses_of(binary, "outer")
    return next(address for address, frames in zip(addresses, name_addresses(binary, addresses)[0]) if len(frames) == 3)


def test_a_kernel_is_named_by_perf_s_copy_of_kallsyms_and_by_vmlinux(lbrstack, cache_entry, tmp_path):
    kernel = compile_program("inlined.c", *KERNEL_FLAGS.split(), f"-Wl,-Ttext={LINKED_TEXT:#x}")
    slide = BOOTED_TEXT - LINKED_TEXT
    address = inlined_address(kernel) + slide
    data = PerfData(features=build_id_feature("[kernel.kallsyms]", kernel, is_kernel=True))
    data.map_kernel("[kernel.kallsyms]_text", BOOTED_TEXT)
    data.sample(address, chain(perf_data.KERNEL, address))
    assert leaves(lbrstack, data) == [f"[kernel]+{address:#x}_[k]"]

    outer = addresses_of(kernel, "outer").start + slide
    listing = f"{BOOTED_TEXT:x} T _text\n{outer:x} t outer\n{BOOTED_TEXT + 0x1000:x} T _etext\n"
    (cache_entry(kernel) / "kallsyms").write_text(listing)
    assert leaves(lbrstack, data) == ["outer_[k]"]

    shutil.copy(kernel, tmp_path / "vmlinux")
    assert leaves(lbrstack, data, "--debug-dir", ".") == ["outer_[k]", "middle_[k]", "inner_[k]"]


def test_only_a_kernel_s_return_addresses_are_looked_up_a_byte_earlier(lbrstack, cache_entry):
    kernel = compile_program("inlined.c")
    names = "_text ends_in_call next __cfi_kfree kfree handler __entry_text_start asm_exc error_entry __entry_text_end _etext"
    at = {name: BOOTED_TEXT + 0x10 * index for index, name in enumerate(names.split())}
    (cache_entry(kernel) / "kallsyms").write_text("".join(f"{start:x} T {name}\n" for name, start in at.items()))
    data = PerfData(features=build_id_feature("[kernel.kallsyms]", kernel, is_kernel=True))
    data.map_kernel("[kernel.kallsyms]_text", BOOTED_TEXT)
    for leaf, stub in (at["handler"], at["asm_exc"] + 8), (at["error_entry"], at["error_entry"]):
        data.sample(leaf, chain(perf_data.KERNEL, leaf, stub, at["kfree"], at["next"]))
    (lbrstack.folder / "perf.data").write_bytes(data.as_file())
    assert {tuple(frames[1:]) for frames, _ in parse_folded(lbrstack.folded("--kernel", "perf.data"))} == {
        ("ends_in_call_[k]", "kfree_[k]", "asm_exc_[k]", leaf) for leaf in ("handler_[k]", "error_entry_[k]")
    }


@pytest.mark.parametrize("text", [BOOTED_TEXT, 0xFFFF800010080000], ids=["x86-64", "arm64"])
def test_modules_and_bpf_programs_are_named_as_the_file_places_them(lbrstack, cache_entry, text):
    kernel = compile_program("inlined.c")
    stayed, moved, program, reused, unannounced = (text + 0x20000000 + 0x10000 * number for number in range(5))
    listing = [f"{text:x} T _text", f"{text + 0x100:x} T own", f"{text + 0x1000:x} T _etext"]
    listing += [f"{stayed:x} t vmx_run\t[kvm_intel]", f"{moved:x} t xfs_read\t[xfs_like]"]
    listing += [f"{start:x} t bpf_prog_of_another_day\t[bpf]" for start in (program, reused, unannounced)]
    (cache_entry(kernel) / "kallsyms").write_text("\n".join([*listing, ""]))

    data = PerfData(features=build_id_feature("[kernel.kallsyms]", kernel, is_kernel=True))
    data.map_kernel("[kernel.kallsyms]_text", text)
    data.map_kernel("[kvm_intel]", stayed)
    data.map_kernel("/lib/modules/6.1.0/xfs-like.ko.xz", moved + 0x8000)
    for start, name in (program, "bpf_prog_probe"), (reused, "bpf_prog_first"), (reused, "bpf_prog_second"):
        data.load_bpf(name, start)
    for start in text + 0x100, stayed, moved, program, reused, unannounced:
        data.sample(start + 8, chain(perf_data.KERNEL, start + 8))
    (lbrstack.folder / "perf.data").write_bytes(data.as_file())
    assert {(function["name"], function["library"]) for function in lbrstack.json("perf.data")["functions"]} == {
        ("own", "[kernel]"),
        ("vmx_run", "[kvm_intel]"),
        ("bpf_prog_probe", "[bpf]"),
        *((f"[kernel]+{start + 8:#x}", "[kernel]") for start in (moved, reused, unannounced)),
    }


def sample_in(path, binary, address):
    data = PerfData(features=build_id_feature(path, binary, is_kernel=False))
    data.map(path, MAPPED)
    data.sample(MAPPED + address, chain(perf_data.USER, MAPPED + address))
    return data


@pytest.mark.parametrize("place", ["sysroot", "cache"])
def test_a_binary_is_found_by_its_build_id(lbrstack, cache_entry, tmp_path, place):
    program = compile_program("inlined.c")
    data = sample_in("/bin/sh", program, inlined_address(program))
    (tmp_path / "root/bin").mkdir(parents=True)
    assert leaves(lbrstack, data, "--sysroot", "root") == [f"sh+{inlined_address(program):#x}"]
    shutil.copy(program, tmp_path / "root/bin/sh" if place == "sysroot" else cache_entry(program) / "elf")
    assert leaves(lbrstack, data, "--sysroot", "root") == ["outer", "middle", "inner"]


def test_without_a_build_id_only_the_file_that_ran_is_used(lbrstack, tmp_path):
    program = shutil.copy(compile_program("inlined.c"), tmp_path / "app")
    address = inlined_address(program)

    def names(inode, *arguments, meanwhile=lambda: None):
        data = PerfData()
        data.map(program, MAPPED, inode=inode)
        data.sample(MAPPED + address, chain(perf_data.USER, MAPPED + address))
        (tmp_path / "perf.data").write_bytes(data.as_file())
        meanwhile()
        result = lbrstack.run("report", "--format", "folded", "perf.data", *arguments)
        return result.stdout.split()[0].rpartition(";")[2], "--sysroot /" in result.stderr

    def build_again():
        rebuilt, written = program.read_bytes(), (tmp_path / "perf.data").stat().st_mtime_ns
        wait_until(lambda: program.write_bytes(rebuilt) and program.stat().st_ctime_ns > written)

    inode, refused = program.stat().st_ino, (f"app+{address:#x}", True)
    assert names(inode) == ("inner", False)
    assert names(inode + 1) == names(0) == names(inode, meanwhile=build_again) == refused
    assert names(inode + 1, "--sysroot", "/") == ("inner", False)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")
def test_under_sudo_the_invoking_user_s_perf_map_is_read(lbrstack, tmp_path, monkeypatch):
    perf_map = tmp_path / f"root/tmp/perf-{perf_data.PID}.map"
    perf_map.parent.mkdir(parents=True)
    perf_map.write_text(f"{MAPPED:x} 10 generated\n")
    os.chown(perf_map, 1234, 1234)
    data = PerfData()
    data.map("//anon", MAPPED)
    data.sample(MAPPED, chain(perf_data.USER, MAPPED))
    monkeypatch.setenv("SUDO_GID", "1234")
    for user, name in ("1235", f"[jit]+{MAPPED:#x}"), ("1234", "generated"):
        monkeypatch.setenv("SUDO_UID", user)
        assert leaves(lbrstack, data, "--sysroot", "root") == [name]


@pytest.mark.parametrize("protection", ["none", "branch"])
def test_the_body_that_a_vdso_function_jumps_to_has_its_name(lbrstack, cache_entry, tmp_path, protection):
    (tmp_path / "vdso.c").write_text(
        "static __attribute__((noipa)) int body(int x) { __asm__(\".fill 200, 1, 0x90\"); return x; }\n"
        "int clock_gettime(int x) { return body(x); }\n"
    )
    run("gcc", "-O2", "-shared", "-nostdlib", f"-fcf-protection={protection}", "vdso.c", "-o", "vdso", cwd=tmp_path)
    vdso = tmp_path / "vdso"
    run("strip", "-o", cache_entry(vdso) / "vdso", vdso)
    assert leaves(lbrstack, sample_in("[vdso]", vdso, addresses_of(vdso, "body")[50])) == ["clock_gettime"]


@pytest.mark.bpf
def test_a_stream_from_this_machine_has_kernel_names_without_a_build_id(lbrstack):
    command = "perf record -q -N -g -e cpu-clock -o - -- dd if=/dev/zero of=/dev/null bs=1M count=2000"
    stream = subprocess.run(command.split(), cwd=lbrstack.folder, capture_output=True, check=True).stdout
    assert b"vfs_read_[k]" in lbrstack.run("report", "--format", "folded", "-", input=stream, text=False).stdout


@pytest.mark.bpf
def test_a_compressed_file_from_this_machine_is_walked_through_the_vdso(lbrstack):
    perf_data.perf_record(lbrstack.folder, "-z", "--call-graph", "dwarf", compile_program("tiny_calls.c", "-fno-builtin"))
    stacks = [stack["frames"] for stack in lbrstack.json("perf.data")["stacks"]]
    in_vdso = [[frame["name"] for frame in frames] for frames in stacks if frames[-1].get("library") == "[vdso]"]
    assert any("call_vdso" in names and "clock_gettime" in names[-1] for names in in_vdso)
    assert all(names[0] == "_start" and "[gap]" not in names for names in in_vdso)
