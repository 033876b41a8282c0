import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import pgts


@pytest.fixture(scope="module")
def reference(root):
    return pd.read_csv(root / "crates/pgts-polya-gamma/tests/data/polya_gamma_quantiles.csv")


@pytest.mark.parametrize("method", ["auto", "exact", "saddlepoint"])
def test_each_cell_of_a_broadcast_has_its_own_law(method):
    b, c, n = np.array([[0.5], [1], [2.7], [40]]), np.array([0.1, -4, 30]), 5000
    draws = pgts.polya_gamma(b, c, size=(n, 4, 3), seed=1, method=method)
    variance = b * (np.sinh(c) - c) / (4 * c**3 * np.cosh(c / 2) ** 2)
    errors = (draws.mean(axis=0) - b * np.tanh(c / 2) / (2 * c)) / np.sqrt(variance / n)
    assert np.abs(errors).max() < 4
    assert len(np.unique(draws)) == draws.size


def test_the_cdf_at_reference_quantiles(reference):
    columns = [name for name in reference if name.startswith("q")]
    found = pgts.polya_gamma_cdf(reference[columns], reference[["b"]], reference[["c"]])
    assert len(columns) == 13
    assert np.allclose(found, [float(name.lstrip("q_")) for name in columns], atol=1e-6)


def test_the_density_integrates_to_the_cdf():
    area, _ = quad(pgts.polya_gamma_pdf, 0, 0.6, args=(2.7, 1.5))
    assert area == pytest.approx(pgts.polya_gamma_cdf(0.6, 2.7, 1.5))
    assert np.exp(pgts.polya_gamma_ln_pdf(0.6, 2.7, 1.5)) == pytest.approx(
        pgts.polya_gamma_pdf(0.6, 2.7, 1.5)
    )


def test_shapes_are_numpy_s():
    assert type(pgts.polya_gamma(1, 0)) is float
    for b, size in [(1, 3), (1, ()), (1, (0, 2)), ([1, 2], None), ([[1], [2]], (2, 3)), ([], None)]:
        assert pgts.polya_gamma(b, 0, size).shape == np.random.default_rng().gamma(b, 1, size).shape
    with pytest.raises(ValueError, match="does not broadcast"):
        pgts.polya_gamma([1, 2], 0, size=3)


def test_seeds():
    def draw(seed):
        return pgts.polya_gamma(1, 0, 3, seed).tolist()

    rng = np.random.default_rng(1)
    assert draw(1) == draw(1) != draw(2)
    assert draw(None) != draw(None)
    assert draw(rng) == draw(np.random.default_rng(1)) != draw(rng)
    assert draw(2**100) == draw(2**100) != draw(np.random.RandomState(1))


def test_a_bad_argument_is_located_in_the_whole_array():
    c = np.zeros(10_000)
    c[9000] = np.nan
    with pytest.raises(ValueError, match="NaN at index 9000"):
        pgts.polya_gamma(1, c)
    with pytest.raises(ValueError, match="NaN at index 9000"):
        pgts.polya_gamma_cdf(-1, 1, c)
    with pytest.raises(ValueError, match=r"but it is -1\.0$"):
        pgts.polya_gamma(-1, c)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_short_calls_draw_what_the_general_path_does(bits):
    class Wrapped(np.random.Generator):
        """Only a plain generator is read through NumPy's C interface."""

    quick, general = np.random.Generator(bits(1)), Wrapped(bits(1))
    assert pgts.polya_gamma(2, 0.5, seed=quick) == pgts.polya_gamma(np.int8(2), 0.5, seed=general)
    tilts = np.array([0.0, 1, -3])
    assert np.array_equal(
        pgts.polya_gamma(1, tilts, 3, quick), pgts.polya_gamma(1, list(tilts), (3,), general)
    )
    assert quick.random() == general.random()
