"""Labelling by the largest Gaussian-smoothed logit."""

import numpy as np
from scipy import ndimage

from texcore.arrays import Floats, Mask
from texcore.kernels.threads import spread
from texcore.protocol import PixelLabels


def softmax_labels(logits: Floats, mask: Mask, sigma: float) -> PixelLabels:
    """From (classes, height, width) logits. Confidence is the softmax of the smoothed ones."""
    inside = np.float32(1) if mask.all() else ndimage.gaussian_filter(mask.astype(np.float32), sigma).clip(1e-6)
    planes = spread(lambda plane: ndimage.gaussian_filter(plane * mask, sigma) / inside, logits)
    best, labels = planes[0].copy(), np.ones(mask.shape, np.uint16)
    for label, plane in enumerate(planes[1:], 2):
        labels[plane > best] = label
        np.maximum(best, plane, out=best)
    confidence = 255 / sum(np.exp(np.maximum(plane - best, -20)) for plane in planes)
    return PixelLabels(labels * mask, np.rint(confidence * mask).astype(np.uint8))
