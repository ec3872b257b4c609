"""The data blocks of a Crystallographic Information File (CIF), parsed by gemmi."""

import math
import re
from dataclasses import dataclass, field
from typing import cast

_START = re.compile(r"^[ \t]*(?:(data_)|loop_|_\w)", re.I | re.M)
_PAIR = re.compile(r"^[ \t]*(_\S+)[ \t]+(?!.*[ \t]_\w)([^\s#].*?)(?:[ \t]+#.*)?$", re.M)
_BARE_OPERATION = re.compile(
    r"^([ \t]*(?:\d+[ \t]+)?)((?:[-+xyz\d/. ]+,){2}[-+xyz\d/. ]+)$", re.I | re.M
)


@dataclass
class Block:
    """The items of one block. Tags are in lower case, and mmCIF's dots are underscores."""

    name: str
    items: dict[str, list[list[str]]] = field(default_factory=dict)

    def column(self, *tags: str) -> list[str]:
        """The values of the first of these tags that has any. An unknown value is empty."""
        for tag in tags:
            first, *repeats = self.items.get(tag, [[]])
            if any(values != first for values in repeats):
                raise ValueError(f"{tag} is given twice, with different values: delete one")
            if any(first):
                return first
        return []

    def text(self, *tags: str) -> str:
        return next(iter(self.column(*tags)), "")

    def numbers(self, tag: str, default: float | None = None) -> list[float]:
        """A column of numbers, without their uncertainties in brackets."""
        from gemmi import cif

        texts = self.column(tag) or [""]
        values = [cif.as_number(t) if t or default is None else default for t in texts]
        for row, (text, value) in enumerate(zip(texts, values, strict=True), 1):
            if not math.isfinite(value):
                place = f"{tag} in row {row}" if len(texts) > 1 else tag
                found = f"is {text[:30]!r}" if text else "is missing"
                raise ValueError(f"{place} {found}: give a number such as 0.25 or 0.25(1)")
        return values


def read_blocks(text: str) -> list[Block]:
    """Parse a CIF.

    Text before the first item is skipped, and the first ``data_`` may be missing.
    """
    from gemmi import cif

    if not (start := _START.search(text)):
        raise ValueError("it holds no CIF item, such as _cell_length_a: check that it is a CIF")
    # Blank lines replace the skipped text, so that gemmi's line numbers stay right.
    head = "\n" * text.count("\n", 0, start.start()) + ("" if start[1] else "data_unnamed ")
    text = re.sub(r"(?m)^```.*|\x1a", "", text[start.start() :]).replace("\N{MINUS SIGN}", "-")
    text = _BARE_OPERATION.sub(lambda m: m[1] + m[2].replace(" ", ""), text.replace("\xa0", " "))
    try:
        document = cif.read_string(head + text, check_level=0)
    except (ValueError, RuntimeError):
        try:  # published files often quote an author's or a space group's name wrongly
            document = cif.read_string(head + _PAIR.sub(_quoted, text), check_level=0)
        except (ValueError, RuntimeError) as error:
            cause = re.sub(r"^\w+:(\d+)\S*", r"line \1:", " ".join(str(error).split()))
            raise ValueError(f"it is not valid CIF ({cause[:120]}): correct that place") from None
    blocks = []
    for parsed in document:
        blocks.append(block := Block(parsed.name))
        for item in parsed:
            if item.loop is not None:
                tags, values = item.loop.tags, item.loop.values
            elif pair := cast("tuple[str, str] | None", item.pair):
                tags, values = [pair[0]], [pair[1]]
            else:  # a dictionary's save frame
                continue
            for n, tag in enumerate(tags):
                column = [cif.as_string(value).strip() for value in values[n :: len(tags)]]
                column = ["" if value in ("?", ".") else value for value in column]
                block.items.setdefault(tag.lower().replace(".", "_"), []).append(column)
    return blocks


def _quoted(pair: re.Match[str]) -> str:
    value = re.sub("['\"\u2018\u2019\u201c\u201d]", "", pair[2])
    return f"{pair[1]} '{value}'"
