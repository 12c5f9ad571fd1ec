"""The photos and meshes given to the studio. They stay on disk, so an address outlives a server."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np
from PIL import Image
from werkzeug.datastructures import FileStorage

from von_tf.apps.inversion import PHOTO_SIDE
from von_tf.data.photos import load_photo
from von_tf.data.store import digest
from von_tf.errors import UserError
from von_tf.io import meshes
from von_tf.io.atomic import PARTIAL
from von_tf.io.cache import cache_file
from von_tf.io.failures import reading
from von_tf.io.gallery import to_image
from von_tf.io.gltf.document import Document
from von_tf.io.images import read_rgba
from von_tf.io.outputs import file_digest

KEPT_ITEMS = 100
_KEY = re.compile(r"(photo|mesh)-[0-9a-f]{16}")
_NAME, _FRAMED = "name.txt", "framed.png"


class Library:
    """Each item is a folder, and its key holds a hash of its content."""

    def __init__(self) -> None:
        self._folder = cache_file("studio")
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def item(self, key: str) -> Path:
        if not (_KEY.fullmatch(key) and (folder := self._folder / key).is_dir()):
            kind = "mesh" if key.startswith("mesh") else "photo"
            raise UserError(f"this address needs a {kind} that is not here: open that file again.")
        folder.touch()
        return folder

    def name(self, key: str) -> str:
        return (self.item(key) / _NAME).read_text("utf-8")

    def framed_photo(self, key: str) -> np.ndarray:
        """As `read_photo` gives it."""
        with Image.open(self.item(key) / _FRAMED) as image:
            return np.asarray(image) / np.float32(255)

    def mesh_file(self, key: str) -> Path:
        return next(self.item(key).glob("mesh.*"))

    def add_photo(self, photo: FileStorage, mask: FileStorage | None, xray: bool) -> str:
        with self._draft(photo) as draft, tempfile.TemporaryDirectory(dir=draft) as originals:
            paths = Path(originals, "photo"), Path(originals, "file") if mask else None
            for upload, path in zip((photo, mask), paths, strict=True):
                if upload and path:
                    upload.save(path)
            framed = load_photo(paths[0], PHOTO_SIDE, paths[1], xray, "“Open a mask”").rgba
            to_image(read_rgba(paths[0], PHOTO_SIDE)).save(draft / "photo.png")
            to_image(framed[..., 3]).save(draft / "mask.png")
            to_image(framed).save(draft / _FRAMED)
        return self._keep(draft, f"photo-{digest(framed)}")

    def add_mesh(self, mesh: FileStorage) -> str:
        with self._draft(mesh) as draft:
            suffix = PurePath(mesh.filename or "").suffix.lower()
            if suffix not in meshes.SUFFIXES:
                raise UserError(f"a mesh's name ends in one of {', '.join(meshes.SUFFIXES)}")
            mesh.save(path := draft / f"mesh{suffix}")
            with reading(path, suffix):
                # Otherwise an upload could have any file on this computer read as its vertices.
                if suffix in (".glb", ".gltf") and not Document(path).is_self_contained:
                    raise UserError("its data is in other files: export it as one GLB")
            meshes.read_mesh(path)
        return self._keep(draft, f"mesh-{digest(file_digest(path))}")

    @contextlib.contextmanager
    def _draft(self, upload: FileStorage) -> Iterator[Path]:
        """A folder for a new item, which a failure removes. Errors get the upload's name."""
        draft, name = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=self._folder)), upload.filename
        with contextlib.ExitStack() as undo:
            undo.callback(shutil.rmtree, draft)
            (draft / _NAME).write_text(name or "", "utf-8")
            try:
                yield draft
            except UserError as error:
                raise UserError(f"{name}: {str(error).replace(str(draft), '')}.") from None
            undo.pop_all()

    def _keep(self, draft: Path, key: str) -> str:
        (self._folder / key).mkdir(exist_ok=True)
        for path in draft.iterdir():
            path.replace(self._folder / key / path.name)
        draft.rmdir()
        by_use = sorted(self._folder.iterdir(), key=lambda folder: -folder.stat().st_mtime)
        for unused in by_use[KEPT_ITEMS:]:
            shutil.rmtree(unused)
        return key
