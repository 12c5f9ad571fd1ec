"""Fetches a picture from TF Serving's REST API, with the standard library alone."""

import argparse
import base64
import json
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any


def predict(server: str, signature: str, inputs: dict[str, list], model: str = "von") -> Any:
    """The outputs by name, as nested lists; a signature's only output comes without its name."""
    body = json.dumps({"signature_name": signature, "inputs": inputs}).encode()
    url = f"http://{server}/v1/models/{model}:predict"
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)["outputs"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new PNG file")
    parser.add_argument("--server", default="127.0.0.1:8501")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--view", type=float, nargs=2, default=[30, 20], metavar=("AZ", "EL"))
    options = parser.parse_args()
    try:
        (png,) = predict(options.server, "png", {"seed": [options.seed], "view": [options.view]})
        with options.out.open("xb") as file:
            file.write(base64.b64decode(png["b64"]))
    except urllib.error.HTTPError as error:
        sys.exit(f"error: {options.server} answered {error.read().decode().strip()}")
    except urllib.error.URLError as error:
        sys.exit(f"error: cannot reach {options.server}: {error.reason}")
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
