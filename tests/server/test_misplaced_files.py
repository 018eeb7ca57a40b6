"""A broken link or a folder in the place of a file is an error that names it, never a default."""

import os

import pytest

from tests.install.conftest import machine  # noqa: F401

FILES = ["config.toml", "database.url", "intentd.db", "owner.token", "join.token", "broker.name"]
FOLDERS = ["login", "providers", "tokens", "projects", "windows"]


@pytest.fixture
def home(machine):  # noqa: F811
    machine.broker_home.create()
    return machine.broker_home.path


@pytest.mark.parametrize("name", [*FILES, *FOLDERS, "login/login.json"])
def test_a_link_whose_target_is_gone_is_named_and_left(machine, home, tmp_path, name):  # noqa: F811
    (home / name).parent.mkdir(exist_ok=True)
    (home / name).symlink_to(tmp_path / "gone")
    said = machine.run("status", status=1).stderr
    assert str(home / name) in said
    assert str(tmp_path / "gone") in said
    assert (home / name).is_symlink()
    assert not (tmp_path / "gone").exists()


@pytest.mark.parametrize("name", ["config.toml", "database.url", "intentd.db", "owner.token"])
@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_so_is_anything_that_is_no_file(machine, home, name, make):  # noqa: F811
    make(home / name)
    assert str(home / name) in machine.run("status", status=1).stderr


def test_so_is_a_home_that_is_such_a_link(machine, tmp_path):  # noqa: F811
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    machine.env["INTENTD_HOME"] = str(tmp_path / "link")
    assert "unmounted, which is gone" in machine.run("status", status=1).stderr


def test_a_saved_token_that_is_such_a_link_is_not_taken_for_a_newcomer(machine, home, tmp_path):  # noqa: F811
    machine.run("join", "bob")
    (home / "tokens/bob.token").unlink()
    (home / "tokens/bob.token").symlink_to(tmp_path / "gone")
    for command in (("inbox", "--as", "bob"), ("backup", tmp_path / "copy")):
        assert "bob.token: It is a link" in machine.run(*command, status=1).stderr
    assert "bob.token: It is a link" in machine.run("doctor", status=1).stdout


def test_links_that_lead_somewhere_are_followed_and_backed_up(machine, home, tmp_path):  # noqa: F811
    (tmp_path / "kept").mkdir()
    (home / "tokens").symlink_to(tmp_path / "kept")
    (home / "config.toml").symlink_to(machine.write("config.toml", "[wake]\nmax_chain = 3\n"))
    machine.run("join", "bob")
    machine.run("backup", tmp_path / "copy")
    assert "max_chain" in (tmp_path / "copy/config.toml").read_text()
    assert (tmp_path / "copy/tokens/bob.token").read_text().startswith("itd_")


@pytest.mark.parametrize("name", [".claude/settings.json", ".claude"])
def test_install_leaves_a_clients_broken_link_alone(machine, tmp_path, name):  # noqa: F811
    link = machine.home / name
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(tmp_path / "dotfiles" / "gone")
    done = machine.run("install", "claude", status=1)
    assert f"{link} is a link to" in done.stdout + done.stderr
    assert not (tmp_path / "dotfiles").exists()
