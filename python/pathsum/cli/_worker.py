"""What runs on a Dask worker: a job that is made once, and messages that go back to the driver."""

import contextvars
import dataclasses
import socket
import threading
import time
import warnings
from typing import Any

from .. import PathsumWarning, __version__
from ._console import FAULTS, Console, described
from ._job import Job
from ._listed import Listed
from ._work import Done, Plan, work

_ABANDONED_SECONDS = 600.0
"""A driver that is killed cannot release its job, so another's load drops any this long unused."""

Message = tuple[str, str, str | None]
"""The name of a `Console`'s method, a text, and any topic, of which only the first is shown."""

_messages = contextvars.ContextVar[list[Message] | None]("messages", default=None)
_jobs: dict[str, Job] = {}
_last_used: dict[str, float] = {}
_lock = threading.Lock()


@dataclasses.dataclass(frozen=True)
class Report:
    done: Done
    messages: list[Message]
    host: str


class SetupError(Exception):
    """A worker cannot make the job. The arguments are its host and the cause."""


class _RelayingConsole(Console):
    """Is shared between a worker's threads, and adds to the messages of each one's task."""

    def _relay(self, *message: Any) -> None:
        if (messages := _messages.get()) is not None:
            messages.append(message)

    def note(self, text: str, topic: str | None = None) -> None:
        self._relay("note", text, topic)

    def warn(self, problem: object, topic: str | None = None) -> None:
        self._relay("warn", described(problem), topic)


_console = _RelayingConsole(quiet=True)
_show_elsewhere = warnings.showwarning


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    if _messages.get() is None:  # in a task that is not ours
        _show_elsewhere(message, *details, **more)
    else:
        _console.warn(message)


def _job(name: str, plan: Plan) -> Job:
    with _lock:
        _last_used[name] = now = time.monotonic()
        if name not in _jobs:
            for other in [each for each in _jobs if now - _last_used[each] > _ABANDONED_SECONDS]:
                del _jobs[other]
            warnings.simplefilter("always", PathsumWarning)
            warnings.showwarning = _show_warning
            try:
                _jobs[name] = plan.make_job(plan.flags, _console)
            except FAULTS as error:
                raise SetupError(socket.gethostname(), described(error)) from None
            # Every worker has the same to say of the models.
            messages = _messages.get() or []
            messages[:] = [(method, text, topic or text) for method, text, topic in messages]
        return _jobs[name]


def run_chunk(version: str, name: str, plan: Plan, utterances: list[Listed]) -> Report:
    """`name` stands for the plan's flags and the contents of its models."""
    if version != __version__:
        raise SetupError(socket.gethostname(), f"it has pathsum {__version__}, not {version}")
    messages: list[Message] = []
    token = _messages.set(messages)
    try:
        return Report(work(plan, _job(name, plan), utterances), messages, socket.gethostname())
    finally:
        _messages.reset(token)


def release(name: str) -> None:
    """In a thread, since a load that is under way must end first, and must not stall the worker."""

    def drop() -> None:
        with _lock:
            _jobs.pop(name, None)

    threading.Thread(target=drop, daemon=True).start()
