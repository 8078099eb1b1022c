"""Workers on dask.distributed: local processes, or a cluster that is already running."""

import contextlib
import copy
import dataclasses
import hashlib
import importlib
import logging
import os
import pickle
import queue
import signal
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import resource_tracker
from typing import Any

from .. import __version__
from ._console import Console, UsageError
from ._journal import Settings
from ._run_settings import FLAGS_OF_MODELS
from ._work import Chunk, Done, Plan
from ._worker import Report, SetupError, release, run_chunk

_POLL_SECONDS = 0.5
_LOST = "the scheduler has stopped answering, or has cancelled the work"
_CLUSTER_NEEDS = "every worker needs this version of pathsum, and the files at the same paths"


def _dask() -> tuple[Any, Any]:
    try:
        return importlib.import_module("dask"), importlib.import_module("distributed")
    except ImportError as error:
        raise ValueError(
            f"--workers and --scheduler need the cluster extra ({error}): "
            "pip install 'pathsum[cluster]'"
        ) from None


@contextlib.contextmanager
def cluster_workers(plan: Plan, settings: Settings, console: Console) -> Iterator["Cluster"]:
    """Each has loaded the models, or is doing so."""
    _dask()
    flags = copy.copy(plan.flags)
    for name in FLAGS_OF_MODELS:  # a worker has a current folder of its own
        if (path := getattr(flags, name, None)) is not None and os.path.exists(path):
            setattr(flags, name, os.path.abspath(path))
    # A cluster's worker runs a task on each of its cores already.
    flags.threads = flags.threads or (max(_cores() // flags.workers, 1) if flags.workers else 1)
    name = hashlib.sha256(ascii((flags, settings)).encode()).hexdigest()
    connect = _local_client(flags.workers) if flags.workers else _remote_client(flags.scheduler)
    with connect as client:
        cluster = Cluster(client, name, dataclasses.replace(plan, flags=flags), console)
        try:
            cluster.load_models()
            yield cluster
        finally:
            cluster.close()


def _cores() -> int:
    """Within any limit on this process or its container."""
    return int(importlib.import_module("dask.system").CPU_COUNT)


@contextlib.contextmanager
def _local_client(workers: int) -> Iterator[Any]:
    dask, distributed = _dask()
    options = {
        # `dispatched` does the retrying, and each death costs a worker's start.
        "distributed.scheduler.allowed-failures": 0,
        # These serve only the dashboard, and take time from the work.
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "10s",
        # Trimming makes every large array fault its pages in anew.
        "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    }
    with dask.config.set(options), contextlib.ExitStack() as stack:
        with _children_deaf_to_ctrl_c():
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,  # it would count a mapped decoder against every worker
                host="127.0.0.1",
                security=True,  # or else the machine's other users could submit code
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        yield stack.enter_context(distributed.Client(cluster, set_as_default=False))


@contextlib.contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal signals every process, but the driver should stop the workers itself.

    Threads that start in the block keep the signal blocked, as do all that those ever spawn.
    """
    resource_tracker.ensure_running()  # which unblocks it, in whichever thread first needs it
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def _remote_client(address: str) -> Iterator[Any]:
    _, distributed = _dask()
    where = {"scheduler_file" if os.path.isfile(address) else "address": address}
    with contextlib.ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()  # Dask's tracebacks would repeat our errors
        try:
            client = distributed.Client(**where, set_as_default=False)
        except Exception as error:  # a bad address or file raises many kinds
            cause = f" ({error})" if str(error) else ""
            raise ValueError(
                f"no Dask scheduler answers at {address}{cause}; give an address such as "
                "tcp://HOST:8786, or a scheduler's file"
            ) from None
        yield stack.enter_context(client)


def _sealed(task: Callable[[], Report]) -> Callable[[], Report]:
    """A task that Dask can unpack without pathsum, since a worker dies of one that it cannot."""
    data = importlib.import_module("cloudpickle").dumps(task)

    def run() -> Any:  # a local function travels by value
        return pickle.loads(data)()

    return run


class Cluster:
    def __init__(self, client: Any, name: str, plan: Plan, console: Console) -> None:
        dask, self._distributed = _dask()
        self._client, self._name, self._plan, self._console = client, name, plan, console
        self._address = plan.flags.scheduler
        timeout = dask.config.get("distributed.comm.timeouts.connect")
        self._patience = float(dask.utils.parse_timedelta(timeout))
        self._chunks: dict[Any, Chunk] = {}
        self._finished = queue.SimpleQueue[Any]()
        self._threads: dict[str, int] = {}
        self._asked, self._last_staffed = -_POLL_SECONDS, time.monotonic()

    @property
    def slots(self) -> int:
        return max(sum(self._threads.values()), 1)

    def load_models(self) -> None:
        """So that workers that die of the models themselves are not blamed on each utterance."""
        self._look_at_workers()
        for worker in self._threads or [None]:
            self.submit([], worker)
        while self._chunks:
            if self._next()[1] is not None:
                return
        raise ValueError("the workers died while loading the models, perhaps for lack of memory")

    def submit(self, chunk: Chunk, worker: str | None = None) -> None:
        task = partial(run_chunk, __version__, self._name, self._plan, [each for _, each in chunk])
        where = {} if worker is None else {"workers": [worker], "allow_other_workers": True}
        with self._reaching_the_scheduler():
            future = self._client.submit(_sealed(task), key=f"pathsum-{uuid.uuid4().hex}", **where)
        self._chunks[future] = chunk
        future.add_done_callback(self._finished.put)

    def next_done(self) -> tuple[Chunk, Done | None]:
        while True:
            chunk, done = self._next()
            if chunk:  # and not one of `load_models`'s
                return chunk, done

    def _next(self) -> tuple[Chunk, Done | None]:
        while True:
            self._look_at_workers()
            try:
                future = self._finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            try:
                report = future.result(self._patience)
            except (TimeoutError, self._distributed.TimeoutError):  # it was lost, and is redone
                self._finished.put(future)
                continue
            except self._distributed.KilledWorker:
                return self._chunks.pop(future), None
            except UsageError:
                raise
            except Exception as error:
                raise ValueError(self._explained(error, future)) from None
            return self._chunks.pop(future), self._received(report)

    def _explained(self, error: Exception, future: Any) -> str:
        if future.cancelled():
            return _LOST
        if isinstance(error, SetupError):
            host, cause = error.args
            return (
                f"a worker on {host} cannot start: {cause}; {_CLUSTER_NEEDS}"
                if self._address
                else str(cause)
            )
        return (
            f"the cluster cannot run the work ({type(error).__name__}: {error}); {_CLUSTER_NEEDS}"
        )

    def _received(self, report: Report) -> Done:
        for method, text, topic in report.messages:
            getattr(self._console, method)(text, topic)
        if self._address is None:
            return report.done
        results = [  # since one machine may lack a mount
            each._replace(error=f"{each.error} (on {report.host})") if each.error else each
            for each in report.done.results
        ]
        return Done(results, report.done.seconds)

    def _look_at_workers(self) -> None:
        if (now := time.monotonic()) - self._asked < _POLL_SECONDS:
            return
        with self._reaching_the_scheduler():
            threads = self._client.nthreads()
        for worker in self._threads.keys() - threads.keys():
            self._console.note(f"The worker at {worker} has gone; its work will be redone.")
        if threads or self._threads:
            self._last_staffed = now
        self._threads, self._asked = threads, now
        if not threads and self._address:
            self._console.note(f"Waiting for workers to join {self._address}.", "waiting")
        if now - self._last_staffed > self._patience:
            raise ValueError(
                f"the scheduler has had no workers for {self._patience:g} s; start some, or set "
                "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT to wait longer"
            )

    @contextlib.contextmanager
    def _reaching_the_scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # a closed client raises several kinds
            raise ValueError(_LOST) from None

    def close(self) -> None:
        """A cluster outlives the run, so its workers are told to drop the models."""
        if self._address is not None and self._client.status == "running":
            with contextlib.suppress(Exception):
                self._client.cancel(list(self._chunks))
                self._client.run(release, self._name, on_error="ignore")
