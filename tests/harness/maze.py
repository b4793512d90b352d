"""Programs whose call paths are known, and their scorer. tests/maze/maze explains both."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import TESTS
from harness.cache import cached_folder

TOOL = TESTS / "maze" / "maze"
SCRIPT_TOOL = TOOL.with_name("script-maze")
KINDS = ("fp", "libc", "deep", "mixed", "bare", "bare-deep", "skip", "stairs", "twins", "longjmp", "signal")


@dataclass(frozen=True)
class Score:
    """The first three are percentages of `judged`, the weight that lies in a leaf."""

    exact: float
    partial: float
    wrong: float
    judged: float
    elsewhere: float

    @property
    def exact_weight(self) -> int:
        """Tools compare by this: one that drops a hard sample would win on percentages."""
        return round(self.exact * self.judged / 100)


class Maze:
    """Run `program` with the arguments ROUNDS SPIN [SLEEP_US]."""

    scorer: tuple[Path | str, ...] = (TOOL, "score")

    def __init__(self, kind: str, seed: int = 1) -> None:
        def fill(folder: Path) -> None:
            subprocess.run([TOOL, "build", kind, folder, "--seed", str(seed)], check=True)

        self.name = f"maze-{kind}-{seed}"
        self.folder = cached_folder(self.name, [TOOL], fill)
        self.program = self.folder / "maze"

    def score(self, folded: str) -> Score:
        result = subprocess.run([*self.scorer, self.folder], input=folded, capture_output=True, text=True)
        assert result.returncode == 0, f"{self.name}: {result.stderr}{folded[:2000]}"
        print(result.stderr[:4000], end="")
        fields = (field.split("=") for field in result.stdout.split())
        return Score(**{name: float(value) for name, value in fields})


class ScriptMaze(Maze):
    """A maze in a language of tests/maze/languages, whose file there says how to run it from `folder`."""

    scorer = (SCRIPT_TOOL, "score", "--show-wrong")

    def __init__(self, language: str, seed: int = 1) -> None:
        def fill(folder: Path) -> None:
            subprocess.run([SCRIPT_TOOL, "build", language, folder, "--seed", str(seed)], check=True)

        self.name = f"maze-{language}-{seed}"
        self.folder = cached_folder(self.name, [SCRIPT_TOOL, TOOL.parent / "languages" / f"{language}.py"], fill)
