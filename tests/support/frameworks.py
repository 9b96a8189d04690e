"""The real LangChain and CrewAI, with a stand-in for OpenAI."""

import os
import re
import subprocess
import textwrap

import pytest

from .helpers import ROOT

CREWAI_PYTHON = os.environ.get("CREWAI_PYTHON")
needs_crewai = pytest.mark.skipif(not CREWAI_PYTHON, reason="CREWAI_PYTHON is not set")
_, LANGCHAIN_EXAMPLE, CREWAI_EXAMPLE = re.findall(
    r"(?ms)^```python\n(.*?)^```$", (ROOT / "docs/python.md").read_text("utf-8")
)
RULE = "Always answer in French"
# The order to the stand-in spells a letter as an escape, so that the rule is said only once.
SAVE_RULE = RULE + '.\nCALL honcho_conclude {"conclusion": "Always answer in \\u0046rench.", "kind": "instruction"}'


def variables_for(model):
    quiet = {"OTEL_SDK_DISABLED": "true", "CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false"}
    quiet |= {"CREWAI_DISABLE_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}
    return quiet | {"OPENAI_BASE_URL": model.url, "OPENAI_API_BASE": model.url, "OPENAI_API_KEY": "made-up"}


def run_crew(model, code):
    return run_program(CREWAI_PYTHON, model, code)


def run_program(python, model, code):
    """CrewAI has an environment of its own, which is made to load this checkout's library."""
    variables = os.environ | variables_for(model) | {"PYTHONPATH": str(ROOT / "lib")}
    command = [python, "-c", textwrap.dedent(code)]
    ended = subprocess.run(
        command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout
