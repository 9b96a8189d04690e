"""What `setup` finds on this machine, and who is going to share which memory. Planning changes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ..api.admin import planning_on
from ..api.admin.merging import Merge
from ..api.memory import Memory
from ..base.files import Document, JsonFile
from ..errors import InputError, MemoryHonchoError
from ..hosts.shared.environment import Step
from ..hosts.shared.host import Host, all_hosts, installed_on
from ..hosts.shared.installation import installation_file
from ..hosts.shared.installer import Installer
from ..hosts.shared.memories import FoundMemory, memories_found
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.route import Server


class Answers(Document):
    """What an earlier run was told, and has done. What is on now is in the settings, which the user may change."""

    hosts: dict[str, bool] = {}  # whether each shares the memory
    joined: list[str] = []  # One of these hosts that has another memory now was moved there on purpose.
    learn: bool | None = None
    meaning: bool | None = None
    downloading: bool = False  # The model is wanted, and has not arrived.
    past: bool | None = None
    imported: list[str] = []  # hosts


def answers_file(paths: Paths) -> JsonFile[Answers]:
    return JsonFile(paths.data / "setup.json", Answers, durable=True)


def note_left_out(paths: Paths, host: Host) -> None:
    """The next `setup` keeps that host out of this memory."""
    earlier = answers_file(paths).read()
    if paths.holds_memory():
        answers_file(paths).write(earlier.model_copy(update={"hosts": earlier.hosts | {host.name: False}}))


def note_all_uninstalled(paths: Paths) -> None:
    """The next `setup` asks afresh which agents to take."""
    earlier = answers_file(paths).find()
    if earlier:
        answers_file(paths).write(earlier.model_copy(update={"hosts": {}, "joined": []}))


@dataclass(frozen=True)
class Agent:
    """A host that this machine has."""

    host: Host
    folder: Path
    memory: Paths | None  # that it uses, or once used
    is_bound: bool = False  # It can use no other.

    def has_another_memory_than(self, paths: Paths) -> bool:
        return self.memory not in (None, paths) and self.host.memory_in_use(self.folder) == self.memory

    def installer(self, paths: Paths) -> Installer:
        return self.host.installer(paths, folder=self.folder)

    def steps(self, paths: Paths, *, meaning: bool) -> list[Step]:
        return [step for step in self.installer(paths).install_steps({}, semantic=meaning) if not step.widens]


def find_agents(paths: Paths) -> tuple[list[Agent], list[str]]:
    """Also says why, for each host that has a folder here and cannot be installed in."""
    agents, missing = [], []
    for host in all_hosts():
        bound = host.installer(paths).only_memory()
        folder = bound.home if bound else host.folder()
        try:
            host.installer(bound or paths, folder=folder).find_host()
        except InputError as error:
            if folder.is_dir():
                missing.append(f"{host.title} is left out, for `install --host {host.name}` to add: {error}")
            continue
        installation = installation_file(folder).read()
        last_used = Paths(Path(installation.home or folder), installation.core)
        memory = bound or host.memory_in_use(folder) or (last_used if last_used.holds_memory() else None)
        agents.append(Agent(host, folder, memory.followed() if memory else None, is_bound=bool(bound)))
    return agents, missing


@dataclass
class Sharing:
    paths: Paths  # the one memory
    agents: list[Agent] = field(default_factory=list)  # that share it
    merged: dict[Paths, Merge] = field(default_factory=dict)
    upgraded: list[Agent] = field(default_factory=list)  # in place, since their memories stay apart
    leaving: list[Agent] = field(default_factory=list)  # They use it, and are no longer to.
    apart: dict[Paths, str] = field(default_factory=dict)  # and why
    left_out: list[str] = field(default_factory=list)  # a sentence for each agent
    failed: list[str] = field(default_factory=list)  # the same
    workspace: str = ""  # in Honcho, that it is going to be tied to


def plan_sharing(
    present: Paths, found: list[Agent], wanted: Collection[str], *, may_move: bool, workspace: str = ""
) -> Sharing:
    """`present` is the default memory. It gives way to one that a host is bound to, if it `may_move`."""
    chosen, failed = [], []
    for agent in found:
        if agent.host.name in wanted:
            try:
                agent.steps(agent.memory or present, meaning=False)
            except MemoryHonchoError as error:
                failed.append(f"{agent.host.title}: {error}")
            else:
                chosen.append(agent)
    paths = present
    for agent in chosen:
        if may_move and agent.is_bound and agent.memory and not _plan_joining(agent.memory, present, chosen).refusal:
            paths = agent.memory
    sharing = Sharing(paths, failed=failed, workspace=workspace or _workspace_of(paths, chosen))
    for other in dict.fromkeys([present, *(agent.memory for agent in chosen if agent.memory)]):
        if other != paths:
            _place_memory(sharing, other, chosen)
    for agent in chosen:
        _place_agent(sharing, agent, is_alone=len(chosen) == 1)
    _add_the_rest(sharing, [agent for agent in found if agent.host.name not in wanted])
    return sharing


def _place_memory(sharing: Sharing, other: Paths, chosen: list[Agent]) -> None:
    planned, theirs = _plan_joining(sharing.paths, other, chosen), _workspace_of(other, chosen)
    if theirs and sharing.workspace and theirs != sharing.workspace:
        sharing.apart[other] = f"It is tied to another Honcho workspace, {theirs}."
    elif planned.refusal:
        sharing.apart[other] = planned.refusal
    elif other.holds_memory():
        sharing.merged[other] = planned
        sharing.workspace = sharing.workspace or theirs


def _plan_joining(paths: Paths, other: Paths, chosen: list[Agent]) -> Merge:
    if other == paths:
        return Merge(other)
    for agent in chosen:
        if agent.is_bound and agent.memory == other:
            return Merge(other, f"{agent.host.title} can use a memory only in its own home.")
    names = {agent.host.name for agent in chosen}
    for host, _ in installed_on(other):
        if host.name not in names:
            return Merge(other, f"{host.title} uses it, and is not to share this one.")
    return plan_merge(paths, other) if other.holds_memory() else Merge(other)


def plan_merge(paths: Paths, other: Paths) -> Merge:
    try:
        with planning_on(paths) as admin:
            return admin.plan_merge(other)
    except MemoryHonchoError as error:
        return Merge(other, str(error))


def merge(paths: Paths, other: Paths) -> None:
    answers = answers_file(other).find()
    with Memory(paths.home, paths.core) as memory:
        memory.admin.merge(other)
    if answers and not answers_file(paths).find():
        answers_file(paths).write(answers)


def _place_agent(sharing: Sharing, agent: Agent, *, is_alone: bool) -> None:
    if agent.memory in sharing.apart:
        sharing.upgraded.append(agent)
        return
    brought = "" if agent.memory else _workspace_brought_by(agent)
    if brought and brought != sharing.workspace and (sharing.workspace or not is_alone or sharing.paths.holds_memory()):
        sharing.left_out.append(
            f"{agent.host.title} is left out: it uses the Honcho workspace {brought}, which would be sent everybody's "
            f"chats. `install --host {agent.host.name} --home {agent.folder}` gives it a memory of its own."
        )
        return
    sharing.agents.append(agent)
    sharing.workspace = sharing.workspace or brought


def _workspace_brought_by(agent: Agent) -> str:
    """That of its variables or of its earlier provider, to which installing would tie the memory."""
    own = Paths(agent.folder)
    installer = agent.installer(own)
    installer.install_steps({}, semantic=False)  # Planning is how it finds out.
    inherited = workspace_in(Settings.model_validate(installer.inherited))
    return inherited or FoundMemory(own, ((agent.host, agent.folder),), is_further_core=False).workspace


def _add_the_rest(sharing: Sharing, unwanted: list[Agent]) -> None:
    """Only one release can work on a memory, so a host's other profiles that use this one come along."""
    sharing.upgraded += [agent for agent in unwanted if agent.has_another_memory_than(sharing.paths)]
    sharing.leaving = [agent for agent in unwanted if agent.host.uses(agent.folder, sharing.paths)]
    known = {(agent.host, agent.folder) for agent in (*sharing.agents, *sharing.leaving)}
    sharers = {agent.host for agent in sharing.agents}
    for paths in (sharing.paths, *sharing.merged):
        for host, folder in installed_on(paths):
            if host in sharers and (host, folder) not in known:
                sharing.agents.append(Agent(host, folder, paths))
    for memory in memories_found():
        if memory.paths not in (sharing.paths, *sharing.merged):
            reason = "It is a further core." if memory.is_further_core else "No agent that shares this one uses it."
            sharing.apart.setdefault(memory.paths, reason)


def _workspace_of(paths: Paths, chosen: list[Agent]) -> str:
    """The variables of a host count too if it is only about to be installed there."""
    coming = [(agent.host, agent.folder) for agent in chosen if agent.memory == paths]
    return FoundMemory(paths, (*installed_on(paths), *coming), is_further_core=False).workspace


def workspace_in(settings: Settings) -> str:
    server = Server.of(settings)
    return f"{server.workspace} at {server.address}" if server else ""
