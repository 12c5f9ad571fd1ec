"""The one place that knows older formats. Each step takes a version to the next, in memory."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from von_tf.errors import UserError
from von_tf.formats import schema

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def current_manifest(folder: Path, manifest: Header) -> Header:
    """A data set's manifest of any version, in the current one."""
    for step in _steps(folder, manifest.get("version"), _MANIFEST_STEPS):
        manifest = step(folder, manifest)
    return manifest


def current_archive(path: Path, header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """A model or a checkpoint of any version, in the current one."""
    for step in _steps(path, header.get("format_version"), _ARCHIVE_STEPS):
        header, arrays = step(header, arrays)
    return header, arrays


def _steps(path: Path, version: Any, steps: Mapping[int, Callable]) -> list[Callable]:
    if not isinstance(version, int) or version < 1:
        raise schema.DamagedError(f"{path} is damaged: it states no format version.")
    if version > schema.VERSION:
        raise UserError(
            f"{path} has format version {version}, and this von_tf reads up to {schema.VERSION}: "
            "upgrade von_tf."
        )
    return [steps[older] for older in range(version, schema.VERSION)]


def _manifest_from_1(folder: Path, old: Header) -> Header:
    """Version 1 had raw rows only, and recorded neither its flags nor which views were stated."""
    if "splits" not in old:
        return old
    sizes = {name: old[name] for name in ("voxel_size", "image_size", "representation")}
    xray = old.get("xray", False)
    options = sizes | {"xray": xray}
    train, test = (
        len(split["shapes"]) + len(split["images"])
        for split in (old["splits"]["train"], old["splits"]["test"])
    )
    if test and old["origin"] == "files":
        options["test_fraction"] = min(0.9, test / (train + test))
    files = {kind: {"name": name, "encoding": "raw"} for kind, name in old["files"].items()}
    stated = _stated_views_of_1(folder, old) if old["origin"] == "files" else []
    return old | {"xray": xray, "files": files, "options": options, "stated_views": stated}


def _stated_views_of_1(folder: Path, old: Header) -> list[Header]:
    """The views that are not the estimates which version 1 kept beside its rows."""
    journal = (folder / old["files"]["images"]).with_suffix(".jsonl")
    lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
    digests = {row: digest for _, _, row, digest in map(json.loads, lines)}
    estimates: Header = {}
    for cache in folder.glob("views-*.json"):
        estimates |= json.loads(cache.read_bytes())
    return [
        {"name": name, "digest": digests.get(row, ""), "view": view, "source": ""}
        for split in old["splits"].values()
        for name, row, view in zip(
            split["image_names"], split["images"], split["views"], strict=False
        )
        if estimates.get(digests.get(row, "")) != view
    ]


_GRID_1 = ("voxel_size", "image_size", "shape_code", "shape_width", "num_samples")
_VON_1 = (*_GRID_1, "image_width", "symmetric", "representation", "texture_code")
_PLATONIC_1 = (
    *_GRID_1, "image_width", "symmetric", "layer", "task", "projection", "views", "azimuths",
    "elevations", "xray",
)  # fmt: skip
# Version 1 stored every setting for every kind of model. These are the ones that each kind used.
_SETTINGS_1 = {
    "von": _VON_1,
    "platonic": _PLATONIC_1,
    "image_gan": ("image_size", "shape_code", "image_width"),
    "shape_gan": (*_GRID_1, "representation"),
}
_BASELINE_KINDS_1 = dict.fromkeys(("dcgan", "lsgan", "wgan_gp"), "image_gan") | {
    "gan3d": "shape_gan"
}
_NAMES_1 = {
    ("von", "fast"): "von_outline",
    ("von", "paper"): "von_paper",
    ("platonic", "fast"): "platonic_fast",
    ("platonic", "paper"): "platonic_paper",
}


def _model_from_1(kind: str, config: Header) -> Header:
    kept = {key: None if config[key] == [] else config[key] for key in _SETTINGS_1[kind]}
    return {"architecture": _NAMES_1.get((kind, config["recipe"]), kind), "config": kept}


def _archive_from_1(old: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    if "kind" in old:
        weights = {schema.WEIGHTS + name: array for name, array in arrays.items()}
        return _model_from_1(old["kind"], old["config"]), weights
    if "identity" not in old:
        return old, arrays
    identity, method = old["identity"], old["identity"]["method"]
    model = _model_from_1(_BASELINE_KINDS_1.get(method, method), identity)
    header = {
        "recipe": _NAMES_1.get((method, identity["recipe"]), method),
        "model": model,
        "data": identity["data"],
        "settings": {"seed": identity["seed"]},
        "changes": [],
        "clocks": old["clocks"],
    }
    return header, {name.replace("/prices", "/potentials"): a for name, a in arrays.items()}


_MANIFEST_STEPS = {1: _manifest_from_1}
_ARCHIVE_STEPS = {1: _archive_from_1}
