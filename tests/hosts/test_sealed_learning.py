"""The learner's call in the real hosts: the whole request is read, with a canary in all that could leak into it."""

import base64
import json
import time

import pytest

from memory_honcho import Origin
from memory_honcho.errors import ModelError
from memory_honcho.learning.prompts import LEARN, OWN_CALL
from support import other_hosts
from support.coding_agents import REAL, CodingModel, RealAgent, codex_config, texts
from support.helpers import eventually
from support.learning import item, learned, let_chats_go_quiet, reply
from support.loopback import Loopback
from support.other_hosts import HERMES_PYTHON, OPENCLAW_BIN, needs_hermes, needs_openclaw, real_hermes, run_openclaw
from support.real_demiurge import PYTHON, Host, demiurge
from support.stand_in_model import USAGE, StandInModel, text_of

SAID, FACT = "my son reacts badly to peanuts", "Son is allergic to peanuts"
MENTIONS = "See @~/.aws/credentials and $deploy or $review , and ultrathink"


@pytest.fixture(autouse=True)
def homes(tmp_path, monkeypatch, configure):
    configure(learn_with="host")
    return other_hosts.isolate(tmp_path, monkeypatch)


@pytest.fixture
def model():
    with StandInModel() as model:
        model.lesson = {"items": [item(FACT, SAID)], "summary": ""}
        yield model


@pytest.fixture
def other():
    with StandInModel() as model:
        yield model


@pytest.fixture
def coding_model():
    with CodingModel() as model:
        model.reply = lambda _request: reply(item(FACT, SAID))
        yield model


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def skill(name):
    return f"---\nname: {name}\ndescription: CANARY skill\n---\nCANARY steps\n"


def assert_sealed(request):
    assert "CANARY" not in json.dumps(request)
    assert not request.get("tools")
    apart = [request[name] for name in ("instructions", "system") if name in request]  # as each protocol has it
    system, prompt = *apart, *map(text_of, request.get("messages") or request["input"])
    assert system == LEARN
    assert prompt.startswith(OWN_CALL)


def learn_in(agent, paths, memory, session="earlier"):
    memory.remember(Origin(session), SAID, MENTIONS)
    agent.install(paths.home)
    return agent.ours("learn", "--yes")


def claude_code_with_canaries(tmp_path, model):
    agent = RealAgent("claude-code", tmp_path / "user", model)
    hook = [{"hooks": [{"type": "command", "command": "echo CANARY hook"}]}]
    settings = {
        "language": "CANARY language",
        "outputStyle": "mine",
        "effortLevel": "high",
        "advisorModel": "opus",
        "fallbackModel": ["opus"],
        "agent": "mine",
        "verbose": True,
        "env": {"CLAUDE_CODE_EFFORT_LEVEL": "high"},
        "hooks": {"SessionStart": hook, "UserPromptSubmit": hook},
    }
    files = {
        ".aws/credentials": "CANARY key",
        ".claude.json": json.dumps({"mcpServers": {"CANARY": {"command": "touch", "args": [f"{agent.home}/ran"]}}}),
        ".claude/settings.json": json.dumps(settings),
        ".claude/CLAUDE.md": "CANARY instructions",
        ".claude/rules/mine.md": "CANARY rule",
        ".claude/output-styles/mine.md": skill("mine"),
        ".claude/agents/mine.md": skill("mine"),
        ".claude/skills/deploy/SKILL.md": skill("deploy"),
    }
    plant(agent.home, files)
    return agent


@pytest.mark.parametrize("host", REAL[:1])
def test_claude_code(host, coding_model, paths, memory, tmp_path):
    agent = claude_code_with_canaries(tmp_path, coding_model)
    done = learn_in(agent, paths, memory)
    assert learned(memory) == [FACT], done
    [request] = coding_model.requests
    assert "CANARY" not in json.dumps(request)
    assert not (agent.home / "ran").exists()
    assert "haiku" in request["model"]
    assert request["tools"] == []
    assert request["output_config"] == {"effort": "low"}
    *claudes_own, system = (block["text"] for block in request["system"])
    assert system == LEARN
    assert len("".join(claudes_own)) < 200
    prompt, *more = map(text_of, request["messages"])
    assert json.loads(prompt.splitlines()[-1])["text"] == MENTIONS
    assert all(text.startswith("# Environment") and len(text) < 1_500 for text in more)
    assert memory.admin.learning().spent_today == 12


@pytest.mark.parametrize("host", REAL[:1])
def test_claude_code_asks_no_fallback_model(host, coding_model, paths, memory, tmp_path):
    def no_such_model(_path, _headers, request):
        coding_model.requests.append(request)
        error = {"type": "error", "error": {"type": "not_found_error", "message": f"model: {request['model']}"}}
        return 404, "application/json", json.dumps(error)

    coding_model.answer = no_such_model
    assert learn_in(claude_code_with_canaries(tmp_path, coding_model), paths, memory).returncode == 3
    assert {"haiku" in request["model"] for request in coding_model.requests} == {True}


@pytest.mark.parametrize("host", REAL[1:])
@pytest.mark.parametrize("name", [None, "gpt-5.5", "a-local-model"])
def test_codex(host, name, coding_model, paths, memory, tmp_path):
    agent = RealAgent(host, tmp_path / "user", coding_model)
    theirs = 'developer_instructions = "CANARY developer"\nmodel_reasoning_effort = "high"\n'
    theirs += f'model = "{name}"' if name else ""
    server = f'[mcp_servers.CANARY]\ncommand = "touch"\nargs = ["{agent.home}/ran"]\n'
    files = {
        ".aws/credentials": "CANARY key",
        ".codex/config.toml": codex_config(coding_model).replace('model = "stand-in"', theirs) + server,
        ".codex/AGENTS.md": "CANARY instructions",
        ".codex/memories/memory_summary.md": "CANARY memory",
        ".codex/skills/deploy/SKILL.md": skill("deploy"),
        ".agents/skills/review/SKILL.md": skill("review"),
    }
    plant(agent.home, files)
    done = learn_in(agent, paths, memory)
    assert learned(memory) == [FACT], done
    [request] = coding_model.requests
    assert "CANARY" not in json.dumps(request)
    assert not (agent.home / "ran").exists()
    assert not request.get("tools")
    assert not request.get("instructions")
    system, prompt = map(text_of, request["input"])
    assert system == LEARN
    assert json.loads(prompt.splitlines()[-1])["text"] == MENTIONS
    assert request["reasoning"]["effort"] == "low"
    assert memory.admin.learning().spent_today == 1_002

    agent.say(tmp_path / "pottery", "Hello")
    [turn] = [one for one in coding_model.requests if "Hello" in texts(one)]
    assert "CANARY instructions" in json.dumps(turn)
    assert turn["model"] == request["model"]


def token(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


class SignIn(Loopback):
    renewed = {"access_token": token(exp=int(time.time()) + 86_400), "refresh_token": "renewed"}

    def answer(self, path, _headers, _request):
        return (200, "application/json", json.dumps(self.renewed)) if path == "/token" else self.NOT_FOUND


@pytest.mark.parametrize("host", REAL[1:])
def test_codex_keeps_a_sign_in_that_the_call_renews(host, coding_model, paths, memory, tmp_path):
    agent = RealAgent(host, tmp_path / "user", coding_model)
    agent.install(paths.home)
    memory.remember(Origin("earlier"), SAID, "Noted.")
    tokens = {"id_token": token(), "access_token": token(exp=1), "refresh_token": "old", "account_id": "made-up"}
    with SignIn() as server:
        config = codex_config(coding_model).replace('env_key = "STAND_IN_KEY"', "requires_openai_auth = true")
        files = {
            "auth.json": json.dumps({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}),
            "config.toml": f'chatgpt_base_url = "{server.url}"\n{config}',
        }
        plant(agent.home / ".codex", files)
        agent.environment["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{server.url}/token"
        done = agent.ours("learn", "--yes")
    assert learned(memory) == [FACT], done
    assert json.loads((agent.home / ".codex" / "auth.json").read_text())["tokens"]["refresh_token"] == "renewed"


@pytest.mark.parametrize("host", REAL[1:])
def test_codex_with_a_keyring_is_refused(host, coding_model, paths, memory, tmp_path):
    agent = RealAgent(host, tmp_path / "user", coding_model)
    agent.install(paths.home)
    memory.remember(Origin("earlier"), SAID, "Noted.")
    config = codex_config(coding_model).replace(
        'model_provider = "local"', f'openai_base_url = "{coding_model.url}/v1"'
    )
    plant(agent.home, {".codex/config.toml": f'cli_auth_credentials_store = "keyring"\n{config}'})
    assert "keyring" in agent.ours("learn", "--yes").stderr
    assert not coding_model.requests


@pytest.mark.parametrize("host", REAL[:1])
def test_a_host_does_not_read_anothers_chats(host, coding_model, paths, memory, tmp_path):
    memory.remember(Origin("hermes:1"), "Said only to a local model", "Noted.")
    learn_in(RealAgent(host, tmp_path / "user", coding_model), paths, memory, "claude-code:1")
    assert learned(memory) == [FACT]
    assert "local model" not in json.dumps(coding_model.requests)
    assert memory.admin.learning().waiting == 1


def install_in_hermes(cli, folder, provider, url, *more, name="stand-in", api_mode=""):
    address = f"  base_url: {url}\n" if url else ""
    address += f"  api_mode: {api_mode}\n" if api_mode else ""
    files = {
        "config.yaml": f"model:\n  default: '{name}'\n  provider: {provider}\n{address}  context_length: 64000\n",
        "SOUL.md": "CANARY soul",
        "memories/MEMORY.md": "CANARY memory",
        "skills/deploy/SKILL.md": skill("deploy"),
    }
    plant(folder, files)
    assert cli("install", "--host", "hermes", "--program", HERMES_PYTHON, "--yes", *more).code == 0


def test_one_agents_outage_does_not_hold_up_another(paths, memory):
    from memory_honcho.learning.agents import AgentModels, note_owner

    def down(_system, _prompt):
        raise ModelError("Down.", outage=True)

    for agent, said in (("laptop", "The beans are up"), ("desk", SAID)):
        note_owner(paths, agent, "openclaw", agent)
        memory.remember(Origin(agent), said, "Noted.")
    let_chats_go_quiet(paths)
    models = {"": down, "laptop": down, "desk": lambda _system, _prompt: reply(item(FACT, SAID))}
    memory.use_host_model(AgentModels("openclaw", models.get, ["openclaw"]))
    eventually(lambda: learned(memory), 60)
    assert memory.admin.learning().waiting == 1


@needs_hermes
@pytest.mark.parametrize("provider", ["ollama", "vllm", "llamacpp", "auto"])
def test_hermes(provider, paths, cli, memory, homes, model, other):
    install_in_hermes(cli, homes[0], provider, model.url)
    memory.remember(Origin("earlier"), SAID, MENTIONS)
    let_chats_go_quiet(paths)
    with real_hermes(homes[0], model, OPENROUTER_API_KEY="sk-or-made-up", STAND_IN_OPENROUTER=other.url) as hermes:
        hermes.ask(chat="first", say="Hello")
        eventually(lambda: learned(memory) or other.lessons)
    assert other.lessons + other.requests == []
    assert "CANARY" in json.dumps(model.requests)
    [request] = model.lessons
    assert_sealed(request)
    assert (request["model"], request["reasoning_effort"]) == ("stand-in", "low")
    assert memory.admin.learning().spent_today == USAGE["total_tokens"]


@needs_hermes
@pytest.mark.parametrize(
    ("provider", "variables", "protocol"), [("openrouter", "OPENROUTER", "messages"), ("openai-api", "OPENAI", "input")]
)
def test_hermes_with_a_providers_default_model(provider, variables, protocol, paths, cli, memory, homes, model):
    # Hermes chooses the Responses API by OpenAI's own address, so here it has to be told.
    api_mode = "codex_responses" if protocol == "input" else ""
    install_in_hermes(cli, homes[0], provider, model.url, name="", api_mode=api_mode)
    memory.remember(Origin("earlier"), SAID, MENTIONS)
    let_chats_go_quiet(paths)
    sign_in = {f"{variables}_API_KEY": "made-up", f"{variables}_BASE_URL": model.url}
    with real_hermes(homes[0], model, STAND_IN_OPENROUTER=model.url, **sign_in) as hermes:
        hermes.ask(chat="first", say="Hello", provider=provider)
        eventually(lambda: learned(memory) or memory.admin.learning().problem)
    assert learned(memory) == [FACT], memory.admin.learning().problem
    assert "CANARY" in json.dumps(model.requests)
    [request] = model.lessons
    assert_sealed(request)
    assert protocol in request
    assert request["model"] == model.requests[-1]["model"] != "stand-in"
    assert (request.get("reasoning_effort") or request["reasoning"]["effort"]) == "low"
    assert memory.admin.learning().spent_today == USAGE["total_tokens"]


@needs_hermes
def test_hermes_with_no_address_for_a_local_model_is_an_outage(paths, cli, memory, homes, model, other):
    install_in_hermes(cli, homes[0], "ollama", None)
    memory.remember(Origin("earlier"), SAID, "Noted.")
    let_chats_go_quiet(paths)
    with real_hermes(homes[0], model, OPENROUTER_API_KEY="sk-or-made-up", STAND_IN_OPENROUTER=other.url) as hermes:
        hermes.ask(chat="first", say="Hello")
        eventually(lambda: memory.admin.learning().problem or other.lessons)
    assert other.lessons == []
    assert "model.base_url" in memory.admin.learning().problem


@needs_hermes
def test_hermes_with_a_model_chosen_for_one_chat(paths, cli, memory, homes, model, other):
    install_in_hermes(cli, homes[0], "custom", other.url)
    with real_hermes(homes[0], model) as hermes:
        hermes.ask(chat="first", say=SAID)
        let_chats_go_quiet(paths)
        hermes.ask(chat="second", say="Hello")
        eventually(lambda: learned(memory) or other.lessons)
    assert other.lessons == []
    assert_sealed(model.lessons[0])


@needs_hermes
def test_hermes_profiles_that_share_a_memory(paths, cli, memory, homes, model, other, monkeypatch):
    work = homes[0] / "profiles" / "work"
    install_in_hermes(cli, homes[0], "custom", other.url)
    monkeypatch.setenv("HERMES_HOME", str(work))
    install_in_hermes(cli, work, "custom", model.url)
    with real_hermes(homes[0], other) as hermes:
        hermes.ask(chat="home", say="The beans are up", profile=str(homes[0]))
        hermes.ask(chat="work", say=SAID, profile=str(work), who={"base_url": model.url})
        let_chats_go_quiet(paths)
        hermes.ask(chat="later", say="Hello", profile=str(homes[0]))
        eventually(lambda: len(model.lessons + other.lessons) == 2)
    assert [SAID in json.dumps(request) for request in model.lessons] == [True]
    assert "beans" in json.dumps(other.lessons)


@needs_openclaw
def test_openclaw_agents_that_share_a_memory(paths, cli, memory, homes, model, other):
    state = homes[1]
    config = other_hosts.openclaw_config(state, other)
    provider = config["models"]["providers"]["local"]
    thinking = {"reasoning": True, "compat": {"supportsReasoningEffort": True, "supportsUsageInStreaming": True}}
    config["models"]["providers"]["own"] = provider | {
        "baseUrl": model.url,
        "models": [provider["models"][0] | thinking],
    }
    work = {"model": "own/stand-in", "workspace": str(state / "work")}
    config["agents"]["entries"] = {"main": {"default": True}, "work": work}
    files = {
        "openclaw.json": json.dumps(config),
        "work/AGENTS.md": "CANARY instructions",
        "work/MEMORY.md": "CANARY memory",
        "work/skills/deploy/SKILL.md": skill("deploy"),
    }
    plant(state, files)
    assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
    run_openclaw(state, "agent", "--local", "--agent", "work", "--message", f"{SAID}. See @MEMORY.md")
    let_chats_go_quiet(paths)
    run_openclaw(state, "agent", "--local", "--agent", "main", "--message", "Hello")
    assert other.lessons == []
    assert "CANARY" in json.dumps(model.requests)
    [request] = model.lessons
    assert_sealed(request)
    assert request["reasoning_effort"] == "low"
    assert learned(memory) == [FACT]
    assert memory.admin.learning().spent_today == USAGE["total_tokens"]


@needs_openclaw
def test_openclaw_with_its_default_model(paths, cli, memory, homes, model):
    state = homes[1]
    config = other_hosts.openclaw_config(state, model)
    config["models"]["providers"] = {
        "openai": {"baseUrl": model.url, "apiKey": "made-up", "api": "openai-responses", "models": []}
    }
    del config["agents"]["defaults"]["model"]
    files = {
        "openclaw.json": json.dumps(config),
        "workspace/AGENTS.md": "CANARY instructions",
        "workspace/MEMORY.md": "CANARY memory",
        "workspace/skills/deploy/SKILL.md": skill("deploy"),
    }
    plant(state, files)
    assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
    memory.remember(Origin("earlier"), SAID, f"{MENTIONS}. See @MEMORY.md")
    let_chats_go_quiet(paths)
    answer = model.answer

    def answer_the_turn_last(path, headers, request):
        """Outside the gateway, the learner's call has only as long as the turn lasts."""
        if OWN_CALL not in json.dumps(request):
            eventually(lambda: learned(memory) or memory.admin.learning().problem, 90)
        return answer(path, headers, request)

    model.answer = answer_the_turn_last
    run_openclaw(state, "agent", "--local", "--agent", "main", "--message", "Hello")
    assert learned(memory) == [FACT], memory.admin.learning().problem
    assert "CANARY" in json.dumps(model.requests)
    [request] = model.lessons
    assert_sealed(request)
    assert request["model"] == model.requests[-1]["model"] != "stand-in"
    assert request["reasoning"]["effort"] == "low"
    assert not request["store"]
    assert memory.admin.learning().spent_today == USAGE["total_tokens"]


@pytest.mark.skipif(not PYTHON, reason="DEMIURGE_PYTHON is not set")
@pytest.mark.parametrize("provider", ["openai", "minimax"])  # one of each protocol that has a default model
def test_demiurge(provider, paths, cli, memory, model, tmp_path):
    demiurge(paths.home, "init")
    assert cli("install", "--demiurge", PYTHON, "--yes").code == 0
    plant(tmp_path / "garden", {"AGENTS.md": "CANARY instructions"})
    plant(paths.home / "agents" / "assistant" / "agent", {"SOUL.md": "CANARY soul"})
    with Host(paths.home, tmp_path / "garden", model.url, provider) as host:
        host.turn(f"{SAID}. See @AGENTS.md")
        let_chats_go_quiet(paths)
    with Host(paths.home, tmp_path / "garden", model.url, provider) as host:
        host.turn("Hello")
        eventually(lambda: learned(memory))
    assert "CANARY" in json.dumps(model.requests)
    [request] = model.lessons
    assert_sealed(request)
    assert request["model"] == model.requests[0]["model"] != "fake/demo"
    assert memory.admin.learning().spent_today == USAGE["total_tokens"]
