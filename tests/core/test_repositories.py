"""Naming a repository, and finding a folder's from the files that real git writes."""

import os
import shutil
from pathlib import Path

import pytest

from agenttrail.events import Session
from agenttrail.repositories.locator import Locator
from agenttrail.repositories.names import is_called, name_of_url
from support.harnesses.logs import event
from support.repositories import SHOP, git, repository, worktree

REFTABLE = Path(__file__).parents[1] / "fixtures/reftable"  # Git 2.56 wrote it, with HEAD on fix/cart.


@pytest.fixture
def place(tmp_path):
    def place(folder, at=0, **logged):
        events = [event("prompt", at, Session("test", "s", project=str(folder), **logged))]
        Locator("laptop", tmp_path / "home", {}).locate(events)
        return events[0].session.repository, events[0].session.branch, events[0].session.checkout

    (tmp_path / "home").mkdir()
    return place


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "code/shop")


def test_every_form_of_a_remote_gives_one_name_without_its_credentials():
    forms = """git@github.com:acme/shop.git  github.com:/acme/shop  ssh://git@github.com/acme/shop.git
        ssh://git@ssh.github.com:443/acme/shop  git://github.com/acme/shop  https://GitHub.com/Acme/Shop.git/
        https://secret@github.com/acme/shop  https://me:secret@github.com:443/acme/shop.git
        https://me@example.com:se@cret@github.com/acme/shop  https://me:se/cret@github.com/acme/shop
        https://se/cret@github.com/acme/shop  https://me:se#c?ret@github.com/acme/shop  me:secret@github.com:acme/shop
        me:se/cret@github.com:acme/shop  https://github.com/acme/shop.git?token=se@cret/x
        https://github.com/acme/shop#secret  https://github.com/acme/shop;key=secret
        git+ssh://github.com/acme/shop  gcrypt::https://me:secret@github.com/acme/shop"""

    assert {url: name_of_url(url) for url in forms.split()} == dict.fromkeys(forms.split(), SHOP)


def test_other_forges_and_what_is_not_on_a_network():
    names = {
        "git@ssh.dev.azure.com:v3/acme/web/shop": "dev.azure.com/acme/web/shop",
        "https://acme@dev.azure.com/acme/web/_git/shop": "dev.azure.com/acme/web/shop",
        "https://git.example.com/scm/web/Shop.git": "git.example.com/web/Shop",
        "ssh://git@git.example.com:7999/web/Shop.git": "git.example.com/web/Shop",
        "ssh://[::1]:22/~/shop": "[::1]/shop",
    }
    others = ["/srv/shop.git", "../shop", "file:///srv/shop", "ext::ssh -i key me@host:x", "https://me:secret@", "", 7]

    assert {url: name_of_url(url) for url in names} == names
    assert [name_of_url(url) for url in others] == [None] * len(others)


def test_a_filter_takes_a_name_its_end_or_an_address():
    typed = ["shop", "Shop", "acme/shop", SHOP, "git@github.com:acme/shop.git", "hop", "acme", "other/shop", ""]

    assert [each for each in typed if is_called(SHOP, each)] == typed[:5]
    assert not is_called(f"laptop:/go/src/{SHOP}", SHOP)


def test_subfolders_worktrees_and_links_belong_to_their_repository(shop, tmp_path, place):
    (shop / "src").mkdir()
    fix = worktree(shop, tmp_path / "fix", "fix/cart")
    nested = worktree(shop, shop / ".trees/a", "a")
    (nested / ".git").write_text("gitdir: ../../.git/worktrees/a\n")
    (tmp_path / "link").symlink_to(shop)
    (tmp_path / "inner").symlink_to(shop / "src")

    assert place(shop / "src") == (SHOP, "main", str(shop))
    assert place(shop / ".git/refs")[:2] == (SHOP, "main")
    assert place(fix) == (SHOP, "fix/cart", str(fix))
    assert place(nested) == (SHOP, "a", str(nested))
    assert place(tmp_path / "link/src") == (SHOP, "main", str(tmp_path / "link"))
    assert place(tmp_path / "inner") == (SHOP, "main", str(shop))
    assert place(tmp_path) == place("shop") == place("/a\0b") == (None, None, None)


def test_without_a_remote_the_folder_is_the_name_and_a_clone_of_it_takes_that(tmp_path, place):
    own = repository(tmp_path / "own", None)
    git(tmp_path, "clone", own, "clone")
    git(tmp_path, "clone", "--bare", own, "shared.git")
    git(tmp_path, "clone", "shared.git", "second")
    worktree(tmp_path / "shared.git", tmp_path / "third", "x")

    assert {place(each)[0] for each in (own, tmp_path / "clone", worktree(own, tmp_path / "w", "w"))} == {
        f"laptop:{own}"
    }
    assert {place(tmp_path / each)[0] for each in ("second", "third", "shared.git")} == {f"{tmp_path}/shared"}


def test_a_submodule_is_a_repository_of_its_own(shop, tmp_path, place):
    git(shop, "submodule", "add", repository(tmp_path / "lib", "https://example.com/lib"), "vendor/lib")

    assert place(shop / "vendor/lib") == ("example.com/lib", "main", str(shop / "vendor/lib"))


def test_origin_is_preferred_and_a_nickname_is_spelled_out_but_a_mirror_is_ignored(tmp_path, place):
    rules = (
        '[url "git@github.com:"]\n insteadOf = gh:\n[url "https://k@mirror.test/"]\n insteadOf = https://github.com/'
    )
    (tmp_path / "home/.gitconfig").write_text(rules)
    folder = repository(tmp_path / "r", None)
    git(folder, "remote", "add", "backup", "https://example.com/backup")
    names = [place(folder)[0]]
    git(folder, "remote", "add", "origin", "gh:acme/shop")
    names.append(place(folder)[0])
    git(folder, "remote", "set-url", "origin", "https://github.com/acme/shop")

    assert [*names, place(folder)[0]] == ["example.com/backup", SHOP, SHOP]
    assert place(folder, repository="mirror.test/acme/shop")[0] == SHOP
    assert place(folder, repository="example.com/earlier") == ("example.com/earlier", None, str(folder))


def test_the_branch_is_the_one_of_the_events_time(shop, place):
    git(shop, "checkout", "-b", "first", at=10)
    git(shop, "checkout", "--detach", at=20)
    git(shop, "checkout", "-b", "second", at=30)
    git(shop, "branch", "-m", "renamed", at=40)

    assert [place(shop, at)[1] for at in (5, 15, 25, 35, 45)] == ["main", "first", None, "second", "renamed"]
    assert [place(shop, at, branch="first")[1] for at in (-500, 15, 45)] == ["first", "first", "renamed"]
    assert place(shop, 45, branch="only-in-the-log")[1] == "only-in-the-log"


def test_head_in_a_reftable(shop, place):
    shutil.copytree(REFTABLE, shop / ".git/reftable")
    (shop / ".git/HEAD").write_text("ref: refs/heads/.invalid\n")

    assert place(shop)[:2] == (SHOP, "fix/cart")


def test_a_deleted_worktree_is_found_by_its_record_or_by_what_held_it(shop, tmp_path, place):
    beside, inside = worktree(shop, shop.parent / "trees/fix", "fix"), worktree(shop, shop / ".x/worktrees/a", "a")
    shutil.rmtree(beside)
    git(shop, "worktree", "remove", inside)
    git(tmp_path / "home", "init")

    assert place(beside / "src") == (SHOP, "fix", str(beside))
    assert place(inside / "src") == (SHOP, None, str(inside))
    assert place(shop / "build") == (SHOP, None, str(shop))
    assert place(tmp_path / "home/gone", branch="logged") == (None, "logged", None)


def huge(path):
    with path.open("wb") as file:
        file.truncate(2**36)


TRAPS = {
    "fifo": os.mkfifo,
    "device": lambda path: path.symlink_to("/dev/zero"),
    "loop": lambda path: path.symlink_to(path),
    "huge": huge,
    "link": lambda path: path.symlink_to(os.environ["PRIVATE"]),
    "include": lambda path: path.write_text(f"[include]\npath = {os.environ['PRIVATE']}\n"),
    "itself": lambda path: path.write_text(f"gitdir: {path}\n"),
    "noise": lambda path: path.write_bytes(b'[remote "origin"]\nurl = ' + b'"@:/\0\xff' * 30_000),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_what_an_agent_puts_in_place_of_a_file_neither_hangs_nor_leaks(shop, tmp_path, place, trap, monkeypatch):
    private = tmp_path / "private"
    private.write_text('ref: refs/heads/private\n[remote "origin"]\nurl = https://example.com/private\n')
    monkeypatch.setenv("PRIVATE", str(private))
    fix, found = worktree(shop, tmp_path / "fix", "fix"), []
    own = [shop / ".git/worktrees/fix" / name for name in ("HEAD", "logs/HEAD", "commondir")]
    for path in (*own, shop / ".git/config", fix / ".git"):
        kept = path.rename(tmp_path / "kept")
        TRAPS[trap](path)
        found.append(place(fix)[:2])
        kept.replace(path)

    assert found[:2] + found[3:] == [(SHOP, None), (SHOP, "fix"), (f"laptop:{shop}", "fix"), (None, None)]
    assert found[2][1] in ("fix", None)
    assert "private" not in repr(found)
