"""The manual's Python examples run."""

import re
from pathlib import Path

import pytest

PAGES = (
    "docs/fluids.md",
    "docs/fields.md",
    "docs/pores.md",
    "packages/cdft/README.md",
    "packages/cace-grid/README.md",
)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, capsys):
    text = (Path(__file__).parents[3] / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
    assert not re.search(r"\b(nan|None)\b", capsys.readouterr().out)
