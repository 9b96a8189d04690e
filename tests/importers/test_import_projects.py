"""What coding agents keep about a project. The files are invented."""

import json
import re
import shutil

import pytest

from memory_honcho import Origin
from support.helpers import archived

INSTRUCTIONS = """# CLAUDE.md

@docs/style.md

## Testing

- Check the invoices with `make test`
  before every commit.

```sh
# set up
export SHOP_MODE=1

make test
```
"""
RULE = "Testing: Check the invoices with `make test` before every commit."
MEMORY = """---
name: Real database
description: Why mocks are out
type: feedback
---

Invoice tests use a real database.

**Why:** a mock hid a broken migration.
"""


@pytest.fixture
def repository(tmp_path):
    def make(name):
        (tmp_path / name / ".git").mkdir(parents=True)
        (tmp_path / name / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
        return tmp_path / name

    return make


def facts(memory):
    return [(fact.text, fact.traits.scope) for fact in memory.admin.facts()]


@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md", "CLAUDE.local.md", ".claude/CLAUDE.md"])
@pytest.mark.parametrize("whole_folder", [False, True])
def test_an_instruction_file_is_its_projects(cli, memory, repository, name, whole_folder):
    shop, blog = repository("shop"), repository("blog")
    (shop / name).parent.mkdir(exist_ok=True)
    (shop / name).write_text(INSTRUCTIONS)
    cli("import", shop if whole_folder else shop / name)
    assert (facts(memory), archived(memory)) == ([(RULE, "shop")], [])
    blocks = [memory.recall(Origin(directory=one), "How do I check the invoices?").text for one in (shop, blog)]
    assert ["make test" in block for block in blocks] == [True, False]


def test_a_rule_goes_and_comes_with_its_line(cli, memory, repository):
    file = repository("shop") / "CLAUDE.md"
    for rule in ("Use tabs.", "Use spaces.", "Use tabs.", "Use tabs."):
        file.write_text(rule)
        cli("import", file)
        assert facts(memory) == [(rule, "shop")]


def test_two_repositories_of_one_name_keep_their_own(cli, memory, repository):
    folders = [repository("work/shop"), repository("hobby/shop")]
    for folder in folders:
        (folder / "CLAUDE.md").write_text("Use tabs.")
    cli("import", *folders)
    assert sorted(facts(memory)) == [("Use tabs.", "hobby/shop"), ("Use tabs.", "shop")]


def test_a_chat_agents_workspace_is_no_project_though_it_is_a_repository(cli, memory, repository):
    workspace = repository("workspace")
    (workspace / "SOUL.md").write_text("Be kind.")
    (workspace / "AGENTS.md").write_text("Read first.")
    cli("import", workspace)
    assert (facts(memory), archived(memory)) == ([], ["From AGENTS.md: Read first.", "From SOUL.md: Be kind."])


@pytest.mark.parametrize("removed", [False, True])
@pytest.mark.parametrize("levels_up", [0, 1, 3])
def test_claude_codes_memory_gives_its_bodies_in_their_project(cli, memory, repository, save, levels_up, removed):
    shop = repository("my-códe/web_shop")
    chats = f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(shop))}"
    save(f"{chats}/memory/MEMORY.md", "# Index\n- [Real database](feedback_db.md) — no mocks\n")
    file = save(f"{chats}/memory/feedback_db.md", MEMORY)
    if removed:
        save(f"{chats}/s1.jsonl", json.dumps({"type": "system", "cwd": str(shop)}))
        shutil.rmtree(shop)
    cli("import", file.parents[levels_up])
    body = "Invoice tests use a real database. **Why:** a mock hid a broken migration."
    assert (facts(memory), archived(memory)) == ([(body, "web_shop")], [])


def test_the_file_in_an_agents_home_holds_everywhere(cli, memory, save):
    file = save(".claude/CLAUDE.md", "Write British English.")
    (file.parent / "projects").mkdir()
    cli("import", file.parent)
    assert facts(memory) == [("Write British English.", "")]


def test_front_matter_and_code_are_no_facts_in_any_list(cli, memory, save):
    cli("import", save("me.md", "---\ntags: me\n---\nKeeps bees\n~~~\nls -l\n~~~\n"))
    cli("import", save("USER.md", "---\ntags: me\n---\nRows a kayak"))
    assert (facts(memory), archived(memory)) == ([("Keeps bees", "")], ["From USER.md: Rows a kayak"])
