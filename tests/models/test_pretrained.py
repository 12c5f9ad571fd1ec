"""Pretrained networks give PyTorch's numbers, and say what to do when they cannot be had."""

import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image
from skimage import data as photographs

from von_tf import UserError
from von_tf.io.pretrained import DINOV2, RESNET, SAM2, Weights
from von_tf.metrics.dinov2 import Dinov2
from von_tf.networks.resnet18 import ResNetFeatures
from von_tf.transformers import sam2


def test_resnet_features_are_pytorchs():
    """The figures are PyTorch 2.13's, on the same weights."""
    cat = Image.fromarray(photographs.chelsea()).resize((64, 64), Image.Resampling.BICUBIC)
    maps = ResNetFeatures(Weights(RESNET))(np.asarray(cat, "f4")[None] / 255)
    found = [np.diag(np.mean(one[0], -1))[[0, 3, -1]] for one in maps]
    np.testing.assert_allclose(found, [[2.8746, 2.2668, 2.5117], [1.6912, 1.8789, 1.6072]], 1e-3)


def test_dinov2_features_are_those_of_transformers():
    found = Dinov2(Weights(DINOV2)).features(photographs.chelsea()[None] / 255)[0, ::64]
    wanted = [-0.2858, 2.7742, -1.7601, 4.2922, -1.3744, 0.2791]
    np.testing.assert_allclose(found, wanted, atol=5e-3)


def test_sam2_masks_are_those_of_transformers():
    """The figures are version 5.17's, with its input size set to 256."""
    cat = Image.fromarray(photographs.chelsea()).resize((256, 256), Image.Resampling.BICUBIC)
    weights, points = Weights(SAM2), np.float32([[0.1, 0.2], [0.7, 0.9], [0.4, 0.5]])
    maps = sam2.encode(weights, np.asarray(cat, "f4") / 255)
    logits, expected = (x.numpy()[1:] for x in sam2.decode(weights, maps, points))
    np.testing.assert_allclose(expected, [0.7473, 0.6145, 0.7433], atol=1e-3)
    wanted = [[-2.640, 2.022, -3.199], [-5.413, -0.001, -4.659], [-6.808, 1.302, -5.531]]
    np.testing.assert_allclose(logits[:, [5, 30, 50], [7, 25, 60]], wanted, atol=5e-3)


def test_offline_training_says_what_to_fetch_and_takes_it(
    tiny_flags, run_command, tmp_path, monkeypatch
):
    copy = hf_hub_download(RESNET.repository, "model.safetensors", revision=RESNET.revision)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    flags = *tiny_flags, f"--run_dir={tmp_path / 'run'}", "--steps=1"
    done = run_command("train", *flags)
    assert done.returncode == 1 and "Go online" in done.stderr and "as --resnet" in done.stderr
    assert f"{RESNET.repository}/resolve/{RESNET.revision}/model.safetensors" in done.stderr
    shutil.copy(copy, tmp_path / "model.safetensors")
    assert run_command("train", *flags, f"--resnet={tmp_path}").returncode == 0


def test_a_wrong_copy_is_named(tmp_path):
    with pytest.raises(UserError, match="there is no file"):
        Weights(RESNET, tmp_path)
    (tmp_path / "model.safetensors").write_text("not weights")
    with pytest.raises(UserError, match="is not timm/resnet18"):
        Weights(RESNET, tmp_path)
    other = hf_hub_download(DINOV2.repository, "model.safetensors", revision=DINOV2.revision)
    with pytest.raises(UserError, match="is not timm/resnet18"):
        ResNetFeatures(Weights(RESNET, tmp_path / other))


@pytest.mark.parametrize(
    ("variable", "status", "cause"),
    [
        ("HF_ENDPOINT", 429, "limits this address's requests"),
        ("HF_ENDPOINT", 403, "status 403"),
        ("HTTPS_PROXY", 407, "Check HTTPS_PROXY"),
    ],
)
def test_a_refused_download_names_its_cause(variable, status, cause, tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(status)

        do_GET = do_CONNECT = do_HEAD

    program = (
        "import time; time.sleep = lambda _: None\n"  # The client waits between its retries.
        "from von_tf.io import pretrained\n"
        "try: pretrained.Weights(pretrained.RESNET)\n"
        "except pretrained.UserError as error: print(error)"
    )
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = server.server_port
        variables = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"https://127.0.0.1:{port}"}
        variables[variable] = f"http://127.0.0.1:{port}"
        message = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
        server.shutdown()
    assert cause in message and "as --resnet" in message
