"""YOLO's text: on each line a class number, then a box's centre and size or an outline, as fractions of the image."""

from collections.abc import Mapping

import numpy as np

from texcore.errors import InputError
from texcore.regions.canvas import Canvas
from texcore.regions.shapes import Shape, rectangle
from texcore.regions.values import invalid, numbers

OVERHANG = 0.5
"""How far outside the image a fraction may lie before it must be a number of pixels."""


def read_yolo(text: str, canvas: Canvas, class_names: Mapping[str, str] | None) -> list[Shape]:
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    canvas.check_regions(len(lines))
    shapes = []
    for place, (number, line) in enumerate(lines, 1):
        canvas.spend_vertices(max(4, line.count(".") // 2))
        values = numbers(line.split(), f"line {number} of a YOLO file")
        key, fractions = f"{values[0]:.10g}", values[1 : len(values) - (len(values) - 1) % 2]  # less any confidence
        if len(fractions) < 4 or not key.isdigit() or np.abs(fractions - 0.5).max() > 0.5 + OVERHANG:
            raise invalid(f"line {number} of a YOLO file must be a class number, then four or more fractions of 1")
        if class_names and key not in class_names:
            raise InputError("class_names", f"The class names give no name to YOLO's class {key}. They count from 0.")
        points = fractions.reshape(-1, 2) * [canvas.width, canvas.height]
        polygon = (
            rectangle(*(points[0] - points[1] / 2), *(points[0] + points[1] / 2)) if len(points) == 2 else [points]
        )
        shapes.append(Shape(str(place), class_names[key] if class_names else key, [polygon]))
    return shapes
