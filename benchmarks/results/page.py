"""Fills template.md with the scores, and draws each row's first samples."""

import re
import string
from pathlib import Path

import von_tf
from benchmarks.results.rows import FLOORS, ROWS
from von_tf.io.archive import read_archive
from von_tf.io.gallery import save_picture

_SHOWN = 14
_CHAIRS, _CARS = ("voxels", "df"), ("cars",)
_PICTURES = {"fid": "FID", "kid": "KID", "precision": "Precision", "recall": "Recall"}
_SHAPES = {
    "shape_fid": "Shape FID",
    "whole": "Whole",
    "coverage": "Coverage",
    "matching_distance": "Matching distance",
    "one_nn_accuracy": "1-NN accuracy",
    "nearest_training_iou": "Nearest IoU",
}
_CODES = {
    "view_colour_error": "Colour error, all points",
    "painted_colour_error": "Colour error, painted points",
    "z_shape_moves_outline": "Shape moves outline",
    "z_texture_moves_outline": "Texture moves outline",
    "z_shape_moves_colour": "Shape moves colour",
    "view_moves_colour": "View moves colour",
    "z_texture_moves_colour": "Texture moves colour",
}


def _title(name: str) -> str:
    return ROWS[name].title if name in ROWS else "Real against real"


def _figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.{1 if abs(value) >= 10 else 3}f}"


def _table(scores: dict[str, dict], columns: dict[str, str], data: tuple[str, ...]) -> str:
    lines = [["Model", *columns.values()], ["---"] * (1 + len(columns))]
    lines += [
        [_title(name), *(_figure(found[key]) for key in columns)]
        for name, found in scores.items()
        if columns.keys() <= found.keys() and (FLOORS.get(name) or ROWS[name].data) in data
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _steps(run: Path) -> int:
    clocks = read_archive(max(run.glob("checkpoints/step-*.npz")))[0]["clocks"]
    return sum(clock["steps"] for clock in clocks.values())


def write(docs: Path, work: Path, scores: dict[str, dict], terms: dict) -> None:
    from von_tf.apps.sheets import sample_sheet  # Slow to import, and only needed at the end.

    (docs / "images/results").mkdir(parents=True, exist_ok=True)
    grids = []
    for name in ROWS:
        model = von_tf.load(work / "runs" / name)
        picture = f"images/results/{name}.png"
        save_picture(docs / picture, sample_sheet(model, model.sample_codes(_SHOWN, seed=0)))
        steps = _steps(work / "runs" / name)
        grids.append(f"{_title(name)}: {steps:,} steps\n\n![Samples of {name}]({picture})")
    data, fid = von_tf.open_dataset(work / "data/voxels"), scores["von"]["fid"]
    best = min(scores[name]["fid"] for name in ("dcgan", "lsgan", "wgan_gp"))
    text = string.Template(Path(__file__).with_name("template.md").read_text()).substitute(
        terms,
        processor=re.findall(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[0],
        minutes=f"{terms['minutes']:g}",
        shape_count=len(data.volumes),
        photo_count=len(data.images),
        classes=scores["real"]["classes"],
        accuracy=f"{scores['real']['classifier_accuracy']:.0%}",
        pictures=_table(scores, _PICTURES, _CHAIRS),
        shapes=_table(scores, _SHAPES, _CHAIRS),
        codes=_table(scores, _CODES, _CHAIRS),
        car_pictures=_table(scores, _PICTURES, _CARS),
        car_shapes=_table(scores, _SHAPES, _CARS),
        of_baseline=f"{fid / best:.2f}",
        grids="\n\n".join(grids),
    )
    (docs / "results.md").write_text(text)
