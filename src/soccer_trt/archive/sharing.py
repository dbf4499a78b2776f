"""How many workers to run, and how many cores each gets."""

from collections.abc import Sequence

# An Engine keeps two cores busy as well as two processes would, with one interpreter and one start-up.
CORES_PER_WORKER = 2
MOST_WORKERS_PER_GPU = 4


def share_out(cores: Sequence[int], gpus: int, workers: int | None) -> tuple[int, int]:
    """Workers, and the most threads for each with which all fit on machines of so many `cores`."""
    if workers is None:
        workers = sum(max(count // CORES_PER_WORKER, 1) for count in cores)
        if gpus:  # Several to a GPU, so that it does not wait for one decoder.
            workers = gpus * min(max(workers // gpus, 1), MOST_WORKERS_PER_GPU)
    fitting = (threads for threads in range(max(cores), 1, -1) if sum(count // threads for count in cores) >= workers)
    return workers, next(fitting, 1)
