"""Is preloaded by the tests' Dask workers, and acts on files in the manifest's folder.

Each job that is made adds its process and threads to `loads`. While `hold-ID` exists, that
utterance waits, and `held-ID` has its process. With `kill-ID`, or `kill-load`, the process dies.
"""

import os
import signal
import time
from pathlib import Path

from pathsum.cli import _worker
from pathsum.cli._aligning import Aligning
from pathsum.cli._decoding import Decoding
from pathsum.cli._utterances import UtteranceReader


def _die_if(mark):
    if mark.exists():
        os.kill(os.getpid(), signal.SIGKILL)


def _count_loads(job):
    make = job.__init__

    def counted(self, flags, console):
        folder = Path(flags.tokens or flags.decoder).parent
        _die_if(folder / "kill-load")
        with (folder / "loads").open("a") as loads:
            loads.write(f"{os.getpid()} {flags.threads}\n")
        make(self, flags, console)

    job.__init__ = counted


def dask_setup(worker):
    listed = UtteranceReader.listed

    def probed(self, row, place, folders):
        folder = Path(folders[0])
        _die_if(folder / f"kill-{row.id}")
        if (hold := folder / f"hold-{row.id}").exists():
            (folder / f"held-{row.id}").write_text(f"{os.getpid()}\n")
        while hold.exists():
            time.sleep(0.02)
        return listed(self, row, place, folders)

    UtteranceReader.listed = probed
    _count_loads(Aligning)
    _count_loads(Decoding)
    _worker.__version__ = os.getenv("PROBE_VERSION", _worker.__version__)
