"""Which version of a decision a task is given, in sde-bench's tasks whose decision was amended in a later chat.

All their chats are in one project. A version is the last reply of its chat, and is given if a part of that reply is.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from common import put, throwaway, warm_up
from memory_honcho import Origin
from memory_honcho.model.people import identify

MONTH = 30 * 86400


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of vectorize-io/sde-bench")
    parser.add_argument("--embedding-model")
    arguments = parser.parse_args()
    tasks = [json.loads(path.read_bytes()) for path in sorted(arguments.checkout.glob("*-amended/tasks/*/task.json"))]
    settings = {"embedding_model": arguments.embedding_model} if arguments.embedding_model else {}
    with throwaway(recall_wait_ms=5_000, **settings) as memory:
        folder, versions = memory.paths.home / "project", {}
        for task in tasks:
            for age, version, chat in zip((3, 1), ("old", "new"), task["conversations"], strict=True):
                name, at = f"{task['task_id']}-{version}", time.time() - age * MONTH
                person = identify(Origin(name, directory=folder), memory.settings)
                records = [
                    person.record(f"m_{name}{number}", "message", said["role"], said["text"], at=at + number)
                    for number, said in enumerate(chat)
                ]
                put(memory, records)
                versions[task["task_id"], version] = [one.id for one in records if one.role == "assistant"][-1]
        warm_up(memory)
        counts = Counter[str]()
        for task in tasks:
            given = {match.record.id for match in memory.recall(Origin(directory=folder), task["bug_report"]).matches}
            counts.update(version for version in ("old", "new") if versions[task["task_id"], version] in given)
    print(f"Of {len(tasks)} tasks, {counts['old']} were given the old decision and {counts['new']} the new.")


if __name__ == "__main__":
    main()
