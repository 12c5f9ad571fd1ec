import itertools

import h5py
import numpy as np
import pytest
import scipy.io
import trimesh
from scipy import ndimage

from benchmarks.prepare.masks import iou
from von_tf.data.ingest.shapes import ShapeReader
from von_tf.errors import UserError
from von_tf.geometry.voxels import fit_grid, rotate_grid, rotation_to_world


@pytest.fixture
def shape():
    """Centred in a 16³ grid, with no symmetry."""
    grid = np.zeros((16, 16, 16), bool)
    grid[3:13, 7:9, 4:12] = grid[3:13, 7:15, 4:6] = grid[3:5, 1:8, 10:12] = True
    return grid


def read(path, number=0, **options):
    return ShapeReader(16, **options).read(path, number)


def save_matlab_73(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["voxel"] = array.T.astype(np.uint8)


def save_binvox(path, grid):
    voxels = trimesh.voxel.VoxelGrid(grid)
    path.write_bytes(trimesh.exchange.binvox.export_binvox(voxels))


def save_raw(path, grid):
    # The authors' reader flips all three axes to get (depth from the camera, row, column).
    seen = grid.transpose(2, 1, 0)[::-1, ::-1]
    rgba = np.stack([np.ones_like(seen)] * 3 + [seen], -1)
    (rgba[::-1, ::-1, ::-1] * np.uint8(255)).tofile(path)
    info = "Width 16\nHeight 16\nDepth 16\nWidthSize 1\nBitsUsed 32\nChannelsUsed 4\n"
    path.with_name(f"{path.name}.info").write_text(info)


def von_distances(grid):
    return ndimage.distance_transform_edt(~rotate_grid(grid, rotation_to_world("+x", "-z").T)) / 16


WRITERS = {
    "bool.npy": np.save,
    "255.npy": lambda path, grid: np.save(path, grid * np.uint8(255)),
    "fortran.npy": lambda path, grid: np.save(path, np.asfortranarray(grid, ">f8")),
    "channel.npy": lambda path, grid: np.save(path, grid[None, ..., None]),
    "rgba.npy": lambda path, grid: np.save(path, np.stack([~grid] * 3 + [grid], -1)),
    "a.npz": lambda path, grid: np.savez_compressed(path, label=3, anything=grid),
    "a_df.npz": lambda path, grid: np.savez(path, df=von_distances(grid)),
    "sample.npz": lambda path, grid: np.savez(path, df=np.exp(-8 * von_distances(grid))),
    "v5.mat": lambda path, grid: scipy.io.savemat(path, {"instance": grid, "name": "chair"}),
    "v73.MAT": save_matlab_73,
    "a.binvox": save_binvox,
    "a.raw": save_raw,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_shape_back_and_is_refused_when_cut(shape, tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, shape)
    np.testing.assert_array_equal(read(path), shape)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(UserError, match="truncated"):
        read(path)


def test_stacks(shape, tmp_path):
    stack = np.stack([shape, shape[::-1], shape[:, ::-1], shape[:, :, ::-1]])
    np.save(tmp_path / "a.npy", stack)
    np.savez(tmp_path / "a.npz", stack[:, None])
    scipy.io.savemat(tmp_path / "a.mat", {"voxels": np.moveaxis(stack, 0, -1)})
    save_matlab_73(tmp_path / "b.mat", np.moveaxis(stack, 0, -1))
    for path in tmp_path.iterdir():
        assert ShapeReader().count(path) == 4
        np.testing.assert_array_equal([read(path, number) for number in range(4)], stack)


def test_two_grids_need_a_key(shape, tmp_path):
    np.savez(tmp_path / "a.npz", first=shape[::-1], second=shape)
    with pytest.raises(UserError, match=r"ambiguous key.*first, second"):
        read(tmp_path / "a.npz")
    np.testing.assert_array_equal(read(tmp_path / "a.npz", key="second"), shape)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda grid: grid * 0, "empty"),
        (lambda grid: grid[0], "neither a 3-D grid"),
        (lambda grid: np.where(grid, np.nan, 0), "NaN"),
        (lambda grid: ~grid, "invert it"),
        (lambda grid: 1 - ndimage.gaussian_filter(grid * 1.0, 1), "invert them"),
        (lambda grid: grid.astype(object), "pickled"),
    ],
)
def test_faults_are_named(shape, tmp_path, change, cause):
    for save, name in ((np.save, "a.npy"), (np.savez, "a.npz")):
        save(tmp_path / name, change(shape))
        with pytest.raises(UserError, match=cause):
            read(tmp_path / name)


def test_a_huge_grid_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.binvox").write_bytes(b"#binvox 1\ndim 4096 4096 4096\ndata\n\x01\x01")
    with pytest.raises(UserError, match="limit"):
        read(tmp_path / "a.binvox")


def test_all_24_orientations_are_rotations_that_agree_with_points(shape):
    axes = [sign + axis for sign in "+-" for axis in "xyz"]
    for up, front in itertools.product(axes, axes):
        if up[1] != front[1]:
            rotation = rotation_to_world(up, front)
            assert np.linalg.det(rotation) == pytest.approx(1)
            moved = (np.argwhere(shape) - 7.5) @ rotation.T + 7.5
            turned = rotate_grid(shape, rotation)
            assert turned[*moved.astype(int).T].all() and turned.sum() == shape.sum()


@pytest.mark.parametrize("seed", range(30))
def test_resampling_keeps_symmetry_and_every_thin_part(seed):
    rng = np.random.default_rng(seed)
    side, size = rng.integers(9, 70, 2)
    width = rng.integers(1, side + 1)
    half = rng.random((width, side, side)) < 0.002
    half[0, 0, 0] = half[0, -1, -1] = True
    grid = np.pad(half | half[::-1], [(0, side - width), (0, 0), (0, 0)])
    fitted = fit_grid(grid.astype(np.float32), size) > 0
    assert fitted.shape == (size,) * 3
    np.testing.assert_array_equal(fitted, fitted[::-1])
    # Seen along X, each voxel is still where it was.
    places = ((np.argwhere(grid.any(0)) + 0.5) * size / side).astype(int)
    assert fitted.any(0)[*places.T].all()


def test_hollow_shapes_are_filled_and_densities_are_kept(tmp_path):
    cube = np.pad(np.ones((8, 8, 8)), 4)
    hollow = cube - ndimage.binary_erosion(cube)
    np.save(tmp_path / "hollow.npy", hollow)
    np.save(tmp_path / "soft.npy", 0.2 * cube + 0.6 * hollow)
    assert iou(read(tmp_path / "hollow.npy") > 0.5, cube > 0) == 1
    assert read(tmp_path / "soft.npy")[8, 8, 8] == pytest.approx(0.2)


def signed(grid):
    edt = ndimage.distance_transform_edt
    return np.where(grid, 0.5 - edt(grid), edt(~grid) - 0.5)


VALUES = {
    "negative inside": lambda grid: signed(grid) / 16,
    "positive inside": lambda grid: -signed(grid) * 40,
    "truncated": lambda grid: signed(grid).clip(-3, 3) / 3,
    "truncated, positive inside": lambda grid: -signed(grid).clip(-2, 2),
    "plus and minus one": lambda grid: grid * 2.0 - 1,
    "logits": lambda grid: np.where(grid, 6, -9) + np.random.default_rng(0).normal(size=grid.shape),
    "unsigned": lambda grid: ndimage.distance_transform_edt(~grid) / 32,
    "noisy": lambda grid: grid + np.random.default_rng(0).uniform(-0.04, 0.04, grid.shape),
    "over one": lambda grid: grid * np.random.default_rng(0).uniform(1, 1.02, grid.shape),
    "noisy bytes": lambda grid: grid * 255 + np.random.default_rng(0).integers(-3, 4, grid.shape),
}


@pytest.mark.parametrize("name", VALUES)
def test_distances_and_overshoot_give_the_shape_back(shape, tmp_path, name):
    np.save(tmp_path / "a.npy", VALUES[name](shape))
    np.testing.assert_allclose(read(tmp_path / "a.npy"), shape, atol=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_signed_distances_under_vons_key_lie_as_other_arrays_do(shape, tmp_path, sign):
    np.savez(tmp_path / "a.npz", df=sign * signed(shape))
    np.testing.assert_array_equal(read(tmp_path / "a.npz"), shape)


def test_signed_distances_keep_a_sheet_that_passes_between_voxels(tmp_path):
    offsets = np.abs(np.indices((16,) * 3) - 7.5) - np.reshape([5, 0.2, 5], (3, 1, 1, 1))
    distances = np.linalg.norm(offsets.clip(0), axis=0) + offsets.max(0).clip(None, 0)
    assert distances.min() > 0
    distances[7, 7, 7] = -0.01
    np.save(tmp_path / "a.npy", distances)
    assert read(tmp_path / "a.npy").any(1)[3:13, 3:13].all()
