import json
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from memory_honcho import Origin
from memory_honcho.base.threads import Pool

ROOT = Path(__file__).parents[2]
OPERATOR = Origin()


def direct(sender, channel="telegram", session=None):
    return Origin(session or f"dm-{channel}-{sender}", channel, sender, f"{channel}:dm:{sender}", "private")


def group(sender, room="-100", channel="telegram"):
    return Origin(f"group-{channel}-{room}", channel, sender, f"{channel}:group:{room}", "shared")


def eventually(condition, seconds=20):
    """Waits for a background effect. The limit is only there to end a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def archived(memory, kind="message"):
    return [record.text for record in memory._wiring.archive.inventory.records() if record.kind == kind]


def files_holding(folder, text):
    names = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # A draft comes and goes.
            names += [path.name] if path.is_file() and text.lower().encode() in path.read_bytes().lower() else []
    return names


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def let_doubts_settle(paths):
    """Skips the wait in which a write whose outcome is unknown might still commit."""
    if paths.ledger.exists():
        ledger = json.loads(paths.ledger.read_text())
        paths.ledger.write_text(json.dumps(ledger | {"doubts": dict.fromkeys(ledger["doubts"], 0)}))


def tell(memory, *texts, origin=OPERATOR, days_ago=0):
    """Stores each text as a user's message, in a conversation of its own so that none lifts another."""
    for text in texts:
        place = replace(origin, conversation=f"chat-{uuid.uuid4().hex}") if origin.channel == "local" else origin
        memory.remember(place, text, "", asked_at=time.time() - days_ago * 86400)


def write_builtin_outbox(paths):
    """What Demiurge's built-in package leaves: turn 0 is delivered, and turn 1 is not."""
    folder = paths.core_folder / "memory" / "honcho"
    folder.mkdir(parents=True)
    session = {
        "workspace_id": "orchard",
        "session_id": "old-session",
        "user_peer_id": "old-peer",
        "assistant_peer_id": "old-ai",
    }
    turns = [
        {
            "turn_id": f"t{n}",
            "session": session,
            "user_text": f"question {n}",
            "assistant_text": f"answer {n}",
            "created_at": 1_700_000_000,
        }
        for n in range(2)
    ]
    (folder / "synced_turns.json").write_text(json.dumps({"t0": 1_700_000_001}))
    (folder / "outbox.jsonl").write_text("".join(json.dumps(turn) + "\n" for turn in turns))
    return folder / "outbox.jsonl"


def put(memory, records, terms=None):
    """Stores records as they are."""
    memory._wiring.writer.add_records(records, terms)


def stop_jobs(memory, *kinds):
    """Keeps these kinds of job, or all, from running in the background."""
    scheduler = memory._wiring.scheduler
    scheduler.runs = lambda job: bool(kinds) and not isinstance(job, kinds)
    scheduler.entries = {kind: entry for kind, entry in scheduler.entries.items() if scheduler.runs(entry.job)}


spawn = Pool("test", 64).submit
