import pytest

from texcore.parallel import beside, spread


def test_work_beside_other_work_gives_both_results_and_one_rising_progress():
    def squares(progress):
        progress(0.5)
        found = spread(lambda n: n * n, range(4))
        progress(1)
        return found

    seen = []
    assert beside(squares, squares, seen.append) == ([0, 1, 4, 9], [0, 1, 4, 9])
    assert (min(seen) >= 0.25, max(seen)) == (True, 1)


def test_a_failure_of_the_main_work_stops_the_other():
    def endless(progress):
        while True:
            progress(0)

    with pytest.raises(ZeroDivisionError):
        beside(lambda progress: 1 / 0, endless, lambda share: None)
