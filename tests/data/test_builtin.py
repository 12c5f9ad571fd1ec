import numpy as np
import pytest
from scipy import ndimage

from benchmarks.prepare.views import view_errors
from von_tf import Camera, render
from von_tf.data.builtin import build_builtin
from von_tf.data.dataset import open_dataset
from von_tf.geometry.framing import FRAME_SCALE


@pytest.mark.parametrize("name", ["chairs", "cars", "airplanes"])
def test_objects_are_whole_symmetric_distinct_and_pictured_as_the_renderer_sees_them(
    name, tmp_path
):
    build_builtin(name, tmp_path, voxel_size=64, count=12)
    data = open_dataset(tmp_path)
    volumes = data.volumes[:]
    np.testing.assert_allclose(volumes, volumes[:, ::-1], atol=0.01)
    assert len({volume.tobytes() for volume in [*volumes, *data.pictured]}) == 24
    assert [ndimage.label(v[..., 0] > 0.5, np.ones((3, 3, 3)))[1] for v in volumes] == [1] * 12

    silhouettes, _ = render.sketch(data.pictured[:], data.views, Camera(64, 64), data.windows)
    # Voxels blur an outline, by about a pixel here.
    rendered, pictured = silhouettes.numpy()[..., 0] > 0.9, data.images[:][..., 3] > 0.5
    for first, second in ((rendered, pictured), (pictured, rendered)):
        assert ndimage.maximum_filter(first, (1, 3, 3))[second].mean() > 0.99


def test_pictures_are_framed_and_over_white(chairs):
    for image in chairs.images:
        assert (image[..., :3] >= 1 - image[..., 3:] - 0.01).all()
        spans = [np.flatnonzero(image[..., 3].max(axis) > 0.1) for axis in (0, 1)]
        assert max(np.ptp(span) + 1 for span in spans) == pytest.approx(64 / FRAME_SCALE, abs=2)
        assert [(span[0] + span[-1]) / 2 for span in spans] == pytest.approx([31.5] * 2, abs=1)


def test_building_again_gives_the_same_data_and_both_representations_one_solid(tmp_path):
    prints = []
    for representation in ("voxels", "df", "voxels"):
        build_builtin("cars", tmp_path, representation=representation, count=10)
        data = open_dataset(tmp_path)
        prints.append((data.fingerprint, (data.volumes[:] > 0.5).tobytes()))
    assert prints[0] == prints[2]
    assert prints[0][0] != prints[1][0] and prints[0][1] == prints[1][1]
    assert len(list(tmp_path.glob("*.bin"))) == 3
    assert len(open_dataset(tmp_path, "test").images) == 1


def test_views_are_estimated_within_15_degrees(chairs):
    errors = view_errors(chairs, [volume[..., 0] for volume in chairs.volumes[:32]])
    assert np.mean(errors <= 15) >= 0.8
