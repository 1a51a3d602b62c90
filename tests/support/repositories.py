"""Make real repositories, with git, in scratch folders."""

import subprocess

from support.harnesses.logs import START

SHOP = "github.com/acme/shop"


def git(folder, *arguments, at=-100):
    """`at` is the time that the reflog gets, in seconds after `START`."""
    variables = {"PATH": "/usr/bin:/bin:/usr/local/bin", "GIT_CONFIG_NOSYSTEM": "1"}
    variables["GIT_COMMITTER_DATE"] = f"{START + at} +0000"
    options = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", *options, *map(str, arguments)], cwd=folder, env=variables, check=True, capture_output=True)


def repository(folder, remote="git@github.com:acme/shop.git"):
    folder.mkdir(parents=True)
    git(folder, "init", "--template=", "-b", "main")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def worktree(main, folder, branch):
    git(main, "worktree", "add", "-b", branch, folder)
    return folder
