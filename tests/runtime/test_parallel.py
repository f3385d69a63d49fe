from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from gridmatte.runtime.parallel import parallel_map


@pytest.fixture
def four_torch_threads():
    original_count = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(original_count)


def test_workers_split_threads_and_keep_host_thread_count(four_torch_threads):
    results = parallel_map(lambda item: (item, torch.get_num_threads()), range(5), max_workers=2)
    assert list(results) == [(item, 2) for item in range(5)]
    with ThreadPoolExecutor() as pool:
        assert torch.get_num_threads() == pool.submit(torch.get_num_threads).result() == 4


def test_concurrent_callers_keep_own_and_default_thread_counts(four_torch_threads):
    def run_in_new_thread(function, *arguments):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *arguments).result()

    def get_worker_counts():
        return set(parallel_map(lambda _: torch.get_num_threads(), range(2), max_workers=2))

    run_in_new_thread(torch.set_num_threads, 6)  # the default now differs from this thread's count
    assert get_worker_counts() == {2}
    with ThreadPoolExecutor(8) as pool:
        counts = list(pool.map(run_in_new_thread, [get_worker_counts] * 16))
    assert counts == [{3}] * 16
    assert (torch.get_num_threads(), run_in_new_thread(torch.get_num_threads)) == (4, 6)
