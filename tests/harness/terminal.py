"""Runs a shell command in a tmux server of its own, types at it, and reads its screen."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path


class Terminal:
    """The window stays open after the command ends. Use it in a `with`."""

    def __init__(self, command: str, folder: Path, width: int = 100, height: int = 30) -> None:
        self.sockets = tempfile.TemporaryDirectory()  # a socket's path must be short
        size = ["-x", str(width), "-y", str(height)]
        self.tmux("new-session", "-d", *size, "-c", str(folder), "bash", "-c", f"{command}; exec sleep 600")

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.tmux("kill-server")
        self.sockets.cleanup()

    def tmux(self, *words: str) -> str:
        environment = {**os.environ, "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
        server = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.sockets.name}/tmux"]
        return subprocess.check_output([*server, *words], env=environment, encoding="utf-8")

    def screen(self, with_colours: bool = False) -> str:
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if with_colours else []))

    def press(self, *keys: str) -> None:
        """Keys have tmux's names, such as F3, BSpace and C-c. Any other word is typed."""
        for key in keys:
            self.tmux("send-keys", "--", key)
            if key == "Escape":
                time.sleep(0.1)  # or it would start a sequence with the next key

    def resize(self, width: int, height: int) -> None:
        self.tmux("resize-window", "-x", str(width), "-y", str(height))

    def expect(self, pattern: str, without: str = r"(?!)", seconds: float = 30) -> "re.Match[str]":
        """Waits until the screen matches `pattern` and does not match `without`."""
        deadline = time.monotonic() + seconds
        while True:
            screen = self.screen()
            match = re.search(pattern, screen, re.MULTILINE)
            if match and not re.search(without, screen, re.MULTILINE):
                return match
            assert time.monotonic() < deadline, f"expected {pattern!r} without {without!r} on:\n{screen}"
            time.sleep(0.05)
