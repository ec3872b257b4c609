"""The command ``identify``."""

import csv
import logging
from argparse import Namespace
from pathlib import Path

from matplotlib.figure import Figure

import densnet
import sim_data
import spectra

from ..model.shipped import load
from .inputs import read_candidate

_MOST_CANDIDATES = 100
_UNDECIDED = 0.07  # between two scores; a homologue has outscored the true molecule by this much


def identify(arguments: Namespace) -> None:
    folder = arguments.output or Path(f"{arguments.measured.stem}-identify")
    sim_data.refuse_existing(folder)
    if len(arguments.candidates) > _MOST_CANDIDATES:
        raise ValueError(f"give at most {_MOST_CANDIDATES} candidates at a time")
    measured = spectra.read_spectrum(arguments.measured)
    for note in measured.attrs.get("notes", []):
        logging.getLogger("densnet").warning("densnet: %s", note)
    model = load(arguments.model, device=arguments.device)
    candidates = {name: read_candidate(name) for name in arguments.candidates}
    ranked = densnet.identify(model, measured, candidates)
    sample = f"measured: {measured.attrs.get('title') or arguments.measured.stem}"
    figure = Figure((9, 0.6 + 2.1 * len(ranked)), layout="constrained")
    print(f"Model: {model.name}\nrank  score  candidate")
    for rank, (each, ax) in enumerate(
        zip(ranked, figure.subplots(len(ranked), squeeze=False)[:, 0], strict=True), 1
    ):
        print(f"{rank:4}{each.score:7.3f}  {each.name}")
        title = f"{rank}. {each.name}: score {each.score:.3f}, model {model.name}"
        labels = "estimated fundamentals", sample
        spectra.plot_comparison(each.comparison, labels=labels, title=title, ax=ax)
        ax.set_ylabel("intensity")
        ax.label_outer()
    if close := [each.name for each in ranked[1:] if each.score > ranked[0].score - _UNDECIDED]:
        print(f"The spectrum does not tell {ranked[0].name} from {' or '.join(close)}.")
    # A spreadsheet would run a name that begins like a formula.
    rows = [(f"./{c.name}" if c.name[0] in "=+-@" else c.name, c.score, model.name) for c in ranked]
    with sim_data.atomic_path(folder) as draft:
        draft.mkdir()
        figure.savefig(draft / "overlays.png", dpi=150)
        with (draft / "ranking.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [("candidate", "score", "model"), *rows]
            )
    print(f"Results in {folder}: overlays.png, ranking.csv")
