"""Inter-op parallelism: threads that split torch's intra-op threads between them.

For small kernels this is faster than running one task at a time on all the cores.
"""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

lazy import torch

# A thread takes its intra-op thread count from a process-wide default at its first use of torch.
# `torch.set_num_threads` changes that default too, so this lock is held until it is restored.
_default_thread_count_lock = Lock()


def initialize_thread_count() -> int:
    """Return the calling thread's intra-op thread count, and fix it if this is its first use."""
    with _default_thread_count_lock:
        return torch.get_num_threads()


def _set_worker_thread_count(thread_count: int) -> None:
    """Set the intra-op thread count of the calling thread, which must not have used torch yet."""
    with _default_thread_count_lock, ThreadPoolExecutor(1) as restorer:
        default_count = restorer.submit(torch.get_num_threads).result()
        torch.get_num_threads()  # a thread's first use of torch would reset its count
        torch.set_num_threads(thread_count)
        restorer.submit(torch.set_num_threads, default_count).result()


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Collection[Item], max_workers: int
) -> Iterator[Result]:
    """Yield `function(item)` for `items` in order, computed by up to `max_workers` threads.

    Each worker gets an equal part of the calling thread's `torch.get_num_threads()`.
    """
    thread_count = initialize_thread_count()
    worker_count = min(thread_count, max_workers, len(items))
    if worker_count < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(
        worker_count, initializer=_set_worker_thread_count, initargs=(thread_count // worker_count,)
    )
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
