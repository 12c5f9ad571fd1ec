"""Simplifying and unwrapping in another process, since both hold the interpreter's lock."""

import os
from collections.abc import Callable
from typing import Any, Self

import loky

_NICENESS, _IDLE_SECONDS = 10, 120


def _start() -> None:
    os.nice(_NICENESS)  # Pictures come first.
    os.setpgrp()  # Ctrl-C is the server's to handle.


class Mesher:
    """Calls a function of `von_tf.geometry` there. The worker imports no TensorFlow."""

    def __enter__(self) -> Self:
        return self

    def _pool(self) -> Any:
        # loky replaces a pool whose worker has died, and ends a worker that is left behind.
        return loky.get_reusable_executor(1, timeout=_IDLE_SECONDS, initializer=_start)

    def __call__[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._pool().submit(function, *arguments).result()

    def __exit__(self, *_: object) -> None:
        self._pool().shutdown(kill_workers=True)
