"""VON's exports as their users meet them: in Python, in ONNX Runtime alone, and without Python."""

import io
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tests.export.exported import ROOT, Exported, assert_close, load_once
from von_tf.export import onnx_model
from von_tf.export.check import Arrays

Runners = dict[str, Callable[[Arrays], Arrays]]

ONNX_ALONE = """
import sys, numpy as np, onnxruntime
for name in sys.argv[2:]:
    session = onnxruntime.InferenceSession(f"{sys.argv[1]}/{name}.onnx")
    names = [output.name for output in session.get_outputs()]
    results = session.run(names, dict(np.load(f"{name}-in.npz")))
    np.savez(f"{name}-out.npz", **dict(zip(names, results)))
assert not {"tensorflow", "von_tf"} & set(sys.modules)
"""


@pytest.fixture(scope="module", params=["savedmodel", "onnx"])
def runners(request: pytest.FixtureRequest, von: Exported) -> Runners:
    if request.param == "savedmodel":
        return load_once(von.saved_model)
    return {name: onnx_model.load(von.out / f"onnx/{name}.onnx") for name in von.examples}


@pytest.fixture(scope="module")
def native(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if not (shutil.which("make") and shutil.which("g++")):
        pytest.skip("needs make and g++")
    build = tmp_path_factory.mktemp("native")
    make = ["make", "-C", ROOT / "export/native", f"PYTHON={sys.executable}", f"BUILD={build}"]
    subprocess.run(make, check=True)
    return build / "run_saved_model"


def test_every_signature_matches_the_model(von: Exported, runners: Runners) -> None:
    for name, example in von.examples.items():
        assert_close(runners[name](example.inputs), example.outputs)


def test_batch_mates_do_not_matter_even_if_broken(von: Exported, runners: Runners) -> None:
    example = von.examples["generate"]
    alone = runners["generate"](example.rows(slice(2, 3)).inputs)
    inputs = {name: batch.copy() for name, batch in example.inputs.items()}
    inputs["view"][0], inputs["z_shape"][1], inputs["view"][3] = np.nan, np.nan, np.inf
    together = runners["generate"](inputs)
    assert_close({name: batch[2:3] for name, batch in together.items()}, alone, 1e-4)
    assert all(np.isnan(batch[[0, 1, 3]]).all() for batch in together.values())


@pytest.mark.parametrize("fault", [np.nan, -np.inf, 1e30, "bytes"])
def test_a_bad_sample_gives_nan_and_fails_no_batch(von: Exported, runners: Runners, fault) -> None:
    for signature, example in von.examples.items():
        for name in example.inputs:
            if fault == "bytes" and name not in ("image", "volume"):
                continue
            spoilt = example.inputs[name].copy()
            spoilt[0].flat[-1] = 255 if fault == "bytes" else fault
            found = runners[signature](example.inputs | {name: spoilt})
            assert all(np.isnan(batch[0]).all() for batch in found.values()), (signature, name)
            assert_close({k: v[1:] for k, v in found.items()}, example.rows(slice(1, None)).outputs)


def test_no_samples_give_no_results_and_unequal_batches_are_named(von, runners) -> None:
    for name, example in von.examples.items():
        empty = example.rows(slice(0))
        assert_close(runners[name](empty.inputs), empty.outputs)
    inputs = von.examples["generate"].inputs
    with pytest.raises(Exception, match="batch_sizes_must_be_equal"):
        runners["generate"](inputs | {"view": inputs["view"][:1]})


@pytest.mark.parametrize("count", [1, 2])
def test_an_empty_shape_is_white(von: Exported, runners: Runners, count: int) -> None:
    inputs = von.examples["render"].rows(slice(count)).inputs
    found = runners["render"](inputs | {"volume": np.zeros_like(inputs["volume"])})
    assert (found["image"] == 1).all() and not found["silhouette"].any()


def test_a_seed_names_the_same_object_as_in_python(von: Exported) -> None:
    seeds, views = np.int64([3, 2**62 + 5]), np.float32([[30, 20], [-50, 5]])
    files = load_once(von.saved_model)["png"]({"seed": seeds, "view": views})["png_bytes"]
    spoilt = {"seed": seeds, "view": views * np.float32([[np.nan], [1]])}
    first, second = load_once(von.saved_model)["png"](spoilt)["png_bytes"]
    assert (first, second) == (b"", files[1])
    for seed, view, file in zip(seeds, views, files, strict=True):
        wanted = von.model(von.model.sample_codes(1, int(seed)) | {"view": view[None]})["image"][0]
        np.testing.assert_allclose(Image.open(io.BytesIO(file)), wanted * 255, atol=0.6)


def test_the_default_signature_is_generate(von: Exported) -> None:
    example = von.examples["generate"]
    assert_close(load_once(von.saved_model)["serving_default"](example.inputs), example.outputs)


def test_only_standard_ops_and_no_xla(von: Exported) -> None:
    stored = SavedModel.FromString((von.saved_model / "saved_model.pb").read_bytes())
    functions = stored.meta_graphs[0].graph_def.library.function
    used = {node.op for function in functions for node in function.node_def}
    assert "GatherV2" in used and not any("Von" in op or "PyFunc" in op for op in used)
    # A stock TF Serving refuses to compile.
    assert not any(function.attr["_XlaMustCompile"].b for function in functions)
    model = onnx.load(von.out / "onnx/generate.onnx")
    assert {node.domain for node in model.graph.node} == {""}
    assert [opset.domain for opset in model.opset_import] == [""]


def test_the_card_describes_the_export(von: Exported) -> None:
    card = json.loads((von.saved_model / "model_card.json").read_text())
    assert set(card["signatures"]) == {*von.examples, "png"}
    assert card["signatures"]["png"] == {
        "inputs": {"seed": "int64[batch]", "view": "float32[batch, 2]"},
        "outputs": {"png_bytes": "bytes[batch]"},
    }
    np.testing.assert_allclose(list(card["trained_views"].values()), [[-60, 60], [0, 30]], atol=1)
    card = json.loads((von.out / "onnx/model_card.json").read_text())
    assert set(card["signatures"]) == {path.stem for path in von.out.glob("onnx/*.onnx")}


def test_onnx_runtime_needs_no_tensorflow(von: Exported, tmp_path: Path) -> None:
    for name, example in von.examples.items():
        np.savez(tmp_path / f"{name}-in.npz", **example.inputs)
    command = [sys.executable, "-c", ONNX_ALONE, von.out / "onnx", *von.examples]
    subprocess.run(command, cwd=tmp_path, check=True)
    for name, example in von.examples.items():
        assert_close(dict(np.load(tmp_path / f"{name}-out.npz")), example.outputs)


def test_the_onnx_example_draws_a_row(von: Exported, tmp_path: Path) -> None:
    script, picture = ROOT / "export/onnx_example.py", tmp_path / "row.png"
    subprocess.run([sys.executable, script, von.out / "onnx/generate.onnx", picture], check=True)
    pixels = np.array(Image.open(picture))
    assert pixels.shape == (32, 4 * 32, 3) and pixels.std() > 5


def test_the_native_loader_matches_the_model(von: Exported, native: Path, tmp_path: Path) -> None:
    assert "libpython" not in subprocess.check_output(["ldd", native], text=True)
    example = von.examples["generate"]
    for name, batch in example.inputs.items():
        batch.tofile(tmp_path / f"{name}.bin")
    command = [native, von.saved_model, "generate", tmp_path, tmp_path / "out"]
    subprocess.run(command, check=True)
    found = {
        name: np.fromfile(tmp_path / f"out/{name}.bin", np.float32).reshape(batch.shape)
        for name, batch in example.outputs.items()
    }
    assert_close(found, example.outputs)
    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode == 1 and "exists already" in again.stderr
