"""PBM, PGM, PPM and PFM. Pillow cuts their 16-bit colour to 8 bits, and rescales other depths pixel by pixel."""

import re

import numpy as np

from texcore.arrays import Array
from texcore.images.raster import Decoded, Raster, check_size, choose_page, from_array, full_range
from texcore.limits import Limits

COMMENT = rb"#[^\r\n]*+"
FIELD = rb"(?:\s|" + COMMENT + rb")++([-+.\deE]{1,24})"


def read_pnm(data: bytes, page: int | None, limits: Limits) -> Raster:
    kind = chr(data[1])
    header = re.match(rb"P." + FIELD * (2 if kind in "14" else 3) + rb"\s", data[: 1 << 16])
    if not header:
        raise ValueError("its header is damaged")
    shape = (int(header[2]), int(header[1]), 3 if kind in "36F" else 1)
    top = 1 if kind in "14" else float(header[3])
    if kind not in "fF" and not 1 <= top <= 65535:
        raise ValueError("its largest value is not from 1 to 65535")
    pixel_bytes = shape[2] * (4 if kind in "fF" else 1 + (top > 255))
    check_size(shape[1], shape[0], pixel_bytes, limits)
    choose_page(page, 1)
    start = header.end()
    if data[start - 1 : start + 1] == b"\r\n" and len(data) - start == shape[0] * shape[1] * pixel_bytes + 1:
        start += 1  # a Windows line end, not a first pixel of 10

    def decode() -> Decoded:
        return from_array(_samples(memoryview(data)[start:], kind, shape, top))

    return Raster(shape[1], shape[0], "image/x-portable-anymap", decode)


def _samples(body: memoryview, kind: str, shape: tuple[int, int, int], top: float) -> Array:
    height, width, bands = shape
    count = height * width * bands
    if kind in "fF":  # the sign of the scale gives the byte order, and rows run upwards
        return np.frombuffer(body, "<f4" if top < 0 else ">f4", count).reshape(shape)[::-1].astype(np.float32)
    depth = np.dtype(np.uint16 if top > 255 else np.uint8)
    samples: Array
    if kind == "4":
        packed = np.frombuffer(body, np.uint8, height * -(-width // 8)).reshape(height, -1)
        samples = np.unpackbits(packed, axis=1, count=width)
    elif kind == "1":
        samples = np.frombuffer(re.sub(COMMENT, b"", body).translate(None, b" \t\r\n"), np.uint8, count) & 1
    elif kind in "23":
        samples = np.fromstring(re.sub(COMMENT, b"", body), np.uint16, sep=" ")[:count]
    else:
        samples = np.frombuffer(body, depth.newbyteorder(">"), count)
    samples = full_range(samples.astype(depth).reshape(shape), int(top))
    return ~samples if kind in "14" else samples
