"""Fetches a picture from TF Serving's gRPC API. Needs tensorflow-serving-api."""

import argparse
import sys
from pathlib import Path

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

# gRPC refuses replies over 4 MB by default, and one 128³ volume has 8.
_NO_SIZE_LIMIT = [("grpc.max_receive_message_length", -1)]


def predict(
    server: str, signature: str, inputs: dict[str, np.ndarray], model: str = "von"
) -> dict[str, np.ndarray]:
    request = PredictRequest(model_spec={"name": model, "signature_name": signature})
    for name, batch in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(batch))
    with grpc.insecure_channel(server, _NO_SIZE_LIMIT) as channel:
        response = PredictionServiceStub(channel).Predict(request, timeout=60)
    return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new PNG file")
    parser.add_argument("--server", default="127.0.0.1:8500")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--view", type=float, nargs=2, default=[30, 20], metavar=("AZ", "EL"))
    options = parser.parse_args()
    inputs = {"seed": np.int64([options.seed]), "view": np.float32([options.view])}
    try:
        (png,) = predict(options.server, "png", inputs)["png_bytes"]
        with options.out.open("xb") as file:
            file.write(png)
    except grpc.RpcError as error:
        sys.exit(f"error: {options.server}: {error.details()}")
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
