"""spectra."""

from functools import partial

from . import Job, cpu_feature

DIPOLES = "in.npy --interval 0.5 --unit eA"


def vibrating(count, folder, atoms=None):
    import numpy as np

    random = np.random.default_rng(8)
    phases = np.outer(np.arange(count), random.uniform(0.05, 0.35, 6))
    series = 0.02 * np.sin(phases) @ random.normal(size=(6, 3 * (atoms or 1)))
    series += random.normal(0, 1e-4, series.shape)
    np.save(folder / "in.npy", series := series.reshape(count, atoms, 3) if atoms else series)
    return series


def bands(count, folder, name="in.csv", shift=0):
    import numpy as np

    import spectra

    random, grid = np.random.default_rng(8), np.linspace(400, 4000, count)
    lines = random.uniform(600, 3700, 12) + shift, random.uniform(10, 90, 12)
    spectrum = spectra.broaden(*lines, width=30, shape="voigt", grid=grid)
    spectra.write_spectrum(spectrum, folder / name)
    return spectrum


@cpu_feature("spectra ir", 200_000, "samples", "SciPy's welch")
def ir(count, folder, device):
    import spectra

    dipoles = vibrating(count, folder)

    def peer():
        from scipy.signal import welch

        welch(dipoles, nperseg=12_000, noverlap=7200, nfft=65_536, axis=0)

    call = partial(spectra.infrared, dipoles, interval=0.5)
    return Job(call, f"spectra ir {DIPOLES} -o out.csv --plot out.png", peer)


@cpu_feature("spectra ir, maximum entropy", 20_000, "samples", "memspectrum")
def maximum_entropy(count, folder, device):
    import spectra

    dipoles = vibrating(count, folder)

    def peer():
        from memspectrum import MESA

        for axis in dipoles.T:
            MESA().solve(axis, method="Fast")

    call = partial(spectra.infrared, dipoles, interval=0.5, method="maxent")
    return Job(call, f"spectra ir {DIPOLES} --method maxent", peer)


@cpu_feature("spectra acf", 200_000, "samples")
def acf(count, folder, device):
    import spectra

    call = partial(spectra.autocorrelation, vibrating(count, folder), interval=0.5)
    return Job(call, f"spectra acf {DIPOLES} -o out.csv")


@cpu_feature("spectra vdos", 20_000, "samples")
def vdos(count, folder, device):
    import spectra

    call = partial(spectra.density_of_states, vibrating(count, folder, 9), [12] * 9, interval=0.5)
    return Job(call, f"spectra vdos in.npy --interval 0.5 --unit A/fs --masses {'12 ' * 9}")


@cpu_feature("spectra read_dipoles", 50_000, "rows", "NumPy's loadtxt")
def read_dipoles(count, folder, device):
    import numpy as np

    import spectra

    rows = np.column_stack([np.arange(count), vibrating(count, folder)])
    np.savetxt(file := folder / "in.txt", rows, "%.8g", header="time(fs) x(D) y(D) z(D)")
    return Job(partial(spectra.read_dipoles, file), peer=partial(np.loadtxt, file))


@cpu_feature("spectra peaks", 4000, "points")
def peaks(count, folder, device):
    import spectra

    return Job(partial(spectra.fit_peaks, bands(count, folder)), "spectra peaks in.csv")


@cpu_feature("spectra compare", 4000, "points")
def compare(count, folder, device):
    import spectra

    call = partial(spectra.compare, bands(count, folder), bands(count, folder, "in.jdx", 15))
    return Job(call, "spectra compare in.csv in.jdx --plot out.png")


@cpu_feature("spectra broaden", 300, "lines")
def broaden(count, folder, device):
    import numpy as np

    import spectra

    lines = np.random.default_rng(8).uniform([300, 0], [3700, 90], (count, 2))
    np.savetxt(folder / "in.txt", lines)
    return Job(partial(spectra.broaden, *lines.T), "spectra broaden in.txt -o out.csv")


@cpu_feature("spectra convert", 30_000, "points")
def convert(count, folder, device):
    import spectra

    bands(count, folder, "in.jdx")
    return Job(
        lambda: spectra.write_spectrum(spectra.read_spectrum(folder / "in.jdx"), "out.csv"),
        "spectra convert in.jdx -o out.csv",
    )
