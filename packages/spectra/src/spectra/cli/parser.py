"""The ``spectra`` command's arguments. Heavy libraries are imported only when a subcommand runs."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import Any


def _outputs(command: argparse.ArgumentParser, output: str) -> None:
    group = command.add_argument_group("output")
    group.add_argument("-o", "--output", metavar="FILE", help=output)
    group.add_argument("--plot", metavar="FILE", help="a picture: .png, .svg or .pdf")
    group.add_argument("--overwrite", action="store_true", help="replace files that exist")


def _timing(group: Any) -> None:
    group.add_argument("--interval", type=float, metavar="FS", help="time between samples")
    group.add_argument(
        "--timestep",
        type=float,
        metavar="FS",
        help="the MD time step, to correct the Verlet integrator's frequency shift",
    )


def _columns(group: Any, meaning: str) -> None:
    text = f"{meaning}, counted from 1"
    group.add_argument("--columns", type=int, nargs="+", metavar="N", help=text)


def _dipole_input(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CP2K, GROMACS, LAMMPS, i-PI, extxyz, .npy, columns or a densnet run; "
        "several are averaged as replicas",
    )
    group = command.add_argument_group("what the file does not state")
    _timing(group)
    group.add_argument("--unit", help="the dipole's unit: debye, eA, au, e*nm or C*m")
    group.add_argument("--time-unit", help="the time column's unit: fs, ps, ns, s or au")
    _columns(group, "[time] x y z")
    group.add_argument(
        "--cell",
        type=float,
        nargs="+",
        metavar="A",
        help="3 lengths or 3 vectors, to unwrap Berry-phase dipoles",
    )


def _spectrum_input(command: argparse.ArgumentParser, whose: str = "the file") -> None:
    group = command.add_argument_group(f"reading {whose}")
    group.add_argument("--block", type=int, help="which spectrum of a JCAMP-DX file (default: 0)")
    group.add_argument("--x-unit", help="cm^-1, um, nm or THz, if not stated")
    group.add_argument("--y-unit", help="transmittance, reflectance or absorbance, if not stated")
    _columns(group, "x y")


def _estimate(command: argparse.ArgumentParser) -> Any:
    group = command.add_argument_group("estimate (wavenumbers in cm^-1)")
    add = group.add_argument
    add("--temperature", type=float, metavar="K", help="default: the run's own, or 300")
    add("--method", help="fft (default), or maxent for short runs")
    add("--resolution", type=float, help="a sharp line's width (default: 8 if the run allows)")
    add("--window", help="gaussian (default), tukey, hann, hamming, blackman or rectangular")
    add("--spacing", type=float, help="the distance between points (default: 1 or less)")
    add("--max-wavenumber", type=float, help="default: 5000, or as far as the sampling allows")
    add("--order", type=int, help="the maxent model's order (default: by final prediction error)")
    _switch_off(
        group, "correct_integrator", "do not correct the Verlet integrator's frequency shift"
    )
    return group


def _switch_off(group: Any, name: str, text: str) -> None:
    flag = "--no-" + name.replace("_", "-")
    group.add_argument(flag, dest=name, action="store_false", default=None, help=text)


def _peak_search(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--within", type=float, nargs=2, metavar=("LOW", "HIGH"), help="the range in cm^-1")
    add(
        "--threshold", type=float, help="least height, as a fraction of the tallest (default: 0.02)"
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="spectra", description="Infrared spectra from molecular dynamics."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    spectrum_file = "the spectrum: .csv or .jdx"

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")

    ir = command("ir", "the infrared spectrum of dipole trajectories, and its peaks")
    _dipole_input(ir)
    group = _estimate(ir)
    _switch_off(group, "correct_difference", "do not correct the finite difference's damping")
    group.add_argument(
        "--quantum",
        help="the quantum correction: harmonic (default), standard, schofield, "
        "harmonic-schofield or none",
    )
    _outputs(ir, spectrum_file)

    acf = command("acf", "the dipole's autocorrelation")
    _dipole_input(acf)
    acf.add_argument("--max-lag", type=float, metavar="FS", help="default: half the run")
    acf.add_argument("--normalise", action="store_true", help="divide by the value at lag 0")
    _switch_off(acf, "subtract_mean", "do not subtract the mean dipole")
    _outputs(acf, "the autocorrelation: .csv")

    vdos = command("vdos", "the vibrational density of states, from velocities")
    vdos.add_argument("file", help="a densnet run, or .npy of shape ([replica,] time, atom, 3)")
    group = vdos.add_argument_group("what a .npy file does not state")
    _timing(group)
    group.add_argument("--unit", help="the velocities' unit, such as A/fs or nm/ps")
    group.add_argument("--masses", type=float, nargs="+", metavar="AMU", help="one per atom")
    _estimate(vdos)
    _outputs(vdos, spectrum_file)

    peaks = command("peaks", "a Voigt fit of a spectrum's peaks")
    peaks.add_argument("file", help="JCAMP-DX or text columns")
    peaks.add_argument("--positions", type=float, nargs="+", help="initial positions, in cm^-1")
    peaks.add_argument("--widths", type=float, nargs="+", help="initial widths, in cm^-1")
    peaks.add_argument("--max-peaks", type=int, help="default: 20")
    peaks.add_argument("--baseline", help="none, constant or linear")
    _peak_search(peaks)
    _spectrum_input(peaks)
    _outputs(peaks, "the peaks: .csv")

    compare = command("compare", "matched peaks, a similarity score and an overlay of two spectra")
    compare.add_argument("spectrum", help="JCAMP-DX or text columns")
    compare.add_argument("file", metavar="reference", help="JCAMP-DX or text columns")
    compare.add_argument(
        "--tolerance",
        type=float,
        help="largest distance between matched peaks, in cm^-1 (default: 100)",
    )
    compare.add_argument("--smoothing", type=float, help="broaden both by this width, in cm^-1")
    _peak_search(compare)
    _spectrum_input(compare, "the reference")
    _outputs(compare, "the matched peaks: .csv")

    broaden = command("broaden", "a spectrum from harmonic frequencies and intensities")
    broaden.add_argument("file", help="columns of cm^-1 and km/mol")
    broaden.add_argument(
        "--width", type=float, help="full width at half maximum, in cm^-1 (default: 20)"
    )
    broaden.add_argument("--shape", help="gaussian (default), lorentzian or voigt")
    _columns(broaden, "wavenumber intensity")
    _outputs(broaden, spectrum_file)

    convert = command("convert", "a measured or computed spectrum in another format")
    convert.add_argument("file", help="JCAMP-DX or text columns")
    convert.add_argument(
        "--absorbance", action="store_true", help="convert transmittance or reflectance"
    )
    _spectrum_input(convert)
    _outputs(convert, spectrum_file)
    for each in (ir, vdos, peaks, broaden, convert):
        each.add_argument("--transmittance", action="store_true", help="draw the bands as dips")
    return parser


def _in_command_terms(problem: BaseException, arguments: argparse.Namespace) -> str:
    """The library's error message, with Python argument names turned into command-line options."""
    if isinstance(problem, OSError) and problem.filename:
        return f"{problem.filename}: {problem.strerror}"
    names = "|".join(name for name in vars(arguments) if not name.startswith(("file", "spectrum")))
    return re.sub(
        rf"\b(give|use|or|omit|lower) ({names})\b",
        lambda match: f"{match[1]} --{match[2].replace('_', '-')}",
        str(problem) or "out of memory: use a shorter series, or fewer replicas",
    )


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        from .commands import run

        run(arguments)
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError, MemoryError) as problem:
        print(f"spectra: error: {_in_command_terms(problem, arguments)}", file=sys.stderr)
        return 1
    return 0
