"""Run a command in this project's environment, which is set up on first use.

python run.py densnet ir ethanol
python run.py pytest
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent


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
    command = [uv, "run", "--project", str(ROOT), *sys.argv[1:]]
    if os.name == "nt":  # Windows has no exec that keeps the console
        sys.exit(subprocess.call(command))
    os.execv(uv, command)
