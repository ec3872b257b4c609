"""Each package imports only the siblings that it declares, and commands start lightly."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGES = Path(__file__).parents[1] / "packages"
MAY_IMPORT = {
    "densnet": {"gto_basis", "spectra", "sim_data"},
    "cdft": {"cace_grid", "sim_data"},
    "sim_data": set(),
    "gto_basis": set(),
    "cace_grid": set(),
    "spectra": set(),
}


def imports(package, but=()):
    found = set()
    for source in (PACKAGES / package.replace("_", "-") / "src").rglob("*.py"):
        if {source.name, source.parent.name} & set(but):
            continue
        for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                found.add(node.module)
    return {name.partition(".")[0] for name in found} - {package}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_down(package):
    found = imports(package)
    assert found & set(MAY_IMPORT) <= MAY_IMPORT[package]
    assert "pickle" not in found
    assert package == "sim_data" or not found & {"pyscf", "openmm"}
    light = imports(
        package, but=["compute", "training", "replicas.py"]
    )  # sim-data's torch is an extra
    assert package not in ("spectra", "sim_data") or "torch" not in light


@pytest.mark.parametrize("package", ["densnet", "cdft", "spectra", "sim_data"])
def test_help_imports_nothing_heavy(package):
    script = f"from {package}.cli import main; main(['--help'])"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "usage" in done.stdout and not loaded & {"torch", "xarray", "scipy", "matplotlib"}
