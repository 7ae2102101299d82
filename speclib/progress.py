"""How long jobs say where they are."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps finished and the steps in all."""


def silent(task: str, done: int, total: int) -> None:
    """The default progress callback: say nothing."""


def titled(progress: Progress, suffix: str) -> Progress:
    """The same progress, with these words after each stage's title."""
    return lambda title, done, total: progress(f"{title} {suffix}", done, total)


def counted(results: Iterable[Result], total: int, task: str, progress: Progress) -> Iterator[Result]:
    """The results, with progress reported as each has been dealt with."""
    progress(task, 0, total)
    for done, result in enumerate(results, 1):
        yield result
        progress(task, done, total)
