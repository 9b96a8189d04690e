"""`setup`: one plan, at most four questions, and then every agent on this machine has the same memory.

Each part can be done twice, and the answers are saved first, so a run that was killed is finished by the next.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import ModuleType
from typing import Annotated, Any

import typer

from ..api.admin import Admin, planning_on
from ..base.text import counted
from ..errors import InputError, MemoryHonchoError, storage_errors
from ..hosts.shared.environment import Step
from ..hosts.shared.hooks import HookHost
from ..hosts.shared.host import DEFAULT_HOST, as_the_host_sees_it, host_named
from ..hosts.shared.memories import default_memory, record_default
from ..hosts.shared.trial import try_host
from ..hosts.shared.variables import unlent
from ..importers.history import NoHistoryError
from ..importers.pipeline import Source
from ..model.records import noun_for
from ..recall.meaning import DEFAULT_MODEL
from ..settings import editing
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.sources import Configuration, checked, load
from . import Finished
from .deliver import drain, warn_of_rejects
from .install_command import Options, Preview, parse_options, require_two_peers
from .options import HostName, Place, Yes
from .output import ask, confirm, on_terminal, progress, say, warn
from .recall_command import warm_up
from .setup_plan import (
    Agent,
    Answers,
    Sharing,
    answers_file,
    find_agents,
    merge,
    plan_sharing,
    workspace_in,
)

TOKENS_A_MESSAGE = 250  # for the learner, with its instructions and its reply
AGAIN = "Run `memory-honcho setup` again to finish."


def _switch(name: str, about: str) -> Any:
    return typer.Option(f"--{name}/--no-{name}", help=about, show_default=False)


def setup(
    place: Place,
    without: Annotated[
        list[HostName] | None, typer.Option("--without", help="Leave an agent out. May be repeated.")
    ] = None,
    also: Annotated[list[HostName] | None, typer.Option("--with", help="Take in one that was left out.")] = None,
    learn: Annotated[bool | None, _switch("learn", "Have the agents' own models learn from chats.")] = None,
    meaning: Annotated[bool | None, _switch("meaning", "Download a model, and search by meaning.")] = None,
    past: Annotated[bool | None, _switch("past", "Import the agents' past chats and memory files.")] = None,
    honcho: Annotated[
        str | None, typer.Option(metavar="URL", help="Connect this server. Its key is asked for, or is HONCHO_API_KEY.")
    ] = None,
    option: Options = None,
    preview: Preview = False,
    yes: Yes = False,
) -> None:
    """Give every agent on this machine one memory. Run it again to repair or upgrade: it keeps your answers."""
    if place.names_host:
        raise InputError("`setup` is for every agent. Choose with --with and --without, or use `install --host`.")
    hosts = dict.fromkeys(map(str, also or ()), True) | dict.fromkeys(map(str, without or ()), False)
    given = Answers(hosts=hosts, learn=learn, meaning=meaning, past=past)
    with unlent():  # Those of the default memory's hosts must not be taken for another memory's.
        options = parse_options(option)
        if honcho:
            options |= _server_options(place.paths, honcho, options, asks=on_terminal() and not preview)
        plan = _Plan(place, given, options)
        plan.show()
        if preview:
            say("Nothing has changed.")
            return
        if honcho:
            with planning_on(place.paths) as admin:
                admin.try_server(plan.configuration.settings)
        if not yes:
            plan.ask()
        _Run(plan).carry_out()


def _server_options(paths: Paths, address: str, options: dict[str, Any], *, asks: bool) -> dict[str, Any]:
    """A key that is saved for one address never goes to another."""
    server = dict([checked("base_url", address)]) | {"mirror": options.get("mirror", True)}
    saved = Settings.model_validate({"base_url": editing.own_values(paths).get("base_url") or None})
    key = options.get("api_key") or os.environ.get("HONCHO_API_KEY", "")
    is_same = saved.base_url == Settings.model_validate(server).base_url
    if asks and not key:
        question = f"Its API key (hidden), or Enter {'to leave it as it is' if is_same else 'for none'}"
        key = ask(question, secret=True)
    if key:
        return server | dict([checked("api_key", key)])
    return server if is_same else server | {"api_key": None}


def _configuration_with(paths: Paths, changes: dict[str, Any]) -> Configuration:
    return load(paths, own=editing.edited(paths, changes) if changes else None)


class _Plan:
    """An answer is that of a flag, or else what is in force, or else the earlier one. Only what is left is asked."""

    def __init__(self, place: Place, given: Answers, options: dict[str, Any]) -> None:
        present, self.is_default = place.paths, not place.names_memory
        self._present, self._given, self.options = present, given, options
        self.earlier = answers_file(present).read()
        self._found, self._missing = find_agents(present)
        self.has_past = False
        self.hosts = {}
        # A memory that is named beside the default one is separate on purpose, so it takes in no agent unasked.
        is_another = place.names_memory and bool(place.host_flag)
        is_separate = is_another and present.holds_memory() and default_memory().holds_memory()
        for agent in self._found:
            name = agent.host.name
            usual = agent.host.uses(agent.folder, present) or self.earlier.hosts.get(name, not is_separate)
            if name in self.earlier.joined and agent.has_another_memory_than(present):
                usual = False
            self.hosts[name] = given.hosts.get(name, usual)
        self._share()

    def _share(self) -> None:
        present, given, earlier = self._present, self._given, self.earlier
        wanted = [name for name, shares in self.hosts.items() if shares]
        workspace = ""
        if "base_url" in self.options:
            workspace = workspace_in(_configuration_with(present, self.options).settings)
        self.sharing = plan_sharing(present, self._found, wanted, may_move=self.is_default, workspace=workspace)
        carried: dict[str, Any] = {}
        for planned in self.sharing.merged.values():
            carried = planned.settings | carried
        self.configuration = _configuration_with(self.sharing.paths, carried | self.options)
        if self.configuration.problems:
            raise InputError(" ".join(self.configuration.problems))
        require_two_peers(self.configuration.settings, self.options)

        settings = self.configuration.settings
        self.model = settings.embedding_model
        self.learn, self.meaning, self.past = given.learn, given.meaning, given.past
        if self.learn is None and ("learn_with" in self.configuration.sources or earlier.learn is not None):
            self.learn = settings.learns
        hosts = [agent.host for agent in self.sharing.agents]
        self.lacks_model = bool(hosts) and not settings.learns and all(host.cannot_learn for host in hosts)
        if self.lacks_model and self.learn:
            self.learn = None  # It is asked again when there is a model.
        if self.meaning is None and (self.model or earlier.meaning is not None):
            self.meaning = bool(self.model) or earlier.downloading
        if self.past is None:
            self.past = earlier.past if settings.capture else False

    @property
    def importing(self) -> list[Agent]:
        done = () if self._given.past else self.earlier.imported
        agents = [agent for agent in self.sharing.agents if agent.folder == agent.host.folder_for(self.sharing.paths)]
        return [agent for agent in agents if agent.host.name not in done]

    def show(self) -> None:
        for number, section in enumerate((self._on_sharing, self._on_learning, self._on_meaning, self._on_past), 1):
            heading, *lines = section()
            say("\n".join([f"{number}. {heading}", *(f"   {line}" for line in lines), ""]))

    def _on_sharing(self) -> Iterator[str]:
        sharing = self.sharing
        titles = ", ".join(dict.fromkeys(agent.host.title for agent in sharing.agents))
        yield f"One memory for {titles or 'Python and MCP clients, as no agent shares it'}, in {sharing.paths.data}"
        yield "Each agent's model will see what is recalled, whichever agent it was said to."
        if self.configuration.settings.unknown_senders == "owner":
            yield "With unknown_senders: owner, so will everybody who writes to one of them."
        if sharing.workspace:
            yield f"Honcho ({sharing.workspace}) is sent every chat and fact here, everybody's, past and new."
        if self.options.get("mirror"):
            yield "The mirror copies that whole workspace to this machine, other machines' chats too."
        for other, planned in sharing.merged.items():
            yield " ".join([f"Merge {other.data} into it, after a backup.", *planned.notes])
        for other, reason in sharing.apart.items():
            yield f"{other.data} stays apart. {reason}"
        yield from (*sharing.left_out, *sharing.failed, *self._missing)
        saved = [name for name, value in self.options.items() if value is not None]
        if saved:
            yield f"Save {', '.join(saved)} in {sharing.paths.settings}"
        for agent, plan_steps in self.changes(meaning=self.meaning is not False):
            yield f"{agent.host.title}:"
            try:
                yield from (f"- {step.description}" for step in plan_steps())
            except MemoryHonchoError as error:
                yield f"- {error}"

    def changes(self, *, meaning: bool) -> Iterator[tuple[Agent, Callable[[], list[Step]]]]:
        for agent in self.sharing.leaving:
            yield agent, agent.installer(self.sharing.paths).uninstall_steps
        for agent in self.sharing.agents:
            yield agent, partial(agent.steps, self.sharing.paths, meaning=meaning)
        for agent in self.sharing.upgraded:
            if agent.memory:
                its_model = load(agent.memory).settings.embedding_model
                yield agent, partial(agent.steps, agent.memory, meaning=bool(its_model))

    def _on_learning(self) -> Iterator[str]:
        hosts = [agent.host for agent in self.sharing.agents]
        if self.lacks_model:
            yield "No learning, as no agent here has a model that can be asked."
            yield from (f"{host.title}: {host.cannot_learn}." for host in hosts)
            yield "To learn, name a model: --option learn_with=NAME --option learn_base_url=URL"
            return
        if self.learn is False:
            yield "No learning. --learn turns it on."
            return
        settings = self.configuration.settings
        own = settings.learn_with in ("off", "host")
        yield f"Learn from chats, with {'the model of the agent that had each' if own else settings.learn_with}"
        yield "It reads new chats in the background, other people's too, and notes facts and rules with their quotes."
        cap = f"{settings.learn_daily_tokens:,}"
        yield f"That is about {2 * TOKENS_A_MESSAGE} tokens a turn, at its provider's price, and at most {cap} a day."
        for host in hosts:
            if own and isinstance(host, HookHost) and host.cannot_learn:
                yield f"Your chats in {host.title} wait for another agent's model: {host.cannot_learn}."

    def _on_meaning(self) -> Iterator[str]:
        if self.meaning is False:
            yield "Search by words alone. --meaning adds search by meaning."
            return
        model = self.model or DEFAULT_MODEL
        yield f"Search by meaning, with {model}"
        try:
            size = _embeddings().download_size(model)
        except InputError:
            yield "It cannot be reached now. If that stays so, recall is by words."
        else:
            fetch = f"Download {size / 1e6:,.0f} MB from Hugging Face." if size else "It is here already."
            yield f"{fetch} It runs on this machine."

    def _on_past(self) -> Iterator[str]:
        if self.past is False:
            yield "Leave the past where it is. --past brings it in."
            return
        lines, messages = [], 0
        for agent, found in self._count_the_past():
            if isinstance(found, MemoryHonchoError):
                lines.append(f"{agent.host.title}: {found}")
            elif found.total():
                messages += found["message"]
                counts = [counted(found[kind], noun_for(kind)) for kind in ("message", "conclusion") if found[kind]]
                lines.append(f"{agent.host.title}: {' and '.join(counts)}")
        self.has_past = bool(lines)
        yield "Bring in the past, each chat in its project" if lines else "There is no past to bring in."
        yield from lines
        if messages:
            cost = f"at least {messages * TOKENS_A_MESSAGE:,} tokens"
            yield f"Importing is free. Learning from it would take {cost}, and waits for `memory-honcho learn`."

    def _count_the_past(self) -> Iterator[tuple[Agent, Counter[str] | MemoryHonchoError]]:
        by_memory: dict[Paths, list[Agent]] = {}  # One that is to be merged holds its own agent's chats already.
        for agent in self.importing:
            memory = agent.memory if agent.memory and agent.memory in self.sharing.merged else self.sharing.paths
            by_memory.setdefault(memory, []).append(agent)
        for memory, agents in by_memory.items():
            yield from self._count_against(memory, agents)

    def _count_against(
        self, memory: Paths, agents: list[Agent]
    ) -> Iterator[tuple[Agent, Counter[str] | MemoryHonchoError]]:
        with planning_on(memory) as admin:
            for agent in agents:
                try:
                    with progress(f"Reading the past of {agent.host.title}") as advance, storage_errors():
                        report = admin.preview_import(_past_of(agent, self.sharing, admin), advance)
                except MemoryHonchoError as error:
                    yield agent, error
                else:
                    yield agent, report.added

    def ask(self) -> None:
        decided = self.earlier.hosts.keys() | self._given.hosts.keys()
        if self.sharing.merged or self.hosts.keys() - decided:
            self._ask_for_agents()
        if self.learn is None and not self.lacks_model:
            self.learn = confirm("Learn from chats?", default=True)
        if self.meaning is None:
            self.meaning = confirm("Search by meaning?", default=True)
        if self.past is None and self.has_past:
            self.past = confirm("Bring in the past?", default=True)

    def _ask_for_agents(self) -> None:
        usual = [name for name, shares in self.hosts.items() if shares]
        while True:
            names = ask("Which agents share this memory?", " ".join(usual) or "none").lower().replace(",", " ").split()
            if names in (["y"], ["yes"], ["all"]):
                names = usual
            if names in (["n"], ["no"]):
                raise InputError("Nothing has changed.")
            if names == ["none"] or set(names) <= self.hosts.keys():
                break
            say(f"Name any of {', '.join(self.hosts)}, or none.")
        chosen = {name: name in names for name in self.hosts}
        if chosen != self.hosts:
            self.hosts = chosen
            self._share()
            self.show()


def _embeddings() -> ModuleType:
    """It is slow to import, and some systems have no build of ONNX Runtime."""
    try:
        from ..recall import embeddings
    except ImportError as error:
        raise InputError(f"{error.name} cannot be loaded.") from None
    return embeddings


def _past_of(agent: Agent, sharing: Sharing, admin: Admin) -> list[Source]:
    sources = []
    with suppress(NoHistoryError):
        sources.append(admin.history(agent.host.history(sharing.paths)))
    folder = agent.host.notes_folder(sharing.paths) or agent.folder
    if folder.is_dir():
        sources += admin.sources(folder, memory_files_only=True)
    return sources


class _Run:
    """Carries out a plan. What fails for one agent is told, and the others go on."""

    def __init__(self, plan: _Plan) -> None:
        self._plan, self._sharing, self._paths = plan, plan.sharing, plan.sharing.paths
        self._place = Place(self._paths, host_named(DEFAULT_HOST), names_host=False)
        self._failures = list(plan.sharing.failed)
        self._to_do: list[str] = []
        # With nothing asked, the answer is yes. That on the past stays open until there is a past to ask about.
        self._answers = Answers(
            hosts=plan.earlier.hosts | plan.hosts,
            joined=plan.earlier.joined,
            learn=plan.learn if plan.lacks_model else plan.learn is not False,
            meaning=plan.meaning is not False,
            downloading=plan.meaning is not False and not plan.model,
            past=True if plan.past is None and plan.has_past else plan.past,
            imported=plan.earlier.imported,
        )

    def carry_out(self) -> None:
        self._merge()
        self._save_answers()
        meaning = bool(self._answers.meaning) and self._download()
        installed = []
        for agent, plan_steps in self._plan.changes(meaning=meaning):
            with self._going_on(agent.host.title):
                self._take(agent, plan_steps())
                installed.append(agent)
        with as_the_host_sees_it(self._place.host, self._paths.home, self._paths.core):
            if "base_url" in self._plan.options:
                with self._going_on("Honcho"):
                    self._exchange()
            if self._answers.past:
                self._import()
            for agent in self._sharing.agents:
                if agent in installed:
                    with self._going_on(agent.host.title):
                        self._try(agent)
            self._conclude()
        if self._failures:
            warn("\n".join(["", "This did not work:", *(f"- {failure}" for failure in self._failures), AGAIN]))
            raise Finished(1)

    @contextmanager
    def _going_on(self, name: str) -> Iterator[None]:
        try:
            with storage_errors():
                yield
        except MemoryHonchoError as error:
            self._failures.append(f"{name}: {error}")

    def _note(self, **changes: object) -> None:
        self._answers = self._answers.model_copy(update=changes)
        answers_file(self._paths).write(self._answers)

    def _merge(self) -> None:
        """A failure ends the run: no agent may be moved away from what it knows."""
        for other in self._sharing.merged:
            with progress(f"Merging {other.home}"):
                merge(self._paths, other)
            say(f"Merged {other.data}.")

    def _save_answers(self) -> None:
        settings, changes = load(self._paths).settings, dict(self._plan.options)
        if bool(self._answers.learn) != settings.learns:
            changes.setdefault("learn_with", "host" if self._answers.learn else "off")
        if settings.embedding_model and not self._answers.meaning:
            changes["embedding_model"] = None
        editing.save(self._paths, changes)
        self._note()
        if self._plan.is_default:
            record_default(self._paths, apart=self._sharing.apart)

    def _download(self) -> bool:
        model = load(self._paths).settings.embedding_model or DEFAULT_MODEL
        try:
            _embeddings().download(model, progress=on_terminal())
        except InputError as error:
            self._to_do.append(f"Recall is by words for now: {error} {AGAIN}")
            return False
        if not load(self._paths).settings.embedding_model:
            editing.save(self._paths, {"embedding_model": model})
        self._note(downloading=False)
        return True

    def _take(self, agent: Agent, steps: list[Step]) -> None:
        for step in steps:
            try:
                with progress(f"{agent.host.title}: {step.description}"):
                    step.run()
            except InputError as error:
                if not step.for_meaning:
                    raise
                self._to_do.append(f"{agent.host.title} recalls by words for now: {error} {AGAIN}")
        if agent in self._sharing.leaving:
            say(f"{agent.host.title}: taken out.")
        elif agent in self._sharing.upgraded:
            say(f"{agent.host.title}: up to date, with its own memory.")
            self._to_do.append(agent.installer(self._paths).last_words())
        else:
            self._note(joined=sorted({*self._answers.joined, agent.host.name}))

    def _exchange(self) -> None:
        with self._place.open() as memory, progress("Syncing with Honcho") as advance:
            memory.admin.queue_everything()
            done = memory.admin.sync(advance, advance)
        say(f"Honcho: sent {counted(done.delivered, 'write')}, and downloaded {counted(done.downloaded, 'record')}.")
        warn_of_rejects(done.rejected)

    def _import(self) -> None:
        with self._place.open() as memory:
            admin = memory.admin
            for agent in self._plan.importing:
                with self._going_on(f"The past of {agent.host.title}"):
                    with progress(f"Importing the past of {agent.host.title}") as advance:
                        added = admin.import_(_past_of(agent, self._sharing, admin), advance).added.total()
                    self._note(imported=sorted({*self._answers.imported, agent.host.name}))
                    if added:
                        say(f"{agent.host.title}: imported {counted(added, 'record')}.")
            if admin.configuration.route and admin.pending():
                with self._going_on("Honcho"):
                    drain(admin)

    def _try(self, agent: Agent) -> None:
        installer = agent.installer(self._paths)
        with progress(f"Trying {agent.host.title}"):
            try_host(installer)
            faults = [check for check in installer.diagnose() if check.state == "failed"]
        say(f"{agent.host.title}: a trial turn was stored, and recall reached it.")
        last_words = installer.last_words()
        self._to_do.append(last_words)
        for check in faults:
            if not (check.fix and check.fix in last_words):
                self._to_do.append(f"{agent.host.title}: {check.detail} {check.fix}")

    def _conclude(self) -> None:
        with self._place.open() as memory:
            admin = memory.admin
            warm_up(admin)
            counts, estimate = admin.status().archive, admin.estimate_learning()
        facts, messages = counted(counts["conclusions"], "fact"), counted(counts["messages"], "message")
        flag = self._place.host_flag
        say(f"\nMemory now holds {facts} and {messages}. `memory-honcho ui{flag}` opens its page.")
        if estimate.turns and self._answers.learn:
            cost = f"about {estimate.tokens:,} tokens"
            say(f"`memory-honcho learn{flag}` learns from {counted(estimate.turns, 'earlier turn')}, for {cost}.")
            say("With --since DATE, it reads only the newest.")
        if self._sharing.workspace and not (admin.configuration.settings.mirror or self._plan.earlier.hosts):
            say(f"`memory-honcho import --from-honcho{flag}` copies what Honcho holds already.")
        if self._to_do:
            say("\n".join(["", "Left for you:", *(f"- {step}" for step in dict.fromkeys(self._to_do))]))
