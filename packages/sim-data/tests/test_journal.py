import json
import types

import pytest

from sim_data import write_results
from sim_data.jobs import journal as module
from sim_data.jobs.journal import open_journal

INPUTS = {"molecule": [8, 1, 1], "temperature": 300.0}


@pytest.fixture
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=0.0)
    monkeypatch.setattr(module, "time", types.SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def finish(journal, text):
    with journal.closing({"text": text}, text) as draft:
        (draft / "model").write_text(text)


def test_more_minutes_or_a_lower_target_extend_a_finished_job(tmp_path, clock):
    with open_journal(tmp_path, INPUTS, 1, target=0.2) as journal:
        clock.now += 100  # 40 s too long
        finish(journal, "first")
    for minutes in (1, 0.5):
        with open_journal(tmp_path, INPUTS, minutes, target=0.2) as journal:
            assert journal.finished
    with open_journal(tmp_path, INPUTS, 1.5, target=0.2) as journal:
        assert (journal.finished, journal.left, journal.earlier_result) == (False, 30, "first")
        clock.now += 10
    with open_journal(tmp_path, INPUTS, 1.5, target=0.2) as journal:
        assert (journal.leg, journal.left) == (1, 20)
        finish(journal, "second")
    assert json.loads(journal.report.read_bytes())["text"] == "second"
    with open_journal(tmp_path, INPUTS, 1.5, target=0.1) as journal:
        assert (journal.finished, journal.earlier_result) == (False, "second")


@pytest.mark.parametrize("name", [*INPUTS, "seed"])
def test_another_job_is_refused_by_the_name_of_what_differs(name, tmp_path):
    with open_journal(tmp_path, INPUTS, 1) as journal:
        finish(journal, "first")
    inputs, seed = (INPUTS, 1) if name == "seed" else (INPUTS | {name: 1}, 0)
    with pytest.raises(FileExistsError, match=rf"other input \({name}\)"):
        open_journal(tmp_path, inputs, 2, seed).__enter__()


def test_another_kind_of_results_in_the_folder_leaves_the_model(tmp_path):
    with open_journal(tmp_path, INPUTS, 1) as journal:
        finish(journal, "first")
    with write_results(tmp_path, overwrite=True) as draft:
        (draft / "eos.csv").touch()
    assert (tmp_path / "model").read_text() == "first" and journal.report.exists()


def test_a_failed_start_leaves_nothing_and_a_strangers_journal_stays(tmp_path):
    with pytest.raises(KeyError), open_journal(tmp_path / "out", INPUTS, 1):
        raise KeyError
    assert not list(tmp_path.iterdir())
    (tmp_path / "journal.json").write_text("[]")
    with pytest.raises(FileExistsError, match="choose another folder"):
        open_journal(tmp_path, INPUTS, 1).__enter__()
    assert (tmp_path / "journal.json").read_text() == "[]"
