"""The studio in a real browser."""

import io
import re
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect

import von_tf
from von_tf.apps.code_files import read_codes
from von_tf.apps.objects import Object3D
from von_tf.io import run_status
from von_tf.io.gallery import resized

READ_PICTURE = """image => {
  const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
  canvas.drawImage(image, 0, 0);
  return [...canvas.getImageData(0, 0, image.naturalWidth, image.naturalHeight).data];
}"""


@pytest.fixture(scope="module")
def studio(open_studio):
    return open_studio("chairs")


@pytest.fixture(scope="module")
def chairs():
    return von_tf.load("chairs")


@pytest.fixture
def page(browser_page, studio):
    complaints = []
    browser_page.on("pageerror", complaints.append)
    browser_page.on("request", lambda asked: "127.0.0.1" in asked.url or complaints.append(asked))
    browser_page.goto(studio.address)
    yield browser_page
    assert not complaints


@pytest.fixture(scope="module")
def photo(tiny_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "<img src=x onerror=alert(1)>.png"
    pixels = resized(von_tf.open_dataset(tiny_data).images[0], 128).clip(0, 1)
    Image.fromarray((pixels * 255).astype("u1")).save(path)
    return path


def picture(page):
    expect(page.locator("#picture")).to_have_attribute("aria-busy", "false")
    values = np.array(page.locator("#picture").evaluate(READ_PICTURE)) / 255
    side = round((len(values) / 4) ** 0.5)
    return values.reshape(side, side, 4)[..., :3]


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def assert_shows_its_codes(page, model, folder):
    codes = read_codes(download(page, "Download codes", folder), model)
    thing = Object3D.from_codes(model, codes)
    np.testing.assert_allclose(picture(page), thing.picture(codes["view"][0])["image"], atol=0.02)
    return thing


def drag(page, target, start, end):
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    for (across, down), press in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=12)
        press()


def type_in(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_a_typed_seed_is_that_of_generate(page, chairs):
    type_in(page, "Shape seed", "7")
    type_in(page, "Texture seed", "7")
    codes = chairs.sample_codes(1, seed=7) | {"view": [[35, 15]]}
    np.testing.assert_allclose(picture(page), chairs(codes)["image"][0], atol=0.01)
    type_in(page, "Shape seed", "<b>seven")
    expect(page.get_by_role("alert")).to_contain_text("'<b>seven' is not a seed")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_picture_follows_every_drag_and_reset(page, chairs, tmp_path):
    first, rng = picture(page), np.random.default_rng(0)
    for part in ("Shape", "Texture") * 3:
        slider = page.get_by_label(f"{part} blend", exact=True)
        drag(page, slider, (0.1, 0.5), (rng.uniform(0.3, 0.9), 0.5))
        assert_shows_its_codes(page, chairs, tmp_path)
    assert abs(picture(page) - first).max() > 0.2
    for part in ("shape", "texture"):
        page.get_by_label(f"Reset the {part} blend").click()
    np.testing.assert_array_equal(picture(page), first)
    page.get_by_role("button", name="Undo").click()
    expect(slider).not_to_have_value("0")
    page.get_by_role("button", name="New texture").click()
    expect(slider).to_have_value("0")


def test_the_download_and_the_3d_view_are_the_object_in_the_picture(page, chairs, tmp_path):
    viewer = page.locator("#viewer")
    expect(viewer).to_have_attribute("aria-busy", "false")
    before = download(page, "Download GLB", tmp_path).read_bytes()
    type_in(page, "Triangles", "600")
    page.get_by_label("Texture size").select_option("128")
    page.get_by_role("button", name="Sample 3", exact=True).click()
    glb = download(page, "Download GLB", tmp_path)
    assert glb.read_bytes() != before
    mesh = trimesh.load_mesh(glb)
    assert len(mesh.faces) <= 600 and mesh.visual.material.baseColorTexture.size == (128, 128)
    solid = assert_shows_its_codes(page, chairs, tmp_path).volume[..., 0] > 0.5
    np.testing.assert_allclose(
        mesh.extents, (np.ptp(np.argwhere(solid), axis=0) + 1) / 32, atol=0.04
    )

    def outline(pixels):
        shown = pixels[..., :3].min(2) < 0.9
        rows, columns = np.nonzero(shown)
        box = shown[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        return np.asarray(Image.fromarray(box).resize((32, 32))), shown.sum()

    def drawn():
        expect(viewer).to_have_attribute("aria-busy", "false")
        return outline(np.asarray(Image.open(io.BytesIO(viewer.screenshot())))[8:-8, 8:-8] / 255)

    drag(page, viewer, (0.3, 0.5), (0.7, 0.5))
    expect(page.get_by_label("Azimuth")).to_have_value(re.compile("-6[0-2]"))
    (ours, area), (theirs, _) = drawn(), outline(picture(page))
    assert (ours == theirs).mean() > max(0.75, (ours == theirs[:, ::-1]).mean())
    viewer.press("-")
    assert drawn()[1] / area == pytest.approx(0.83**2, abs=0.05)


def test_the_address_and_the_history_outlive_a_reload_and_a_restart(page, studio, photo):
    page.get_by_label("More like this shape").click()
    page.get_by_role("button", name="Variation 2", exact=True).click()
    varied = picture(page)
    page.get_by_label("Open a photo").set_input_files(photo)
    page.get_by_role("button", name="Use its texture").click()
    kept = picture(page)
    assert abs(kept - varied).max() > 0.05

    other = page.context.browser.new_page()
    other.goto(page.url)
    np.testing.assert_array_equal(picture(other), kept)
    other.get_by_role("button", name="New shape").click()
    picture(other)
    other.close()

    studio.stop()
    assert not list((studio.folder / "tmp").iterdir())
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    studio.start()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.reload()
    np.testing.assert_array_equal(picture(page), kept)
    expect(page.locator("#photo-name")).to_have_text(photo.name)
    page.keyboard.press("Control+z")
    np.testing.assert_array_equal(picture(page), varied)
    page.keyboard.press("Control+Shift+z")
    np.testing.assert_array_equal(picture(page), kept)


def test_a_refused_file_is_explained_beside_its_controls(page, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    page.get_by_label("Open a photo").set_input_files(tmp_path / "bad.png")
    expect(page.get_by_role("alert")).to_contain_text("bad.png: damaged")
    assert not re.search(r"--|/", page.get_by_role("alert").inner_text())
    page.get_by_role("button", name="New shape").click()
    assert picture(page).min() < 0.9


def test_a_mesh_of_ones_own_keeps_its_triangles(page, chairs, tmp_path):
    trimesh.creation.box((1, 2, 4)).export(tmp_path / "box.stl")
    page.get_by_label("Open a mesh").set_input_files(tmp_path / "box.stl")
    page.get_by_label("Its up axis").select_option("+z")
    solid = assert_shows_its_codes(page, chairs, tmp_path).volume[..., 0] > 0.5
    assert np.ptp(np.argwhere(solid), axis=0).argsort().tolist() == [0, 2, 1]
    mesh = trimesh.load_mesh(download(page, "Download GLB", tmp_path))
    assert len(mesh.faces) == 12 and mesh.extents.tolist() == [1, 2, 4]
    expect(page.locator("#mesh-text")).to_contain_text("12 triangles")


def test_every_control_has_a_name_and_a_tab_stop_and_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("#tiles img")).to_have_count(12)
    expect(page.get_by_role("heading", level=1)).to_contain_text("chairs")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    controls = page.locator(":is(input, select, button, a, canvas):visible:not(:disabled)").all()
    for control in controls:
        expect(control).to_have_accessible_name(re.compile(r"\w"))
        page.keyboard.press("Tab")
        expect(control).to_be_focused()
    assert len(controls) > 30


def test_a_reconstruction_fades_along_a_blend_and_comes_back(browser_page, open_studio, photo):
    page = browser_page
    page.goto(open_studio("platonic_chairs").address)
    page.get_by_label("Open a photo").set_input_files(photo)
    expect(page.get_by_alt_text("The photo's mask")).to_be_visible()
    page.get_by_role("button", name="Recover its object").click()
    expect(page.get_by_label("Shape seed")).to_have_value(re.compile("photo-"))
    pictures = []
    for share in ("0", "0.02", "1", "0"):
        page.get_by_label("Shape blend", exact=True).fill(share)
        picture(page)
        expect(page.locator("#picture")).to_have_js_property("naturalWidth", 384)
        pictures.append(resized(picture(page), 64))
    near, far, back = (abs(one - pictures[0]).mean() for one in pictures[1:])
    assert back == 0 and near < far / 4


def test_it_follows_a_run_from_before_its_first_save(browser_page, open_studio, von_run, tmp_path):
    assert run_status.read_progress(von_run)[1:] == (300, 1, False)
    shutil.copy(von_run / ".von_tf_run", tmp_path)
    run_status.write_progress(tmp_path, run_status.Progress("shape", 40, 0.25, True))
    page = browser_page
    page.goto(open_studio(tmp_path).address)
    expect(page.locator("#run-text")).to_have_text("Stage “shape”, step 40, 25% done.")

    def save(source):
        shutil.copy(source, tmp_path / "next")
        (tmp_path / "next").replace(tmp_path / "model.npz")

    shutil.copytree(von_run / "samples", tmp_path / "samples")
    save(min((von_run / "checkpoints").iterdir()))
    expect(page.get_by_alt_text("The run's latest samples")).to_be_visible()
    picture(page)
    address = page.url
    save(von_run / "model.npz")
    page.get_by_role("button", name="Use the latest save").click()
    expect(page).not_to_have_url(address)
    expect(page.get_by_role("button", name="Use the latest save")).to_be_hidden()
