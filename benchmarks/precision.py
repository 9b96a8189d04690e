"""A check on noise: of the facts that a block gives, the share that precisionMemBench's single-turn cases want.

Nothing was fitted to it. Each belief is a fact, with its name and aliases as cues and its scope as its project. Pinned
beliefs are the profile and open questions are left out, as the benchmark serves both apart from search.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from common import PlainFts, put, throwaway, warm_up
from memory_honcho import Origin
from memory_honcho.base.text import count_tokens
from memory_honcho.model.people import identify
from memory_honcho.model.records import Record, Traits
from memory_honcho.recall.block import FACTS
from memory_honcho.settings.definitions import Settings

USER = "test-user"
MOST_BELIEFS = 20  # the benchmark's own limit

Method = Callable[[list[Record], list[Any]], list[list[Record]]]  # gives the facts found for each case


def project_of(scopes: list[str]) -> str:
    return next((scope.removeprefix("domain:") for scope in scopes if scope.startswith("domain:")), "")


def fact_of(belief: dict[str, Any]) -> Record:
    traits = Traits(
        kind="profile" if belief["pinned"] else "detail",
        scope=project_of(belief["scope"]),
        ended_at=time.time() if belief["superseded_by"] else None,
        cues=(belief["canonical_name"].replace("_", " "), *belief["aliases"]),
    )
    record = identify(Origin(), Settings()).record(belief["_id"], "conclusion", "user", belief["content"])
    return replace(record, traits=traits)


def plain_fts(facts: list[Record], cases: list[Any]) -> list[list[Record]]:
    found = []
    for case in cases:
        scopes = ("", project_of(case["scope"]))
        held = [one for one in facts if one.traits.kind == "detail" and one.traits.scope in scopes]
        held = [one for one in held if not one.traits.ended_at]
        index = PlainFts(" ".join([one.text, *one.traits.cues]) for one in held)
        found.append([held[place] for place in index.search(case["query"])[:MOST_BELIEFS]])
    return found


def ours(**settings: object) -> Method:
    def found(facts: list[Record], cases: list[Any]) -> list[list[Record]]:
        with throwaway(recall_wait_ms=5_000, **settings) as memory:
            put(memory, facts)
            warm_up(memory)
            given = []
            for case in cases:
                project = project_of(case["scope"])
                origin = Origin(directory=memory.paths.home / project if project else None)
                parts = memory.recall(origin, case["query"]).parts
                given.append([match.record for part in parts if part.name == FACTS for match in part.matches])
            return given

    return found


def report(name: str, found: list[list[Record]], cases: list[Any]) -> None:
    scores: dict[str, list[float]] = {"precision": [], "recall": [], "exact": [], "tokens": []}
    for case, facts in zip(cases, found, strict=True):
        wanted = set(case["expect"]["relevantBeliefs"]["shouldOnlyInclude"])
        given = {fact.id for fact in facts}
        if given or wanted:
            scores["precision"].append(len(given & wanted) / max(len(given), 1))
        if wanted:
            scores["recall"].append(len(given & wanted) / len(wanted))
        scores["exact"].append(float(given == wanted))
        scores["tokens"].append(sum(count_tokens(fact.text) for fact in facts))
    print(f"{name}: " + ", ".join(f"{group} {mean(marks):.3f} of {len(marks)}" for group, marks in scores.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of tenurehq/precisionMemBench")
    parser.add_argument("--embedding-model")
    arguments = parser.parse_args()
    beliefs = json.loads((arguments.checkout / "fixtures" / "beliefs.seed.json").read_bytes())
    facts = [fact_of(one) for one in beliefs if one["user_id"] == USER and one["type"] != "open_question"]
    cases = json.loads((arguments.checkout / "fixtures" / "retrieval.cases.json").read_bytes())
    # Those that list all that may be given, and set no budget of their own.
    cases = [case for case in cases if "shouldOnlyInclude" in case["expect"].get("relevantBeliefs", {})]
    cases = [case for case in cases if case.get("userId", USER) == USER and "budget" not in case]
    methods = {"plain FTS5": plain_fts, "memory_honcho": ours()}
    if arguments.embedding_model:
        methods["memory_honcho with the model"] = ours(embedding_model=arguments.embedding_model)
    for name, method in methods.items():
        report(name, method(facts, cases), cases)


if __name__ == "__main__":
    main()
