"""What held-out pixels say of a segmenter: each class's IoU, and how often each level of confidence is right."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from texcore.arrays import Array, Arrays, json_array

PRIOR_PIXELS = 20
"""Each level of confidence counts as right, at its own rate, on this many pixels more."""


def class_ious(truth: Array, found: Array, classes: int) -> Array:
    """Over the pixels where `truth` is not 0. Labels count from 1, and a class that `truth` lacks gets NaN."""
    truth, found = truth[truth > 0], found[truth > 0]
    true, given, right = (np.bincount(x, minlength=classes + 1)[1:] for x in (truth, found, truth[truth == found]))
    return np.where(true > 0, right / np.maximum(true + given - right, 1), np.nan)


def validation_arrays(classes: Sequence[str], ious: Array, confidence: Array, right: Array) -> Arrays:
    """`calibration` takes the 256 levels of confidence to the shares that were right, by isotonic regression."""
    counts = np.bincount(confidence, minlength=256) + PRIOR_PIXELS
    shares = (np.bincount(confidence, right, 256) + PRIOR_PIXELS * np.linspace(0, 1, 256)) / counts
    report = {label: None if np.isnan(iou) else round(float(iou), 4) for label, iou in zip(classes, ious, strict=True)}
    return {
        "calibration": np.rint(255 * isotonic_regression(shares, weights=counts).x).astype(np.uint8),
        "validation": json_array({"iou": report}),
    }
