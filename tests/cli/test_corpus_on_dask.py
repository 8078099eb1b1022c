"""Real schedulers and workers on loopback, and drivers that are killed or cannot write."""

import contextlib
import json
import os
import re
import resource
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

DECODE = "decode --manifest m.tsv --decoder saved.decoder"
ALIGN = "align --manifest m.tsv --tokens tokens.txt"
PROBED = {
    "DASK_DISTRIBUTED__WORKER__PRELOAD": repr([str(Path(__file__).with_name("worker_probe.py"))])
}
PATIENCE = "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def text_of(path):
    return Path(path).read_text() if Path(path).exists() else ""


@contextlib.contextmanager
def started(module, arguments, environment=(), **options):
    """A process, in a group of its own that ends with the block."""
    process = subprocess.Popen(
        [sys.executable, "-m", module, *shlex.split(arguments)],
        env=os.environ | PROBED | {PATIENCE: "120s"} | dict(environment),
        start_new_session=True,
        **options,
    )
    with process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def driver(arguments, environment=(), **options):
    return started("pathsum", arguments, environment, stderr=subprocess.PIPE, text=True, **options)


def errors_of(process, status):
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return errors


def drive(arguments, status=0, environment=(), **options):
    with driver(arguments, environment, **options) as process:
        return errors_of(process, status)


@contextlib.contextmanager
def scheduler_in(folder):
    flags = "--host 127.0.0.1 --port 0 --no-dashboard --dashboard-address 127.0.0.1:0"
    file = folder / "scheduler.json"
    with started("distributed.cli.dask_scheduler", f"{flags} --scheduler-file {file}") as process:
        wait_for(lambda: text_of(file).endswith("}"))
        yield json.loads(file.read_text())["address"], process


def workers_of(address, folder, flags, environment=()):
    flags += " --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --memory-limit 0"
    return started("distributed.cli.dask_worker", f"{address} {flags}", environment, cwd=folder)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two workers of two threads, which are restarted if they die, in a folder of their own."""
    folder = tmp_path_factory.mktemp("cluster")
    with (
        scheduler_in(folder) as (address, _),
        workers_of(address, folder, "--nworkers 2 --nthreads 2"),
        distributed.Client(address, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=180)
        yield client


@pytest.fixture
def run(pathsum_command):
    pathsum_command(
        "compile --tokens tokens.txt --lexicon lexicon.txt --lm lm.arpa -o saved.decoder"
    )
    return pathsum_command


def process_holding(id):
    return int(wait_for(lambda: text_of(f"held-{id}")))


def kept_ids(journal):
    """Of its whole records."""
    return [json.loads(line)["id"] for line in text_of(journal).split("\n")[1:-1]]


def test_after_a_worker_the_driver_and_a_write_fail_the_output_is_a_serial_runs(
    run, corpus, cluster
):
    lines = corpus(400)
    serial = run(f"{DECODE} --format jsonl")
    command = f"{DECODE} --scheduler {cluster.scheduler.address} -o out.jsonl"
    Path("hold-u20").touch()
    Path("hold-u300").touch()
    with driver(command) as process:
        wait_for(lambda: "u0" in kept_ids("out.jsonl.journal"))
        os.kill(process_holding("u20"), signal.SIGKILL)
        os.remove("hold-u20")
        wait_for(lambda: "u20" in kept_ids("out.jsonl.journal"))
        assert "in use by another run" in run(command, 1).err
        process.kill()
    assert serial.out.startswith(text_of("out.jsonl.partial"))
    os.remove("hold-u300")

    limit = os.path.getsize("out.jsonl.journal") + 100
    errors = drive(
        command, 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert "error: out.jsonl.journal: File too large" in errors
    assert os.path.getsize("out.jsonl.journal") == limit
    assert not Path("out.jsonl").exists()

    errors = run(command).err
    assert Path("out.jsonl").read_text() == serial.out
    records = map(json.loads, serial.out.splitlines())
    assert [f"{each['id']}\t{each['text']}\n" for each in records] == lines
    assert sorted(kept_ids("out.jsonl.journal")) == sorted(line.split()[0] for line in lines)
    assert errors.splitlines()[-2:] == serial.err.splitlines()[-2:]  # the error rates


@pytest.mark.parametrize("command", [DECODE, f"{ALIGN} --min-confidence 1"])
def test_each_worker_loads_once_and_drops_the_models_after(command, run, corpus, cluster):
    corpus(100)
    serial = run(command)
    cluster.wait_for_workers(2, timeout=180)
    Path("scheduler.json").write_text(json.dumps({"address": cluster.scheduler.address}))
    probe = "__import__('pathsum.cli._worker').cli._worker._jobs.__len__()"
    before = cluster.run(eval, probe)
    outcome = run(f"{command} --scheduler scheduler.json")
    assert outcome.out == serial.out
    assert sorted(re.findall("warning.*", outcome.err)) == sorted(
        re.findall("warning.*", serial.err)
    )
    assert outcome.err.count("Taking") == 1
    loads = text_of("loads").splitlines()
    assert len(loads) == len(set(loads)) > 0
    assert set(loads) <= {f"{pid} 1" for pid in cluster.run(os.getpid).values()}
    wait_for(lambda: all(count <= before[at] for at, count in cluster.run(eval, probe).items()))


def test_what_a_worker_cannot_read_is_named_with_its_host(run, corpus, cluster):
    corpus(3)
    os.remove("in/1.npy")
    scheduler, host = f"--scheduler {cluster.scheduler.address}", socket.gethostname()
    assert f"No such file or directory (on {host})" in run(f"{DECODE} {scheduler}", 1).err
    errors = run(f"{ALIGN} {scheduler} --priors lexicon.txt", 1).err
    assert re.search(f"a worker on {host} cannot start: .*lexicon.txt.* the same paths", errors)
    assert "--lm cannot be given" in run(f"{DECODE} {scheduler} --lm lm.arpa", 2).err


def test_a_cluster_without_what_it_needs(run, corpus, tmp_path):
    corpus(3)
    with scheduler_in(tmp_path) as (address, scheduler):
        command = f"{DECODE} --scheduler {address} -o out"
        assert "has had no workers for 2 s" in drive(command, 1, {PATIENCE: "2s"})
        with workers_of(address, tmp_path, "--no-nanny", {"PROBE_VERSION": "0.0.9"}) as worker:
            assert "cannot start: it has pathsum 0.0.9" in run(command, 1).err
            with distributed.Client(address, set_as_default=False) as client:
                client.run(exec, "import sys; sys.modules['pathsum.cli._worker'] = None")
            assert re.search("ModuleNotFoundError.*needs this version", run(command, 1).err)
            assert worker.poll() is None
        with driver(command, {PATIENCE: "20s"}) as process:
            while "Waiting for workers" not in (line := process.stderr.readline()):
                assert line
            scheduler.terminate()
            assert "the scheduler has stopped answering" in errors_of(process, 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        command = f"{DECODE} --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]} -o out"
        assert "no Dask scheduler answers at" in drive(command, 1, {PATIENCE: "0.2s"})
    assert not list(Path().glob("out*"))


def test_an_utterance_that_kills_its_worker_fails_alone(run, corpus):
    lines = corpus(30)
    Path("kill-u11").touch()
    drive(f"{DECODE} --workers 2 -o out", 1)
    assert text_of("out") == "".join(lines[:11] + lines[12:])
    assert re.fullmatch(
        r"u11\tm.tsv: line 13: its worker died each time.*\n", text_of("out.failed")
    )
    cores = pytest.importorskip("dask.system").CPU_COUNT
    assert {line.split()[1] for line in text_of("loads").splitlines()} == {str(max(cores // 2, 1))}


def test_models_that_kill_the_workers_end_the_run(run, corpus):
    corpus(30)
    Path("kill-load").touch()
    assert "died while loading the models" in drive(f"{DECODE} --workers 1 -o out", 1)


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_local_workers_end_with_their_driver(ending, run, corpus):
    lines = corpus(20)
    Path("hold-u10").touch()
    with driver(f"{DECODE} --workers 1 -o out") as process:
        worker = psutil.Process(process_holding("u10"))
        wait_for(lambda: kept_ids("out.journal"))
        if ending == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
            assert errors_of(process, 130).splitlines()[1:] == [
                "out.journal keeps what is done; the same command resumes.",
                "pathsum: error: interrupted",
            ]

        def has_ended():
            with contextlib.suppress(psutil.NoSuchProcess):
                return worker.status() == psutil.STATUS_ZOMBIE
            return True

        wait_for(has_ended)
    run(f"{DECODE} -o out")
    assert text_of("out") == "".join(lines)


def test_the_extra_is_named_if_dask_is_missing(run, corpus, monkeypatch):
    corpus(1)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pathsum[cluster]" in run(f"{DECODE} --workers 2", 1).err
