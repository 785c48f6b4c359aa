import numpy as np

from texcore.features.cache import FeatureCache, content_key


def entry(number):
    return {"values": np.full(250, number, np.float32)}


def test_keys_differ_with_content_type_shape_and_plain_values():
    zeros = np.zeros(4, np.float32)
    parts = [(zeros,), (zeros + 1,), (zeros.view(np.int32),), (zeros.reshape(2, 2),), (zeros, 1), (zeros, "1")]
    assert len({content_key(*part) for part in parts}) == len(parts)
    assert content_key(np.eye(3).T, 2) == content_key(np.eye(3), 2)


def test_another_cache_on_the_folder_finds_an_entry_and_a_damaged_one_is_computed_again(tmp_path):
    key = content_key("a")
    FeatureCache(tmp_path).get(key, lambda: entry(1))
    assert FeatureCache(tmp_path).get(key, lambda: entry(2))["values"][0] == 1
    (path,) = tmp_path.glob("*/*")
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    assert FeatureCache(tmp_path).get(key, lambda: entry(3))["values"][0] == 3


def test_the_folder_stays_under_its_limit_and_keeps_what_is_in_use(tmp_path):
    cache = FeatureCache(tmp_path, 100_000)
    for number in range(1, 400):
        cache.get(content_key(number), lambda n=number: entry(n))
        assert cache.get(content_key("in use"), lambda n=number: entry(n))["values"][0] == 1
    assert 50_000 < sum(path.stat().st_size for path in tmp_path.glob("*/*")) <= 100_000
