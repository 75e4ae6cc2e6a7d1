"""Run an experiment over seeds: cached, resumable, and in parallel."""

import contextlib
import os
import random
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from fiberbook import devices, progress
from fiberbook.caching.code import core_digest, loaded_modules
from fiberbook.caching.keys import value_digest, value_key
from fiberbook.orphans import exit_with_parent
from fiberbook.records import Recorder, Run, plain
from fiberbook.sweeps import _run_cache
from fiberbook.training import Diverged

__all__ = ["choose_dataset", "run_jobs", "run_searches", "run_seeds"]

# The generators and thread limits belong to the process, so its threads must take turns.
_ONE_RUN_AT_A_TIME = threading.RLock()
_Combine = Callable[[int, list[Run]], Run]


def choose_dataset(datasets: Mapping[str, Sequence[str]], profile: str, dataset: str) -> str:
    """``dataset`` if the profile offers it, or the profile's first when it is empty."""
    if profile not in datasets:
        raise ValueError(f"Unknown profile {profile!r}. The profiles are: {', '.join(datasets)}.")
    if dataset and dataset not in datasets[profile]:
        offered = ", ".join(datasets[profile])
        raise ValueError(f"The {profile} profile has no data set {dataset!r}. It has: {offered}.")
    return dataset or datasets[profile][0]


@dataclass(frozen=True)
class _Driver:
    """What the keys of a sweep were made from, which a worker must have too."""

    device: str
    precision: str
    package: str
    modules: Mapping[str, tuple[str, str]]
    process: int
    cudnn_rounds: bool = True


def _refuse_other(what: str) -> ValueError:
    return ValueError(
        f"A worker has another {what}. Install the same code everywhere, give all the same "
        "FIBERBOOK_PRECISION, and after an edit restart the kernel and any Dask workers."
    )


@contextlib.contextmanager
def _repeatable(seed: int, device: str) -> Iterator[None]:
    """Seed the global generators and limit the threads; afterwards leave no trace of either."""
    cudnn = torch.backends.cudnn
    gpus = range(torch.cuda.device_count() if device == "cuda" else 0)
    # Sums depend on how they are split over threads. A GPU's lone run has the cores to itself.
    limit = 1 if device == "cpu" else None
    with _ONE_RUN_AT_A_TIME, torch.random.fork_rng(gpus):
        threads, flags = torch.get_num_threads(), (cudnn.deterministic, cudnn.benchmark)
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            random.seed(int(seed))
            np.random.seed(seed % 2**32)  # noqa: NPY002
            torch.manual_seed(seed)
            cudnn.deterministic, cudnn.benchmark = True, False
            torch.set_num_threads(limit or threads)
            with threadpool_limits(limit):
                yield
        finally:
            torch.set_num_threads(threads)
            cudnn.deterministic, cudnn.benchmark = flags
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def _run_one(
    measure: Callable[..., Run], index: int, job: Mapping[str, Any], driver: _Driver
) -> tuple[int, Run, dict[str, str]]:
    """The index, the result, and the digests of the files that only the run loaded."""
    elsewhere = os.getpid() != driver.process
    if elsewhere and core_digest() != driver.package:
        raise _refuse_other("version of fiberbook, Python or its numerical libraries")
    if devices.precision(driver.device) != driver.precision:
        raise _refuse_other(f"precision than {driver.precision}")
    if elsewhere and not driver.cudnn_rounds:
        devices.stop_cudnn_rounding()
    try:
        with _repeatable(job["seed"], driver.device):
            result = measure(**job)
    except Diverged as error:
        result = {"diverged": str(error)}
    late = {}
    for name, (file, digest) in loaded_modules().items():
        if name not in driver.modules:
            late[file] = digest
        elif elsewhere and digest != driver.modules[name][1]:
            raise _refuse_other(f"version of {name}")
    return index, result, late


def _worker_count(device: str) -> int:
    named = os.environ.get("FIBERBOOK_WORKERS")
    if not named:
        return min(int(joblib.cpu_count()), 8) if device == "cpu" else 1
    if not named.isdecimal() or int(named) < 1:
        raise ValueError(f"FIBERBOOK_WORKERS must be a positive whole number, not {named!r}.")
    return int(named)


def _backend(scheduler: str, workers: int) -> contextlib.AbstractContextManager[object]:
    if not scheduler:
        local: contextlib.AbstractContextManager[object] = joblib.parallel_config(
            "loky", n_jobs=workers, initializer=exit_with_parent, initargs=(os.getpid(),)
        )
        return local
    try:
        from fiberbook.sweeps._cluster import on_cluster
    except ImportError as error:
        raise ValueError("A scheduler needs Dask: pip install 'dask[distributed]'.") from error
    return on_cluster(scheduler)


def _results(
    measure: Callable[..., Run], jobs: Sequence[Mapping[str, Any]], scheduler: str, device: str
) -> Generator[tuple[int, Run], None, None]:
    if not all(isinstance(job.get("seed"), int | np.integer) for job in jobs):
        raise ValueError("Every job needs a whole number as its `seed`.")
    precision = devices.precision(device)
    rounds = devices.cudnn_rounds()
    driver = _Driver(device, precision, core_digest(), loaded_modules(), os.getpid(), rounds)
    method = value_key([measure, precision])
    keys = [value_digest([method, sorted(job.items())]) for job in jobs]
    waiting = []
    for index, key in enumerate(keys):
        if (cached := _run_cache.load(key)) is None:
            waiting.append(index)
        else:
            yield index, cached
    if not waiting:
        return
    with _backend(scheduler, min(_worker_count(device), len(waiting))):
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        calls = (joblib.delayed(_run_one)(measure, i, jobs[i], driver) for i in waiting)
        cached_count = len(jobs) - len(waiting)
        with contextlib.closing(parallel(calls)) as finished:
            for done, (index, result, late) in enumerate(finished, start=cached_count + 1):
                _run_cache.store(keys[index], result, late)
                outcome = f"diverged: {result['diverged']}" if "diverged" in result else "finished"
                progress.report(f"run {done} of {len(jobs)} (seed {jobs[index]['seed']}) {outcome}")
                yield index, result


def run_jobs(
    measure: Callable[..., Run],
    jobs: Sequence[Mapping[str, Any]],
    scheduler: str = "",
    *,
    device: str = "auto",
) -> list[Run]:
    """``measure(**job)`` for each job, in order. Every job names a ``seed``.

    Each call runs with the global generators seeded, and its dictionary is cached as soon as it is
    finished. A call that diverges gives ``{"diverged": reason}``. ``device`` is where ``measure``
    works: on the CPU runs go side by side on one thread each, and on a GPU one at a time.
    """
    results = dict(_results(measure, jobs, scheduler, devices.choose_device(device)))
    return [results[index] for index in range(len(jobs))]


def _recorded(seed_count: int, recorder: Recorder | None) -> tuple[dict[int, Run], list[int]]:
    """The runs that the record holds, by seed, and the seeds still to run."""
    if seed_count < 1:
        raise ValueError(f"The number of seeds must be at least 1, not {seed_count}.")
    runs = {run["seed"]: run for run in recorder.runs()} if recorder else {}
    return runs, [seed for seed in range(seed_count) if seed not in runs]


def _conclude(
    seed: int, results: list[Run], combine: _Combine | None, recorder: Recorder | None
) -> Run:
    with _repeatable(seed, "cpu"):
        run: Run = plain({"seed": seed, **(combine(seed, results) if combine else results[0])})
    if recorder:
        recorder.add(run)
    return run


def run_seeds(
    measure: Callable[..., Run],
    seed_count: int,
    *,
    variants: Sequence[Mapping[str, Any]] = ({},),
    combine: _Combine | None = None,
    recorder: Recorder | None = None,
    scheduler: str = "",
    device: str = "auto",
) -> list[Run]:
    """One run, a dictionary of plain numbers, for each of the seeds 0 to ``seed_count`` − 1.

    The run is ``measure(seed)``. With several ``variants`` it is ``combine(seed, results)``, over
    ``measure(seed, **variant)`` for each. A ``recorder`` receives each run as its seed finishes,
    and the seeds that it already holds are not run again.
    """
    if combine is None and len(variants) != 1:
        raise ValueError("Several variants need a `combine` function.")
    device = devices.choose_device(device)
    runs, seeds = _recorded(seed_count, recorder)
    jobs = [{"seed": seed, **variant} for seed in seeds for variant in variants]
    arrived: dict[int, dict[int, Run]] = {seed: {} for seed in seeds}
    # Closing stops the workers. After an interrupt, a notebook's traceback would keep them going.
    with contextlib.closing(_results(measure, jobs, scheduler, device)) as finished:
        for index, result in finished:
            seed = jobs[index]["seed"]
            arrived[seed][index] = result
            if len(arrived[seed]) == len(variants):
                results = [result for _, result in sorted(arrived.pop(seed).items())]
                runs[seed] = _conclude(seed, results, combine, recorder)
    return [runs[seed] for seed in range(seed_count)]


def run_searches(
    measure: Callable[..., Run],
    seed_count: int,
    *,
    propose: Callable[[list[Run]], Sequence[Mapping[str, Any]]],
    combine: _Combine,
    recorder: Recorder | None = None,
    scheduler: str = "",
    device: str = "auto",
) -> list[Run]:
    """As ``run_seeds``, where a seed's next variants depend on its results so far.

    A seed's path starts empty, and gains ``variant | measure(seed, **variant)`` for each variant
    of ``propose(path)`` until that proposes none. Its run is ``combine(seed, path)``.
    """
    runs, seeds = _recorded(seed_count, recorder)
    # One machine finishes a seed before the next, so that a record grows; a cluster takes all.
    for together in [seeds] if scheduler else [[seed] for seed in seeds]:
        paths: dict[int, list[Run]] = {seed: [] for seed in together}
        while steps := [(seed, variant) for seed in together for variant in propose(paths[seed])]:
            jobs = [{"seed": seed, **variant} for seed, variant in steps]
            results = run_jobs(measure, jobs, scheduler, device=device)
            for (seed, variant), result in zip(steps, results, strict=True):
                paths[seed].append({**variant, **result})
        for seed, path in paths.items():
            runs[seed] = _conclude(seed, path, combine, recorder)
    return [runs[seed] for seed in range(seed_count)]
