"""The default method: `patchnet` joined with pretrained backbones."""

from dataclasses import replace
from typing import Any

from pydantic import Field, field_validator

from texcore.features.backbones import BACKBONES
from texcore.heads.regions.fitting import fit_regions
from texcore.methods import patchnet
from texcore.protocol import Method


class DefaultParams(patchnet.PatchnetParams):
    backbones: tuple[str, ...] = Field(("dinov2",), min_length=1, json_schema_extra={"items": {"enum": [*BACKBONES]}})
    """The pretrained networks whose features classify and describe regions."""

    @field_validator("backbones")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if set(names) - BACKBONES.keys():
            raise ValueError(f"use {' or '.join(BACKBONES)}")
        return tuple(dict.fromkeys(names))


METHOD: Method[Any] = replace(
    patchnet.METHOD,
    name="default",
    summary="The patch networks joined with DINOv2, weighed for your data and each region. The most accurate.",
    params=DefaultParams,
    fit=lambda data, parts, progress: fit_regions(data, data.params.backbones, progress),
    heads=patchnet.heads(pretrained=True),
    needs_download=True,
)
