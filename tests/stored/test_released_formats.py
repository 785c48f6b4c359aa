import json
import shutil
from pathlib import Path

import pytest

from tests.stored.record import answers
from tests.support.processes import Service


def assert_holds(found, expected, place=""):
    """Later versions may add fields, and other processors round differently."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value, f"{place}/{name}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{place}/{index}")
    else:
        assert found == (pytest.approx(expected, abs=5e-3) if isinstance(expected, float) else expected), place


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_folder_from_a_release_opens_and_answers_the_same(tmp_path, release):
    stored = Path(__file__).with_name(release)
    shutil.copytree(stored / "data", tmp_path / "data")
    with Service(tmp_path) as service:
        found = answers(service.api, (stored / "query.png").read_bytes())
    assert_holds(found, json.loads((stored / "answers.json").read_text()))
