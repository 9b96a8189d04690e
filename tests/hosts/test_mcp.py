import asyncio
import json

import pytest

from memory_honcho.tool_schemas import TOOLS
from support.helpers import archived, direct
from support.other_hosts import mcp_call, mcp_client


def test_a_real_client_stores_finds_and_corrects(memory):
    memory.remember(direct("111"), "My bicycle lock opens with a whistle.", "Noted.")

    async def converse():
        async with mcp_client() as (client, greeting):
            assert "honcho_remember" in greeting.instructions
            tools = {one.name: one.model_dump(by_alias=True) for one in (await client.list_tools()).tools}
            assert {name: tools[name]["inputSchema"] for name in TOOLS} == {
                name: tool.input_schema() for name, tool in TOOLS.items()
            }
            hints = {name: tool["annotations"] for name, tool in tools.items()}
            assert {name: (hint["readOnlyHint"], hint["destructiveHint"]) for name, hint in hints.items()} == {
                "honcho_profile": (False, True),
                "honcho_search": (True, False),
                "honcho_context": (True, False),
                "honcho_reasoning": (True, False),
                "honcho_conclude": (False, True),
                "honcho_remember": (False, False),
            }

            await mcp_call(client, "honcho_remember", user="My bicycle is teal. password=hunter22", assistant="Nice.")
            found = json.dumps(await mcp_call(client, "honcho_search", query="bicycle"))
            assert "My bicycle is teal. [credential]" in found
            assert "whistle" not in found

            await mcp_call(client, "honcho_conclude", conclusion="Rides to work.")
            (item,) = (await mcp_call(client, "honcho_search", query="rides", kind="conclusion"))["items"]
            assert "error" not in await mcp_call(client, "honcho_conclude", delete_id=item["id"])

            assert "query" in (await mcp_call(client, "honcho_search"))["error"]
            assert "user" in (await mcp_call(client, "honcho_remember", assistant="Alone."))["error"]
            assert "no peer" in (await mcp_call(client, "honcho_remember", user="Mine.", peer="ai"))["error"]
            assert "no such tool" in (await mcp_call(client, "honcho_nothing"))["error"]

    asyncio.run(converse())
    assert archived(memory)[2:] == ["My bicycle is teal. [credential]", "Nice."]
    assert archived(memory, "conclusion") == []


@pytest.mark.parametrize(
    ("setting", "gone", "left"),
    [("capture", "honcho_remember", list(TOOLS)), ("enable_tools", "honcho_search", ["honcho_remember"])],
)
def test_what_is_switched_off_is_neither_offered_nor_run(setting, gone, left, memory, configure):
    from memory_honcho.hosts.shared.mcp import McpAdapter

    configure(**{setting: False})
    adapter = McpAdapter(memory)
    assert [tool["name"] for tool in adapter.tools()] == left
    assert gone not in adapter.instructions()
    result = adapter.call(gone, {})
    assert result["isError"]
    assert setting in result["content"][0]["text"]


def test_a_problem_reaches_the_client_once(memory, configure):
    from memory_honcho.hosts.shared.mcp import McpAdapter

    configure(context_tokens="many")
    adapter = McpAdapter(memory)
    first, second = (json.loads(adapter.call("honcho_context", {})["content"][0]["text"]) for _ in range(2))
    assert "context_tokens" in first["notices"][0]
    assert "notices" not in second
