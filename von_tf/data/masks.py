import numpy as np
from scipy import ndimage


def cut_out(rgb):
    m = (1 - rgb).max(2) > 0.1
    l, n = ndimage.label(m, np.ones((3, 3)))
    m = l == np.bincount(l.ravel())[1:].argmax() + 1
    return np.dstack([rgb, m]).astype(np.float32)
