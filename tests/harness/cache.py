"""Build products that outlive a test run, and that parallel runs may share."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from harness import BUILD


def cached_folder(name: str, inputs: Iterable[Path | str], fill: Callable[[Path], object]) -> Path:
    """A folder that `fill` has filled, once for these words and these files' contents."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update((item.read_bytes() if isinstance(item, Path) else item.encode()) + b"\0")
    folder = BUILD / "test-cache" / f"{name}-{digest.hexdigest()[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / ".done").touch()
    return folder
