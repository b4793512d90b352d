"""The source `code`: stacks through code that has no unwind data, or false data, by reading its instructions."""

import collections
import shutil
import subprocess

import pytest

from harness import BUILD, WORKLOADS
from harness.programs import PROGRAMS
from harness.stacks import paths_to, percent_complete, user_stacks


def check_code(binary):
    """Hides the binary's unwind data, and counts how the analysis compares with it."""
    output = subprocess.check_output([BUILD / "tools" / "check_code", binary, "-v"], text=True, timeout=300)
    *places, last = output.splitlines()
    counts = {name: int(count) for name, count in (field.split("=") for field in last.split())}
    counts["differ"] = counts["other_cfa"] + counts["other_rbp"] + counts["other_base"]
    return counts, places


def assemble(source, folder):
    subprocess.run(["gcc", "-shared", "-nostdlib", "-s", source, "-o", folder / "code.so"], check=True)
    return folder / "code.so"


def test_each_idiom_gets_the_rule_that_its_author_wrote(tmp_path):
    counts, places = check_code(assemble(PROGRAMS / "idioms.S", tmp_path))
    assert counts["same"] > 70 and counts["missing"] == counts["differ"] == counts["theirs_false"] == 0, places


@pytest.mark.parametrize("binary", ["/usr/bin/perl", "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"])
def test_the_analysis_agrees_with_the_compiler(binary):
    counts, places = check_code(binary)
    assert counts["differ"] == 0 and counts["missing"] < 0.001 * counts["same"], places
    assert counts["true_starts"] > 0.995 * counts["functions"]


# Each is the body of a called function. Its unwind data says that the frame is empty throughout.
BAD_CODE = {
    "paths that disagree": ("test %edi, %edi; jz 1f; push %rax; 1: dec %esi; jnz 1b; jmp *%rdx", 3),
    "a return with the frame in place": ("sub $24, %rsp; 1: dec %esi; jnz 1b; ret", 3),
    "a jump into an instruction": ("jmp 1f + 1; 1: mov $0x50505050, %eax; jmp *%rdx", 2),
    "an unknown instruction": ("sub $24, %rsp; dec %esi; .byte 0x06; add $24, %rsp; ret", 2),
    "a stack that it was given": ("mov %rdi, %rsp; 1: dec %esi; jnz 1b; jmp *%rdx", 3),
}


@pytest.mark.parametrize("name", BAD_CODE)
def test_code_that_is_not_understood_gets_no_rule(tmp_path, name):
    body, without_rule = BAD_CODE[name]
    (tmp_path / "bad.s").write_text(f"call f; ud2; .p2align 4; f: .cfi_startproc; {body}; .cfi_endproc\n")
    counts, places = check_code(assemble(tmp_path / "bad.s", tmp_path))
    assert counts["missing"] >= without_rule and counts["differ"] == 0, places


def test_data_among_the_code_harms_no_neighbour(tmp_path):
    function = """
        .p2align 4; .globl f{0}; .type f{0}, @function
        f{0}: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc
    """
    data = ["0x48, 0xb8, 0x50", "0x50, 0x50, 0x0f", "0x48, 0x81, 0xec", "0x06, 0xe8"]
    parts = (f".org {32 * n + 16 - len(d.split())}, 0x90; .byte {d}{function.format(n)}" for n, d in enumerate(data))
    (tmp_path / "data.s").write_text("".join(parts))
    counts, places = check_code(assemble(tmp_path / "data.s", tmp_path))
    assert counts["same"] == 3 * len(data), places


SLOW_CODE = {
    "many ways into one long dead end": ".rept 20000; jmp end; .endr; end: .fill 210000, 1, 0xf8; pop %rax; ret",
    "one function of six megabytes": ".rept 600000; movabs $1, %rax; .endr; ret",
}


@pytest.mark.parametrize("name", SLOW_CODE)
def test_code_made_to_be_slow_to_read_takes_bounded_time_and_memory(tmp_path, name):
    (tmp_path / "slow.s").write_text(f".cfi_startproc\n{SLOW_CODE[name]}\n.cfi_endproc\n")
    binary = assemble(tmp_path / "slow.s", tmp_path)
    limited = ["prlimit", f"--as={400 << 20}", "--cpu=60", BUILD / "tools" / "check_code", binary]
    assert " other_cfa=0 " in subprocess.check_output(limited, text=True)


def weights_by_path(lbrstack, function):
    """The samples in which the function is live, by their frames from main on."""
    paths = collections.Counter()
    for frames, weight in user_stacks(lbrstack):
        if any(frame.startswith(function) for frame in frames):
            from_main = frames[frames.index("main") :] if "main" in frames else frames
            paths[";".join(frame.split("+")[0] for frame in from_main)] += weight
    return paths


@pytest.mark.bpf
def test_assembly_in_a_library_is_whole(lbrstack, compile_program):
    lbrstack.record("--no-debug-info", "--", compile_program(WORKLOADS / "bignum.c", "-lgmp"))
    report = lbrstack.json()
    assert percent_complete(report) >= 99, report["truncations"]
    assert "code" in {frame["source"] for stack in report["stacks"] for frame in stack["frames"]}


@pytest.mark.bpf
def test_unwind_data_that_inline_assembly_makes_false_is_not_followed(lbrstack, compile_program):
    lbrstack.record("--no-debug-info", "--", compile_program("moves_rsp.c"))
    assert paths_to("spin", user_stacks(lbrstack)) == {"main;spin"}


@pytest.mark.bpf
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_false_data_is_not_followed_where_the_instructions_cannot_be(lbrstack, compile_program, level):
    lbrstack.record("--no-debug-info", "--", compile_program("moves_rsp.c", level), "idioms")
    stacks = user_stacks(lbrstack)
    for idiom in "in_steps", "past_data", "by_pointer":
        assert paths_to(idiom, stacks) <= {f"main;{idiom}", f"[truncated];{idiom}"}
    for idiom in "own_address", "borrows_rbp":
        assert paths_to(idiom, stacks) == {f"main;{idiom}"}


@pytest.mark.bpf
def test_false_data_in_a_large_binary_is_marked_until_it_is_corrected(lbrstack, compile_program):
    lbrstack.record("--no-debug-info", "--", compile_program("moves_rsp.c", "-static"))
    paths = paths_to("spin", user_stacks(lbrstack))
    assert paths and paths <= {"main;spin", "[truncated];spin"}


@pytest.mark.bpf
@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("clang", "-mretpoline"),
        ("gcc", "-mindirect-branch=thunk-inline -mfunction-return=thunk-inline"),
        ("gcc", "-mindirect-branch=thunk -mfunction-return=thunk -fno-asynchronous-unwind-tables"),
    ],
)
def test_retpolines_hide_no_caller(lbrstack, compile_program, compiler, flags):
    lbrstack.record("--no-debug-info", "--", compile_program("indirect_calls.c", *flags.split(), compiler=compiler))
    leaves = "add", "dispatch", "__llvm", "__x86"
    stacks = [frames for frames, _ in user_stacks(lbrstack) if frames and frames[-1].startswith(leaves)]
    assert stacks and all(frames[0] == "_start" and frames.count("dispatch") <= 1 for frames in stacks)
    assert all(frames[-3:] == ["main", "dispatch", "add"] for frames in stacks if frames[-1] == "add")


@pytest.mark.bpf
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_a_stub_with_a_retpoline_is_no_caller(lbrstack, compile_program, binding):
    flags = "-fuse-ld=lld", f"-Wl,-z,retpolineplt,-z,{binding}"
    lbrstack.record("--no-debug-info", "--", compile_program("indirect_calls.c", *flags), "library")
    assert paths_to("rand_r", user_stacks(lbrstack)) == {"main;rand_r"}


def zero_unwind_data(original, copy):
    subprocess.run(["objcopy", "--dump-section", f".eh_frame={copy}.frames", original, copy], check=True)
    frames, content = copy.with_suffix(".frames").read_bytes(), original.read_bytes()
    copy.write_bytes(content.replace(frames, bytes(len(frames))))
    shutil.copymode(original, copy)


@pytest.mark.bpf
def test_perl_without_its_unwind_data_has_the_same_stacks(lbrstack, tmp_path):
    (tmp_path / "bare").mkdir()
    shutil.copy("/usr/bin/perl", tmp_path / "perl")
    zero_unwind_data(tmp_path / "perl", tmp_path / "bare" / "perl")
    script = r'@a = map { "x$_" } 1 .. 2000; @b = sort { $b cmp $a } grep /x\d+7/, @a while times < 0.7'
    callers = []
    for perl in "./perl", "bare/perl":
        lbrstack.record("--no-debug-info", "--", perl, "-e", script)
        assert percent_complete(lbrstack.json()) >= 99
        matching = [stack for stack in user_stacks(lbrstack) if stack[0][-1:] == ["Perl_regexec_flags"]]
        callers.append(max(matching, key=lambda stack: stack[1])[0])
    assert callers[0] == callers[1]


@pytest.mark.bpf
def test_frameless_generated_code_is_read_again_when_it_is_rewritten(lbrstack, compile_program):
    lbrstack.record("--no-debug-info", "--", compile_program("rewriting_jit.c"))
    paths = weights_by_path(lbrstack, "[jit]")
    assert paths["main;run;[jit]"] > 0.6 * paths.total() and set(paths) <= {"main;run;[jit]", "[truncated];[jit]"}


@pytest.mark.bpf
@pytest.mark.parametrize("name, caller", [("pcre2", "pcre2_jit_match_8"), ("luajit", "lua_pcall")])
def test_real_generated_code_leads_back_to_its_caller(lbrstack, tmp_path, name, caller):
    (tmp_path / "text").write_text("the quick brown fox jumps over the lazy dog " * 50000 + "\n")
    grep = ["grep", "-cP", r"(\w+ ){8,40}?\1\d", "text"]
    command = grep if name == "pcre2" else ["luajit", WORKLOADS / "traces.lua"]
    # A rare run under load reads none of LuaJIT's traces; see docs/code.md. Any other shortfall fails at once.
    for _ in range(3 if name == "luajit" else 1):
        lbrstack.record("--no-debug-info", "--", "sh", "-c", '"$@"; true', "-", *command)
        generated = [stack for stack in user_stacks(lbrstack) if any(frame.startswith("[jit]") for frame in stack[0])]
        whole = [stack for stack in generated if not {"[gap]", "[truncated]"} & set(stack[0])]
        if whole:
            break
    assert sum(weight for _, weight in whole) >= 0.95 * sum(weight for _, weight in generated) > 50
    assert all(caller in frames for frames, _ in whole)


@pytest.mark.bpf
def test_the_code_by_which_luajit_leaves_a_trace_leads_back_too(lbrstack):
    """Its unwind data is false, and it runs on top of the trace's spills."""
    report = lbrstack.json(lbrstack.record("--no-debug-info", "--", "luajit", WORKLOADS / "traces.lua"))
    misled = sum(mark["samples"] for mark in report["truncations"] if mark["reason"] == "bad-return-address")
    assert misled < 0.01 * report["samples"]
