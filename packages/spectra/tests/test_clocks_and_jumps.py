"""Times that were rounded as they were printed, and dipoles that were wrapped into a cell."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import spectra

HEADER = '@ xaxis label "Time (ps)"\n@ yaxis label "Total Dipole Moment (Debye)"\n'
DEBYE = 0.20819433


def vibration(count, interval=0.5, size=0.1):
    phases = 2 * np.pi * 2.9979e-5 * np.outer(interval * np.arange(count), [1100, 1700, 3300])
    return size * np.cos(phases + np.arange(3))


def xvg(times, dipoles, style="10g"):
    rows = zip(times, dipoles, strict=True)
    return HEADER + "".join(f"{t:{style}} {x:.8f} {y:.8f} {z:.8f}\n" for t, (x, y, z) in rows)


@pytest.mark.parametrize("interval", [0.25, 0.5, 1, 2])
@pytest.mark.parametrize(
    ("start", "style", "precision"),
    [
        *((start, "10g", np.float64) for start in (0, 99.9, 100, 999.8, 5000, 12000)),
        (0, ".3f", np.float64),
        (999.8, "10g", np.float32),
        (3000, "12.6f", np.float32),
    ],
)
def test_rounded_times_keep_every_row(saved, start, style, precision, interval):
    times, mu = (start + 1e-3 * interval * np.arange(2000)).astype(precision), vibration(2000)
    dipole = spectra.read_dipoles(saved(xvg(times.tolist(), mu, style)))
    assert_allclose(dipole[0], mu * DEBYE, atol=1e-8)
    assert_allclose(np.diff(dipole.time), interval, rtol=1e-6)
    assert not dipole.notes


def test_a_file_may_end_just_after_its_times_lose_a_digit(saved):
    for count in range(200, 210):
        text = xvg(99.9 + 0.0005 * np.arange(count), vibration(count))
        assert spectra.read_dipoles(saved(text)).shape == (1, count, 3)


@pytest.mark.parametrize("overlap", [1, 2, 57])
@pytest.mark.parametrize("start", [100, 1000])
def test_a_restart_under_a_rounded_clock_is_dropped(saved, start, overlap):
    rows, mu = np.r_[:400, 400 - overlap : 900], vibration(900)
    dipole = spectra.read_dipoles(saved(xvg(start + 0.0005 * rows, mu[rows])))
    assert_allclose(dipole[0], mu * DEBYE, atol=1e-8)
    assert f"dropped {overlap} rows" in dipole.notes[0]


def test_rows_written_twice_are_not_taken_for_rounding(saved):
    rows, mu = np.repeat(np.arange(100), 2), vibration(100)
    dipole = spectra.read_dipoles(saved(xvg(0.001 * rows, mu[rows])))
    assert_allclose(dipole[0], mu * DEBYE, atol=1e-8)


@pytest.mark.parametrize(("start", "step"), [(100, 0.0005), (100, 0.001), (0, 0.001)])
def test_a_gap_is_not_taken_for_rounding(saved, start, step):
    rows = np.r_[:400, 401 + 6 * (step < 0.001) : 900]
    with pytest.raises(ValueError, match=r"gap|uneven"):
        spectra.read_dipoles(saved(xvg(start + step * rows, vibration(900)[rows])))


def test_a_clock_that_hardly_ticks_needs_the_interval(saved):
    path = saved(xvg(500_000 + 0.0005 * np.arange(600), vibration(600)))
    with pytest.raises(ValueError, match="give interval"):
        spectra.read_dipoles(path)
    assert spectra.read_dipoles(path, interval=0.5).shape == (1, 600, 3)


def test_a_time_coordinate_in_float32():
    time = ("time", (9000 + 0.0005 * np.arange(900)).astype("f4"), {"units": "ps"})
    dipole = xr.DataArray(vibration(900), {"time": time}, ("time", "xyz"))
    assert spectra.infrared(dipole).interval == pytest.approx(0.5)


def wrapped(mu, length):
    return mu - length * np.round(mu / length)


def liquid(step):
    """A dipole in e A that wanders across the face of a 12 A cell."""
    steps = step * np.random.default_rng(0).normal(size=(3000, 3))
    return vibration(3000, 2, 3 * step) + steps.cumsum(axis=0) / 3 + [6, 0, 0]


@pytest.mark.parametrize(
    "mu",
    [liquid(0.02), liquid(0.15), liquid(0.4), vibration(3000, 4)[:, ::-1] + np.array([6, 0, 0])],
    ids=["quiet", "water", "large box", "mostly jumps"],
)
def test_a_wrapped_dipole_needs_its_cell(tmp_path, mu):
    np.save(path := tmp_path / "mu.npy", mu)
    assert_allclose(spectra.read_dipoles(path, 2, unit="eA")[0], mu)
    np.save(path, wrapped(mu, 12))
    with pytest.raises(ValueError, match="give cell"):
        spectra.read_dipoles(path, 2, unit="eA")
    for estimate in (spectra.infrared, spectra.autocorrelation):
        with pytest.raises(ValueError, match="give cell"):
            estimate(wrapped(mu, 12), interval=2)
    dipole = spectra.read_dipoles(path, 2, unit="eA", cell=[12, 12, 12])[0]
    assert_allclose(dipole.diff("time"), np.diff(mu, axis=0), atol=1e-9)


@pytest.mark.parametrize("length", [22.68, 12.1, 11.5, 6.35, 40])
def test_a_wrong_cell_is_refused(tmp_path, length):
    np.save(path := tmp_path / "mu.npy", wrapped(vibration(600) + np.array([5.95, 0, 0]), 12))
    with pytest.raises(ValueError, match="jumps remain"):
        spectra.read_dipoles(path, 0.5, unit="eA", cell=[length] * 3)


def test_joined_runs_of_a_small_molecule_are_refused():
    mu = vibration(2000, size=0.01)
    with pytest.raises(ValueError, match=r"after sample 2000.*split"):
        spectra.infrared(np.vstack([mu, mu + 0.2]), interval=0.5)


def test_smooth_series_have_no_jumps():
    rng = np.random.default_rng(0)
    for _ in range(100):
        count, size = int(rng.integers(30, 3000)), 10 ** rng.uniform(-3, 2)
        mu = rng.normal(size=(count, 3)) * [1, *rng.integers(0, 2, 2)]
        mu = mu.cumsum(axis=0) if rng.random() < 0.5 else vibration(count, rng.uniform(0.2, 4))
        fading = np.exp(-rng.uniform(0, 8) * np.arange(count) / count)[:, None]
        assert np.isfinite(spectra.autocorrelation(size * mu * fading, interval=1)).all()
