"""Installs through Demiurge's own package manager, so that its commands go on working."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from ... import __version__
from ...api.memory import Memory
from ...base.files import Document, JsonFile, find_program, replace_file
from ...capture.builtin_outbox import enabled_channels, outbox_signature
from ...errors import Check, InputError, storage_errors
from ...settings import editing
from ...settings.definitions import OPTIONS
from ...settings.paths import Paths
from ...settings.sources import UNSET, checked, load, parse_yaml, read_first, read_values
from ...tool_schemas import TOOLS
from .. import NAMES
from ..shared.environment import Environment, Step, run
from ..shared.installer import Installer
from ..shared.staging import PACKAGE, copy_folder, copy_lib, replace_folder
from .history import DemiurgeHistory, database_of

ALIAS = "honcho"
PACKAGE_ID = "memory_honcho"
SLOTS = {"bootstrap": "memory_honcho", "input": "memory_honcho_recall", "output": "memory_honcho_sync"}
# Our folders, and what a package repository calls them.
_FOLDERS = {
    "bootstrap": "bootstrap",
    "input": "input",
    "output": "output",
    "tools": "tool",
    "skills": "skill",
}
_OTHERS = [name for name in NAMES if name != "demiurge"]
OTHER_HOSTS = f"For another agent, add --host {', '.join(_OTHERS[:-1])} or {_OTHERS[-1]}."
NEW_PEER = ", and call you {new} (it stored everybody on your channels as {old}; --option peer_name={old} keeps that)"
_TURN = """
import asyncio, pathlib, sys
from types import SimpleNamespace as Bag
lib, home, core, message = sys.argv[1:]
sys.path.insert(0, lib)
from memory_honcho.hosts.demiurge import adapter, slots
ours = slots._shared[str(slots._LIB)] = adapter.DemiurgeAdapter(pathlib.Path(home), core)
turn = Bag(session_id="trial", turn_id="trial", metadata={"channel": "tui"})
slot = Bag(workspace=home, raw_text=message, attachments=(), response_text="Noted.", notice=len)
slot.add_context = lambda block, **how: print(ascii(block))
said = Bag(role="user", content=message, turn_id="trial", tool_calls=())
turn.user_input = said
ctx = Bag(turn=turn, input=slot, output=slot, history=Bag(recent_messages=lambda limit, roles: [said]))
asyncio.run(slots.recall(ctx))
asyncio.run(slots.store(ctx))
ours.memory.close()
"""


def stage_lib(folder: Path) -> None:
    """Demiurge walks every file of a core on every turn, so it gets only those that it runs."""
    modules = ("demiurge/slots.py", "demiurge/adapter.py", "demiurge/origins.py")
    copy_lib(folder, modules, without=("beside.py", "editing.py"))


def stage_repository(folder: Path) -> None:
    for ours, theirs in _FOLDERS.items():
        copy_folder(PACKAGE / ours, folder / theirs)
    stage_lib(folder / "lib" / PACKAGE_ID)
    (folder / "packages").mkdir()
    shutil.copyfile(PACKAGE / "package.yaml", folder / "packages" / f"{PACKAGE_ID}.yaml")
    repository = {
        "schema_version": 1,
        "id": ALIAS,
        "name": "memory_honcho",
        "summary": "Staged by memory-honcho.",
    }
    (folder / "repository.yaml").write_text(yaml.safe_dump(repository), encoding="utf-8")


class _Host(Document):
    python: str = ""


class DemiurgeInstaller(Installer):
    def find_host(self) -> tuple[Path, str]:
        return self._environment.python, self._environment.versions["demiurge"]

    def only_memory(self) -> Paths:
        return self.paths if self.paths.core_folder.is_dir() else Paths(self.host.folder())

    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        steps = self._environment.dependency_steps(semantic=semantic)
        self._require_core()
        self._require_free_alias()
        for_host, for_us = self._divide(options)
        if for_us:
            save = f"Save {', '.join(for_us)} in {self.paths.settings}"
            steps.append(Step(save, lambda: editing.save(self.paths, for_us)))
        steps.append(Step(f"Stage the package in {self._repository}, as the repository `{ALIAS}`", self._stage))
        shown = "".join(f" {name}={value}" for name, value in for_host.items() if name in options)
        install = f"{ALIAS}/{PACKAGE_ID} {__version__} in the core {self.paths.core}"
        if shown:
            install += f", with{shown}"
        old = self._installed()
        if old and old != ALIAS:
            replace = f"Replace {old}/{PACKAGE_ID}, keeping its options, by {install}"
            shared = for_host.get("peer_name")
            if self.channels() and shared and "peer_name" not in options | editing.own_values(self.paths):
                # What Honcho knows of that peer may be about anybody.
                for_host["peer_name"] = f"{shared}-own"
                self.inherited = {"peer_name": for_host["peer_name"]}
                replace += NEW_PEER.format(new=for_host["peer_name"], old=shared)
            steps.append(Step(replace, lambda: self._install(for_host), "required"))
        else:
            steps.append(Step(f"{'Upgrade to' if old else 'Install'} {install}", lambda: self._install(for_host)))
        if outbox_signature(self.paths):
            steps.append(Step("Take over the built-in package's undelivered turns", self._adopt))
        if database_of(self.paths).is_file():
            steps.append(Step("Note whose each earlier session is, and store none of its text", self._note_audiences))
        return steps

    def uninstall_steps(self) -> list[Step]:
        self._require_core()
        steps = []
        if self.is_in_use():
            steps.append(Step(f"Remove {ALIAS}/{PACKAGE_ID} from the core {self.paths.core}", self._uninstall))
        cores = (file.parent for file in self.paths.home.glob("agents/*/packages.yaml"))
        is_needed = any(_repository_of(core) == ALIAS for core in cores if core != self.paths.core_folder)
        if self._repository.exists() and not is_needed:
            steps.append(Step(f"Remove the repository `{ALIAS}`, in {self._repository}", self._unstage))
        if steps:
            self.find_host()  # A missing host is an error now, before anything has changed.
        return steps

    def is_in_use(self) -> bool:
        return self._installed() == ALIAS

    def try_turn(self, scratch: Paths, message: str) -> str:
        lib = self.paths.installed_config.parents[1]
        python: list[str | Path] = [self._environment.python, "-I", "-B"]
        return self._run_on(scratch, [*python, "-c", _TURN, lib, scratch.home, scratch.core, message])

    def channels(self) -> list[str]:
        return enabled_channels(self.paths)

    def diagnose(self) -> Iterator[Check]:
        if not self.paths.core_folder.is_dir():
            yield Check("host", "skipped", f"There is no Demiurge core in {self.paths.core_folder}. {OTHER_HOSTS}")
            return
        installed = self._installed()
        if installed != ALIAS:
            detail = f"{installed}/{PACKAGE_ID} is installed, not this one." if installed else "It is not installed."
            yield Check("package", "failed", detail, "Run `memory-honcho install`.")
            return
        yield from self._diagnose_package()
        try:
            environment = self._environment
        except InputError as error:
            yield Check("dependencies", "skipped", str(error))
            return
        yield environment.diagnose(self.paths, self.again)

    def _diagnose_package(self) -> Iterator[Check]:
        agent, again = self.paths.core_folder / "agent", self.again
        source = read_first(self.paths.installed_config.with_name("__init__.py")).decode()
        version = next(iter(re.findall(r'__version__ = "(.*)"', source)), "unknown")
        current = version == __version__
        detail = f"{ALIAS}/{PACKAGE_ID} {version}" + ("" if current else f", while this command is {__version__}")
        yield Check("package", "ok" if current else "failed", detail, "" if current else again)

        pipelines = _read_yaml(agent / "pipelines.yaml")
        absent = [
            slot
            for phase, slot in SLOTS.items()
            if not (agent / phase / slot / "module.py").exists()
            or not any(slot in group for group in pipelines.get(phase, {}).values())
        ]
        if absent:
            yield Check("slots", "failed", f"Missing, or not in a pipeline: {', '.join(absent)}.", again)
        else:
            yield Check("slots", "ok", ", ".join(SLOTS.values()))

        tools = [name for name in TOOLS if (agent / "tools" / name / "tool.yaml").exists()]
        wanted = load(self.paths).settings.enable_tools
        if len(tools) == (len(TOOLS) if wanted else 0):
            yield Check("tools", "ok", ", ".join(tools) or "None, as enable_tools is false.")
        else:
            detail = f"{len(tools)} are installed, and enable_tools is {str(wanted).lower()}."
            yield Check("tools", "failed", detail, again)

    @property
    def _repository(self) -> Path:
        return self.paths.home / "memory" / "honcho-package"

    @property
    def _host_file(self) -> JsonFile[_Host]:
        return JsonFile(self.paths.data / "host.json", _Host)

    @cached_property
    def _environment(self) -> Environment:
        usual = (
            os.environ.get("DEMIURGE_PYTHON"),
            self._host_file.read().python,
            self.paths.home / "demiurge-agent",
        )
        places = [self.program] if self.program else [*usual, find_program("demiurge")]
        environment = Environment.find("demiurge", places)
        if environment:
            return environment
        where = f"at {self.program}" if self.program else "on the PATH or in the home"
        raise InputError(
            f"Demiurge was not found {where}. Give its command, its Python or its checkout with --demiurge. "
            + OTHER_HOSTS
        )

    def _require_core(self) -> None:
        if not (self.paths.core_folder / "agent.yaml").is_file():
            cores = sorted(path.parent.name for path in self.paths.home.glob("agents/*/agent.yaml"))
            advice = f"Choose {' or '.join(cores)} with --core." if cores else "Run `demiurge init`, or give --home."
            raise InputError(f"There is no core {self.paths.core} in {self.paths.home}. {advice} {OTHER_HOSTS}")

    def _registered(self) -> dict[str, Any] | None:
        repositories = _read_yaml(self.paths.home / "config.yaml").get("packages", {}).get("repositories", {})
        return dict(repositories[ALIAS]) if ALIAS in repositories else None

    def _require_free_alias(self) -> None:
        registered = self._registered()
        if registered and str(self._repository) not in registered.values():
            raise InputError(
                f"Another package repository is called {ALIAS}. Run `demiurge package repo remove {ALIAS}`."
            )

    def _installed(self) -> str | None:
        return _repository_of(self.paths.core_folder)

    def _divide(self, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The package's options, old and new, and what must go to settings.yaml instead."""
        own, old = editing.own_values(self.paths), {}
        raw = read_first(self.paths.installed_config, self.paths.last_installed_config)
        for typed, value in read_values(raw, str(self.paths.installed_config)).items():
            if typed not in options and value not in UNSET:
                try:
                    name, old[name] = checked(typed, value)
                except InputError as error:
                    raise InputError(f"In {self.paths.installed_config}: {error} Correct it there.") from None
        for_host = {name: value for name, value in (old | options).items() if name in OPTIONS}
        for_us = {name: value for name, value in old.items() if name not in for_host and name not in own}
        for_us |= {name: value for name, value in options.items() if name not in for_host or name in own}
        for_host = {name: value for name, value in for_host.items() if value is not None}
        if "enable_tools" not in options:
            for_host["enable_tools"] = str(load(self.paths).settings.enable_tools).lower()
        return for_host, for_us

    def _host(self, *arguments: str, doing: str) -> str:
        command: list[str | Path] = [self._environment.python, "-m", "demiurge", "--home", self.paths.home, *arguments]
        return run(command, doing=doing, cwd=self.paths.home)

    def _stage(self) -> None:
        replace_folder(self._repository, stage_repository)
        self._host_file.write(_Host(python=str(self._environment.python)))
        if not self._registered():
            add = ("package", "repo", "add", str(self._repository), "--alias", ALIAS, "--trust")
            self._host(*add, doing="register the package repository")

    def _unstage(self) -> None:
        if str(self._repository) in (self._registered() or {}).values():
            self._host("package", "repo", "remove", ALIAS, doing="remove the package repository")
        with storage_errors(self._repository):
            shutil.rmtree(self._repository)

    def _install(self, options: dict[str, Any]) -> None:
        before = self._uninstall() if self._installed() else None
        arguments = [f"--option={name}={value}" for name, value in options.items()]
        try:
            self._host(
                "package", "install", f"{ALIAS}/{PACKAGE_ID}", "--core", self.paths.core, *arguments, doing="install"
            )
        except BaseException:
            if before:
                self._host("core", "rollback", before, doing=f"put the old package back (revision {before})")
            raise
        self._keep_options()

    def _uninstall(self) -> str:
        """Returns the revision that had the package."""
        if self._installed() == ALIAS:
            self._keep_options()
        # An edited config.yaml is drift to the host, but its values have been kept.
        remove = ("package", "uninstall", PACKAGE_ID, "--core", self.paths.core, "--force-drift", "--json")
        return str(json.loads(self._host(*remove, doing="remove the installed package"))["previous_revision"])

    def _keep_options(self) -> None:
        replace_file(self.paths.last_installed_config, [read_first(self.paths.installed_config)])

    def _adopt(self) -> None:
        with Memory(self.paths.home, self.paths.core) as memory:
            memory.admin.adopt_builtin_turns()

    def _note_audiences(self) -> None:
        with Memory(self.paths.home, self.paths.core) as memory:
            memory.admin.note_past_audiences(DemiurgeHistory(self.paths))


def _repository_of(core: Path) -> str | None:
    """The one that the core's memory_honcho came from."""
    installed = _read_yaml(core / "packages.yaml").get("installed") or ()
    return next((str(one["repository_alias"]) for one in installed if one["package_id"] == PACKAGE_ID), None)


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        return dict(parse_yaml(read_first(path)) or {})
    except InputError as error:
        raise InputError(f"{path} cannot be read: {error}.") from None
