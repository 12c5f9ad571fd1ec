"""Reading the text files that users bring."""

from pathlib import Path

import webencodings


def read_text(path: Path, errors: str = "replace", most_bytes: int = -1) -> str:
    """UTF-8, or the encoding that a byte-order mark names. Every line ends in a line feed."""
    with path.open("rb") as file:
        text, _ = webencodings.decode(file.read(most_bytes), "utf-8", errors)
    return text.replace("\r\n", "\n").replace("\r", "\n")
