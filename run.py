"""Run a command in this project's environment, which gains what the command needs on first use.

python run.py densnet ir ethanol
python run.py pytest
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent

# For each program: the dependency group in pyproject.toml that a word of its command calls for.
NEEDS = {
    "spectra": {},
    "densnet": {"learn": "labels", "evaluate": "labels", "--error": "labels"},
    "cdft": {},
    "sim-data": {
        **dict.fromkeys(("geometries", "label", "import"), "labels"),
        **dict.fromkeys(("fields", "states"), "fields"),
        **dict.fromkeys(("torch", "--device"), "torch"),
        "openmm": "openmm",
    },
}


def groups_for(command: list[str]) -> list[str]:
    """The groups for one of the project's programs. Any other command gets everything."""
    program, *arguments = command
    if program not in NEEDS:
        return []
    needs = NEEDS[program] | {"--scheduler": "dask"}
    words = {part for argument in arguments for part in argument.split("=")}
    return [program, *sorted({needs[word] for word in words & needs.keys()})]


def find_uv() -> str:
    """The uv on PATH, or a private copy that pip puts in the checkout."""
    private = ROOT / ".uv"
    path = os.pathsep.join([*os.get_exec_path(), str(private / "bin")])
    if not shutil.which("uv", path=path):
        install = ["pip", "install", "--quiet", "--upgrade", "--target", str(private), "uv"]
        subprocess.run([sys.executable, "-m", *install], check=False)
    return shutil.which("uv", path=path) or sys.exit("error: pip could not install uv")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    uv = find_uv()
    groups = [f"--only-group={group}" for group in groups_for(sys.argv[1:])]
    command = [uv, "run", "--project", str(ROOT), *groups, *sys.argv[1:]]
    if os.name == "nt":  # Windows has no exec that keeps the console
        sys.exit(subprocess.call(command))
    os.execv(uv, command)
