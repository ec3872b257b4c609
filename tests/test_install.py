"""Every way of installing, each into a fresh environment outside the checkout.

These download, and take minutes, so they run only by ``python run.py pytest -m install``.
The git route installs the last commit.
"""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]
UV = os.environ.get("UV", "uv")
JOBS = {
    "gto-basis": "import torch, gto_basis as g; q = g.becke_quadrature([1], torch.zeros(1, 3));"
    "assert abs(q.weights @ (-q.points.square().sum(1)).exp() - torch.pi**1.5) < 1e-3",
    "cace-grid": "import torch, cace_grid as c;"
    "assert c.Features()(torch.ones(1, 8, 8, 8)).numel() == 15 * 8**3",
    "spectra": "import numpy as np, spectra; d = np.outer(np.cos(np.arange(4000) / 10), [1, 0, 0]);"
    "assert abs(spectra.infrared(d, 300, interval=0.5).idxmax() - 1062) < 10",
    "sim-data": "import sim_data; from ase.build import molecule;"
    "assert sim_data.label(molecule('H2'), 'h2.zarr').energy < -31",
    "densnet": "from densnet.cli import main;"
    "assert main('ir ethanol --replicas 2 --steps 200 --warm-up 20'.split()) == 0",
    "cdft": "from cdft.cli import main; assert main(['solve', 'slit']) == 0",
}
REQUIREMENTS = {"spectra": "md-spectra", "sim-data": "sim-data[pyscf]"}

# What each platform lacks, as docs/installing.md states.
PLATFORMS = {
    "x86_64-manylinux_2_34": set(),
    "aarch64-manylinux_2_34": {"tblite"},
    "aarch64-apple-darwin": {"pyscf-dispersion"},
    "x86_64-pc-windows-msvc": {"pyscf-dispersion", "tblite"},
}


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--all-packages", "--wheel", "--out-dir", folder, cwd=ROOT)
    return folder


@pytest.fixture
def python(tmp_path):
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    return tmp_path / "env" / "bin" / "python"


@pytest.mark.parametrize("route", ["wheels", "git"])
@pytest.mark.parametrize("package", JOBS)
def test_a_package_installs_alone_and_runs(package, route, wheels, python, tmp_path):
    name = REQUIREMENTS.get(package, package)
    source = {
        "wheels": ["--find-links", wheels, name],
        "git": [f"{name} @ git+{ROOT.as_uri()}#subdirectory=packages/{package}"],
    }
    run(UV, "pip", "install", "--python", python, *source[route], cwd=tmp_path)
    run(python, "-c", JOBS[package], cwd=tmp_path)


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_the_root_installs_all_six(installer, python, tmp_path):
    install = [UV, "pip", "install", "--python", python]
    if installer == "pip":
        run(*install, "pip", "torch", cwd=tmp_path)  # pip would copy torch's gigabytes
        install = [python, "-m", "pip", "install", "--no-compile"]
    run(*install, ROOT, cwd=tmp_path)
    imports = ", ".join(package.replace("-", "_") for package in JOBS)
    run(python, "-c", f"import {imports}; densnet.load('ethanol'); cdft.load('ljts')", cwd=tmp_path)


def test_a_downstream_project_resolves_and_runs(tmp_path):
    project = shutil.copytree(ROOT / "examples" / "downstream", tmp_path / "project")
    settings = project / "pyproject.toml"
    settings.write_text(settings.read_text().replace("../..", ROOT.as_posix()))
    assert "kJ/mol" in run(UV, "run", "--python", sys.executable, "solvate.py", cwd=project)


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    return tmp_path / "clone"


@pytest.mark.parametrize(
    ("command", "present", "absent"),
    [
        ("spectra --help", "spectra", "torch ase pyscf pytest"),
        ("densnet predict ethanol", "torch rdkit iodata", "pyscf tblite openmm cdft pytest"),
        ("cdft eos --temperature 1.2", "torch gemmi numba", "pyscf rdkit densnet pytest"),
        ("sim-data fields f.zarr --count 1 --steps 4000", "numba", "torch pyscf openmm pytest"),
    ],
)
def test_run_installs_only_what_the_command_needs(command, present, absent, clone):
    run(sys.executable, "run.py", *shlex.split(command), cwd=clone)
    names = [*present.split(), *absent.split()]
    probe = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    assert run(clone / ".venv" / "bin" / "python", "-I", "-c", probe, cwd=clone).strip() == present


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_job_resolves_to_wheels_alone(platform, version, clone, monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    needs = runpy.run_path(str(ROOT / "run.py"))["NEEDS"]
    groups = {"dev", "dask", *needs, *(group for each in needs.values() for group in each.values())}
    options = ["--quiet", "--no-hashes", "--no-emit-workspace", *(f"--group={g}" for g in groups)]
    run(UV, "export", *options, "--python", sys.executable, "-o", "pinned.txt", cwd=clone)
    target = "--python-platform", platform, "--python-version", version, "--only-binary", ":all:"
    found = run(UV, "pip", "compile", "--no-config", *target, "pinned.txt", cwd=clone)
    lacking = {name for name in ("pyscf", "pyscf-dispersion", "tblite") if f"{name}==" not in found}
    assert lacking == PLATFORMS[platform]
