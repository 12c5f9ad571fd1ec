"""The studio's server, without a browser."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import von_tf
from von_tf.apps.code_files import read_codes
from von_tf.apps.objects import Object3D
from von_tf.errors import UserError
from von_tf.studio import library as library_module
from von_tf.studio.design import Code, Design
from von_tf.studio.library import Library
from von_tf.studio.mesher import Mesher
from von_tf.studio.server import make_app
from von_tf.studio.source import Source


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch, Mesher() as mesher:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        library = Library()
        source = Source(Path("chairs"), library, mesher)
        yield make_app(source, library).test_client(), source.latest()[1], cache / "von_tf/studio"


def png(pixels):
    Image.fromarray(np.uint8(pixels * 255)).save(file := io.BytesIO(), "PNG")
    return io.BytesIO(file.getvalue())


def send(served, path, **files):
    return served[0].post(f"/api/{path}?model={served[1].version}", data=files)


def test_codes_are_read_whole_or_refused():
    assert Code.parse(" 12_5x0.3_6x0_7x1") == ("12", ((5, 0.3), (7, 1)))
    for text in ("", "-1", "1.5", "1_2x1.5", str(2**63), "photo-../..", "1" + "_2x0.5" * 201):
        with pytest.raises(UserError):
            Code.parse(text)


def test_it_answers_only_its_own_page_and_serves_no_other_file(served):
    client = served[0]
    assert client.get("/api/model").status_code == 200
    assert client.get("/api/model", headers={"Host": "elsewhere.test"}).status_code == 400
    assert client.get("/api/model", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert client.get("/page/../server.py").status_code == 404
    assert client.get("/api/uploads/../photo.png").status_code == 400
    assert client.get("/api/picture.png?model=other").status_code == 409


@pytest.mark.parametrize("query", ["azimuth=nan", "size=99999", "up=+x&front=x", "shape=mesh-0"])
def test_a_bad_address_gets_a_message_with_no_flag(served, query):
    reply = served[0].get(f"/api/picture.png?model={served[1].version}&{query}")
    assert reply.status_code == 400 and "--" not in reply.json["error"]


def test_a_refused_upload_leaves_nothing_and_names_no_path(served):
    before = set(served[2].iterdir())
    elsewhere = json.dumps({"buffers": [{"uri": "../../other", "byteLength": 4}]}).encode()
    for path, file, cause in [
        ("meshes", {"mesh": (io.BytesIO(elsewhere), "a.gltf")}, "a.gltf: its data is in other"),
        ("meshes", {"mesh": (io.BytesIO(b"v 0 0 0"), "a.obj")}, "a.obj: truncated"),
        ("meshes", {"mesh": (io.BytesIO(b"x"), "a.fbx")}, "a.fbx: a mesh's name ends in"),
        ("photos", {"photo": (io.BytesIO(bytes(30_000_001)), "a.png")}, "up to 30 MB"),
        ("photos", {"photo": (png(np.ones((64, 64, 3))), "a.png")}, "a.png: no object"),
    ]:
        error = send(served, path, **file).json["error"]
        assert cause in error and "/" not in error and "--" not in error
    assert set(served[2].iterdir()) == before


def test_the_least_lately_used_uploads_make_way(served, monkeypatch):
    monkeypatch.setattr(library_module, "KEPT_ITEMS", 2)
    keys = []
    for shade in (0.1, 0.2, 0.3):
        pixels = np.pad(np.full((30, 20, 4), [shade, 0, 0, 1]), [(9, 9), (9, 9), (0, 0)])
        keys.append(send(served, "photos", photo=(png(pixels), "a.png")).json["key"])
        served[0].get(f"/api/uploads/{keys[0]}/mask.png")
    assert {path.name for path in served[2].iterdir()} == {keys[0], keys[2]}


def test_variations_are_liker_than_samples_and_differ(served):
    client, workshop, _ = served
    codes = client.get(f"/api/variations?model={workshop.version}&shape=3&part=shape").json
    own, *others = (workshop.form(Design(code)).volume > 0.5 for code in ["3", *codes, *"012456"])
    ious = [(own & other).sum() / (own | other).sum() for other in others]
    assert len(set(codes)) == 12 and np.median(ious[:12]) > np.median(ious[12:]) + 0.1
    assert max(ious[:6]) < 0.95


def test_the_codes_of_a_photo_that_fades_give_the_same_picture(served, tiny_data, tmp_path):
    client, workshop, _ = served
    pixels = von_tf.open_dataset(tiny_data).images[1]
    key = send(served, "photos", photo=(png(pixels), "a.png")).json["key"]
    query = f"?model={workshop.version}&shape={key}&texture={key}_4x0.6"
    (tmp_path / "codes.npz").write_bytes(client.get(f"/api/codes.npz{query}").data)
    thing = Object3D.from_codes(workshop.model, read_codes(tmp_path / "codes.npz", workshop.model))
    assert thing.shots and thing.shot_opacity == pytest.approx(0.4)
    shown = np.asarray(Image.open(io.BytesIO(client.get(f"/api/picture.png{query}").data))) / 255
    np.testing.assert_allclose(shown, thing.picture(np.array([35, 15]))["image"], atol=0.01)
