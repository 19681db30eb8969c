import numpy as np
import pytest

from covey_core.fitting.coordinates import Coordinate, coordinates_of, listed_points, space_of
from covey_core.study.file import load_study

STUDY = load_study({"method": {"k": 2}, "features": {"a": {}, "b": {}, "c": {}}})
AXES = [Coordinate(column=0, low=-1, high=2, fill=0.5, scale=3), Coordinate(column=2, low=4, high=7, fill=5, scale=6)]


def test_coordinates_survive_the_way_to_a_space_and_back():
    assert coordinates_of(space_of(STUDY, AXES), np.array([0, 2])) == AXES


@pytest.mark.parametrize("axes", [[], [AXES[0].replace(column=3)], [AXES[0].replace(column=-1)]])
def test_a_space_needs_columns_of_the_study(axes):
    with pytest.raises(ValueError, match="unknown column"):
        space_of(STUDY, axes)


def test_listed_points_have_the_digits_of_float32():
    assert listed_points(np.array([[0.1, 1 / 3]])) == [[0.1, 0.33333334]]
