"""A job removes only what it recorded that it wrote."""

import pytest

import sim_data
from sim_data.jobs.checkpoints import discard_checkpoint, resume

JOB, OTHER = sim_data.fingerprint("job"), sim_data.fingerprint("other")


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def seen(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    found = {path.relative_to(folder).as_posix(): path.read_text() for path in files}
    return {name: text for name, text in found.items() if not name.endswith("-results.json")}


def write(folder, files, overwrite=False):
    with sim_data.write_results(folder, overwrite=overwrite) as draft:
        put(draft, files)


def test_new_results_replace_all_earlier_ones_and_nothing_else(tmp_path):
    write(out := tmp_path / "out", {"a.csv": "1", "b.zarr/0": "1", "c.png": "1", "d.csv": "1"})
    mine = {"notes.txt": "mine", "labels.zarr/0": "mine", "d.csv": "edited"}
    put(out, mine)
    with pytest.raises(FileExistsError, match="already exists"):
        write(out, {"e.csv": "2"})
    write(out, {"a.csv": "2", "b.zarr/1": "2"}, overwrite=True)
    assert seen(out) == mine | {"a.csv": "2", "b.zarr/1": "2"}


@pytest.mark.parametrize(
    ("mine", "cause"), [("a.csv", "edited"), ("b.zarr/notes", "edited"), ("c.png", "not a result")]
)
def test_a_users_file_under_the_name_of_a_result_stops_the_write(mine, cause, tmp_path):
    write(tmp_path, {"a.csv": "1", "b.zarr/0": "1"})
    put(tmp_path, {mine: "mine"})
    before = seen(tmp_path)
    with pytest.raises(FileExistsError, match=cause):
        sim_data.check_results(tmp_path, ["a.csv", "b.zarr", "c.png"], overwrite=True)
    with pytest.raises(FileExistsError, match=cause):
        write(tmp_path, {"a.csv": "2", "b.zarr/0": "2", "c.png": "2"}, overwrite=True)
    assert seen(tmp_path) == before


def test_an_output_that_is_a_link_is_written_where_the_link_points(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    write(link, {"a.csv": "1"})
    write(link, {"b.csv": "2"}, overwrite=True)
    assert link.is_symlink() and seen(tmp_path / "real") == {"b.csv": "2"}
    with sim_data.exclusive(link), pytest.raises(FileExistsError, match="another running job"):
        sim_data.exclusive(tmp_path / "real").__enter__()
    (lost := tmp_path / "lost").symlink_to(tmp_path / "unmounted" / "out")
    with pytest.raises(FileNotFoundError, match="is a link"):
        write(lost, {"a.csv": "1"})


def test_files_whose_names_look_like_ours_stay(tmp_path):
    names = "out.lock", "out.checkpoint", ".draft-out", ".old-out/0", "out.partial/00000000"
    put(tmp_path, mine := dict.fromkeys(names, "mine"))
    out = tmp_path / "out"
    with pytest.raises(FileExistsError, match="not made by this program"):
        sim_data.partial_folder(out, JOB).__enter__()
    with pytest.raises(ValueError, match="not a checkpoint"):
        resume(tmp_path / "out.checkpoint", JOB)
    with sim_data.exclusive(out), sim_data.atomic_path(out) as draft:
        draft.write_text("result")
    with sim_data.partial_folder(out, JOB):
        discard_checkpoint(tmp_path / "out.checkpoint", JOB)
    assert seen(tmp_path) == mine | {"out": "result"}


def test_pieces_outlive_a_failure_and_a_users_file_outlives_the_pieces(tmp_path):
    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt), sim_data.partial_folder(out, JOB) as folder:
        put(folder, {"00000000": "piece", "2024-notes.txt": "mine"})
        raise KeyboardInterrupt
    with pytest.raises(FileExistsError, match="unfinished job"):
        sim_data.partial_folder(out, OTHER).__enter__()
    with sim_data.partial_folder(out, JOB) as folder:
        assert (folder / "00000000").read_text() == "piece"
    assert seen(tmp_path) == {"out.partial/2024-notes.txt": "mine"}


def test_a_job_that_fails_before_its_first_piece_leaves_nothing(tmp_path):
    out = tmp_path / "new" / "folder" / "run.zarr"
    with pytest.raises(KeyError), sim_data.exclusive(out), sim_data.partial_folder(out, JOB):
        raise KeyError
    assert not list(tmp_path.iterdir())


def test_a_new_model_replaces_only_a_models_two_files(tmp_path):
    sim_data.write_model(model := tmp_path / "model", "toy", 1, {"run": 1}, {})
    for run, mine in enumerate([{}, {"notes.txt": "mine", "plots/loss.png": "mine"}], 2):
        put(model, mine)
        sim_data.write_model(model, "toy", 1, {"run": run}, {}, overwrite=True)
        assert sim_data.read_model(model, "toy", 1)[0] == {"run": run}
    assert {name: (model / name).read_text() for name in mine} == mine
    put(other := tmp_path / "other", theirs := {"model.json": '{"format": "layers-model"}'})
    with pytest.raises(FileExistsError, match="not a model"):
        sim_data.write_model(other, "toy", 1, {}, {}, overwrite=True)
    assert seen(other) == theirs
