"""A studio in a process of its own, and a tab of a real browser on it."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest


class Studio:
    def __init__(self, model, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.model, self.folder, self.address = model, folder, f"http://127.0.0.1:{self.port}"
        (folder / "tmp").mkdir()

    def start(self):
        flags = [f"--model={self.model}", f"--port={self.port}"]
        places = {"XDG_CACHE_HOME": str(self.folder / "cache"), "TMPDIR": str(self.folder / "tmp")}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "von_tf.studio", *flags],
            stdout=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).parents[2],
            env=os.environ | places,
        )
        assert any(self.address in line for line in self.process.stdout)

    def stop(self):
        self.process.terminate()
        # The pipe closes only when the mesher's process has gone too.
        self.process.communicate(timeout=60)


@pytest.fixture(scope="module")
def open_studio(tmp_path_factory):
    opened = []

    def start(model):
        opened.append(Studio(model, tmp_path_factory.mktemp("studio")))
        opened[-1].start()
        return opened[-1]

    yield start
    for studio in opened:
        studio.stop()
