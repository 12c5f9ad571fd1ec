"""Reading known views: VON's pose files, and tables with a row for each photo."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from von_tf.errors import UserError
from von_tf.io.archive import read_arrays
from von_tf.io.failures import reading
from von_tf.io.text import read_text

View = tuple[float, float]

_COLUMNS = {
    "file": r"(file|image|img|photo|picture)? ?(file|name|path)?",
    "azimuth": r"azs?|azim|azimuths?|yaw",
    "elevation": r"el|eles?|elev|elevations?|pitch",
}


def read_views(path: Path) -> list[tuple[str | None, View]]:
    """Each view in degrees, with its photo's name if the file gives names."""
    try:
        with reading(path, "pose" if path.suffix.lower() == ".npz" else "UTF-8 CSV"):
            rows = list(_pose_rows(path) if path.suffix.lower() == ".npz" else _table_rows(path))
        if not rows:
            raise UserError("it holds no views")
        angles = np.array([view for _, view in rows])
        if (np.abs(angles) <= (2 * math.pi, math.pi / 2)).all() and (angles % 1).any():
            raise UserError("the angles look like radians: give them in degrees")
    except UserError as error:
        raise UserError(f"{path}: {error}.") from error
    return rows


def _view(azimuth: float, elevation: float) -> View:
    if not (abs(azimuth) <= 360 and abs(elevation) <= 90):
        raise UserError(
            f"azimuth {azimuth:g} and elevation {elevation:g} must be within ±360 and ±90 degrees"
        )
    return math.remainder(azimuth, 360), float(elevation)


def _pose_rows(path: Path) -> Iterator[tuple[None, View]]:
    poses = read_arrays(path)
    if not {"azs", "eles"} <= set(poses):
        raise UserError("a pose file needs the keys 'azs' and 'eles'")
    for azimuth, elevation in zip(poses["azs"].flat, poses["eles"].flat, strict=True):
        yield None, _view(azimuth, elevation)


def _find_header(lines: list[str]) -> tuple[int, str, dict[str, int]]:
    """The header's line number, the delimiter, and the position of each column."""
    for number, line in enumerate(lines[:50], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            titles = [" ".join(re.findall("[a-z]+", cell.lower())) for cell in cells]
            titles = [re.sub(" deg(rees)?$", "", title) for title in titles]
            found = {
                column: [
                    i for i, title in enumerate(titles) if title and re.fullmatch(names, title)
                ]
                for column, names in _COLUMNS.items()
            }
            if all(found.values()):
                if repeated := [column for column, at in found.items() if len(at) > 1]:
                    raise UserError(f"line {number}: two columns could be the {repeated[0]}")
                return number, delimiter, {column: at[0] for column, at in found.items()}
    raise UserError("no header names the columns file, azimuth and elevation")


def _table_rows(path: Path) -> Iterator[tuple[str, View]]:
    lines = read_text(path, errors="strict").split("\n")
    header, delimiter, columns = _find_header(lines)
    table = csv.reader(lines[header:], delimiter=delimiter, skipinitialspace=True)
    width = len(next(csv.reader([lines[header - 1]], delimiter=delimiter)))
    for cells in table:
        name, *angles = (cells[at].strip() if at < len(cells) else "" for at in columns.values())
        if not any(angles):  # an empty row, a note, or a photo whose view is unknown
            continue
        try:
            if "".join(cells[width:]).strip():
                raise UserError("more cells than the header has; quote numbers that hold a comma")
            yield name, _view(*map(_degrees, angles))
        except UserError as error:
            raise UserError(f"line {header + table.line_num}: {error}") from error


def _degrees(text: str) -> float:
    # No angle reaches 1,000, so a comma can only be a decimal one.
    plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(re.sub(r"(°|deg(rees)?)$", "", plain))
    except ValueError:
        raise UserError(f"{text!r} is not an angle") from None
