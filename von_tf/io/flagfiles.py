"""Reading flag files as people write them: several flags to a line, quotes and comments."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from von_tf import settings
from von_tf.errors import UserError
from von_tf.io.text import read_text

_PACKAGE = Path(__file__).parents[1]
_PRESET_FOLDERS = (_PACKAGE / "presets", _PACKAGE.parent / "configs")
_MOST_BYTES = 2**20
_COMMENT = r"(?:#|//(?:\s|$))"
# A value without quotes may hold spaces: it ends at the next flag, at a comment or with its line.
_FLAG = re.compile(
    rf"""--?(?P<name>[A-Za-z]\w*)
    (?:(?:=|\s+=|\s+(?!--?[A-Za-z]|{_COMMENT}|\\$|\s))
       (?:\s*"(?P<double>[^"]*)"|\s*'(?P<single>[^']*)'|(?P<bare>(?!\s*["'“‘„]).*?)))?
    (?:\s+(?=--[A-Za-z])|\s+{_COMMENT}.*|(?:\s+\\)?$)""".replace("#", r"\#"),  # noqa: RUF001
    re.VERBOSE,
)
_QUOTED_FLAG = re.compile(r"""(?<!\S)(["'])(--\w+=)(.*?)\1(?!\S)""")


def read_flagfile(
    name: str | Path, fields: Mapping[str, dataclasses.Field], within: tuple[Path, ...] = ()
) -> dict[str, Any]:
    """The checked settings in a file, or in the package's preset of that name."""
    path = _locate(Path(name).expanduser(), within)
    values: dict[str, Any] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            for flag, text in _flags(line.strip()):
                if flag == "flagfile":
                    values |= read_flagfile(text or "", fields, (*within, path.resolve()))
                else:
                    values |= _setting(flag, text, fields)
        except UserError as error:
            raise UserError(f"{path}, line {number}: {error}") from None
    return values


def _locate(given: Path, within: tuple[Path, ...]) -> Path:
    preset = f"{given.as_posix().removeprefix('configs/').removesuffix('.flags')}.flags"
    beside = [including.parent / given for including in within[-1:]]
    for path in (given, *beside, *(folder / preset for folder in _PRESET_FOLDERS)):
        if path.exists() and not path.is_dir():
            if path.resolve() in within:
                raise UserError(f"{path} includes itself.")
            if path.stat().st_size > _MOST_BYTES:
                raise UserError(f"{path} is too long to be a flag file.")
            return path
    raise UserError(f"there is no flag file {given}, and no preset of that name.")


def _flags(line: str) -> Iterator[tuple[str, str | None]]:
    rest = _QUOTED_FLAG.sub(r"\2\1\3\1", line)
    while rest and not rest.startswith(("#", "//")):
        if not (match := _FLAG.match(rest)):
            raise UserError(f'cannot read {rest[:60]!r}: write --name=value or --name="value".')
        texts = match["double"], match["single"], match["bare"] and match["bare"].strip()
        text = next((text for text in texts if text is not None), None)
        if text and "\N{REPLACEMENT CHARACTER}" in text:
            raise UserError(f"the value of --{match['name']} is not UTF-8: save the file as UTF-8.")
        if re.search(r"\s\S+=", match["bare"] or ""):
            raise UserError(f"cannot read {text!r}: begin each flag with --, or quote the value.")
        yield match["name"], text
        rest = rest[match.end() :]


def _setting(name: str, text: str | None, fields: Mapping[str, dataclasses.Field]) -> dict:
    if text is None and name not in fields and name.removeprefix("no") in fields:
        name, text = name.removeprefix("no"), "false"
    settings.require_known(name, fields)
    if text is None and settings.value_type(fields[name]) is not bool:
        raise UserError(f"--{name} needs a value.")
    return {name: settings.checked(fields[name], "true" if text is None else text)}
