"""A project is its repository: wherever it is put, and whatever else has its name."""

import json
import os
import shutil
import subprocess

import pytest

from memory_honcho import Origin
from support.demiurge_runtime import TUI, Runtime
from support.doors import exported, stored, write_lines
from support.helpers import files_holding

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not on the PATH")
GIT = [shutil.which("git"), "-c", "user.name=t", "-c", "user.email=t@example.com"]
RULE = "Indent with tabs"


def git(folder, *arguments):
    subprocess.run([*GIT, "-C", folder, *map(str, arguments)], check=True, capture_output=True)


def commit(folder):
    git(folder, "commit", "--allow-empty", "-m", str(folder))


def make(folder, kind="commit", remote=""):
    folder.mkdir(parents=True)
    if kind != "plain":
        git(folder, "init", "-b", "main")
    if kind == "commit":
        commit(folder)
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def clone(source, folder, *flags, remote=""):
    git(source, "clone", *flags, source.as_uri(), folder)
    if remote:
        git(folder, "remote", "set-url", "origin", remote)
    return folder


def copied_away(folder, target):
    """As to another disk: only what is in the folder comes along."""
    shutil.copytree(folder, target)
    shutil.rmtree(folder)
    return target


def work_in(memory, folder, words="Hello"):
    memory.remember(Origin(directory=folder), words, "")


def set_rule(memory, folder):
    work_in(memory, folder)
    memory.admin.note(RULE, kind="instruction", project=last_place(memory)[0])
    assert has_rule(memory, folder)


def last_place(memory):
    record = memory._wiring.archive.inventory.newest_message()
    return record.project, record.conversation


def has_rule(memory, folder):
    """Both on the first prompt there, and once a turn has been stored."""
    first = RULE in memory.recall(Origin(directory=folder), "Hello").text
    work_in(memory, folder)
    assert first == (RULE in memory.recall(Origin(directory=folder), "Hello").text)
    return first


KINDS = pytest.mark.parametrize("kind", ["commit", "empty", "plain"])


@KINDS
def test_a_folder_that_is_away_is_not_taken_over(memory, tmp_path, kind):
    ours, theirs = (make(tmp_path / client / "api", kind) for client in ("clientA", "clientB"))
    set_rule(memory, ours)
    ours.parent.rename(tmp_path / "away")
    assert not has_rule(memory, theirs)
    (tmp_path / "away").rename(ours.parent)
    assert has_rule(memory, ours)


@KINDS
def test_a_deleted_folder_leaves_nothing_to_the_next_of_its_name(memory, tmp_path, kind):
    set_rule(memory, make(tmp_path / "acme" / "app", kind))
    shutil.rmtree(tmp_path / "acme")
    assert not has_rule(memory, make(tmp_path / "zeta" / "app", kind))


def test_with_capture_off_a_saved_rule_still_stays_in_its_project(memory, configure, paths, tmp_path):
    configure(capture=False)
    ours, theirs = (make(tmp_path / client / "api") for client in ("clientA", "clientB"))
    work_in(memory, theirs)
    assert not paths.projects.exists()
    origin = Origin("now", directory=ours)
    memory.recall(origin, RULE)
    memory.run_tool(origin, "honcho_conclude", {"conclusion": RULE, "kind": "instruction", "project": True})
    assert has_rule(memory, ours)
    assert not has_rule(memory, theirs)


def test_another_repository_at_the_same_path_is_another_project(memory, tmp_path):
    app = make(tmp_path / "app")
    set_rule(memory, app)
    app.rename(tmp_path / "old")
    assert not has_rule(memory, make(tmp_path / "new").rename(app))
    assert has_rule(memory, tmp_path / "old")


@KINDS
def test_a_renamed_folder_keeps_its_project_and_conversation(memory, tmp_path, kind):
    shop = make(tmp_path / "shop", kind)
    set_rule(memory, shop)
    assert has_rule(memory, shop.rename(tmp_path / "store"))
    assert last_place(memory) == ("shop", "shop")
    assert not has_rule(memory, make(shop, "plain"))


@pytest.mark.parametrize("later", ["commit", "remote"])
def test_an_empty_repository_is_known_by_what_it_gets_later(memory, tmp_path, later):
    shop = make(tmp_path / "shop", "plain")
    set_rule(memory, shop)
    git(shop, "init")
    assert has_rule(memory, shop)
    if later == "commit":
        commit(shop)
    else:
        git(shop, "remote", "add", "origin", "git@example.com:acme/shop.git")
    assert has_rule(memory, shop)
    assert has_rule(memory, copied_away(shop, tmp_path / "store"))


@pytest.mark.parametrize("flags", [[], ["--depth=1"]])
def test_a_clone_is_the_same_project(memory, tmp_path, flags):
    shop = make(tmp_path / "shop", remote="git@example.com:acme/shop.git")
    commit(shop)
    set_rule(memory, shop)
    assert has_rule(memory, clone(shop, tmp_path / "local", *flags))
    assert has_rule(memory, clone(shop, tmp_path / "far", *flags, remote="https://example.com/Acme/shop/"))


def test_a_new_remote_changes_nothing(memory, tmp_path):
    shop = make(tmp_path / "shop", remote="git@example.com:acme/shop.git")
    set_rule(memory, shop)
    git(shop, "remote", "set-url", "origin", "git@example.org:zeta/store.git")
    assert has_rule(memory, shop)


@pytest.mark.parametrize("early", [False, True])
def test_two_projects_from_one_template_stay_apart(memory, tmp_path, early):
    template = make(tmp_path / "template")
    ours, theirs = clone(template, tmp_path / "ours"), clone(template, tmp_path / "theirs")
    for folder in (ours, theirs) if early else ():
        work_in(memory, folder)
    for folder in (ours, theirs):
        git(folder, "remote", "set-url", "origin", f"git@example.com:acme/{folder.name}.git")
        git(folder, "remote", "add", "upstream", template)
    set_rule(memory, ours)
    shutil.copytree(ours, tmp_path / "spare")
    assert not has_rule(memory, theirs)
    assert has_rule(memory, tmp_path / "spare")


def test_a_password_in_a_remote_is_not_kept_and_may_change(memory, paths, tmp_path):
    set_rule(memory, make(tmp_path / "shop", remote="https://ilka:zanzibarq@example.com/acme/shop.git"))
    assert has_rule(memory, make(tmp_path / "store", remote="https://ilka:p@ss/w@example.com:443/acme/shop"))
    assert files_holding(paths.home, "zanzibarq") == []


@pytest.mark.parametrize("pointer", [False, True])
def test_the_worktrees_of_a_bare_repository_are_one_project(memory, tmp_path, pointer):
    for name in ("shop", "blog"):
        bare = clone(make(tmp_path / "sources" / name), tmp_path / name / ".bare", "--bare")
        git(bare, "worktree", "add", "../main", "main")
        git(bare, "worktree", "add", "../spring")
        if pointer:
            (bare.parent / ".git").write_text("gitdir: ./.bare\n")
    set_rule(memory, tmp_path / "shop" / "main")
    assert last_place(memory)[0] == "shop"
    assert has_rule(memory, tmp_path / "shop" / "spring")
    assert has_rule(memory, tmp_path / "shop")
    assert not has_rule(memory, tmp_path / "blog" / "main")


def test_a_turn_that_ends_in_a_removed_worktree_is_its_repositorys(memory, tmp_path):
    shop = make(tmp_path / "shop")
    git(shop, "worktree", "add", "../spring")
    set_rule(memory, tmp_path / "spring")
    git(shop, "worktree", "remove", "../spring")
    assert has_rule(memory, tmp_path / "spring" / "src")


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_history_from_a_removed_worktree_is_its_repositorys(cli, tmp_path, host):
    shop, url = make(tmp_path / "shop", remote="git@example.com:acme/shop.git"), "https://example.com/acme/shop"
    git(shop, "worktree", "add", "-b", "fix/login", "../shop-login")
    git(shop, "worktree", "remove", "../shop-login")
    for number, folder in enumerate([tmp_path / "shop-login", shop]):
        if host == "codex":
            path = tmp_path / "user" / ".codex" / "sessions" / f"rollout-{number}.jsonl"
            meta = {"id": f"s{number}", "cwd": str(folder), "git": {"repository_url": url}}
            lines = [{"type": "session_meta", "payload": meta}]
            for kind in ("user_message", "agent_message"):
                lines.append({"type": "event_msg", "payload": {"type": kind, "message": f"{kind} {number}"}})
        else:
            path = tmp_path / "user" / ".claude" / "projects" / "shop" / f"s{number}.jsonl"
            line = {"cwd": str(folder), "gitBranch": "fix/login", "promptId": f"t{number}"}
            lines = [
                line | {"type": role, "message": {"content": f"{role} {number}"}} for role in ("user", "assistant")
            ]
        path.parent.mkdir(parents=True, exist_ok=True)
        write_lines(path, lines)
    assert cli("import", "--history", "--host", host, "--yes").code == 0
    assert [row["project"] for row in exported(cli)] == ["shop"] * 4


def test_demiurges_history_keeps_two_folders_of_one_name_apart(memory, cli, paths, tmp_path):
    runtime = Runtime(paths)
    for client in ("north", "south"):
        runtime.workspace = make(tmp_path / client / "site")
        runtime.turn(client, TUI, f"This is {client}", "")
    assert cli("import", "--history").code == 0
    north, south = exported(cli)
    assert {north["project"], south["project"]} == {"site", "south/site"}
    assert north["conversation"] != south["conversation"]


@pytest.mark.parametrize(("strategy", "inside"), [("per-directory", ""), ("per-directory", "src"), ("per-repo", "src")])
def test_two_folders_of_one_name_are_two_conversations(server, still, cli, configure, tmp_path, strategy, inside):
    configure(session_strategy=strategy)
    for client in ("north", "south"):
        work_in(still, make(tmp_path / client / "site") / inside, f"This is {client}")
    still.flush()
    plain_name = "src" if strategy == "per-directory" and inside else "site"
    assert server.texts(plain_name) == ["This is north"]
    assert cli("forget", "--conversation", plain_name, "--yes").code == 0
    assert stored(cli) == ["This is south"]


def test_projects_from_when_only_paths_were_kept_go_on(memory, paths, tmp_path):
    north, south = (make(tmp_path / client / "site") for client in ("north", "south"))
    bare = clone(make(tmp_path / "source"), tmp_path / "shop" / ".bare", "--bare")
    git(bare, "worktree", "add", "../main", "main")
    names = {"site": north, "south/site": south, ".bare": bare}
    old = {name: {"path": str(path), "seen": True} for name, path in names.items()}
    paths.projects.write_text(json.dumps({"version": 1, "names": old}))
    memory.admin.note(RULE, kind="instruction", project="south/site")
    work_in(memory, north)
    assert last_place(memory) == ("site", "site")
    work_in(memory, bare.parent / "main")
    assert last_place(memory) == (".bare", "main")
    assert has_rule(memory, south.rename(tmp_path / "moved"))


def test_with_no_file_of_projects_a_folder_has_the_memory_of_its_name(memory, paths, tmp_path):
    """As in a home that had none, and on another machine."""
    shop = make(tmp_path / "shop", remote="git@example.com:acme/backend.git")
    set_rule(memory, shop)
    paths.projects.unlink()
    assert has_rule(memory, clone(shop, tmp_path / "elsewhere" / "shop"))
    assert last_place(memory) == ("shop", "shop")


def test_a_move_is_followed_without_git(memory, tmp_path, monkeypatch):
    shop = make(tmp_path / "shop", remote="git@example.com:acme/shop.git")
    monkeypatch.setenv("PATH", "")
    set_rule(memory, shop)
    assert has_rule(memory, copied_away(shop, tmp_path / "store"))


@KINDS
def test_a_known_folder_starts_no_process_and_writes_nothing(open_memory, paths, tmp_path, monkeypatch, kind):
    shop = make(tmp_path / "shop", kind)
    set_rule(open_memory(), shop)
    written = paths.projects.stat().st_mtime_ns
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: 1 / 0)
    assert has_rule(open_memory(), shop)
    assert paths.projects.stat().st_mtime_ns == written


@pytest.mark.skipif(os.name == "nt", reason="The command is a shell's")
def test_nothing_that_a_repository_names_is_run(memory, tmp_path):
    shop, ran = make(tmp_path / "shop", "empty", remote=tmp_path / "nowhere"), tmp_path / "ran"
    for name in ("remote.origin.uploadpack", "core.fsmonitor", "core.pager"):
        git(shop, "config", name, f"touch {ran}; false")
    git(shop, "config", "remote.origin.promisor", "true")
    (shop / ".git" / "refs" / "heads" / "main").write_text("1" * 40)
    set_rule(memory, shop)
    assert not ran.exists()
    environment = {"PATH": os.environ["PATH"], "GIT_NO_LAZY_FETCH": "0"}
    subprocess.run([*GIT, "rev-list", "HEAD"], cwd=shop, env=environment, capture_output=True)
    assert ran.exists()
