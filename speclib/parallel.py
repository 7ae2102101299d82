"""Run independent tasks on this machine's cores or on a Dask cluster, with the same results."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from speclib.errors import InputError
from speclib.extras import require_extra

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")
Map = Callable[[Callable[[Any, Any], Any], Sequence[Any]], Iterator[Any]]

CLUSTER_TIMEOUT_S = 5
REUSED_BYTES = 30_000_000
MOST_STREAMED = 4
"""Each block under way takes memory."""


class cached_unlocked(cached_property[Result]):
    """A `cached_property` for long work in tasks. In Python 3.11, all objects of a class share one lock."""

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        self.lock = nullcontext()


def _pool(threads: int) -> ThreadPoolExecutor:
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it hands them back to the
    # system, and work that makes thousands of middling arrays spends up to half of its time asking for them again.
    bytes(REUSED_BYTES)
    return ThreadPoolExecutor(threads)


def _on_one_thread(function: Callable[[Any, Any], Result], task: Any, shared: Any) -> Result:
    # Threaded BLAS sums in another order, and would oversubscribe the cores that the tasks already fill.
    # The limit is never lifted on a worker, where another task may still be running.
    threadpool_limits(1)
    return function(shared, task)


@dataclass(frozen=True)
class Workers:
    """Where tasks run: `jobs` threads here (every core by default), or the Dask scheduler at `cluster`."""

    jobs: int | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1 and self.jobs != -1:
            raise InputError(f"--jobs must be 1 or more, or -1 for every core, and is {self.jobs}.")

    @property
    def threads(self) -> int:
        if self.jobs not in (None, -1):
            return int(self.jobs or 1)
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def map(
        self, function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """`function(shared, task)` for each task, in order."""
        with self.holding(shared) as run:
            yield from run(function, tasks)

    @contextmanager
    def holding(self, shared: Any) -> Iterator[Map]:
        """A `map` for several rounds of tasks on the same data, which goes to each worker once."""
        if self.cluster:
            with self._connect() as client:
                [data] = client.scatter([shared], broadcast=True, hash=False, timeout=600)

                def on_cluster(function: Callable[[Any, Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
                    # The task is bound beforehand, or Dask would search it for its own keys and rebuild it.
                    calls = [partial(_on_one_thread, function, task) for task in tasks]
                    return (future.result() for future in [client.submit(call, data, pure=False) for call in calls])

                yield on_cluster
            return
        pool = _pool(self.threads)

        def here(function: Callable[[Any, Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
            return (map if self.threads == 1 else pool.map)(partial(function, shared), tasks)

        try:
            with threadpool_limits(1):
                yield here
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def check(self) -> None:
        """Refuse a cluster that does not answer, before any work starts."""
        if self.cluster:
            self._connect().close()

    def _connect(self) -> Any:
        require_extra("cluster", "--cluster")
        from distributed import Client

        try:
            return Client(self.cluster, timeout=CLUSTER_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.cluster}. Check the address and port.") from error


def read_ahead(function: Callable[[Task], Result], blocks: Iterable[Task]) -> Iterator[Result]:
    """`map` on threads, with only a few blocks under way at a time."""
    blocks, threads = iter(blocks), min(Workers().threads, MOST_STREAMED)
    first = list(islice(blocks, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    waiting: deque[Future[Result]] = deque()
    with _pool(threads) as pool:
        while first:
            waiting.append(pool.submit(function, first.pop(0)))
        for block in blocks:
            waiting.append(pool.submit(function, block))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def streamed(function: Callable[[Task], Result], blocks: Iterable[Task]) -> Iterator[Result]:
    """`read_ahead` for linear algebra, which has one thread a block if there are several."""
    blocks = iter(blocks)
    first = list(islice(blocks, 2))
    with threadpool_limits(1) if len(first) > 1 else nullcontext():
        yield from read_ahead(function, chain(first, blocks))
