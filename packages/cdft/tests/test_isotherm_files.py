"""Isotherms in AIF, in pyGAPS's JSON and in plain tables."""

import json

import numpy as np
import pytest
import xarray as xr
from gemmi import cif

import cdft

BARS = np.array([1e-5, 0.01, 0.2, 0.6, 0.95, 0.5, 0.1])
LOADINGS = np.array([0.5, 2.25, 4.0, 6.5, 12.0, 8.0, 3.5])
BRANCHES = ["adsorption"] * 5 + ["desorption"] * 2
PER_BAR = {"bar": 1, "mbar": 1e3, "kPa": 100, "Pa": 1e5, "torr": 750.062, "mmHg": 750.062}
PER_MMOL = {"mmol/g": 1, "mol/kg": 1, "cm3(STP)/g": 22.414, "mg/g": 28.014, "mol/g": 1e-3}


def computed(desorption=(1.0, 2.0, 3.0), **attrs):
    absolute = np.array([[1.0, 2.0, 3.0], desorption, desorption])
    axes = "branch", "pressure"
    coords = {"branch": ["adsorption", "desorption", "equilibrium"], "pressure": [0.1, 1.0, 10.0]}
    variables = {"absolute": (axes, absolute), "excess": (axes, 0.9 * absolute)}
    return xr.Dataset(variables, coords, {"gas": "argon", "temperature": 87.3} | attrs)


def test_an_aif_file_holds_both_branches_without_failed_points(tmp_path):
    cdft.write_aif(computed((np.nan, 2.5, 3.0), solid="MFI"), path := tmp_path / "a.aif")
    found = cdft.read_isotherm(path)
    assert found.attrs == {"units": "mmol/g", "gas": "argon", "solid": "MFI", "temperature": 87.3}
    assert found.pressure.values.tolist() == [0.1, 1, 10, 10, 1]
    assert found.values == pytest.approx([0.9, 1.8, 2.7, 2.7, 2.25])
    assert found.branch.values.tolist() == ["adsorption"] * 3 + ["desorption"] * 2
    with pytest.raises(FileExistsError):
        cdft.write_aif(computed(), path)
    with pytest.raises(ValueError, match="one gas"):
        cdft.write_aif(computed().expand_dims(gas=2), tmp_path / "b.aif")


@pytest.mark.parametrize("solid", ["a b", "loop_", "x'\n_exptl_temperature 5", "it's #1 Å", "?;"])
def test_a_solids_name_stays_text(solid, tmp_path):
    cdft.write_aif(computed(solid=solid), path := tmp_path / "a.aif")
    block = cif.read_file(str(path)).sole_block()
    name = cif.as_string(block.find_value("_adsnt_material_id"))
    assert name.replace("\u2019", "'") == solid.replace("\n", " ")
    assert block.find_value("_exptl_temperature") == "87.3"
    assert not block.find_loop("_desorp_pressure")


def as_table(rng, rows, pressure, loading):
    separator = rng.choice([",", ";", "\t", "  "])
    names = rng.choice(["pressure", "P"]), rng.choice(["loading", "Uptake", "n"])
    lines = [[f"{names[0]} ({pressure})", f"{names[1]} [{loading}]"]]
    if rng.random() < 0.3:
        lines = [list(names), [pressure, loading]]
    mark = "," if separator != "," and rng.random() < 0.5 else "."
    lines += [[f"{value:.8G}".replace(".", mark) for value in row] for row in rows]
    order = rng.choice([1, -1])
    title = rng.choice(["N2 at 77.35 K\n", "# gas: nitrogen\n# temperature: -195.8 C\n\n"])
    return title + "\n".join(separator.join(line[::order]) for line in lines) + "\n\n"


def as_aif(rng, rows, pressure, loading):
    text = "data_x\n_exptl_adsorptive N2\n_exptl_temperature 77.35\n"
    text += f"_units_pressure {pressure}\n_units_loading '{loading}'\n"
    for prefix, own in (("_adsorp_", rows[:5]), ("_desorp_", rows[5:])):
        text += f"loop_\n{prefix}pressure\n{prefix}amount\n"
        text += "".join(f"{p:.8g} {n:.8g}\n" for p, n in own)
    return text


def as_json(rng, rows, pressure, loading):
    points = [{"pressure": p, "loading": n} for p, n in rows.tolist()]
    for point in points[5:] if rng.random() < 0.5 else ():
        point["branch"] = "des"
    amount, mass = loading.split("/")
    units = {"pressure_unit": pressure, "loading_unit": amount, "material_unit": mass}
    return json.dumps({"adsorbate": "N2", "temperature": 77.35, "isotherm_data": points} | units)


@pytest.mark.parametrize("layout", [as_table, as_aif, as_json])
def test_any_layout_and_units_give_the_same_isotherm(layout, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "isotherm.txt"
    for _ in range(60):
        pressure, loading = str(rng.choice(list(PER_BAR))), str(rng.choice(list(PER_MMOL)))
        rows = np.column_stack([BARS * PER_BAR[pressure], LOADINGS * PER_MMOL[loading]])
        text = layout(rng, rows, pressure, loading)
        encoding, ending = rng.choice(["utf-8", "utf-8-sig"]), rng.choice(["\n", "\r\n"])
        path.write_text(text, encoding=encoding, newline=ending)
        found = cdft.read_isotherm(path)
        assert found.values == pytest.approx(LOADINGS, rel=1e-5), text
        assert found.pressure.values == pytest.approx(BARS, rel=1e-5), text
        assert found.branch.values.tolist() == BRANCHES
        assert (found.gas, found.temperature) == ("nitrogen", pytest.approx(77.35))


@pytest.mark.parametrize("layout", [as_table, as_aif, as_json])
def test_a_damaged_file_is_read_or_refused_by_name(layout, tmp_path, damaged):
    rows, path = np.column_stack([BARS, LOADINGS]), tmp_path / "isotherm.txt"
    for text in damaged(layout(np.random.default_rng(1), rows, "bar", "mmol/g"), 150):
        path.write_text(text)
        try:
            assert np.isfinite(cdft.read_isotherm(path)).all()
        except ValueError as error:
            assert str(error).startswith(str(path))


def test_a_falling_pressure_without_its_branch_is_refused(tmp_path):
    rows = np.column_stack([BARS, LOADINGS])
    document = json.loads(as_json(np.random.default_rng(0), rows, "bar", "mmol/g"))
    document["isotherm_data"][6]["branch"] = "des"
    (path := tmp_path / "isotherm.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="falls at point 6"):
        cdft.read_isotherm(path)


def test_an_instruments_table_gives_relative_pressures(tmp_path):
    (path := tmp_path / "report.txt").write_text(
        "Relative Pressure (p/p°)\tAbsolute Pressure (mmHg)\tQuantity Adsorbed (cm³/g STP)\n"
        "0.1\t76\t22.414\n0.5\t380\t44.828\n",
        encoding="utf-8",
    )
    found = cdft.read_isotherm(path)
    assert (found.pressure.units, found.pressure.values.tolist()) == ("p/p0", [0.1, 0.5])
    assert found.values == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.1 1\n0.2 2\n", "unit of pressure is not stated"),
        ("p/p0,loading\n0.1,1\n0.2,2\n", "unit of loading is not stated"),
        ("p/p0,volume (cm3/g)\n0.1,0.2\n0.2,0.4\n", "gas or of liquid"),
        ("p/p0,loading (mg/g)\n0.1,1\n0.2,2\n", "needs the gas's formula"),
        ("p/p0,loading (mmol/g)\n10,1\n20,2\n", "reach 20"),
        ("p/p0,loading (mmol/g)\n0.5,2\n0.1,1\n0.9,3\n", "point 2 is out of order"),
        ("p/p0,loading (mmol/g)\n0.1,1\n0.2,nan\n", "point 2"),
        ("p/p0,loading (mmol/g)\n0.1,1\nabout 0.2,2\n0.3,3\n", "line 3 is no row"),
        ("Ar or N2\np/p0,loading (mmol/g)\n0.1,1\n0.2,2\n", "argon and nitrogen"),
    ],
)
def test_a_table_in_doubt_is_refused_with_the_cause(text, message, tmp_path):
    (path := tmp_path / "isotherm.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        cdft.read_isotherm(path)


def test_the_files_of_instruments_are_read(reference_data):
    argon = cdft.read_isotherm(reference_data / "isotherms" / "ar_test_77k.aif")
    assert (argon.gas, argon.temperature) == ("argon", 87)
    first = argon[argon.branch == "desorption"][0]
    assert (first.pressure, first.saturation_pressure) == pytest.approx((0.97678, 1.013))
    assert first.item() == pytest.approx(412.38 / 22.414)
    silica = cdft.read_isotherm(reference_data / "isotherms" / "MCM-41_N2_77K.json")
    assert (silica.solid, silica.pressure.units, silica.max()) == ("MCM-41", "p/p0", 13.0881)
