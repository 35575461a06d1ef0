"""Transferring a run, and what the client and the head reject. No cluster is needed."""

import io
import shutil
import subprocess
import zipfile

import pytest

from evonet.cluster.version import get_installed_version
from evonet.errors import EvonetError, InputError
from evonet.jobs import client, head, upload
from evonet.jobs.archive import pack_run, unpack_run
from evonet.jobs.protocol import generate_search_id
from tests.workflows.runs import read_model_files, resume_search


def pack_to_buffer(run_path):
    file = io.BytesIO()
    pack_run(run_path, file)
    return file


@pytest.fixture
def chunk_directories(fake_dashboard, finished_run, tmp_path, monkeypatch):
    """Upload the run in several chunks, and unpack them onto the module path, as Ray does."""
    monkeypatch.setenv("EVONET_RUNS", str(tmp_path / "runs"))
    monkeypatch.setattr(upload, "CHUNK_BYTES", 5000)
    client.JobClient(fake_dashboard.url).upload_run(finished_run, lambda *_: None)
    for name, package in fake_dashboard.packages.items():
        zipfile.ZipFile(io.BytesIO(package)).extractall(tmp_path / name)
        monkeypatch.syspath_prepend(tmp_path / name)
    assert len(list(tmp_path.rglob("part"))) > 2
    return [tmp_path / name for name in fake_dashboard.packages]


def test_a_run_larger_than_one_request_arrives_whole_and_leaves_no_copy(
    chunk_directories, finished_run, tmp_path
):
    stored_path = head.prepare_run(generate_search_id(), get_installed_version(), len(chunk_directories), {})
    assert read_model_files(stored_path) == read_model_files(finished_run)
    assert (stored_path / "data.npz").stat().st_mode == (finished_run / "data.npz").stat().st_mode
    assert not list(tmp_path.rglob("part"))


def test_a_head_with_another_version_rejects_the_run_and_deletes_its_upload(chunk_directories, tmp_path):
    with pytest.raises(EvonetError, match=r"this machine has evonet 9\.9"):
        head.prepare_run(generate_search_id(), "evonet 9.9", len(chunk_directories), {})
    assert not list(tmp_path.rglob("part"))


def test_a_head_without_evonet_deletes_the_upload(chunk_directories, fake_dashboard, tmp_path, monkeypatch):
    monkeypatch.setattr(client.sysconfig, "get_path", lambda _: str(tmp_path))
    (tmp_path / "rm").symlink_to(shutil.which("rm"))
    client.JobClient(fake_dashboard.url).start_search(generate_search_id(), "wine.csv", [], {})
    [job] = fake_dashboard.jobs.values()
    environment = {"PATH": str(tmp_path), "PYTHONPATH": ":".join(map(str, chunk_directories))}
    assert subprocess.run(job["entrypoint"], shell=True, env=environment).returncode == 127
    assert not list(tmp_path.rglob("part"))


def test_the_head_lists_its_stored_runs_and_rejects_other_ids(finished_run, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("EVONET_RUNS", str(tmp_path))
    search_id = shutil.copytree(finished_run, tmp_path / generate_search_id()).name
    head.print_stored_runs()
    assert search_id in capsys.readouterr().out
    with pytest.raises(InputError, match="has no search"):
        head.prepare_run(generate_search_id(), get_installed_version(), 0, {})
    with pytest.raises(InputError, match="not the id"):
        head.prepare_run("my search", get_installed_version(), 0, {})


def test_a_run_that_is_being_saved_is_packed_without_its_partial_result(finished_run, tmp_path):
    partial_run = shutil.copytree(finished_run, tmp_path / "partial")
    (partial_run / "summary.json").unlink()
    unpack_run(pack_to_buffer(partial_run), tmp_path / "copy")
    assert not list((tmp_path / "copy").rglob("*.evonet"))
    resume_search(tmp_path / "copy")
    assert read_model_files(tmp_path / "copy") == read_model_files(finished_run)


def test_fetching_again_keeps_the_users_files_and_a_damaged_download_changes_nothing(finished_run, tmp_path):
    copy_path = shutil.copytree(finished_run, tmp_path / "copy")
    (copy_path / "model.onnx").write_text("mine")
    (copy_path / "networks/front-99.evonet").write_text("stale")
    with pytest.raises(EvonetError, match="damaged"):
        unpack_run(io.BytesIO(pack_to_buffer(finished_run).getvalue()[:-100]), copy_path)
    assert (copy_path / "networks/front-99.evonet").exists()
    unpack_run(pack_to_buffer(finished_run), copy_path)
    assert read_model_files(copy_path) == read_model_files(finished_run)
    assert (copy_path / "model.onnx").read_text() == "mine"
    assert [path.name for path in tmp_path.iterdir()] == ["copy"]


def test_fetch_does_not_overwrite_by_default(run_cli, finished_run):
    command = [
        "jobs",
        "fetch",
        generate_search_id(),
        "--out",
        finished_run,
        "--address",
        "http://127.0.0.1:1",
    ]
    assert "--overwrite" in run_cli(*command, expected_status=2).stderr
