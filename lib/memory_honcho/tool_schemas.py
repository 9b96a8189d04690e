"""The five tools' names, arguments and descriptions. Every host's schema is made from these."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from .base.clock import local_time, typed_time
from .errors import InputError
from .model.records import MAX_FACT_CHARS, FactKind, Role
from .settings.definitions import AnyCase, OneOrMore

Question = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]

MAX_CARD_LINES = 60
CardLine = Annotated[str, StringConstraints(max_length=1_000)]
CardLines = Annotated[list[CardLine], Field(max_length=MAX_CARD_LINES), OneOrMore]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]
Names = Annotated[list[Name], Field(max_length=50), OneOrMore]


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: ClassVar[str]
    writes: ClassVar[bool] = False
    needs_approval: ClassVar[bool] = False

    peer: Annotated[Literal["user", "ai", "assistant"], AnyCase] = Field(
        default="user", description="Whom this is about: `user` (the speaker), or `ai` or `assistant` (you)."
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, arguments: Any) -> Any:
        """Models fill in arguments that they mean to leave out."""
        if not isinstance(arguments, dict):
            return arguments
        return {name: value for name, value in arguments.items() if value not in (None, "")}

    @classmethod
    def parse(cls, arguments: object) -> Self:
        try:
            return cls.model_validate({} if arguments is None else arguments)
        except ValidationError as error:
            faults = []
            for fault in error.errors(include_input=False):
                where = "".join(f"{part}: " for part in fault["loc"][:1])
                unknown = f"not an argument; use {', '.join(cls.model_fields)}"
                faults.append(where + (unknown if fault["type"] == "extra_forbidden" else fault["msg"]))
            raise InputError(f"{'; '.join(faults).replace('Value error, ', '')}.") from None

    @property
    def role(self) -> Role:
        return "user" if self.peer == "user" else "assistant"

    @classmethod
    def description(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """JSON Schema without titles or unions, which some providers refuse."""
        schema = cls.model_json_schema()
        properties = {}
        for name, field in schema["properties"].items():
            merged = field.get("anyOf", [{}])[0] | field
            properties[name] = {k: v for k, v in merged.items() if k not in ("anyOf", "title") and v is not None}
        properties["peer"] = properties.pop("peer")  # It comes last.
        required = {"required": schema["required"]} if "required" in schema else {}
        return {"type": "object", "properties": properties, **required, "additionalProperties": False}


class ProfileTool(Tool):
    """Read the card: a short list of standing facts about a peer. Change it with `add` and `remove`."""

    name = "honcho_profile"
    writes = True

    add: CardLines | None = Field(default=None, description="Lines to add, one fact each.")
    remove: CardLines | None = Field(default=None, description="Lines to take off.")
    card: list[CardLine] | None = Field(
        default=None, max_length=MAX_CARD_LINES, description="A whole new card, in place of every line."
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.card and (self.add or self.remove):
            raise ValueError("give either card, or add and remove")
        # A model that fills in every argument does not mean to empty the card.
        return self.model_copy(update={"card": None}) if self.add or self.remove else self

    @property
    def changes(self) -> bool:
        return bool(self.add or self.remove) or self.card is not None


class SearchTool(Tool):
    """Search earlier messages, saved conclusions and worklogs (commands, errors, edits). Returns ids and dates too."""

    name = "honcho_search"

    query: Question = Field(description="What to look for, in plain words.")
    scope: Annotated[Literal["all", "conversation"], AnyCase] | None = Field(
        default=None, description="All that this chat may read, or only this conversation."
    )
    kind: Annotated[Literal["message", "conclusion", "worklog"], AnyCase] | None = Field(
        default=None, description="Only this kind."
    )
    since: str | None = Field(default=None, description="The first date or time, such as 2026-03-01.")
    until: str | None = Field(default=None, description="The last date or time, such as 2026-03-31.")
    limit: int = Field(default=10, ge=1, le=50, description="The most items to return.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        since, until = self.period
        if since is not None and until is not None and since >= until:
            raise ValueError("since must come before until")
        return self

    @property
    def period(self) -> tuple[float | None, float | None]:
        return (
            typed_time(self.since, "since") if self.since else None,
            typed_time(self.until, "until", end=True) if self.until else None,
        )


class ContextTool(Tool):
    """Get this conversation's summary, and the conclusions and the card about a peer."""

    name = "honcho_context"


class ReasoningTool(Tool):
    """Have Honcho reason over all that it knows to answer a question about a peer. Slower than honcho_search."""

    name = "honcho_reasoning"

    query: Question = Field(description="The question.")
    reasoning_level: Annotated[Literal["minimal", "low", "medium", "high", "max"], AnyCase] = Field(
        default="low", description="Higher is slower and costs more."
    )


class ConcludeTool(Tool):
    """Save, correct or forget something lasting. Give exactly one of `conclusion`, `forget_ids` and `delete_id`."""

    name = "honcho_conclude"
    writes = needs_approval = True

    conclusion: str | None = Field(
        default=None, max_length=MAX_FACT_CHARS, description="The fact, as one self-contained sentence."
    )
    kind: Annotated[FactKind, AnyCase] | None = Field(
        default=None,
        description="`instruction`: how the user asked to be served from now on: their whole sentence, copied exactly. "
        "`profile` (the default): could matter to any task; keep to their words and language. "
        "`detail`: matters only when its subject comes up.",
    )
    project: bool | Name | None = Field(
        default=None, union_mode="left_to_right", description="True if it holds only in this project."
    )
    until: str | None = Field(default=None, description="The last day on which it holds, such as 2026-03-31.")
    essential: bool | None = Field(
        default=None, description="True if ignoring it could do harm: an allergy, a medicine, a hard limit."
    )
    replaces: Names | None = Field(default=None, description="The ids or exact texts of the facts that it ends.")
    forget_ids: Names | None = Field(
        default=None,
        description="When the user asks you to forget: the ids of facts and messages, or a fact's exact text. "
        "Each is erased for good, with the turn that it came from.",
    )
    delete_id: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9_-]{1,100}$")] | None = (
        Field(default=None, description="The id of a conclusion that was never true, from honcho_search.")
    )

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(map(bool, (self.conclusion, self.delete_id, self.forget_ids))) != 1:
            raise ValueError("give exactly one of conclusion, forget_ids and delete_id")
        return self

    @field_validator("until")
    @classmethod
    def _is_day(cls, written: str) -> str:
        return local_time(typed_time(written, "until")).date().isoformat()


TOOLS: dict[str, type[Tool]] = {
    tool.name: tool for tool in (ProfileTool, SearchTool, ContextTool, ReasoningTool, ConcludeTool)
}


def as_functions() -> list[dict[str, Any]]:
    """In the form that models' APIs take."""
    return [
        {"name": name, "description": tool.description(), "parameters": tool.input_schema()}
        for name, tool in TOOLS.items()
    ]


def parse_call(name: str, arguments: object) -> Tool:
    tool = TOOLS.get(name)
    if not tool:
        raise InputError(f"There is no such tool. The tools are {', '.join(TOOLS)}.")
    return tool.parse(arguments)
