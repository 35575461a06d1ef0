"""The client on slow and unreliable links, and under each of Ray's authentication modes."""

import pytest

from evonet.cli.submit import submit_search
from evonet.cluster.errors import InfrastructureError
from evonet.errors import InputError
from evonet.jobs import dashboard, upload
from evonet.jobs.client import JobClient
from evonet.jobs.dashboard import DashboardClient


def test_an_upload_may_take_longer_than_any_timeout_and_reports_progress(fake_dashboard, monkeypatch):
    client = DashboardClient(fake_dashboard.url)
    monkeypatch.setattr(dashboard, "CONNECT_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(dashboard, "RESPONSE_TIMEOUT_SECONDS", 1.5)
    fake_dashboard.seconds_per_megabyte = 0.04
    package = bytes(60 * 2**20)
    byte_counts = []
    client.upload_package("package.zip", package, byte_counts.append)
    assert fake_dashboard.packages["package.zip"] == package
    assert byte_counts == sorted(byte_counts) and len(byte_counts) > 60 and byte_counts[-1] == len(package)


def test_each_chunk_is_pinned_before_its_upload_and_until_the_last_has_arrived(
    fake_dashboard, finished_run, monkeypatch
):
    monkeypatch.setattr(upload, "CHUNK_BYTES", 10_000)
    monkeypatch.setattr(upload, "PIN_INTERVAL_SECONDS", 0)
    JobClient(fake_dashboard.url).upload_run(finished_run, lambda *_: None)
    requests = [(method, path) for method, path, _ in fake_dashboard.requests]
    uploaded_paths = [path for method, path in requests if method == "PUT"]
    assert all(requests.index(("GET", path)) < requests.index(("PUT", path)) for path in uploaded_paths)
    assert ("GET", uploaded_paths[0]) in requests[requests.index(("GET", uploaded_paths[-1])) :]


def test_submit_and_follow_survive_the_loss_of_every_first_response(fake_dashboard, finished_run, capsys):
    answered = {("GET", "/api/version")}

    def drops_response(method, path):
        is_first = (method, path) not in answered
        answered.add((method, path))
        return is_first

    fake_dashboard.drops_response = drops_response
    submit_search(str(finished_run), fake_dashboard.url)
    search_id = capsys.readouterr().out.strip()
    assert list(fake_dashboard.jobs) == [search_id]
    answered.intersection_update({("GET", "/api/version")})
    assert list(JobClient(fake_dashboard.url).iter_log_lines(search_id, follow=True)) == ["Finished."]


def test_the_id_is_printed_when_the_head_is_lost_after_the_job_started(fake_dashboard, finished_run, capsys):
    fake_dashboard.drops_response = lambda *_: bool(fake_dashboard.jobs)
    with pytest.raises(InfrastructureError, match="Lost the Ray head"):
        submit_search(str(finished_run), fake_dashboard.url)
    assert capsys.readouterr().out.split() == list(fake_dashboard.jobs)


@pytest.mark.parametrize(
    ("variables", "expected_authorization", "expected_cookie"),
    [
        ({}, "Bearer stored", None),
        ({"RAY_AUTH_TOKEN": "variable"}, "Bearer variable", None),
        ({"RAY_AUTH_MODE": "disabled"}, None, None),
        ({"RAY_JOB_HEADERS": '{"Cookie": "a=b"}'}, "Bearer stored", "a=b"),
        ({"RAY_JOB_HEADERS": '{"authorization": "Basic proxy"}'}, "Basic proxy", None),
    ],
)
def test_headers_follow_rays_variables(
    fake_dashboard, tmp_path, monkeypatch, variables, expected_authorization, expected_cookie
):
    (tmp_path / ".ray").mkdir()
    (tmp_path / ".ray" / "auth_token").write_text("stored\n")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    DashboardClient(fake_dashboard.url)
    [(_, _, headers)] = fake_dashboard.requests
    assert (headers["Authorization"], headers["Cookie"]) == (expected_authorization, expected_cookie)


@pytest.mark.parametrize("value", ["secret", '["secret"]', '{"Name": "secret\\n"}'])
def test_malformed_headers_are_rejected_without_being_quoted(fake_dashboard, monkeypatch, value):
    monkeypatch.setenv("RAY_JOB_HEADERS", value)
    with pytest.raises(InputError, match="RAY_JOB_HEADERS") as error:
        DashboardClient(fake_dashboard.url)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "address", ["ray://127.0.0.1:1", "http://me:secret@127.0.0.1:1", "http://", "127.0.0.1:port"]
)
def test_a_malformed_address_is_rejected_without_being_quoted(address):
    with pytest.raises(InputError, match="plain URL") as error:
        DashboardClient(address)
    assert "secret" not in str(error.value)


def test_a_rejected_token_is_reported_as_such(fake_dashboard, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "unexpected")
    fake_dashboard.rejects_tokens = True
    with pytest.raises(InputError, match="RAY_AUTH_MODE=disabled"):
        DashboardClient(fake_dashboard.url)
