"""Which host's model may read a chat that was stored with no note of its host (invented chats)."""

import pytest

from memory_honcho.learning.agents import AgentModels
from support.demiurge_runtime import Runtime
from support.helpers import OPERATOR, direct, group
from support.learning import reply

HOSTS = ("codex", "demiurge")
SAID = {"kayak": OPERATOR, "cello": direct("17"), "picnic": group("17")}


def read_by(memory, host):
    prompts = []

    def model(_system, prompt):
        prompts.append(prompt)
        return reply()

    memory.use_host_model(AgentModels(host, lambda _agent: model, HOSTS))
    memory.admin.learn()
    return [word for word in SAID if word in " ".join(prompts)]


@pytest.mark.parametrize("host", HOSTS)
def test_only_the_operators_goes_to_any_host(still, configure, host):
    for word, origin in SAID.items():
        still.remember(origin, f"I have a {word} on my mind.", "")
    still.close()
    configure(learn_with="host")
    assert read_by(still, host) == ["kayak"]


def test_demiurges_past_chats_are_demiurges(still, configure, paths, cli):
    metadata = {"channel": "telegram", "telegram_user_id": "17", "telegram_chat_type": "private"}
    Runtime(paths).turn("s1", metadata | {"conversation_key": "telegram:dm:17"}, "I play the cello.", "Good.")
    assert cli("import", "--history", "--host", "demiurge", "--yes").code == 0
    still.close()
    configure(learn_with="host")
    assert read_by(still, "codex") == []
    assert read_by(still, "demiurge") == ["cello"]
