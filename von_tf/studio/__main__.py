"""Serves a page, on this computer only, to find, change and download a model's objects.

python -m von_tf.studio --model=RUN
"""

import dataclasses
import errno
import logging
import signal
import socket
import sys

from von_tf import cli
from von_tf.config import ModelChoice
from von_tf.errors import UserError
from von_tf.process import import_tensorflow
from von_tf.settings import fields_of, setting

_HOST, _USUAL_PORTS = "127.0.0.1", range(7860, 7960)


@dataclasses.dataclass(frozen=True)
class _Address(ModelChoice):
    port: int | None = setting(None, "On 127.0.0.1. Default: the first free from 7860.", 1, 65535)


FIELDS = fields_of(_Address)


def _listen(port: int | None) -> socket.socket:
    for candidate in [port] if port else _USUAL_PORTS:
        try:
            return socket.create_server((_HOST, candidate))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise UserError(f"port {candidate} is in use: give another --port.")


def main(arguments: cli.Arguments) -> None:
    run = cli.required(arguments.given, "model", FIELDS)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with _listen(arguments.given.get("port")) as listener:
        import_tensorflow()
        from werkzeug.serving import make_server

        from von_tf.studio.library import Library
        from von_tf.studio.mesher import Mesher
        from von_tf.studio.server import make_app
        from von_tf.studio.source import Source

        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        with Mesher() as mesher:
            library, port = Library(), listener.getsockname()[1]
            app = make_app(Source(run, library, mesher), library)
            with make_server(_HOST, port, app, threaded=True, fd=listener.fileno()) as server:
                print(f"Open http://{_HOST}:{port} in a browser. Ctrl-C stops it.", flush=True)
                server.serve_forever()


if __name__ == "__main__":
    cli.run(main, __doc__, FIELDS)
