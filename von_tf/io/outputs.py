"""A folder for results, in which only earlier results are ever replaced."""

from pathlib import Path

from von_tf.errors import UserError

_LEDGER = ".von_tf_outputs"


class OutputFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._ledger = folder / _LEDGER
        self._ours = set(self._ledger.read_text().splitlines()) if self._ledger.exists() else set()

    def __truediv__(self, name: str) -> Path:
        """The path at which to write `name`."""
        path = self.folder / name
        if name not in self._ours:
            if path.exists():
                raise UserError(
                    f"{path} exists and is not von_tf's: move it, or give another --out."
                )
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._ledger.open("a") as ledger:
                print(name, file=ledger)
            self._ours.add(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
