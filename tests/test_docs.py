"""The manual is generated from the code, or run against it."""

import importlib.metadata
import re
import runpy
import shlex
import subprocess
import sys

import pytest
import typer.main

import memory_honcho
from memory_honcho.cli.app import COMMANDS, build
from memory_honcho.settings.sources import load
from support.exports import CHATGPT, zipped
from support.helpers import ROOT, archived

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / page).read_text("utf-8"))


def undated(text):
    return re.sub(r"\d{4}-\d\d-\d\d|m_[0-9a-f]+", "…", text)


def test_generated_files_are_current():
    generated = dict(runpy.run_path(str(ROOT / "scripts/generate.py"))["generated_files"]())
    stale = [path.name for path, text in generated.items() if path.read_text("utf-8") != text]
    assert generated
    assert not stale, "run `uv run python scripts/generate.py`"


def test_the_readme_shows_what_the_demo_prints(cli):
    assert undated(cli("demo").out).startswith(undated(examples("README.md", "text")[0]))


@pytest.mark.parametrize(("page", "lines"), [("README.md", 10), ("docs/python.md", 20)])
def test_the_python_examples_print_what_they_say(capsys, monkeypatch, tmp_path, page, lines):
    monkeypatch.chdir(tmp_path)
    code = examples(page, "python")[0]  # The frameworks' tests run the others.
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# (True|False)", code)
    assert len(code.strip().splitlines()) <= lines


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_shown_parses_and_every_link_leads_somewhere(page):
    commands = typer.main.get_command(build(COMMANDS)).commands
    for line in re.findall(r"(?m)^(?:uv run )?memory-honcho (.*)", "".join(examples(page, "sh"))):
        name, *arguments = shlex.split(line, comments=True)
        assert commands[name].make_context(name, arguments).params
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = (page.parent / target if target else page).read_text("utf-8", "replace")  # It may be a picture.
        headings = re.findall(r"(?m)^#+ (.*)", linked)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text("utf-8") for page in PAGES[1:])


def test_the_settings_examples_work(cli, paths):
    for line in examples("docs/settings.md", "sh")[0].splitlines():
        assert cli(*shlex.split(line)[1:]).code == 0
    configuration = load(paths, own=examples("docs/settings.md", "yaml")[0].encode())
    assert (configuration.problems, len(configuration.settings.noise_patterns)) == ((), 2)


def test_the_guide_can_be_followed(cli, save, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    save("chatgpt-export.zip", zipped({"conversations.json": [CHATGPT]}))
    lines = re.findall(r"(?m)^memory-honcho (?!setup)(.*)", "".join(examples("docs/guide.md", "sh")))
    outcomes = {line.split()[0]: cli(*shlex.split(line), stdin="y\n") for line in lines}
    assert {outcome.code for outcome in outcomes.values()} == {0}
    assert "- Always answer in metric" in outcomes["recall"].out
    assert "- My daughter Mia is allergic to peanuts" in outcomes["recall"].out
    assert "This erases 1 fact" in outcomes["forget"].out


def test_help_groups_the_commands_and_gives_each_an_example(cli):
    assert "Get started:\n  setup " in cli("--help").out
    for name in COMMANDS:
        assert f"Example:\n    memory-honcho {name}" in cli(name, "--help").out


def test_the_outbox_example_is_delivered(still, server, paths):
    paths.outbox.write_text(examples("docs/data.md", "json")[1])
    still.flush()
    assert server.texts("garden") == ["My kayak is orange"]


def test_the_native_example_is_imported(cli, memory, tmp_path):
    (tmp_path / "example.jsonl").write_text(examples("docs/data.md", "json")[0])
    assert cli("import", tmp_path / "example.jsonl").code == 0
    assert (archived(memory), archived(memory, "conclusion")) == (["My kayak is orange.", "Noted."], ["Keeps bees"])


def test_the_public_names_and_the_version():
    assert [getattr(memory_honcho, name).__name__ for name in memory_honcho.__all__] == [
        "AsyncMemory",
        "Memory",
        "MemoryHonchoError",
        "Origin",
        "Recall",
    ]
    assert memory_honcho.__version__ == importlib.metadata.version("memory-honcho")


@pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks need POSIX")
def test_every_benchmark_can_still_be_imported():
    names = sorted(path.stem for path in (ROOT / "benchmarks").glob("*.py"))
    assert "backlog" in names
    subprocess.run([sys.executable, "-c", f"import {', '.join(names)}"], cwd=ROOT / "benchmarks", check=True)
