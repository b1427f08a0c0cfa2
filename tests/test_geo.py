import mercantile
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from galm import geo

# Steps of a prime keep clear of tile edges, where libraries round differently.
points = st.builds(
    geo.Point,
    st.integers(-85 * 9973, 85 * 9973).map(lambda n: (n + 0.37) / 9973),
    st.integers(-180 * 9973, 180 * 9973 - 1).map(lambda n: (n + 0.37) / 9973),
)
levels = st.integers(1, geo.LEVEL)


@given(points, levels)
def test_quadkeys_and_bounds_agree_with_mercantile(point, level):
    tile = mercantile.tile(point.longitude, point.latitude, level)
    key = geo.quadkey(point, level)
    assert key == mercantile.quadkey(tile)
    assert geo.tile_bounds(key) == pytest.approx(tuple(mercantile.bounds(tile)), abs=1e-9)


@given(st.lists(points, min_size=1, max_size=5), levels)
def test_a_shorter_key_is_a_prefix_and_arrays_work_like_points(some, level):
    assert geo.quadkeys(*np.array(some).T, level) == [geo.quadkey(point)[:level] for point in some]


@pytest.mark.parametrize(
    ("latitude", "longitude", "digit"), [(90, -180, "0"), (90, 180, "1"), (-90, -180, "2"), (-90, 180, "3")]
)
def test_poles_and_date_line_fall_in_the_corner_tiles(latitude, longitude, digit):
    assert geo.quadkey(geo.Point(latitude, longitude)) == digit * geo.LEVEL


def test_a_degree_of_the_equator_across_the_date_line():
    west, east = geo.Point(0, 179.5), geo.Point(0, -179.5)
    assert geo.distance_km(west, east) == pytest.approx(111.3195, abs=1e-3)
    assert np.linalg.norm(geo.cartesian_km(*west) - geo.cartesian_km(*east)) == pytest.approx(111.2, abs=0.1)
