from hypothesis import given
from hypothesis import strategies as st

from soccer_trt.archive.ray_workers import _share
from soccer_trt.archive.sharing import share_out


@given(st.lists(st.integers(1, 96), min_size=1, max_size=5), st.none() | st.integers(1, 200))
def test_every_worker_fits_on_the_cores(cores, asked):
    workers, threads = share_out(cores, 0, asked)
    assert workers == asked or (asked is None and len(cores) <= workers <= sum(cores))
    assert sum(count // threads for count in cores) >= min(workers, sum(cores))
    assert sum(count // (threads + 1) for count in cores) < workers


@given(st.integers(1, 16), st.integers(1, 200))
def test_every_worker_fits_on_the_gpus(gpus, workers):
    assert gpus * (10_000 // round(_share(gpus, workers) * 10_000)) >= workers
