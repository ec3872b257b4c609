"""Write each package's API.md from its docstrings: python docs/write_api.py"""

import dataclasses
import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path

PACKAGES = Path(__file__).parents[1] / "packages"


def prose(thing):
    """A docstring as Markdown."""
    text = inspect.cleandoc(thing.__doc__).replace("``", "`")
    text, *sections = re.split(r"^(?=(?:Args|Attributes|Returns):$)", text, flags=re.MULTILINE)
    for section in sections:
        section = re.sub(
            r"^    ([\w, ]+):", r"- `\1`:", section.replace(":\n", ":\n\n", 1), flags=re.M
        )
        text += re.sub(r"^ +", "  ", section, flags=re.MULTILINE)
    return text


def call(name, function):
    words, starred = [], False
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not starred:
            words.append("*")
        starred |= each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        word = str(each.replace(annotation=each.empty))
        words += [re.sub(r"=(<.*|\w+\(.+)", "=...", word)] * (each.name not in ("self", "cls"))
    return f"{name}({', '.join(words)})"


def members(kind):
    for name, member in vars(kind).items():
        function = getattr(member, "__func__", member)
        if name.startswith("_") and name != "__call__":
            continue
        if isinstance(member, property | cached_property) and member.__doc__:
            yield f"- `.{name}`: {' '.join(prose(member).split())}"
        elif inspect.isfunction(function) and function.__doc__:
            yield f"- `.{call(name, function)}`: {' '.join(prose(function).split())}"


def entry(name, thing):
    if not callable(thing):
        listed = getattr(thing, "variables", thing)
        return f"## `{name}`\n\nA `{type(thing).__name__}` of `{'`, `'.join(listed)}`."
    makes = dataclasses.is_dataclass(thing) or {"__init__", "__new__"} & set(vars(thing))
    usage = [f"`{call(name, thing)}`"] if makes or not inspect.isclass(thing) else []
    listed = "\n".join(members(thing)) if inspect.isclass(thing) else ""
    return "\n\n".join(
        filter(None, [f"## `{name}`", *usage, prose(thing), listed and "Members:", listed])
    )


def page(folder):
    module = importlib.import_module(folder.name.replace("-", "_"))
    entries = [entry(name, getattr(module, name)) for name in sorted(module.__all__, key=str.lower)]
    head = (
        f"# `{module.__name__}`: every public name\n\n`python docs/write_api.py` writes this page."
    )
    return "\n\n".join([head, *entries]) + "\n"


if __name__ == "__main__":
    for folder in PACKAGES.iterdir():
        (folder / "API.md").write_text(page(folder), encoding="utf-8")
