"""pdist and cdist against SciPy, in every tiling."""

import numpy as np
import pytest
import tracejit as tj
from scipy.spatial import distance

SHAPES = [(2, 1), (300, 3), (140, 100), (70, 900), (4, 50000)]


def by_scipy(function, p, *matrices):
    if p == 0:
        return function(*matrices, "hamming") * matrices[0].shape[1]
    if p == np.inf:
        return function(*matrices, "chebyshev")
    return function(*matrices, "minkowski", p=p)


@pytest.mark.parametrize("p", [0, 0.7, 1, 2, np.inf])
def test_distances_match_scipy(p, device):
    random = np.random.default_rng(0)
    for shape in SHAPES:
        x = random.normal(size=shape).round(1).astype(np.float32)
        y = x[::-2].copy()
        ours = [tj.from_dlpack(each).to(device) for each in (x, y)]
        for found, wanted in (
            (tj.pdist(ours[0], p), by_scipy(distance.pdist, p, x)),
            (tj.cdist(*ours, p), by_scipy(distance.cdist, p, x, y)),
        ):
            np.testing.assert_allclose(np.from_dlpack(found.to("cpu")), wanted, rtol=2e-5)
