"""The deployment files against TF Serving's protos, and against the server itself if it is here."""

import base64
import contextlib
import io
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
import yaml
from google.protobuf import text_format
from PIL import Image
from tensorflow_serving.apis import prediction_service_pb2_grpc as service
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from export import grpc_client, rest_client
from tests.export.exported import ROOT, Exported, assert_close, load_once
from von_tf.export.check import Arrays

SERVER = "tensorflow_model_server"
CONFIGS = ROOT / "export"


def answer(von: Exported, request: PredictRequest) -> Arrays:
    inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
    return load_once(von.saved_model)[request.model_spec.signature_name](inputs)


def assert_client_fetches(client, address: str, von: Exported, picture: Path) -> None:
    arguments = ["client", str(picture), f"--server={address}", "--seed=4", "--view", "-10", "15"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", arguments)
        client.main()
    wanted = von.model(von.model.sample_codes(1, 4) | {"view": [[-10, 15]]})["image"][0]
    np.testing.assert_allclose(Image.open(io.BytesIO(picture.read_bytes())), wanted * 255, atol=0.6)


def test_warm_up_requests_cover_every_signature_and_run(von: Exported) -> None:
    records = tf.data.TFRecordDataset(von.saved_model / "assets.extra/tf_serving_warmup_requests")
    requests = [PredictionLog.FromString(record.numpy()).predict_log.request for record in records]
    assert {request.model_spec.signature_name for request in requests} == {*von.examples, "png"}
    for request in requests:
        assert {len(batch) for batch in answer(von, request).values()} == {1}


def test_the_compose_file_mounts_what_the_configs_name() -> None:
    serving = yaml.safe_load((CONFIGS / "compose.yaml").read_text())["services"]["serving"]
    assert all(port.startswith("127.0.0.1:") for port in serving["ports"])
    models, *files = serving["volumes"]
    mounted = {target: CONFIGS / source for source, target, _ in (f.split(":") for f in files)}
    flags = dict(flag.split("=") for flag in serving["command"])
    assert mounted[flags["--batching_parameters_file"]].is_file()
    config = text_format.Parse(
        mounted[flags["--model_config_file"]].read_text(), ModelServerConfig()
    )
    (model,) = config.model_config_list.config
    assert (model.name, model.base_path) == ("von", models["target"])


def test_the_grpc_client_against_a_mock(von: Exported, tmp_path: Path) -> None:
    class Mock(service.PredictionServiceServicer):
        def Predict(self, request: PredictRequest, context: object) -> PredictResponse:
            outputs = answer(von, request)
            return PredictResponse(outputs={k: tf.make_tensor_proto(v) for k, v in outputs.items()})

    mock = grpc.server(ThreadPoolExecutor(1))
    service.add_PredictionServiceServicer_to_server(Mock(), mock)
    port = mock.add_insecure_port("127.0.0.1:0")
    mock.start()
    try:
        assert_client_fetches(grpc_client, f"127.0.0.1:{port}", von, tmp_path / "a.png")
    finally:
        mock.stop(0)


def test_the_rest_client_against_a_mock(von: Exported, tmp_path: Path) -> None:
    class Mock(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            assert self.path == "/v1/models/von:predict"
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seed, view = np.int64(body["inputs"]["seed"]), np.float32(body["inputs"]["view"])
            run = load_once(von.saved_model)[body["signature_name"]]
            files = run({"seed": seed, "view": view})["png_bytes"]
            self.send_response(200)
            self.end_headers()
            encoded = [{"b64": base64.b64encode(file).decode()} for file in files]
            self.wfile.write(json.dumps({"outputs": encoded}).encode())

    with HTTPServer(("127.0.0.1", 0), Mock) as mock:
        threading.Thread(target=mock.handle_request, daemon=True).start()
        assert_client_fetches(rest_client, f"127.0.0.1:{mock.server_port}", von, tmp_path / "a.png")


@contextlib.contextmanager
def model_server(models: Path, folder: Path) -> Iterator[tuple[str, str]]:
    """The real server on the shipped configs. Once ready, yields its gRPC and REST addresses."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        grpc_port, rest_port = a.getsockname()[1], b.getsockname()[1]
    config = folder / "models.config"
    config.write_text((CONFIGS / "models.config").read_text().replace("/models/von", str(models)))
    command = [
        SERVER,
        f"--port={grpc_port}",
        f"--rest_api_port={rest_port}",
        f"--model_config_file={config}",
        "--enable_batching=true",
        f"--batching_parameters_file={CONFIGS / 'batching.config'}",
    ]
    with subprocess.Popen(command) as server:
        try:
            deadline = time.monotonic() + 300
            while not is_available(f"http://127.0.0.1:{rest_port}/v1/models/von"):
                assert server.poll() is None and time.monotonic() < deadline, "it did not start"
                time.sleep(0.2)
            yield f"127.0.0.1:{grpc_port}", f"127.0.0.1:{rest_port}"
        finally:
            server.kill()


def is_available(status_url: str) -> bool:
    with contextlib.suppress(OSError), urllib.request.urlopen(status_url, timeout=5) as response:
        return any(v["state"] == "AVAILABLE" for v in json.load(response)["model_version_status"])
    return False


@pytest.mark.skipif(not shutil.which(SERVER), reason=f"{SERVER} is not on PATH")
def test_the_real_server_over_rest_and_grpc(von: Exported, tmp_path: Path) -> None:
    with model_server(von.saved_model.parent, tmp_path) as (grpc_address, rest_address):
        for name, example in von.examples.items():
            assert_close(grpc_client.predict(grpc_address, name, example.inputs), example.outputs)
        example = von.examples["generate"]
        lists = {name: batch.tolist() for name, batch in example.inputs.items()}
        found = rest_client.predict(rest_address, "serving_default", lists)
        assert_close({name: np.float32(batch) for name, batch in found.items()}, example.outputs)
        assert_client_fetches(grpc_client, grpc_address, von, tmp_path / "grpc.png")
        assert_client_fetches(rest_client, rest_address, von, tmp_path / "rest.png")
