"""Reads a model's reply, however it is wrapped or broken."""

import json
from contextlib import suppress
from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints, ValidationError
from pydantic_core import from_json

from ..base.text import encodable
from ..model.records import FactKind
from ..settings.definitions import AnyCase, OneOrMore

MAX_REPLY_CHARS = 30_000
MAX_TEXT_CHARS = 400


class Proposal(BaseModel):
    kind: Annotated[FactKind, AnyCase]
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_CHARS)]
    quote: str = ""
    project: bool = False
    until: date | None = None
    replaces: Annotated[list[str], OneOrMore] = []
    outdated: bool = False


class Reply(BaseModel):
    proposals: list[Proposal | None]  # None for one that is malformed
    summary: str


def without_thinking(text: str) -> str:
    """Thinking that is never closed was cut off, and holds only drafts."""
    answer = encodable(text).rpartition("</think>")[2]
    return answer.partition("<think>")[0].strip()[:MAX_REPLY_CHARS]


def read_reply(text: str) -> Reply | None:
    """None if nothing can be made of it."""
    text = without_thinking(text)
    if "{" not in text:
        return None
    fields, whole = _parse(text[text.find("{") :])
    if not isinstance(fields, dict) or not isinstance(fields.get("items"), list):
        return None
    facts = fields["items"]
    summary = fields.get("summary")
    if not whole and next(reversed(fields)) == "items":
        # It was cut short, so the last fact may have lost its `until` or what it replaces.
        if len(facts) < 2:
            return None
        facts[-1] = None
    return Reply(proposals=list(map(_proposal, facts)), summary=encodable(summary) if isinstance(summary, str) else "")


def _parse(text: str) -> tuple[Any, bool]:
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text)[0], True
    with suppress(ValueError):
        return from_json(text, allow_partial="trailing-strings"), False
    with suppress(ImportError, ValueError, RecursionError):  # A host may lack it, and then asks the model again.
        import json_repair

        return json_repair.loads(text.rstrip("`\n ")), False
    return None, False


def _proposal(fields: object) -> Proposal | None:
    if isinstance(fields, dict):
        with suppress(ValidationError):
            return Proposal.model_validate({name: one for name, one in fields.items() if one not in (None, "", "null")})
    return None
