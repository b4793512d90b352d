"""Profiles whose every figure is known, for the tests of the views."""

import subprocess
from pathlib import Path

from harness import BUILD

SMALL = """\
app;_start;main;parse;lex 30
app;_start;main;parse;parse;parse;lex 10
app;_start;main;render 20
app;_start;main;render;write;sys_write_[k] 25
app;[truncated];crypt;round 10
worker;start_thread;[gap];lex 5
"""

# As folded text spells them. No view may let any of them act.
HOSTILE_NAMES = [
    "</script><script>alert(1)</script>",
    "<!--<script>]]><img src=x onerror=alert(1)>&amp\\x3b",
    "\"double\" 'single' `back` ${x} \\ %s%n",
    "semi\\x3bcolon",
    "new\\x0aline\\x0d",
    "\\x1b[2J\\x1b]0\\x3btitle\\x07",
    "not \\xff\\xfe UTF-8 \\xef\\xbf\\xbf",
    "naïve::函数",
]
HOSTILE = "".join(f"{name};main;{name} 1\n" for name in HOSTILE_NAMES)


def write(folder: Path, text: str, name: str = "profile.folded") -> Path:
    (folder / name).write_text(text)
    return folder / name


def make_recording(folder: Path) -> Path:
    """From 12:00:00 UTC on 1 March 2026: a minute of four threads, and 200 ms of rebuild_index from 37.4 s on."""
    subprocess.run([BUILD / "tools" / "make_recording", folder / "made.data", *"60 4 200 10 37400".split()], check=True)
    return folder / "made.data"
