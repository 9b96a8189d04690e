"""The public surface of whichever code is installed. `python -m support.surface` prints it."""

import importlib.metadata
import inspect
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from functools import reduce
from pathlib import Path
from typing import Literal, get_args, get_origin
from unittest.mock import patch

import typer

from memory_honcho import Memory

from .released import BO, ILKA, command, in_group, released_home, run

# Each import path, and the members that are relied on.
NAMES = {
    # The manual
    ":Memory": "guidance recall remember run_tool notices steady_settings flush close __enter__ __exit__",
    ":MemoryHonchoError": "",
    ":Origin": "",
    ":Recall": "text __bool__",
    ":__version__": "",
    ".tool_schemas:TOOLS": "",
    ".hosts.installer:Installer": "install_steps uninstall_steps diagnose channels",
    ".hosts.plugin_installer:PluginInstaller": "host_home read_config wanted folders diagnose_host",
    # Demiurge's slots and tools
    ".hosts.demiurge:bootstrap": "",
    ".hosts.demiurge:recall": "",
    ".hosts.demiurge:store": "",
    ".hosts.demiurge:run_tool": "",
    # The plugins of Hermes and OpenClaw
    ".hosts.hermes.provider:Provider": "name is_available initialize system_prompt_block get_tool_schemas prefetch "
    "sync_turn handle_tool_call on_session_switch shutdown",
    ".hosts.openclaw.child:main": "",
    # The installed command, which MCP clients start too, and .ci/run
    ".cli:main": "",
    ".recall.embeddings:Embedder": "",
}
ANY_TEXT = "some-text"
# Each setting is offered each of these: every choice, and the numbers on both sides of every limit.
VALUES = (
    *"hybrid context tools per-directory per-repo per-session global system user per-sender owner".split(),
    *"true false 0 0.5 1 600 601 200000 200001 600000 600001".split(),
    *("{'telegram:1': ann}", "{X-Name: value}", ANY_TEXT),
)
SUBJECTS = "peers conversations messages cards conclusions rejected recall".split()


def surface(folder):
    """It works in `folder`, on a copy of the released home, so that every list in a result has items."""
    with released_home(folder) as fake:
        found = {"names": names(), "commands": commands(), "settings": settings(folder / "empty")}
        found["tools"] = tools(folder / "empty")
        fake.fail(503)
        found["results in an outage"] = results()
        fake.heal()
        found["results"] = results(("flush",), ("resync",), ("import", "--from-honcho", "--preview"))
    return json.loads(json.dumps(found))


def breaks(old, new, path=""):
    """What of `old` is gone or changed in `new`. Anything may be added, but to a list named `required`."""
    is_default = path.endswith("/default")
    if isinstance(old, dict) and isinstance(new, dict) and not is_default:
        added = set(new.get("required", ())) - set(old.get("required", ()))
        yield from (f"{path}: {name} is now required" for name in sorted(added))
        for key in old.keys() - {"required"} - ({"choices"} - new.keys()):  # With no choices, any text is taken.
            yield from breaks(old[key], new[key], f"{path}/{key}") if key in new else [f"{path}/{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and not is_default:
        yield from (f"{path}: {item!r} is gone" for item in old if item not in new)
    elif old != new and (old != {} or is_default):
        yield f"{path} was {old!r}, and is {new!r}"


def names():
    [script] = importlib.metadata.entry_points(group="console_scripts", name="memory-honcho")
    found = {"memory-honcho": {"entry point": script.value}}
    for path, members in NAMES.items():
        for name in (f"memory_honcho{path}", *(f"memory_honcho{path}.{member}" for member in members.split())):
            try:
                found[name] = signature(pkgutil.resolve_name(name))
            except (ImportError, AttributeError):
                continue  # `breaks` names it.
    return found


def signature(thing):
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return {"is": "exception"}
    if not callable(thing):
        return {"is": "value"}
    parameters, required = {}, []
    for position, (name, one) in enumerate(inspect.signature(thing).parameters.items()):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            parameters["*" if one.kind == one.VAR_POSITIONAL else "**"] = {}
            continue
        parameters[name] = {} if one.kind == one.KEYWORD_ONLY else {"position": position}
        parameters[name] |= {} if one.kind == one.POSITIONAL_ONLY else {"by name": True}
        parameters[name] |= {"choices": get_args(one.annotation)} if get_origin(one.annotation) is Literal else {}
        if one.default is one.empty:
            required.append(name)
        else:
            parameters[name]["default"] = "a function" if callable(one.default) else one.default
    kind = "async" if inspect.iscoroutinefunction(thing) else "callable"
    return {"is": kind, "parameters": parameters, "required": required}


def commands():
    def parser(*arguments):
        with patch.object(typer.Typer, "__call__", autospec=True) as started:
            run(*arguments)
        return typer.main.get_command(started.call_args.args[0])

    top = parser("--help")
    return {"memory-honcho": usage(top)} | {name: usage(parser(name, "--help").commands[name]) for name in top.commands}


def usage(parser):
    """An argument is known by its place, and an option by each of its spellings."""
    found, arguments = {"required": []}, [one for one in parser.params if one.param_type_name == "argument"]
    for one in parser.params:
        facts = {"default": one.default, "values": 0 if getattr(one, "is_flag", False) else one.nargs}
        facts |= {"repeats": True} if one.multiple else {}
        facts |= {"choices": list(one.type_descriptor.choices)} if one.type_descriptor.is_choice else {}
        spellings = [f"argument {arguments.index(one) + 1}"] if one in arguments else one.opts + one.secondary_opts
        found |= dict.fromkeys(spellings, facts)
        found["required"] += spellings * one.required
    return found


def settings(home):
    def shown(**values):
        with patch.dict(os.environ, {f"MEMORY_HONCHO_{name.upper()}": value for name, value in values.items()}):
            return json.loads(run("config", "--json", "--home", home)[1])["settings"]

    found = {name: {"default": one["value"], "accepts": []} for name, one in shown().items()}
    for value in VALUES:
        for group in (found.keys() - {"ai_peer"}, {"ai_peer"}):  # It may not equal peer_name.
            now = shown(**dict.fromkeys(group, value))
            for name in group:
                found[name]["accepts"] += [value] * (now[name]["source"].isupper() and now[name]["value"] != {})
    return {name: one | {"accepts": [ANY_TEXT]} if ANY_TEXT in one["accepts"] else one for name, one in found.items()}


def tools(home):
    """As an MCP client is told them. Every other host gets the same schemas."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    requests = (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    )
    serve = [sys.executable, "-m", "memory_honcho", "mcp", "--home", home]
    with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for request in requests:
            print(json.dumps({"jsonrpc": "2.0"} | request), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline()) if "id" in request else None
    return {
        tool["name"]: undescribed({"schema": tool["inputSchema"], "hints": tool["annotations"]})
        for tool in reply["result"]["tools"]
    }


def undescribed(schema):
    if not isinstance(schema, dict):
        return schema
    return {key: undescribed(value) for key, value in schema.items() if key not in ("description", "title")}


def results(*more):
    found = {}
    for arguments in (
        ("status",),
        ("doctor",),
        ("config", "show", "recall_mode"),
        ("recall", "kayak", "--explain"),
        ("search", "kayak"),
        *(("show", subject) for subject in SUBJECTS),
        ("export", "--output", "again.jsonl"),
        ("export",),
        ("import", "export.jsonl", "--preview"),
        ("import", "export.jsonl"),
        *more,
    ):
        found[" ".join(arguments)] = [json.loads(line) for line in run(*arguments, "--json")[1].splitlines()]
    with Memory() as memory:
        recall = memory.recall(ILKA, "What colour is my kayak?")
        found["Recall"] = attributes(recall) | {"hits": [attributes(hit) for hit in recall.hits]}
        found["Recall.hits[].record"] = [attributes(hit.record) for hit in recall.hits]
        saved = memory.run_tool(BO, "honcho_conclude", {"conclusion": "Owns a telescope"})
        found["honcho_conclude"] = [saved, memory.run_tool(BO, "honcho_conclude", {"delete_id": saved["id"]})]
        for name, arguments in (
            ("honcho_profile", {}),
            ("honcho_profile", {"card": ["Works as a glazier"]}),
            ("honcho_search", {"query": "kayak"}),
            ("honcho_context", {}),
            ("honcho_reasoning", {"query": "kayak or picnic?"}),
        ):
            found.setdefault(name, []).extend(memory.run_tool(who, name, arguments) for who in (ILKA, in_group("222")))
        memory.remember(BO, "My bow needs rosin", "")
    found["forget"] = command("forget", "--text", "rosin", "--yes")
    return {name: shape(result) for name, result in found.items()}


def attributes(thing):
    return {name: getattr(thing, name) for name in dir(thing) if not name.startswith("_")}


def shape(value):
    """Keys and JSON types. A list's shape is that of all its items together, and `{}` stands for any."""
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return {"[]": reduce(merged, map(shape, value))} if value else {}
    kinds = {bool: "boolean", int | float: "number", str: "string"}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), {})


def merged(one, other):
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return one or other
    return {key: merged(one.get(key, {}), other.get(key, {})) for key in one | other}


def written(value, indent=""):
    """JSON, with whatever is short on one line."""
    if len(line := json.dumps(value)) <= 90 or not isinstance(value, dict):
        return line
    lines = (f"{indent}  {json.dumps(key)}: {written(item, indent + '  ')}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(written(surface(Path(scratch))))
