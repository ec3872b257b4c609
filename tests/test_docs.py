"""The manual's examples run, its links lead somewhere, and its reference is current."""

import argparse
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ase.build import molecule

from sim_data.fields import geometries

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("packages/*/README.md")),
]
SCRIPTS = sorted(ROOT.glob("examples/slurm/*.sbatch"))
PROGRAM = r"(?:densnet|cdft|spectra|sim-data)"
# These take minutes, or need another machine or the user's own files. They are only parsed.
LONG = re.compile(
    r"learn|train|compile|evaluate|densnet (ir|md|cube)|sim-data (?!oligo)|force|irmof"
    r"|--scheduler|--device|--workers|--model|mof\.cif|\.xvg|\.dat|\.jdx|--help"
)


def name(path):
    return str(path.relative_to(ROOT))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    text = page.read_text(encoding="utf-8")
    code = (text if page in SCRIPTS else "".join(blocks(page, "sh"))).replace("\\\n", " ")
    lines = re.findall(rf"(?:^|run\.py | -m )({PROGRAM} .*)", code, re.MULTILINE)
    return lines + re.findall(rf"^\| `({PROGRAM} [^`]*--[^`]*|cdft phases)`", text, re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_the_python_examples_run(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in blocks(page, "python"):
        exec(example, names)
    assert not re.search(r"\b(nan|None)\b", capsys.readouterr().out)


@pytest.mark.parametrize("page", list(filter(commands, PAGES + SCRIPTS)), ids=name)
def test_the_commands_run_or_if_long_are_understood(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    molecule("CH3CH2OH").write("frames.xyz")
    Path("slit.json").write_text(geometries.slit().to_json())
    np.save("density.npy", np.full((16, 16, 16), 0.3))
    parse = argparse.ArgumentParser.parse_args

    def parse_only(parser, words):
        parse(parser, words)
        raise SystemExit(0)

    for line in commands(page):
        program, *words = shlex.split(line, comments=True)
        main = pkgutil.resolve_name(f"{program.replace('-', '_')}.cli:main")
        if not (LONG.search(line.partition("#")[0]) or re.search(r" [A-Z]{4,}", line)):
            assert main(words) == 0, line
            continue
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(argparse.ArgumentParser, "parse_args", parse_only)
            main(words)
        assert stop.value.code == 0, line


@pytest.mark.parametrize("script", SCRIPTS, ids=name)
def test_the_batch_scripts_are_valid_shell(script):
    assert subprocess.call(["bash", "-n", script]) == 0


def test_the_downstream_example_runs():
    found = runpy.run_path(str(ROOT / "examples" / "downstream" / "solvate.py"))
    assert found["density"] @ found["volumes"] == pytest.approx(26, abs=0.01)
    assert found["work"] > 0


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"(?<!\w)\[[^\]]*\]\(([^)\s]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert not anchor or anchor in slugs, link


@pytest.mark.parametrize("folder", sorted(ROOT.glob("packages/*")), ids=name)
def test_the_api_reference_is_current(folder):
    expected = runpy.run_path(str(ROOT / "docs" / "write_api.py"))["page"](folder)
    assert (folder / "API.md").read_text(encoding="utf-8") == expected, "run docs/write_api.py"
