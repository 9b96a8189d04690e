"""Which version of a decision a task is given, in sde-bench's tasks whose decision was amended in a later chat.

All their chats are in one project. A chat's last reply states its version of the decision in full.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from common import put, throwaway, warm_up
from memory_honcho import Origin
from memory_honcho.model.people import identify

DAY = 86400


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of vectorize-io/sde-bench")
    parser.add_argument("--embedding-model")
    arguments = parser.parse_args()
    tasks = [json.loads(path.read_bytes()) for path in sorted(arguments.checkout.glob("*-amended/tasks/*/task.json"))]
    settings = {"embedding_model": arguments.embedding_model} if arguments.embedding_model else {}
    with throwaway(recall_wait_ms=5_000, **settings) as memory:
        folder, versions = memory.paths.home / "project", {}
        for day, task in enumerate(tasks):
            for age, version, chat in zip((90, 30), ("old", "new"), task["conversations"], strict=True):
                name, at = f"{task['task_id']}-{version}", time.time() - (age + day) * DAY
                person = identify(Origin(name, directory=folder), memory.settings)
                records = [
                    person.record(f"m_{name}{number}", "message", said["role"], said["text"], at=at + number)
                    for number, said in enumerate(chat)
                ]
                put(memory, records)
                versions[task["task_id"], version] = records
        warm_up(memory)
        for form in ("{bug_report}", "What did we settle about {function}?"):
            counts = Counter[str]()
            for task in tasks:
                recall = memory.recall(Origin(directory=folder), form.format(**task))
                given = {match.record.id for match in recall.matches}
                for version in ("old", "new"):
                    chat = versions[task["task_id"], version]
                    closing = [record for record in chat if record.role == "assistant"][-1]
                    counts[f"part of the {version} chat"] += any(record.id in given for record in chat)
                    counts[f"its last reply ({version})"] += closing.id in given
            print(f"{form}, {len(tasks)} tasks: " + ", ".join(f"{what} {count}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
