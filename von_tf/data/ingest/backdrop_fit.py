"""A smooth backdrop, fitted to part of a picture. Colour differences run from 0 to 1."""

import numpy as np

# The least share of the backdrop's light that a shadow is taken to leave.
DEEPEST_SHADOW = 0.4
_LEAST_NOISE, _NOISE_OVER_MEDIAN = 0.012, 2.5
# The most error of a pixel that the backdrop explains.
_TOLERANCE = 0.06
# A backdrop is one colour if this share of its pixels is within half the least noise.
_FLAT_SHARE = 0.6
# Each round refits to the pixels within so many median errors, up to a limit.
_ROUNDS, _INLIER_MEDIANS, _MOST_INLIER_ERROR = 5, 3, 0.15
_SAMPLE_EVERY, _SINGULAR_CUTOFF = 3, 0.02


class Backdrop:
    """A quadratic in x and y, fitted to a picture [3, H, W] `where` it is thought to be backdrop.

    plain_share: of those pixels, the share that it explains.
    noise:       the contrast below which a pixel may be backdrop.
    contrast:    each pixel's difference from the backdrop.
    dimming:     the factor on the backdrop that comes closest to the pixel, as a shadow's would.
    tint:        the difference that no shadow explains.
    """

    def __init__(self, picture: np.ndarray, where: np.ndarray) -> None:
        y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in where.shape)
        y = y[:, None]
        terms = np.stack(np.broadcast_arrays(np.float32(1), x, y, x * y, x * x, y * y))
        samples, at = picture[:, where].T[::_SAMPLE_EVERY], terms[:, where].T[::_SAMPLE_EVERY]
        middle = np.median(samples, 0)
        errors = np.abs(samples - middle).max(1)
        weights = np.zeros((len(terms), 3), np.float32)
        for _ in range(_ROUNDS):
            if np.mean(errors <= _LEAST_NOISE / 2) > _FLAT_SHARE:
                break
            usual = np.median(errors)
            plain = errors <= max(usual, min(_INLIER_MEDIANS * usual, _MOST_INLIER_ERROR))
            weights = np.linalg.lstsq(at[plain], samples[plain] - middle, _SINGULAR_CUTOFF)[0]
            errors = np.abs(samples - middle - at @ weights).max(1)
        self.plain_share = np.mean(errors <= _TOLERANCE)
        self.noise = max(_LEAST_NOISE, _NOISE_OVER_MEDIAN * float(np.median(errors)))
        self.colours = (np.tensordot(weights.T, terms, 1) + middle[:, None, None]).clip(0, 1)
        self.contrast = np.abs(picture - self.colours).max(0)
        self.dimming = (picture * self.colours).sum(0) / ((self.colours**2).sum(0) + 1e-6)
        self.tint = np.abs(picture - self.colours * self.dimming.clip(DEEPEST_SHADOW, 1)).max(0)
