"""Inlines, files and lines, from every form that debug information takes."""

import os
import random
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from harness import naming
from harness.naming import addresses_of, name_addresses, path_by_build_id, run
from harness.product import BINARY
from harness.programs import PROGRAMS, compile_program

CHAIN = ["inner", "middle", "outer"]
LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")


def names(chain):
    return [frame.name for frame in chain]


def same_function(ours, theirs, aliases):
    """Where gcc gives a C++ function no symbol, LLVM shows its bare name and we add its scopes."""
    return (
        theirs.symbol in (ours.symbol, "__GI_" + ours.symbol)
        or ours.symbol.endswith("::" + theirs.symbol)
        or aliases[ours.symbol] & aliases[theirs.symbol.split("@")[0]]
    )


def same_line(ours, theirs):
    if not ours.file or not theirs.line:
        return ours.line == theirs.line
    # LLVM puts a relative compilation folder in front twice.
    return ours.line == theirs.line and os.path.normpath(theirs.file).endswith(
        os.path.normpath(ours.file).removeprefix("../")
    )


def assert_agrees_with_llvm(binary, reference=None):
    """`reference` is the same code with debug information in a form that LLVM reads."""
    reference = reference or binary
    addresses = naming.sample_addresses(reference)
    aliases = defaultdict(set)
    for symbol in naming.functions(reference):
        aliases[symbol.name.split("@")[0]].add(symbol.start)
    chains, warnings = name_addresses(binary, addresses)
    differing = [
        (hex(address), ours, theirs)
        for address, ours, theirs in zip(addresses, chains, naming.llvm_frames(reference, addresses), strict=True)
        if len(ours) != len(theirs)
        or not all(same_function(a, b, aliases) and same_line(a, b) for a, b in zip(ours, theirs))
    ]
    print(f"{len(addresses) - len(differing)} of {len(addresses)} agree")
    assert not warnings
    assert len(differing) <= 0.005 * len(addresses), differing[:3]
    assert sum(len(chain) > 1 for chain in chains) >= 50


def test_c_agrees_with_llvm():
    assert_agrees_with_llvm(BINARY)


def test_libc_agrees_with_llvm_by_its_debug_package():
    digits = naming.build_id(LIBC)
    debug_file = Path(f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    if not debug_file.exists():
        pytest.skip("libc6-dbg is not installed")
    assert_agrees_with_llvm(LIBC, debug_file)


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", "-gdwarf-5"),
        pytest.param("g++", "-gdwarf-4 -gz=zlib-gnu", marks=pytest.mark.wide),
        ("g++", "-flto"),
        ("clang++", "-gdwarf-5 -ffunction-sections -Wl,--gc-sections -fuse-ld=lld"),
    ],
)
def test_cplusplus_agrees_with_llvm(compiler, flags):
    assert_agrees_with_llvm(compile_program("throwing.cc", *flags.split(), compiler=compiler))


@pytest.mark.parametrize("mangling", ["", "-Csymbol-mangling-version=v0"])
def test_rust_agrees_with_llvm(mangling):
    program = naming.compile_rust("words.rs", *mangling.split())
    assert_agrees_with_llvm(program)
    chains, _ = name_addresses(program, [symbol.start for symbol in naming.functions(program)])
    assert {"words::count_words", "<words::Tally as core::fmt::Display>::fmt"} <= {chain[-1].name for chain in chains}


@pytest.mark.parametrize("flags", [[], pytest.param(["-buildmode=pie"], marks=pytest.mark.wide)])
def test_stripped_go_has_names_inlines_and_lines(tmp_path, flags):
    program = naming.compile_go("checksum.go", "-ldflags=-compressdwarf=false", *flags)
    run("strip", "-o", tmp_path / "stripped", program)
    addresses = [*addresses_of(program, "main.checksum"), *addresses_of(program, "runtime.mallocgc")]
    chains, _ = name_addresses(tmp_path / "stripped", addresses)
    assert ["main.mix", "main.checksum"] in map(names, chains)
    assert [[(frame.symbol, frame.line) for frame in chain] for chain in chains] == [
        [(frame.symbol, frame.line) for frame in chain] for chain in naming.llvm_frames(program, addresses)
    ]


def test_a_table_of_lines_may_be_padded_as_zigs_are():
    program = compile_program("padded_lines.S", "-g0")
    chains, warnings = name_addresses(program, addresses_of(program, "main"))
    assert [(chain[0].file, chain[0].line) for chain in chains] == [("/work.zig", line) for line in (5, 5, 9)]
    assert not warnings


def test_cplusplus_names_are_short_and_qualified():
    program = compile_program("throwing.cc", "-gdwarf-5", compiler="g++")
    chains, _ = name_addresses(program, naming.sample_addresses(program, 5000))
    full_names = {frame.name: frame.full_name for chain in chains for frame in chain}
    assert full_names["shop::order"].startswith("shop::order(std::vector<int, std::allocator<int> >)")
    assert {"shop::Stock::operator[]", "shop::(anonymous namespace)::label", "std::sort"} <= set(full_names)
    assert not [name for name in full_names if "<" in re.sub("operator<+", "", name)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "compiler, version",
    [("g++", 4), pytest.param("g++", 5, marks=pytest.mark.wide), pytest.param("clang++", 4, marks=pytest.mark.wide), ("clang++", 5)],
)
def test_split_dwarf_gives_what_whole_dwarf_gives(tmp_path, compiler, version):
    flags = ["-O2", f"-gdwarf-{version}"]
    for form, extra in ("whole", []), ("split", ["-gsplit-dwarf"]):
        c_flags = ["-xc", "-Dmain=unused", PROGRAMS / "inlined.c"]
        run(compiler, *flags, *extra, "-c", *c_flags, "-o", f"{form}-1.o", cwd=tmp_path)
        run(compiler, *flags, *extra, "-c", PROGRAMS / "throwing.cc", "-o", f"{form}-2.o", cwd=tmp_path)
        run(compiler, f"{form}-1.o", f"{form}-2.o", "-o", form, cwd=tmp_path)
    addresses = [*naming.sample_addresses(tmp_path / "whole"), *addresses_of(tmp_path / "whole", "outer")]
    expected = name_addresses(tmp_path / "whole", addresses)
    assert name_addresses(tmp_path / "split", addresses) == expected

    # Debian 12 has no tool that can pack gcc's DWARF 5.
    if (compiler, version) != ("g++", 5):
        run("llvm-dwp", "split-1.dwo", "split-2.dwo", "-o", "split.dwp", cwd=tmp_path)
        for part in tmp_path.glob("*.dwo"):
            part.unlink()
        assert name_addresses(tmp_path / "split", addresses) == expected


@pytest.fixture
def program(tmp_path):
    """A copy of inlined.c's program that a test may change."""
    return Path(shutil.copy(compile_program("inlined.c"), tmp_path))


def hot_chain(binary, *debug_dirs, like=None):
    """The longest chain in `outer`, and the warnings."""
    chains, warnings = name_addresses(binary, addresses_of(like or compile_program("inlined.c"), "outer"), *debug_dirs)
    return names(max(chains, key=len)), warnings


def unnamed(like=None):
    return [f"inlined+{addresses_of(like or compile_program('inlined.c'), 'outer').start:#x}"]


def split_off(program, debug_file, *flags):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", *flags, program, debug_file)
    run("strip", program)


@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-3 -fuse-ld=gold", "-gdwarf64 -gz -fuse-ld=lld", "-fuse-ld=mold"])
def test_a_discarded_function_lends_no_lines(tmp_path, flags):
    statements = 'sink++; __asm__(".fill 5, 1, 0x90");\n' * 1000
    (tmp_path / "unused.h").write_text(f"static volatile unsigned long sink; void unused(void) {{ {statements} }}")
    build = ["gcc", "-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections", *flags.split(), PROGRAMS / "inlined.c"]
    run(*build, "-o", "plain", cwd=tmp_path)
    run(*build, "-include", "unused.h", "-o", "collected", cwd=tmp_path)
    plain, collected = (name_addresses(path, addresses_of(path, "outer")) for path in (tmp_path / "plain", tmp_path / "collected"))
    assert collected == plain and all(chain[0].file.endswith("inlined.c") for chain in collected[0])


def test_the_parts_that_clang_splits_off_have_names():
    program = compile_program("inlined.c", "-g0", "-fbasic-block-sections=all", compiler="clang")
    parts = [symbol for symbol in naming.functions(program) if symbol.name.startswith("outer.")]
    chains, _ = name_addresses(program, [part.start + part.size - 1 for part in parts])
    assert [chain[0].name for chain in chains] == [part.name for part in parts] != []


def test_a_function_with_no_symbol_is_one_name(program):
    addresses = addresses_of(program, "outer")
    run("strip", program)
    chains, _ = name_addresses(program, addresses)
    assert all(names(chain) == unnamed() and not chain[0].symbol for chain in chains)


def test_an_exported_neighbour_lends_no_name(tmp_path):
    original = compile_program("inlined.c", "-rdynamic", "-fno-asynchronous-unwind-tables", "-fno-reorder-functions")
    run("strip", "-o", tmp_path / "inlined", original)
    addresses = addresses_of(original, "outer")
    chains, _ = name_addresses(tmp_path / "inlined", [*addresses, addresses_of(original, "main")[1]])
    assert [chain[0].name for chain in chains] == [*(f"inlined+{address:#x}" for address in addresses), "main"]


def test_assembly_is_named_by_its_labels(tmp_path):
    source = """
        .globl untyped; untyped: nop; nop
        .type sized, @function; sized: nop; inside: nop; .size sized, 2
        nop
        local: nop; local.loop: nop
    """
    run("gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", tmp_path / "code", stdin=source)
    start = addresses_of(tmp_path / "code", "sized").start - 2
    chains, _ = name_addresses(tmp_path / "code", range(start, start + 7))
    expected = ["untyped", "untyped", "sized", "sized", f"code+{start + 4:#x}", "local", "local"]
    assert [chain[0].name for chain in chains] == expected


@pytest.mark.parametrize("compression", ["none", "zlib", "zstd"])
def test_debug_file_by_build_id(program, tmp_path, compression):
    split_off(program, path_by_build_id(tmp_path / "debug", program), f"--compress-debug-sections={compression}")
    assert hot_chain(program, tmp_path / "debug") == (CHAIN, [])


@pytest.mark.parametrize("place", ["symbols", ".debug/symbols", "debug/symbols", "debug/{folder}/symbols"])
def test_debug_link_is_checked_by_its_checksum(tmp_path, place):
    original = compile_program("inlined.c", "-Wl,--build-id=none")
    program = shutil.copy(original, tmp_path)
    debug_file = tmp_path / place.format(folder=tmp_path)
    split_off(program, debug_file)
    run("objcopy", f"--add-gnu-debuglink={debug_file}", program)
    assert hot_chain(program, tmp_path / "debug", like=original) == (CHAIN, [])
    debug_file.write_bytes(debug_file.read_bytes() + b"\0")
    assert hot_chain(program, tmp_path / "debug", like=original)[0] == unnamed(original)


def test_debug_file_of_another_build_is_never_used(program, tmp_path):
    other = compile_program("inlined.c", "-Douter=impostor")
    run("strip", program)
    for path in path_by_build_id(tmp_path, program), tmp_path / "inlined.debug":
        run("objcopy", "--only-keep-debug", other, path)
    run("objcopy", "--add-gnu-debuglink=inlined.debug", program, cwd=tmp_path)
    assert hot_chain(program, tmp_path)[0] == unnamed()


def test_mini_debug_info(program, tmp_path):
    split_off(program, tmp_path / "mini")
    run("objcopy", "--strip-all", "--keep-symbol=outer", tmp_path / "mini")
    run("xz", tmp_path / "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program, cwd=tmp_path)
    assert hot_chain(program) == (["outer"], [])

    (tmp_path / "mini.xz").write_bytes((tmp_path / "mini.xz").read_bytes()[:100])
    run("objcopy", "--update-section", ".gnu_debugdata=mini.xz", program, cwd=tmp_path)
    chain, (warning,) = hot_chain(program)
    assert chain == unnamed() and "damaged MiniDebugInfo" in warning


@pytest.mark.parametrize("flag", ["--relative", "--dwarf-5"])
def test_dwz(tmp_path, flag):
    original = compile_program("throwing.cc", "-gdwarf-5", compiler="g++")
    for name in "first", "second":
        shutil.copy(original, tmp_path / name)
    run("dwz", flag, "--multifile", tmp_path / "common", "first", "second", cwd=tmp_path)
    addresses = naming.sample_addresses(original)
    expected, _ = name_addresses(original, addresses)
    assert name_addresses(tmp_path / "first", addresses) == (expected, [])

    (tmp_path / "common").unlink()
    os.mkfifo(tmp_path / "common")
    chains, (warning,) = name_addresses(tmp_path / "first", addresses)
    assert "missing" in warning
    assert [chain[-1].name for chain in chains] == [chain[-1].name for chain in expected]


@pytest.mark.parametrize("fault", ["missing", "fifo", "stale"])
def test_a_bad_dwo_file_costs_only_the_inlines(tmp_path, fault):
    build = ["gcc", "-O2", "-g", "-gsplit-dwarf", PROGRAMS / "inlined.c"]
    run(*build, "-o", "inlined", cwd=tmp_path)
    (part,) = tmp_path.glob("*.dwo")
    part.unlink()
    if fault == "fifo":
        os.mkfifo(part)
    elif fault == "stale":
        run(*build, "-Dinner=impostor", "-c", "-o", part.with_suffix(".o"), cwd=tmp_path)
        assert part.exists()
    chain, (warning,) = hot_chain(tmp_path / "inlined")
    assert chain == ["outer"] and ".dwo" in warning


def section_span(binary, name):
    fields = re.search(rf"{re.escape(name)} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", binary))
    return slice(int(fields[1], 16), int(fields[1], 16) + int(fields[2], 16))


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".strtab"])
def test_a_ruined_section_costs_only_its_names(program, section):
    content, span = bytearray(program.read_bytes()), section_span(program, section)
    content[span] = b"\xff" * (span.stop - span.start)
    program.write_bytes(content)
    chain, (warning,) = hot_chain(program)
    assert chain[-1] == "outer"
    assert str(program) in warning and "damaged" in warning


def test_a_binary_cut_short_gets_one_warning(program):
    os.truncate(program, section_span(program, ".debug_info").start)
    chain, (warning,) = hot_chain(program)
    assert len(chain) == 1 and chain[0].startswith("inlined+0x") and "damaged" in warning


def test_random_damage_never_crashes(program):
    original, generator = program.read_bytes(), random.Random(1)
    addresses = range(0x1000, 0x1200, 3)
    for _ in range(int(os.environ.get("DAMAGE_ROUNDS", 60))):
        content = bytearray(original)
        for _ in range(generator.choice([5, 50, 200])):
            content[generator.randrange(len(content))] = generator.choice([0, 1, 0x7F, 0xFF, generator.randrange(256)])
        program.write_bytes(content)
        chains, warnings = name_addresses(program, addresses)
        assert len(chains) == len(addresses) and len(warnings) <= 1


@pytest.mark.parametrize(
    "flags", ["-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold", "-fcf-protection -Wl,-z,ibtplt,-z,now"]
)
def test_each_call_through_the_plt_is_named_for_its_target(tmp_path, flags):
    original = compile_program("inlined.c", *flags.split())
    run("strip", "-o", tmp_path / "inlined", original)
    targets = re.findall(r"call +(\w+) <", run("objdump", "--disassemble=main", original))
    for binary in original, tmp_path / "inlined":
        chains, _ = name_addresses(binary, [int(target, 16) + 5 for target in targets])
        stubs = [chain[-1].name for chain in chains if "@" in chain[-1].name]
        assert stubs == ["strtod@plt", "clock@plt"]
