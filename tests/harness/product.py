"""Drives the lbrstack binary as a user would."""

import json
import shlex
import subprocess
from pathlib import Path
from typing import Any

from harness import BUILD

BINARY = BUILD / "lbrstack"


class Lbrstack:
    """Runs commands in one folder. Arguments may be paths or numbers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.started: list["subprocess.Popen[str]"] = []

    def run(self, *arguments: object, status: int | None = 0, **options: Any) -> "subprocess.CompletedProcess[Any]":
        """Asserts the exit status, unless that is None. The options go to subprocess.run."""
        command = [str(word) for word in (BINARY, *arguments)]
        options = self._with_defaults({"timeout": 120, **options})
        if "input" in options:
            del options["stdin"]
        result = subprocess.run(command, **options)
        assert status in (None, result.returncode), (
            f"{shlex.join(command)} ended with {result.returncode}, not {status}:\n{result.stderr}"
        )
        return result

    def start(self, *arguments: object, **options: Any) -> "subprocess.Popen[str]":
        """Runs in the background, until `stop_all` at the latest."""
        command = [str(word) for word in (BINARY, *arguments)]
        self.started.append(subprocess.Popen(command, **self._with_defaults(options)))
        return self.started[-1]

    def stop_all(self) -> None:
        for process in self.started:
            if process.poll() is None:
                # A command outlives a recorder that is killed, and would slow the tests after it.
                subprocess.run(["pkill", "-KILL", "-P", str(process.pid)], check=False)
            process.kill()
            process.wait()

    def record(self, *arguments: object, output: str = "lbrstack.data", **options: Any) -> Path:
        self.run("record", "-o", output, *arguments, **options)
        return self.folder / output

    def json(self, *arguments: object) -> Any:
        """The result of `report --format json`."""
        return json.loads(self.run("report", "--format", "json", *arguments).stdout)

    def folded(self, *arguments: object) -> str:
        """The result of `report --format folded`."""
        return str(self.run("report", "--format", "folded", *arguments).stdout)

    def _with_defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return {"cwd": self.folder, "text": True, **pipes, **options}


def parse_folded(folded: str) -> list[tuple[list[str], int]]:
    """Each line's frames, the command's name first and the leaf last, and its weight."""
    lines = (line.rpartition(" ") for line in folded.splitlines())
    return [(stack.split(";"), int(weight)) for stack, _, weight in lines]
