import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import spectra

DEBYE = 0.20819433
TIME = 0.5 * np.arange(24)
MU = np.column_stack([np.sin(TIME), 2 + np.cos(0.7 * TIME), np.sin(0.3 * TIME) - 1]).round(5)


def rows(template, dipoles=MU, steps=range(24)):
    return "".join(
        template.format(*mu, t=0.5 * i, ps=0.0005 * i, step=2 * i, norm=np.linalg.norm(mu))
        for i, mu in zip(steps, dipoles, strict=False)
    )


CSV = "time (fs),mu_x (D),mu_y (D),mu_z (D)\n" + rows("{t},{0:.5f},{1:.5f},{2:.5f}\n")
BODY = CSV.partition("\n")[2]
CP2K = "  Dipole moment [Debye]\n    X={0:14.8f} Y={1:14.8f} Z={2:14.8f}  Total={norm:14.8f}\n"
BY_STEP, BY_ROW = {"timestep": 0.25, "unit": "debye"}, {"interval": 0.5}
FILES = {
    "csv": (CSV, {}),
    "windows": ("\ufeff" + CSV.replace("\n", "\r\n"), {}),
    "decimal commas": (CSV.replace(",", ";").replace(".", ","), {}),
    "decimal commas and blanks": (CSV.replace(",", " ").replace(".", ","), {}),
    "quoted": (
        '"t/fs","x/D","y/D","z/D"\n' + rows('"{t}","{0}","{1}","{2}"\n').replace(".", ","),
        {},
    ),
    "title and gaps": ("Run 3 at 300 K\n\n" + CSV.replace("\n1.0", "\n,,,\n\n1.0") + "end\n", {}),
    "units row": ("t,x,y,z\nfs,Debye,Debye,Debye\n" + BODY, {}),
    "reordered": (
        "Mz [D]\tnote\tMy [D]\tMx [D]\ttime_ps\n" + rows("{2}\ta b\t{1}\t{0}\t{ps}\n"),
        {},
    ),
    "pandas index": (",0,1,2\n" + rows("{step},{0},{1},{2}\n"), BY_ROW | {"unit": "D"}),
    "bare": (rows("{0} {1} {2}\n"), BY_ROW | {"unit": "D"}),
    "bare with norm": (rows("{step} {t} {0} {1} {2} {norm}\n"), {"time_unit": "fs", "unit": "D"}),
    "chosen": (rows("{2} 7 {0} {1}\n"), BY_ROW | {"unit": "D", "columns": (3, 4, 1)}),
    "fortran": (rows("{0:.6E} {1:.6E} {2:.6E}\n").replace("E", "D"), BY_ROW | {"unit": "D"}),
    "gromacs": (
        '@ xaxis label "Time (ps)"\n@ yaxis label "Total Dipole Moment (Debye)"\n'
        + rows("{ps:10g} {0:.8e} {1:.8e} {2:.8e} {norm:.8e}\n"),
        {},
    ),
    "lammps": ("# TimeStep c_mu[1] c_mu[2] c_mu[3]\n" + rows("{step} {0} {1} {2}\n"), BY_STEP),
    "lammps vector": (
        "# TimeStep Number-of-rows\n" + rows("{step} 3\n1 {0:.5f}\n2 {1:.5f}\n3 {2:.5f}\n"),
        BY_STEP,
    ),
    "lammps chunks": (
        "# TimeStep Number-of-rows\n" + rows("{step} 2\n1 {0} 0 0 1.0\n2 0 {1} {2} 1.0\n"),
        BY_STEP,
    ),
    "ipi": (rows(" #EXTRAS(dipole)# Step: {step}\n {0:.8e} {1:.8e} {2:.8e}\n"), BY_STEP),
    "ipi json": (
        rows(' #*EXTRAS*# Step: {step} Bead: 0\n{{"dipole": [{0}, {1}, {2}]}}\n'),
        BY_STEP,
    ),
    "ipi properties": (
        "# column 1 --> time{picosecond} : t\n# cols. 2-4 --> dipole{debye} : mu\n"
        + rows("{ps} {0} {1} {2}\n"),
        {},
    ),
    "cp2k": (rows(CP2K + "  Dipole moment derivative [A.U.]\n    X= 1.0 Y= 2.0 Z= 3.0\n"), BY_ROW),
    "cp2k tb": (rows(" TB_DIPOLE| Moment [Debye] {0:.8f} {1:.8f} {2:.8f}\n"), BY_ROW),
    "extxyz": (rows('1\nstep={step} dipole="{0} {1} {2}" pbc="F F F"\nH 0.0 0.0 0.0\n'), BY_STEP),
}


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_series(saved, name):
    text, options = FILES[name]
    for ending in (text, text.rstrip()):
        dipole = spectra.read_dipoles(saved(ending), **options)
        assert dipole.dims == ("replica", "time", "xyz")
        assert_allclose(dipole[0], MU * DEBYE, atol=1e-7)
        assert_allclose(dipole.time, TIME)


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_finite_dipoles_or_a_message(saved, damaged, name):
    text, options = FILES[name]
    for copy in damaged(text, 60):
        path = saved(copy)
        try:
            assert np.isfinite(spectra.read_dipoles(path, **options)).all()
        except ValueError as error:
            assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    "name", ["csv", "gromacs", "lammps vector", "ipi", "cp2k", "cp2k tb", "extxyz"]
)
def test_a_file_cut_anywhere_gives_only_true_rows(saved, name):
    text, options = FILES[name]
    for lost in range(1, 130):
        dipole = spectra.read_dipoles(saved(text[:-lost]), **options)[0]
        assert len(dipole) >= 18
        assert_allclose(dipole, MU[: len(dipole)] * DEBYE, atol=1e-7)


def test_a_restart_replaces_what_it_repeats(saved):
    line = "{t},{0},{1},{2}\n"
    header = CSV.partition("\n")[0] + "\n"
    first = rows(line, np.vstack([MU[:10], MU[10:14] + 0.1]))
    dipole = spectra.read_dipoles(
        saved(header + first + header + rows(line, MU[10:], range(10, 24)))
    )
    assert_allclose(dipole[0], MU * DEBYE)
    assert "dropped 4 rows" in dipole.notes[0]


def test_a_frame_that_cp2k_prints_twice_is_dropped(saved):
    dipole = spectra.read_dipoles(saved(rows(CP2K, MU[:8]) + rows(CP2K, MU[7:])), interval=0.5)
    assert_allclose(dipole[0], MU * DEBYE)


def test_berry_phase_jumps_are_unwrapped_in_a_skewed_cell(saved):
    cell = np.array([[28.0, 0, 0], [9.0, 25.0, 0], [3.0, -4.0, 30.0]])  # rows, in debye
    smooth = 0.2 * MU + 0.485 * cell[1]
    wrapped = smooth - (smooth @ np.linalg.inv(cell)).round() @ cell
    header = "".join(
        f"  [{a}] [ {x} {y} {z} ] [i]\n" for a, (x, y, z) in zip("XYZ", cell.T, strict=True)
    )
    expected = (smooth - smooth[0] + wrapped[0]) * DEBYE
    assert np.ptp(wrapped[:, 1]) > 20
    dipole = spectra.read_dipoles(saved(rows(header + CP2K, wrapped)), interval=0.5)
    assert_allclose(dipole[0], expected, atol=1e-7)
    bare = saved(rows(CP2K, wrapped))
    assert_allclose(spectra.read_dipoles(bare, 0.5, cell=cell * DEBYE)[0], expected, atol=1e-6)
    with pytest.raises(ValueError, match="give cell"):
        spectra.read_dipoles(bare, 0.5)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BODY, {"unit": "D"}, "give interval .* or time_unit"),
        (BODY, BY_ROW, "give unit"),
        (FILES["lammps"][0], {"unit": "eA"}, "give timestep"),
        (FILES["cp2k"][0], {"timestep": 0.5}, "give interval"),
        (CSV, {"unit": "eA"}, "the file states 'D'"),
        (CSV, {"interval": 1}, "the file implies 0.5 fs"),
        (BODY, BY_ROW | {"unit": "furlong"}, "unknown dipole unit"),
        (CSV + BODY, {}, "separate runs"),
        (CSV.replace("\n3.0,", "\n#"), {}, "uneven or repeated times: 2.5 is followed by 3.5"),
        (CSV.replace("0.47943", "NaN"), {}, "column 2 is NaN or not a number in line 3"),
        (CSV.replace("0.47943", "0,47943"), {}, "5 columns, not 4, in line 3"),
        (FILES["cp2k"][0].replace("0.47943000", "*******"), BY_ROW, "CP2K dipole 2"),
        (rows("{t} {0} {1}\n"), BY_ROW | {"unit": "D"}, "one is missing"),
        ("x1,y1,z1,ax,ay,az,bx,by,bz\n" + rows("{0},{1},{2}," * 2 + "1,2,3\n"), {}, "give columns"),
        ("", {}, "empty"),
    ],
    ids=range(15),
)
def test_nothing_is_guessed(saved, text, options, message):
    with pytest.raises(ValueError, match=message):
        spectra.read_dipoles(saved(text), **options)


def test_extxyz_as_ase_writes_it(tmp_path):
    io = pytest.importorskip("ase.io")
    from ase import Atoms
    from ase.calculators.singlepoint import SinglePointCalculator

    frames = [Atoms("HF", [[0, 0, 0], [0, 0, 0.9]], cell=[9, 9, 9]) for _ in MU]
    for atoms, mu in zip(frames, MU, strict=True):
        atoms.calc = SinglePointCalculator(atoms, energy=1.0, dipole=mu)
    io.write(tmp_path / "run.extxyz", frames)
    assert_allclose(spectra.read_dipoles(tmp_path / "run.extxyz", interval=0.5)[0], MU)


def test_arrays(tmp_path):
    path = tmp_path / "dipoles.npy"
    for array in (MU, np.stack([MU, MU]), np.column_stack([TIME, MU])):
        np.save(path, array)
        assert_allclose(spectra.read_dipoles(path, 0.5, unit="au")[-1], MU * 0.52917721)
    np.save(path, np.array([{}]))
    with pytest.raises(ValueError, match="file of numbers"):
        spectra.read_dipoles(path, 0.5, unit="au")


def test_a_densnet_run_keeps_its_step_and_temperature(tmp_path):
    attrs = {"units": "e A", "timestep": 0.25, "temperature": 500.0}
    run = xr.Dataset({"dipole": (("replica", "time", "xyz"), [MU, -MU], attrs)}, {"time": 6 * TIME})
    run.to_zarr(tmp_path / "run.zarr", consolidated=False)
    dipole = spectra.read_dipoles(tmp_path / "run.zarr")
    xr.testing.assert_identical(spectra.infrared(dipole), spectra.infrared(run.dipole))
    with pytest.raises(ValueError, match="no velocities"):
        spectra.read_velocities(tmp_path / "run.zarr")


def test_files_join_as_replicas(saved):
    whole = spectra.read_dipoles(saved(CSV))
    joined = spectra.as_replicas([whole, 2 * whole.isel(time=slice(4, None))])
    assert_allclose(joined, [whole[0, :20], 2 * whole[0, 4:]])
    with pytest.raises(ValueError, match="share one interval"):
        spectra.as_replicas([whole, whole[:, ::2]])


@pytest.mark.parametrize(
    ("name", "options", "count", "interval", "last_y"),
    [
        ("gromacs_Mtot.xvg", {}, 4001, 1, 1.04721332 * DEBYE),
        ("lammps_ave_time.txt", {"timestep": 0.25, "unit": "e A"}, 4001, 1, 0.51971),
        ("lammps_ave_time_vector.txt", {"timestep": 0.25, "unit": "e A"}, 41, 100, 0.51971),
        ("cp2k2024_dft_berry.dat", BY_ROW, 11, 0.5, 2.066928 * DEBYE),
        ("cp2k2024_xtb.dat", BY_ROW, 21, 0.5, 0.56761425 * 0.52917721),
        ("cp2k_moments_old.traj", BY_ROW, 5, 0.5, -0.10839627 * DEBYE),
        ("ipi_simulation.dip_0", {"timestep": 0.5, "unit": "au"}, 11, 0.5, 64.66182 * 0.52917721),
    ],
)
def test_real_files(reference_data, name, options, count, interval, last_y):
    dipole = spectra.read_dipoles(reference_data / "dipoles" / name, **options)
    assert_allclose(dipole.time, interval * np.arange(count))
    assert float(dipole[0, -1, 1]) == pytest.approx(last_y, rel=1e-6)
