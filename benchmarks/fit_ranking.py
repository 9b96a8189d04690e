"""Fits the ranker's weights to the tuning sets, and writes recall/weights.py.

First each set is scored with weights that were fitted without it, which shows what carries over. The figures are
estimates from the matches' sizes; the recall benchmarks measure real blocks.
"""

import argparse
import pickle
from pathlib import Path
from statistics import mean

import numpy as np

import tuning
from memory_honcho.recall import choosing, weights
from tuning import Trial

BLOCK_CHARS = 4_640
SHARES = {
    "short": 6,
    "everyday": 3.5,
    "learned": 0.7,
    "year": 1.5,
    "coding": 1,
    "prefeval": 2,
    "beam": 3,
    "locomo": 1,
}  # of each set
EVERYDAY = ("everyday", "learned", "year")  # They share chats.
PULL = 1e-4  # of the weights towards zero

Sets = dict[str, list[Trial]]


def regression(trials: list[Trial], shares: np.ndarray) -> np.ndarray:
    """Multinomial and logistic, by Newton's method. Each message's matches compete, and nothing has a score of 0."""
    rows = np.concatenate([trial.features for trial in trials])
    sizes = [len(trial.rivals) for trial in trials]
    starts = np.cumsum([0, *sizes[:-1]])
    wanted = np.concatenate([trial.wanted for trial in trials])
    row_shares = shares.repeat(sizes)

    def judge(fitted: np.ndarray) -> tuple[float, np.ndarray]:
        scores = rows @ fitted
        odds = np.exp(scores.clip(max=60))
        totals = 1 + np.add.reduceat(odds, starts)
        loss = shares @ np.log(totals) - (row_shares * wanted) @ scores + PULL / 2 * fitted @ fitted
        return loss, odds / totals.repeat(sizes)

    fitted = np.zeros(rows.shape[1])
    loss, chances = judge(fitted)
    while True:
        means = np.add.reduceat(rows * chances[:, None], starts)
        curvature = (rows.T * (row_shares * chances)) @ rows - (means.T * shares) @ means + PULL * np.eye(len(fitted))
        step = np.linalg.solve(curvature, rows.T @ (row_shares * (wanted - chances)) - PULL * fitted)
        while judge(fitted + step)[0] > loss:
            step /= 2
        fitted, before = fitted + step, loss
        loss, chances = judge(fitted)
        if before - loss < 1e-5:
            return fitted


def fit(sets: Sets) -> None:
    """The ranker uses the new weights from here on."""
    columns = []
    for by_meaning in (False, True):
        trials, shares = [], []
        for name, every in sets.items():
            fitted = [one for one in every if one.with_model == one.by_meaning == by_meaning and one.rivals]
            needing = [one for one in fitted if one.wanted.any()]
            needless = [one for one in fitted if not one.needs and one.kind != tuning.OFF]
            for group in (needing, needless):  # Both count the same.
                trials += group
                shares += [SHARES[name] / len(group)] * len(group)
        columns.append(regression(trials, np.array(shares) / sum(shares)).round(2).tolist())
    weights.WEIGHTS.clear()
    weights.WEIGHTS.update(zip(trials[0].feature_names, zip(*columns, strict=True), strict=True))


def block_of(trial: Trial, bar: choosing.Bar) -> tuple[list[str], int]:
    """The lines that fit, and their characters."""
    lines, chars = [], 0
    for match in choosing.choose(trial.matches, trial.query, trial.usage, trial.project, bar)[0]:
        if match.record.outdated and not trial.query.about_the_past:
            continue
        line = trial.lines[match.row]
        if len(line) == match.size:
            line = match.record.text  # It may have lost a superseded sentence.
        if chars + len(line) + choosing.LINE_CHARS <= BLOCK_CHARS:
            lines.append(line)
            chars += len(line) + choosing.LINE_CHARS
    return lines, chars


def report(name: str, trials: list[Trial]) -> None:
    for with_model in (False, True):
        figures: dict[str, list[float]] = {"served": [], "lines": [], "tokens": [], "off-topic": [], "misled": []}
        for trial in trials:
            if trial.with_model != with_model or trial.kind == tuning.UNRELATED:
                continue
            lines, chars = block_of(trial, choosing.bar_for(trial.matches, has_steps=name == "coding"))
            block = "\n".join(lines)
            if not trial.needs:
                figures["off-topic"].append(bool(lines))
                continue
            met = [need(block) for need in trial.needs]
            figures["served"].append(all(met) if name in EVERYDAY else mean(map(float, met)))
            figures["lines"].append(len(lines))
            figures["tokens"].append(chars / 4)
            if trial.harms:
                figures["misled"].append(any(harm(block) for harm in trial.harms))
        shown = ", ".join(f"{figure} {np.mean(marks):.3f}" for figure, marks in figures.items() if marks)
        print(f"  {name}, by {'meaning' if with_model else 'words'}: {shown}", flush=True)


def write() -> None:
    lines = ['"""Written by benchmarks/fit_ranking.py. A weight by words alone, and one with a model."""']
    lines += ["", "WEIGHTS = {", *(f'    "{feature}": {pair},' for feature, pair in weights.WEIGHTS.items()), "}"]
    Path(weights.__file__).write_text("\n".join([*lines, ""]), encoding="utf-8")


def read_sets(arguments: argparse.Namespace) -> Sets:
    sets = {}
    for name in tuning.SETS:
        cached = arguments.cache / f"{name}.pickle"
        if not cached.exists():
            histories = tuning.read_set(name, arguments.beam, arguments.prefeval, arguments.locomo)
            cached.write_bytes(pickle.dumps([trial for history in histories for trial in tuning.trials(history)]))
        sets[name] = pickle.loads(cached.read_bytes())
    return sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("beam", type=Path, help="a checkout of BEAM")
    parser.add_argument("prefeval", type=Path, help="a checkout of PrefEval")
    parser.add_argument("locomo", type=Path, help="the first five conversations of locomo10.json")
    parser.add_argument("cache", type=Path, help="a folder for what was found; empty it when finding changes")
    parser.add_argument("--quick", action="store_true", help="do not leave each set out in turn")
    arguments = parser.parse_args()
    arguments.cache.mkdir(exist_ok=True)
    sets = read_sets(arguments)
    if not arguments.quick:
        print("With weights that were fitted without the set:")
        for left_out in sets:
            alike = EVERYDAY if left_out in EVERYDAY else (left_out,)
            fit({name: trials for name, trials in sets.items() if name not in alike})
            report(left_out, sets[left_out])
    fit(sets)
    write()
    print("With the weights as written:")
    for name, trials in sets.items():
        report(name, trials)


if __name__ == "__main__":
    main()
