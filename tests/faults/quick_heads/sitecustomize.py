"""On a service's PYTHONPATH, this adds the method `headed`: FTCM, with heads that take no time to fit."""

import time
from dataclasses import replace

import numpy as np

from texcore.arrays import json_array, nest
from texcore.errors import InputError
from texcore.features.cache import content_key
from texcore.methods import ftcm
from texcore.methods.registry import METHODS
from texcore.protocol import Head

ENDLESS_SEED, REFUSED_SEED = 1, 2


def head(name):
    def fit(data, progress):
        while data.seed == ENDLESS_SEED:
            progress(0)
            time.sleep(0.05)
        if data.seed == REFUSED_SEED:
            raise InputError("too_little_data", "There is too little data for this head.")
        means = [
            data.cache.get(content_key(planes), lambda planes=planes: {"mean": planes.mean(keepdims=True)})["mean"]
            for planes in (reference.load().planes() for reference in data.references)
        ]
        return nest(name, {"means": np.array(means), "validation": json_array({"iou": {}, "images": len(means)})})

    return Head(fit)


METHODS["headed"] = replace(ftcm.METHOD, name="headed", heads={name: head(name) for name in ("pixels", "anomalies")})
