"""A result as one self-contained HTML page."""

import functools
from collections.abc import Mapping
from typing import Any

import jinja2


def to_html(result: Mapping[str, Any]) -> str:
    return _templates().get_template("page.html").render(result=result)


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("texcore.studies.report")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
