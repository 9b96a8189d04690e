import json
import time
from dataclasses import dataclass
from pathlib import Path

from memory_honcho import Origin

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
    return [record.text for record in memory.stores.archive.inventory.records() if record.kind == kind]


def files_holding(folder, text):
    needle = text.lower().encode()
    return [path.name for path in folder.rglob("*") if path.is_file() and needle in path.read_bytes().lower()]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)
