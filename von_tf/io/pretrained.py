"""The pretrained networks that help to mask, train and score. None enters a model or an export."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from huggingface_hub import constants, hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file

from von_tf.errors import UserError
from von_tf.io.cache import cache_folder

_FILE = "model.safetensors"
# The hub's client hands this to poll(), which raises past 2^31 milliseconds, or 24 days.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 2_000_000)
# What ImageNet's pictures were standardised by.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Source(NamedTuple):
    """A revision on the Hugging Face hub, and any flag that gives a copy of it instead."""

    repository: str
    revision: str
    flag: str | None

    @property
    def own_copy(self) -> Path:
        """Where a user who cannot reach the hub may put it."""
        return cache_folder() / self.repository.partition("/")[2] / _FILE


RESNET = Source("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "resnet")
DINOV2 = Source("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "dinov2")
SAM2 = Source("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", None)
INCEPTION = Source(
    "timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c", "inception"
)


class WeightsUnavailableError(UserError):
    pass


class Weights:
    """A network's arrays, by name: from the user's `copy`, a file or its folder, or the hub's."""

    def __init__(self, source: Source, copy: Path | None = None) -> None:
        self.source = source
        self._path = (copy / _FILE if copy.is_dir() else copy) if copy else _download(source)
        if not self._path.is_file():
            raise UserError(f"there is no file {self._path}: {_advice(source)}")
        try:
            self._arrays = load_file(self._path)
        except SafetensorError as error:
            raise self._wrong_file() from error

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            raise self._wrong_file()
        return self._arrays[name]

    def digest(self) -> str:
        return hashlib.sha256(self._path.read_bytes()).hexdigest()[:16]

    def folded(self, conv: str, norm: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
        """The kernel [H, W, in, out] and the bias of a convolution and the batch norm after it."""
        gain, shift, mean, variance = (
            self[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + epsilon)
        return self[f"{conv}.weight"].transpose(2, 3, 1, 0) * gain, shift - mean * gain

    def _wrong_file(self) -> UserError:
        return UserError(f"{self._path} is not {self.source.repository}'s {_FILE}.")


def _download(source: Source) -> Path:
    if source.own_copy.exists():
        return source.own_copy
    try:
        return Path(hf_hub_download(source.repository, _FILE, revision=source.revision))
    # The hub's client raises OSError, ValueError, RuntimeError and its HTTP library's own errors.
    except Exception as error:
        raise WeightsUnavailableError(
            f"could not fetch {source.repository}: {_cause(error)}, or {_advice(source)}"
        ) from error


def _cause(error: BaseException) -> str:
    """What went wrong and what to do. The telling error may lie under another."""
    errors = [error, error.__cause__]
    names = " ".join(type(each).__name__ for each in errors)
    statuses = [getattr(getattr(each, "response", None), "status_code", None) for each in errors]
    if 429 in statuses:
        return "the hub limits this address's requests. Try later, set HF_TOKEN"
    if "Proxy" in names:
        return "the proxy refused. Check HTTPS_PROXY"
    if status := next(filter(None, statuses), None):
        return f"the hub answered with status {status}. Try later"
    if "LocalEntryNotFound" in names:
        return "the hub cannot be reached. Go online"
    return f"{str(error).partition(chr(10))[0].rstrip('.')}. Try again"


def _advice(source: Source) -> str:
    address = f"https://huggingface.co/{source.repository}/resolve/{source.revision}/{_FILE}"
    if not source.flag:
        return f"download {address} to {source.own_copy}."
    return f"download {address} into a folder, and give that folder as --{source.flag}."
