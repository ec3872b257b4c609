import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.signal import welch
from scipy.spatial.transform import Rotation

import spectra

STRENGTH = 42.256  # km/mol


def area(spectrum):
    return float(spectrum.integrate("wavenumber"))


def labelled(dipoles, interval=0.5, **attrs):
    time = interval * np.arange(len(dipoles))
    return xr.DataArray(dipoles, {"time": time}, ("time", "xyz"), attrs=attrs)


@pytest.mark.parametrize("interval", [0.5, 1, 2])
@pytest.mark.parametrize("wavenumber", [412.7, 1650.5, 3701.3])
@pytest.mark.parametrize(
    ("method", "duration"), [("fft", 1000), ("fft", 20_000), ("maxent", 20_000)]
)
def test_harmonic_oscillator(oscillator, wavenumber, interval, method, duration):
    ir = spectra.infrared(
        labelled(oscillator(wavenumber, interval, duration), interval), method=method
    )
    assert float(ir.idxmax()) == pytest.approx(wavenumber, abs=1)
    assert area(ir.sel(wavenumber=slice(wavenumber - 100, wavenumber + 100))) == pytest.approx(
        STRENGTH, rel=0.002
    )
    assert ir.min() >= 0


@pytest.mark.parametrize("method", ["fft", "maxent"])
def test_rotation_and_offset_change_nothing_and_doubling_quadruples(method):
    dipoles = np.random.default_rng(0).normal(size=(3000, 3)).cumsum(axis=0) * [1, 2, 0.1]
    turned = Rotation.from_rotvec([0.3, -1.1, 0.7]).apply(dipoles) + 5
    ir, same, doubled = (
        spectra.infrared(each, interval=1, method=method) for each in (dipoles, turned, 2 * dipoles)
    )
    assert_allclose(same, ir, rtol=1e-8)
    assert_allclose(doubled, 4 * ir, rtol=1e-10)


def test_noise_agrees_with_scipy():
    dipoles = np.random.default_rng(1).normal(size=(3001, 3)).cumsum(axis=0)
    ir = spectra.infrared(
        dipoles, interval=1, window="rectangular", spacing=0.25, correct_difference=False
    )
    frequency, power = welch(
        np.diff(dipoles, axis=0).T, 1, "boxcar", 3000, nfft=2**18, detrend=False
    )
    expected = np.interp(ir.wavenumber, frequency / 2.99792458e-5, power.sum(axis=0))
    expected *= 2.99792458e-5 * 974.88 / (8.3144626e-7 * 300)
    assert_allclose(ir[1:], expected[1:], atol=2e-3 * expected.max())


@pytest.mark.parametrize(
    "window", ["gaussian", "tukey", "hann", "hamming", "blackman", "rectangular"]
)
def test_resolution_is_the_width_of_a_line(oscillator, window):
    ir = spectra.infrared(oscillator(1500), interval=0.5, window=window, resolution=30, spacing=0.1)
    assert 0.1 * int((ir > ir.max() / 2).sum()) == pytest.approx(30, abs=0.3)
    assert area(ir) == pytest.approx(STRENGTH, rel=0.005)


@pytest.mark.parametrize(("timestep", "stride"), [(0.5, 1), (0.5, 4), (1.0, 2)])
def test_verlet_shift_is_undone(oscillator, timestep, stride):
    omega = 2 * np.pi * 2.99792458e-5 * 3700
    q, v, path = 1.0, 0.0, []
    for _ in range(8000):
        v -= timestep / 2 * omega**2 * q
        q += timestep * v
        v -= timestep / 2 * omega**2 * q
        path.append(q)
    start = oscillator(3700, phase=0)[0]
    run = labelled(np.outer(path, start)[::stride], timestep * stride, timestep=timestep)
    ir = spectra.infrared(run)
    assert float(ir.idxmax()) == pytest.approx(3700, abs=1)
    assert area(ir) == pytest.approx(STRENGTH, rel=0.002)
    raw = spectra.infrared(run, correct_integrator=False)
    assert float(raw.idxmax()) - 3700 == pytest.approx(3700 * (omega * timestep) ** 2 / 24, rel=0.1)


def test_without_the_difference_correction_high_bands_are_weaker(oscillator):
    ir = spectra.infrared(oscillator(3700, 2), interval=2, correct_difference=False)
    assert area(ir) == pytest.approx(STRENGTH * np.sinc(2.99792458e-5 * 3700 * 2) ** 2, rel=1e-3)


def test_quantum_factors(oscillator):
    x = 1.438777 * 1000 / 300
    factors = {
        "standard": np.tanh(x / 2) / (x / 2),
        "schofield": np.sinh(x / 2) / (x / 2),
        "harmonic-schofield": np.sqrt(np.sinh(x / 2) / (x / 2)),
        "none": (1 - np.exp(-x)) / x,
    }
    for name, factor in factors.items():
        ir = spectra.infrared(oscillator(1000), interval=0.5, quantum=name, max_wavenumber=1500)
        assert area(ir) == pytest.approx(STRENGTH * factor, rel=0.002)


def test_replicas_give_a_mean_and_its_error(oscillator):
    energies = np.array([0.5, 1.0, 1.5, 3.0])
    ir = spectra.infrared(np.sqrt(energies)[:, None, None] * oscillator(900), interval=0.5)
    assert area(ir) == pytest.approx(STRENGTH * energies.mean(), rel=1e-3)
    assert area(ir.standard_error) == pytest.approx(STRENGTH * energies.std(ddof=1) / 2, rel=1e-3)


def test_labels_are_honoured(oscillator):
    run = labelled(
        oscillator(900, temperature=600) / 0.20819433, 0.0005, units="D", temperature=600
    )
    run.time.attrs["units"] = "ps"
    assert area(spectra.infrared(run.T)) == pytest.approx(STRENGTH, rel=1e-3)
    assert area(spectra.infrared(run, temperature=300)) == pytest.approx(2 * STRENGTH, rel=1e-3)


def test_torch_tensors(oscillator, device):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(oscillator(900), dtype=torch.float32, device=device, requires_grad=True)
    assert area(spectra.infrared(tensor, interval=0.5)) == pytest.approx(STRENGTH, rel=1e-3)


def test_torch_is_never_imported():
    code = (
        "import spectra, sys; [getattr(spectra, n) for n in spectra.__all__]; print(*sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "spectra.trajectories.absorption" in run.stdout.split()
    assert "torch" not in run.stdout.split()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d[:10], {}, "too few samples"),
        (lambda d: d[:40], {"method": "maxent"}, "too few samples"),
        (lambda d: d[:, :2], {}, "must have shape"),
        (lambda d: d.where(d.time != 3), {}, "NaN or infinity at time index 6"),
        (lambda d: d.values, {}, "give interval"),
        (lambda d: d[::10], {}, "too coarse"),
        (lambda d: d[::4], {"max_wavenumber": 9000}, "too coarse"),
        (lambda d: d.drop_isel(time=50), {}, "uneven or repeated times: 24.5"),
        (lambda d: d.to_dataset(name="dipole"), {}, "run.dipole"),
        (lambda d: d, {"resolution": 1}, "too few samples for a resolution"),
        (lambda d: d, {"interval": 2}, "0.5 fs apart"),
        (lambda d: d, {"timestep": 2}, "exceeds the interval"),
        (lambda d: d, {"temperature": 0}, "temperature must be a positive"),
        (lambda d: d, {"spacing": 50}, "step over lines"),
        (lambda d: d, {"spacing": 1e-6}, "the limit is"),
        (lambda d: d, {"window": "round"}, "window must be"),
        (lambda d: d, {"quantum": "schofield", "temperature": 1}, "overflows"),
        (lambda d: d, {"method": "maxent", "order": 10**5}, "order must be"),
    ],
)
def test_bad_input_is_named(oscillator, change, options, message):
    with pytest.raises(ValueError, match=message):
        spectra.infrared(change(labelled(oscillator(900))), **options)
