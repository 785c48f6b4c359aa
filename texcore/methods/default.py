"""The default method: `patchnet` joined with a pretrained backbone."""

from dataclasses import replace
from functools import partial

from texcore.methods import patchnet

METHOD = replace(
    patchnet.METHOD,
    name="default",
    summary="The patch network joined with DINOv2, weighed for your data and each region's size. The most accurate.",
    fit_part=partial(patchnet.fit_part, pretrained=True),
    needs_download=True,
)
