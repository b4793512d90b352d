"""Folded text as input, and files that are no input at all."""

import gzip

import pytest

CLEAN = """app;[truncated];main;[gap];read;vfs_read_[k] 7
app;main;a\\x3bb;operator new(unsigned long) 9000000000000000000
idle 2
"""


def fold(lbrstack, content, status=0):
    result = lbrstack.run("report", "--format", "folded", "-", input=content, text=False, status=status)
    return sorted(result.stdout.decode().splitlines()), result.stderr.decode()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n# from a script\n" + CLEAN.replace("\n", " \t\n\n"),
        CLEAN.replace(" 7", "\t3.0\napp;[truncated];main;[gap];read;vfs_read_[k]  4\napp;never 0"),
    ],
    ids=["clean", "unended", "windows", "mac", "blanks", "repeated"],
)
def test_untidy_text_reads_like_clean_text(lbrstack, text):
    assert fold(lbrstack, text.encode())[0] == sorted(CLEAN.splitlines())


def test_marks_and_kernel_frames_keep_their_meaning(lbrstack, tmp_path):
    (tmp_path / "in.folded").write_text(CLEAN)
    report = lbrstack.json("in.folded")
    assert (report["samples"], report["complete"]) == (9 * 10**18 + 9, 9 * 10**18 + 2)
    assert {"vfs_read", "a;b"} <= {function["name"] for function in report["functions"]}
    assert report["sources"]["kernel"] == 7


@pytest.mark.parametrize(
    "line, cause",
    [
        ("app;main", "does not end in a count"),
        ("app;main -3", "does not end in a count"),
        ("app;main 1,000", "not a plain whole number"),
        ("app;main 1.000", "not a plain whole number"),
        ("app;main 99999999999999999999", "too large"),
        ("app;\0 1", "NUL"),
        ("app" + ";f" * 65536 + " 1", "65535 frames"),
    ],
    ids=["none", "negative", "comma", "point", "huge", "nul", "deep"],
)
def test_a_bad_line_is_named_by_its_number(lbrstack, line, cause):
    lines, message = fold(lbrstack, f"app;main 1\r\n\r\n{line}\r\n".encode(), status=1)
    assert not lines and "line 3" in message and cause in message


def totals(lbrstack, text):
    (lbrstack.folder / "in.folded").write_text(text)
    return {function["name"]: function["total"] for function in lbrstack.json("in.folded")["functions"]}


@pytest.mark.parametrize(
    "root",
    ["<module> (app.py:9)", "java/lang/Thread.run", "libc.so.1`_start", "runtime.main", "_start", "main", "app::run"]
    + ["{main}", "App.main"],
)
def test_a_function_in_first_place_is_no_process(lbrstack, root):
    text = f"{root};work 30\n{root} 10\nidle;work 1\n"
    assert totals(lbrstack, text) == {root: 40, "work": 31, "idle": 1}


@pytest.mark.parametrize("start", ["app", "main;_start", "a-long-process-1234/1235", "tokio::worker;clone3", "a.py"])
def test_a_process_in_first_place_is_no_function(lbrstack, start):
    assert set(totals(lbrstack, f"{start};work 30\n")) == {*start.split(";")[1:], "work"}


def test_an_empty_stack_counts_as_samples(lbrstack):
    assert totals(lbrstack, " 10\napp;main 30\n5\n") == {"main": 30}
    assert lbrstack.json("in.folded")["samples"] == 45
    assert "counts but no stacks" in fold(lbrstack, b"1\n2\n", status=1)[1]


def test_two_counts_on_each_line_are_refused_but_a_name_may_end_in_a_number(lbrstack):
    assert "two counts" in fold(lbrstack, b"app;parse 10 12\napp;emit 0\t3\n", status=1)[1]
    assert totals(lbrstack, "app;phase 1 12\napp;emit 3\n") == {"phase 1": 12, "emit": 3}
    assert totals(lbrstack, "app;phase 1; 12\n") == {"phase 1": 12}


def test_counts_that_would_overflow_are_refused(lbrstack):
    assert "add up to more than" in fold(lbrstack, CLEAN.encode() * 2, status=1)[1]


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"Dear diary\n", "is not a recording, a perf.data file or folded text"),
        (bytes(range(256)), "is not a recording, a perf.data file or folded text"),
        (b"\x7fELF\2\1\1\0", "is a program"),
        (gzip.compress(CLEAN.encode()), "zcat"),
        (CLEAN.encode("utf-16"), "iconv"),
        (b"\x89LBRSTK\n\x09\0\0\0", "format version 9"),
    ],
    ids=["empty", "prose", "binary", "program", "gzip", "utf-16", "future"],
)
def test_other_files_get_one_line_with_the_cause(lbrstack, tmp_path, content, cause):
    (tmp_path / "mistake").write_bytes(content)
    (message,) = lbrstack.run("report", "mistake", status=1).stderr.splitlines()
    assert "mistake" in message and cause in message


def test_a_missing_file_or_a_folder_fails_before_anything_is_read(lbrstack, tmp_path):
    (tmp_path / "in.folded").write_text(CLEAN)
    assert "No such file" in lbrstack.run("report", "in.folded", "absent", status=1).stderr
    assert "name the files in it" in lbrstack.run("report", ".", status=1).stderr
