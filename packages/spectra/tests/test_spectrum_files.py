import itertools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spectra

X, Y = 900 + 12.5 * np.arange(20), np.sin(np.arange(20.0)).round(4) + 1
BODY = "".join(f"{x},{y:.4f}\n" for x, y in zip(X, Y, strict=True))
CSV = "Wavenumber (cm-1),Absorbance\n" + BODY


def jcamp(table, count, **records):
    header = {"TITLE": "test", "XUNITS": "1/CM", "YUNITS": "ABSORBANCE", "FIRSTX": 1}
    header |= {"LASTX": count, "NPOINTS": count} | records
    header.setdefault("XYPOINTS" if "XYPOINTS" in records else "XYDATA", "(X++(Y..Y))")
    return "".join(f"##{key}={value}\n" for key, value in header.items()) + table + "\n##END=\n"


def lettered(value, positive, negative=""):
    digits = str(abs(value))
    return (positive if value >= 0 else negative)[int(digits[0])] + digits[1:]


def encode(values, form, width):
    """An encoder written from the format's description, apart from the decoder."""
    lines = []
    for start in range(0, len(values), width):
        row = values[start : start + width + ("DIF" in form)]
        tokens = [lettered(value, "@ABCDEFGHI", "@abcdefghi") for value in row]
        if form in ("AFFN", "PAC"):
            tokens = [f"{value:+d}" if form == "PAC" else f" {value:.3E}" for value in row]
        if "DIF" in form:
            tokens[1:] = [lettered(step, "%JKLMNOPQR", "%jklmnopqr") for step in np.diff(row)]
        if "DUP" in form:
            runs = [(token, len(list(run))) for token, run in itertools.groupby(tokens)]
            tokens = [token + (lettered(n, " STUVWXYZs") if n > 1 else "") for token, n in runs]
        lines.append(f"{start + 1}" + "".join(tokens))
    return "\n".join(lines)


@pytest.mark.parametrize("form", ["AFFN", "PAC", "SQZ", "SQZDUP", "DIF", "DIFDUP"])
def test_random_tables_survive_every_encoding(saved, form):
    rng = np.random.default_rng(0)
    for _ in range(40):
        steps = np.repeat(rng.choice([0, 0, 1, -5, 57, -120], 8), rng.integers(1, 14, 8))
        values = (rng.integers(-600, 600) + steps.cumsum()).tolist()
        text = jcamp(encode(values, form, int(rng.integers(2, 30))), len(values), YFACTOR=0.5)
        assert_array_equal(spectra.read_spectrum(saved(text)), 0.5 * np.array(values))


def test_e_is_a_digit_in_a_compressed_table(saved):
    assert_array_equal(spectra.read_spectrum(saved(jcamp("1E12E13\n3e1", 3))), [512, 513, -51])


def test_blocks_micrometres_and_missing_points(saved):
    first = jcamp("2 10 ? 30 $$ a remark", 3, XUNITS="MICROMETERS", FIRSTX=2, LASTX=5)
    second = jcamp("7,1; 9,2", 2, XYPOINTS="(XY..XY)", YUNITS="TRANSMITTANCE")
    path = saved(f"##TITLE=both\n##BLOCKS=2\n{first}{second}##END=\n")
    one, two = spectra.read_spectrum(path), spectra.read_spectrum(path, 1)
    assert_allclose([one.wavenumber, one], [[2000, 5000], [30, 10]])
    assert_allclose([two.wavenumber, two], [[7, 9], [1, 2]])
    assert (one.blocks, one.units, two.units) == (2, "absorbance", "transmittance")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (jcamp("1 1 2 3", 4), "3 points, but ##NPOINTS is 4"),
        (jcamp("1AJJ\n3DJ", 4), "line 9 starts with 4, but the differences"),
        (jcamp("1As99999999999", 4), "past the header's NPOINTS"),
        (jcamp("1 1 2", 10**9), "NPOINTS must be from"),
        (jcamp("1 1 2\n300 3 4", 4), "a line starts at x = 300"),
        (jcamp("1 1 2", 2, XUNITS="HZ"), "XUNITS is 'HZ'"),
        (jcamp("1 1 2", 2).replace("##END=", ""), "cut off"),
        (BODY.replace(".", ","), "give columns"),
        ("998;1\n999;2\n1,000;3\n1,001;4\n", "thousands separator"),
        ("998,000\t1,5\n1.000,000\t2,5\n1.002,000\t3,5\n", "thousands separator"),
        ("2.5 1\n3.5 2\n4.5 1\n", "give x_unit"),
        (CSV + BODY, "occurs more than once"),
        (CSV.replace("900.0", "n/a"), "line 2"),
    ],
    ids=range(13),
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(ValueError, match=message):
        spectra.read_spectrum(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        BODY,
        BODY.replace(",", "   "),
        "".join(BODY.splitlines(keepends=True)[::-1]),
        CSV.replace(",", ";").replace(".", ",").replace("\n", ";\r\n"),
        CSV.replace(",", "\t").replace(".", ","),
        re.sub(r"([^,\n]+)", r'"\1"', CSV).replace(",", "\t"),
        "Sample 12\nResolution,4\n\n" + CSV.replace("\n925", "\n\n925") + "\nExported today\n",
        re.sub(r"(.*),(.*)", r"\2,\1", CSV),
    ],
    ids=range(9),
)
def test_text_as_people_save_it(saved, text):
    spectrum = spectra.read_spectrum(saved(text))
    assert_allclose([spectrum.wavenumber, spectrum], [X, Y])


def test_text_in_micrometres_and_percent(saved):
    spectrum = spectra.read_spectrum(saved("Wavelength (µm);%T\n2,5;10\n5;100\n10;1\n"))
    assert_allclose(spectrum.wavenumber, [1000, 2000, 4000])
    assert_allclose(spectra.to_absorbance(spectrum), [2, 0, 1])


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        *(jcamp(encode([3, 3, 3, 9, 15, 21, -4] * 5, form, 8), 35) for form in ("PAC", "DIFDUP")),
    ],
    ids=range(3),
)
def test_damage_gives_a_valid_spectrum_or_a_message(saved, damaged, text):
    for copy in damaged(text, 200):
        path = saved(copy)
        try:
            spectrum = spectra.read_spectrum(path)
        except ValueError as error:
            assert str(error).startswith(str(path))
        else:
            assert np.isfinite(spectrum).all() and (np.diff(spectrum.wavenumber) > 0).all()


@pytest.mark.parametrize("name", ["out.csv", "out.JDX"])
@pytest.mark.parametrize("even", [True, False])
def test_round_trip(tmp_path, oscillator, name, even):
    ir = spectra.infrared([oscillator(900), oscillator(950)], interval=0.5)
    ir = ir if even else ir.drop_isel(wavenumber=[5, 6, 900])
    spectra.write_spectrum(ir.assign_attrs(title="a\n##END= $$ b"), tmp_path / name)
    back = spectra.read_spectrum(tmp_path / name)
    assert_allclose(back, ir, atol=1e-8)
    assert_allclose(back.wavenumber, ir.wavenumber)
    assert back.units == ir.units
    if name.endswith("csv"):
        assert_allclose(back.standard_error, ir.standard_error)


def test_sticks(saved):
    path = saved("mode;frequency (cm-1);intensity (km/mol)\n1;1594,5;70\n2;3657,1;3,5\n")
    assert_allclose(spectra.read_sticks(path), [[1594.5, 3657.1], [70, 3.5]])
    with pytest.raises(ValueError, match="km/mol"):
        spectra.read_sticks(saved("cm-1,intensity (D2/A2/amu)\n1594.5,1.6\n"))


def test_real_files_agree_with_their_headers(reference_data):
    paths = [*reference_data.glob("jcamp/*"), *reference_data.glob("ir/*")]
    assert paths
    for path in paths:
        text = path.read_text("latin-1")
        stated = [
            re.findall(rf"##{label}=\s*(\S+)", text)
            for label in ("NPOINTS", "FIRSTX", "LASTX", "FIRSTY", "YFACTOR")
        ]
        for block, (count, first, last, y, step) in enumerate(np.array(stated, dtype=float).T):
            spectrum = spectra.read_spectrum(path, block)
            ends = 1e4 / np.array([first, last]) if "MICROMETERS" in text else [first, last]
            assert spectrum.size == count
            assert_allclose(spectrum.wavenumber[[0, -1]], sorted(ends))
            # jtpolysd's YFACTOR has a stray digit, which puts it 0.18% above its own FIRSTY.
            slack = 0.002 if path.stem == "jtpolysd" else 1e-6
            found = float(spectrum.sel(wavenumber=ends[0], method="nearest"))
            assert found == pytest.approx(y, rel=slack, abs=step if step < 1 else 0)


def test_two_encodings_of_one_real_spectrum(reference_data):
    plain, packed = (
        spectra.read_spectrum(reference_data / "jcamp" / f"{name}.jdx").values
        for name in ("jtpolys", "jtpolysd")
    )
    assert_allclose(packed / packed[0], plain / plain[0], rtol=1e-7)


GRID = np.arange(1000.0, 2001, 4)
BANDS = 0.5 / (1 + ((GRID - 1300) / 12) ** 2) + 0.3 / (1 + ((GRID - 1720) / 15) ** 2)
PERCENT = 95 * 10**-BANDS


def columns(y, separator="\t"):
    return "".join(f"{a:.4f}{separator}{b:.6f}\n" for a, b in zip(GRID, y, strict=True))


def pairs(y, unit):
    return jcamp(columns(y, ", "), len(y), XYPOINTS="(XY..XY)", YUNITS=unit)


SHIMADZU = "##TITLE=transmittance cell\n##DATA TYPE=INFRARED SPECTRUM\n##XUNITS=1/CM\n##YUNITS="
JASCO = (
    "TITLE\tfilm\nDATA TYPE\tINFRARED SPECTRUM\nORIGIN\tJASCO\nDATE\t24/03/01\nRESOLUTION\t\n"
    "DELTAX\t4\nXUNITS\t1/CM\nYUNITS\t%T\nFIRSTX\t 1000.0000\nNPOINTS\t 251\nXYDATA\n{}\n"
    "##### Extended Information\n[Comments]\nSample name\tfilm\nAccumulation\t16\n"
    "Resolution\t4 cm-1\nGain\tAuto (2)\nAperture\tAuto (7.1 mm)\n"
)
PERKIN_ELMER = (
    "PE IR       SPECTRUM    ASCII       PEDS        1.60\n   -1\nfilm.sp\n24/03/01\n"
    "10:15:00.00\n2000.000000\n16\n#HDR\n-1\n-1\n#GR\nCM-1\n%T\n1.0\n0.0\n1000.0\n4.0\n251\n8\n"
    "94.8\n30.0\n#DATA\n"
)
EXPORTS = {
    "reflectance": pairs(PERCENT / 130, "REFLECTANCE"),
    "percent reflectance": "cm-1,%R\n" + columns(PERCENT, ","),
    "log 1/R": "cm-1,log(1/Reflectance)\n" + columns(BANDS, ","),
    "minus log T": "cm-1,-log(transmittance)\n" + columns(BANDS, ","),
    "arbitrary units": pairs(PERCENT, "ARBITRARY UNITS"),
    "unlabelled percent": columns(PERCENT),
    "unlabelled fraction": columns(PERCENT / 100 * 10 ** (-2e-4 * (GRID - 1000))),
    "unlabelled absorbance": columns(BANDS + 5e-4 * GRID),
    "shimadzu": SHIMADZU + "%T\n" + columns(PERCENT),
    "shimadzu absorbance": SHIMADZU + "Abs\n" + columns(BANDS),
    "jasco": JASCO.format(columns(PERCENT)),
    "jasco csv": JASCO.format(columns(PERCENT)).replace("\t", ","),
    "perkin elmer": PERKIN_ELMER + columns(PERCENT),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_instrument_exports_give_their_bands(saved, name):
    peaks = spectra.fit_peaks(spectra.read_spectrum(saved(EXPORTS[name])))
    assert_allclose(peaks.position, [1300, 1720], atol=0.1)
    assert_allclose(peaks.height, [0.5, 0.3], rtol=0.01)


def test_a_stated_absorbance_is_taken_as_it_is(saved):
    path = saved(columns(0.1 - BANDS))
    with pytest.raises(ValueError, match="point down"):
        spectra.fit_peaks(spectra.read_spectrum(path))
    stated = spectra.read_spectrum(path, y_unit="absorbance")
    assert_array_equal(spectra.to_absorbance(stated), stated)


def test_a_header_above_columns_sets_the_x_unit(saved):
    header = "##TITLE=film\n##XUNITS=NANOMETERS\n"
    assert spectra.read_spectrum(saved(header + columns(BANDS))).wavenumber[0] == 5000
    with pytest.raises(ValueError, match="give x_unit"):
        spectra.read_spectrum(saved(header.replace("NANOMETERS", "SECONDS") + columns(BANDS)))
