"""Each package imports only public names of its declared siblings, and commands start lightly."""

import ast
import importlib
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


def test_storage_imports_no_other_part_of_sim_data():
    sources = list((PACKAGES / "sim-data/src/sim_data/storage").glob("*.py"))
    assert sources
    for source in sources:
        nodes = ast.walk(ast.parse(source.read_text(encoding="utf-8")))
        assert not [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.level > 1]


def names_used_of_siblings(package):
    """Each sibling's module that is imported from, or looked into, with the name taken from it."""
    for source in (PACKAGES / package / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                used = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                used = [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                is_module = node.value.id in MAY_IMPORT[package] and node.attr != "__file__"
                used = [ast.unparse(node)] * is_module
            else:
                used = []
            for name in used:
                module, _, attribute = name.rpartition(".")
                if module.partition(".")[0] in MAY_IMPORT[package]:
                    yield module, attribute


@pytest.mark.parametrize("package", ["densnet", "cdft"])
def test_only_public_names_of_siblings_are_used(package):
    """A public name is in the ``__all__`` of a package, or of one of its direct subpackages."""
    used = set(names_used_of_siblings(package))
    assert ("sim_data.storage", "PathLike") in used
    for name, attribute in used:
        module = importlib.import_module(name)
        assert name.count(".") <= 1 and hasattr(module, "__path__"), f"{name} is private"
        assert attribute in module.__all__, f"{name}.{attribute} is private"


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
