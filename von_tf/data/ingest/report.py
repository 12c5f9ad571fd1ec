"""One self-contained page on which a wrong axis, a bad mask or odd views show at a glance."""

import base64
import html
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from von_tf.data.dataset import Dataset, open_dataset
from von_tf.data.ingest.conversion import Item
from von_tf.data.ingest.outcome import Outcome
from von_tf.data.rows import to_bytes
from von_tf.io.atomic import atomic_path

_MOST_SHAPES, _MOST_PHOTOS = 100, 1000
_TILE = 96
_BIN_DEGREES = 10
_BACKDROP = np.array([1.0, 0.55, 0.85], np.float32)
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; color: #222; background: #fff }
.sheet { display: flex; flex-wrap: wrap; gap: 10px }
figure { margin: 0; width: min-content; font-size: 11px; overflow-wrap: anywhere }
figure div { display: flex; text-align: center }
img { display: block; width: 96px; height: 96px; image-rendering: pixelated }
td { padding: 0 1em 0 0; vertical-align: top }
.bar { height: 1em; background: #47a }
"""


def write_report(folder: Path, outcome: Outcome | None = None) -> Path:
    target = folder / "report.html"
    with (
        atomic_path(target) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace") as page,
    ):
        page.writelines(f"{part}\n" for part in _page(folder, outcome))
    return target


def _page(folder: Path, outcome: Outcome | None) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>Data set</title>'
    yield f"<style>{_STYLE}</style><h1>{html.escape(folder.resolve().name)}</h1>"
    if outcome:
        yield from _accounts(outcome)
    for split, title in (("train", "Training"), ("test", "Held-out")):
        data = open_dataset(folder, split)
        yield from _shapes(data, title)
        yield from _views(data, title)
        yield from _photos(data, title, outcome.photos.splits[split] if outcome else [])


def _accounts(outcome: Outcome) -> Iterator[str]:
    for line in (outcome.summary(), *outcome.remarks):
        yield f"<p>{html.escape(line)}</p>"
    tallies = outcome.tallies
    tables: dict[str, list[tuple[str, ...]]] = {
        "Unusable": [row for tally in tallies for row in sorted(tally.unusable.items())],
        "Changed": [row for tally in tallies for row in tally.changed.items()],
        "Duplicates, and what they repeat": [row for t in tallies for row in t.duplicates.items()],
        "Look-alikes, kept together in one split": [
            tuple(item.name for item in group) for tally in tallies for group in tally.look_alikes
        ],
        "Passed over": [row for tally in tallies for row in sorted(tally.passed_over.items())],
    }
    for title, rows in tables.items():
        if rows:
            state = " open" if title in ("Unusable", "Changed") else ""
            yield f"<details{state}><summary>{title} ({len(rows)})</summary><table>"
            yield from ("<tr>" + "".join(f"<td>{html.escape(c)}" for c in row) for row in rows)
            yield "</table></details>"


def _sample(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).astype(int).tolist()


def _figure(pictures: Iterable[tuple[str, np.ndarray]], caption: str) -> str:
    cells = []
    for label, values in pictures:
        image, encoded = Image.fromarray(to_bytes(values)), io.BytesIO()
        image.thumbnail((_TILE, _TILE))
        image.save(encoded, "PNG", compress_level=3)
        source = "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()
        cells.append(f'<span><img alt="{label}" src="{source}">{label}</span>')
    caption = f"<figcaption>{html.escape(caption)}</figcaption>"
    return f"<figure><div>{''.join(cells)}</div>{caption}</figure>"


def sides(volume: np.ndarray) -> dict[str, np.ndarray]:
    """Pictures of occupancy [X, Y, Z] along the axes, darker with distance."""
    solid = volume >= 0.5
    # Each as (row, column, distance from the eye).
    turned = {
        "front": solid.transpose(1, 0, 2)[::-1, :, ::-1],
        "side": solid.transpose(1, 2, 0)[::-1, ::-1, ::-1],
        "top": solid.transpose(2, 0, 1)[:, :, ::-1],
    }
    return {
        name: np.where(grid.any(2), 0.7 - 0.7 * grid.argmax(2) / len(grid), 1)
        for name, grid in turned.items()
    }


def _shapes(data: Dataset, title: str) -> Iterator[str]:
    if shown := _sample(len(data.volumes), _MOST_SHAPES):
        yield (
            f"<h2>{title} shapes ({len(shown)} of {len(data.volumes)})</h2>"
            "<p>Each should stand upright and face you from the front, face left from the side, "
            "and face down the page from the top. Nearer is lighter. If not, set --shape_up and "
            '--shape_front.</p><div class="sheet">'
        )
        for index in shown:
            yield _figure(sides(data.volumes[index][..., 0]).items(), data.shape_names[index])
        yield "</div>"


def _photos(data: Dataset, title: str, items: list[Item]) -> Iterator[str]:
    found = {n: item.confidence for n, item in enumerate(items) if item.confidence is not None}
    doubtful = sorted(found, key=found.__getitem__)
    others = [index for index in range(len(data.images)) if index not in found]
    # However many masks the networks found, some of the others are shown too.
    room = max(_MOST_PHOTOS - len(doubtful), _MOST_PHOTOS // 10)
    others = [others[place] for place in _sample(len(others), room)]
    if shown := doubtful[: _MOST_PHOTOS - len(others)] + others:
        yield (
            f"<h2>{title} photos and masks ({len(shown)} of {len(data.images)})</h2>"
            "<p>Pink is what the mask takes for background. Any masks that networks found come "
            'first, the most doubtful at the start.</p><div class="sheet">'
        )
        for index in shown:
            image, caption = data.images[index], data.image_names[index]
            if len(data.views):
                caption += " ({:.0f}°, {:.0f}°)".format(*data.views[index])
            if index in found:
                caption += f", confidence {found[index]:.2f}"
            tinted = image[..., :3] - (1 - image[..., 3:]) * (1 - _BACKDROP)
            yield _figure([("", tinted.clip(0, 1))], caption)
        yield "</div>"


def _views(data: Dataset, title: str) -> Iterator[str]:
    if not len(data.views):
        return
    yield f'<h2>{title} views</h2><div class="sheet">'
    for name, angles in zip(("Azimuth", "Elevation"), data.views.T, strict=True):
        bins = np.floor(angles / _BIN_DEGREES + 0.5).astype(int)
        counts = np.bincount(bins - bins.min())
        yield f"<table><caption>{name}</caption>"
        for number, count in enumerate(counts, bins.min()):
            bar = f'<div class="bar" style="width: {20 * count / counts.max():.1f}em"></div>'
            yield f"<tr><td>{number * _BIN_DEGREES}°<td>{count}<td>{bar}"
        yield "</table>"
    yield "</div>"
