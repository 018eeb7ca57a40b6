import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from intentd.client import Client, ClientError
from intentd.client.project import project_of
from intentd.home import Home
from tests.support.refusals import refused


def test_joining_again_resumes_the_same_participant(broker):
    with Client.join("Bob", start_broker=False) as first:
        with Client.join("@bob ", start_broker=False) as again:
            assert (again.name, again.token) == ("bob", first.token)
        broker.owner.revoke_tokens("bob")
        with refused("name_taken"):
            Client.join("bob", start_broker=False)


def test_the_environment_gives_a_url_and_an_identity(broker, monkeypatch, tmp_path):
    monkeypatch.setenv("INTENTD_TOKEN", broker.join("bob").token + "\n")
    monkeypatch.setenv("INTENTD_URL", broker.url)
    monkeypatch.setenv("INTENTD_HOME", str(tmp_path / "elsewhere"))
    with Client() as client:
        assert client.name == "bob"
    assert not (tmp_path / "elsewhere").exists()


def test_a_name_that_has_not_joined_or_is_a_path_has_no_token(broker):
    with pytest.raises(ClientError, match="must join"):
        Client.named("bob", start_broker=False)
    with refused("invalid_intent"):
        Client.named("../owner", start_broker=False)


def test_worktrees_of_a_repository_are_one_project_and_a_namesake_is_another(tmp_path):
    def git(*arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True)

    for folder in ("one/app", "two/app"):
        git("init", "-q", folder)
    git("-C", "one/app", "commit", "-q", "--allow-empty", "-m", "Start")
    git("-C", "one/app", "worktree", "add", "-q", tmp_path / "fix")
    projects = [project_of(tmp_path / each, Home()) for each in ("one/app", "fix", "two/app")]
    assert projects == ["app", "app", "app-2"]


def test_a_lone_string_is_one_role(broker):
    broker.join("bob")
    changed = broker.owner.change_participant("bob", roles="tester", capabilities="sql")
    assert (changed.roles, changed.capabilities) == (("tester",), ("sql",))


def test_programs_that_join_under_one_name_at_once_are_one_agent(broker):
    with ThreadPoolExecutor(8) as pool:
        joined = list(pool.map(lambda _: Client.join("gem"), range(8)))

    assert {each.token for each in joined} == {broker.home.saved_token("gem").read_text()}
