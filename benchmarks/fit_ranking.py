"""Fits the ranker's weights to the tuning sets, and writes recall/weights.py.

First each set is scored with weights that were fitted without it, which shows what carries over. The figures are
estimates from the matches' sizes; the recall benchmarks measure real blocks.
"""

import argparse
import pickle
from collections.abc import Iterable
from pathlib import Path
from statistics import mean

import numpy as np

import tuning
from memory_honcho.recall import choosing, ranking, weights
from tuning import Trial

BLOCK_CHARS = 4_640
# How much each set counts. The short cases mostly have one match, so they teach only whether anything bears.
USEFUL_SHARES = {"short": 0.3, "everyday": 1.5, "prefeval": 1, "beam": 1, "locomo": 1.5}
BEARING_SHARES = {"short": 4, "everyday": 1.5, "prefeval": 1, "beam": 0.7, "locomo": 0.7}

Sets = dict[str, list[Trial]]
Weights = dict[str, tuple[float, float]]


def regression(rows: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Logistic, by Newton's method, with a slight pull towards zero."""
    pull, shares = 1e-4, shares / shares.sum()
    fitted = np.zeros(rows.shape[1])
    for _ in range(12):
        chances = 1 / (1 + np.exp(-rows @ fitted))
        curvature = (rows.T * (shares * chances * (1 - chances))) @ rows + pull * np.eye(len(fitted))
        fitted += np.linalg.solve(curvature, rows.T @ (shares * (labels - chances)) - pull * fitted)
    return fitted


def fit_useful(sets: Sets) -> Weights:
    columns = []
    for by_meaning in (False, True):
        rows, labels, shares = [], [], []
        for name, trials in sets.items():
            answerable = [trial for trial in trials if trial.by_meaning == by_meaning and trial.useful.any()]
            for trial in answerable:
                rows.append(trial.features)
                labels.append(trial.useful)
                # A message that needs a dozen lines must not outweigh a dozen that need one.
                share = np.where(trial.useful, trial.useful.sum() ** -0.5, 1)
                shares.append(share * USEFUL_SHARES[name] / len(answerable))
        columns.append(regression(*map(np.concatenate, (rows, labels, shares))))
    return table(trial.feature_names, columns)


def fit_bearing(sets: Sets, useful: Weights) -> Weights:
    """In each set, the messages that need memory count as much as those that do not."""
    columns = []
    for by_meaning in (False, True):
        rows, labels, shares = [], [], []
        column = np.array([pair[by_meaning] for pair in useful.values()])
        for name, trials in sets.items():
            fitted = [trial for trial in trials if trial.with_model == by_meaning and trial.kind != tuning.OFF]
            needing = sum(bool(trial.needs) for trial in fitted)
            for trial in fitted:
                found = list(filter(choosing.is_found, trial.local))
                if found and trial.by_meaning == by_meaning and (trial.useful.any() or not trial.needs):
                    for match, odds in zip(trial.local, trial.features @ column, strict=True):
                        match.score = 1 / (1 + np.exp(-odds))
                    features = ranking.message_features(found, trial.query, trial.usage)
                    rows.append(list(features.values()))
                    labels.append(bool(trial.needs))
                    shares.append(BEARING_SHARES[name] / (needing if trial.needs else len(fitted) - needing))
        columns.append(regression(np.array(rows, float), np.array(labels), np.array(shares)))
    return table(features, columns)


def table(names: Iterable[str], columns: list[np.ndarray]) -> Weights:
    pairs = zip(names, *columns, strict=True)
    return {name: (round(float(words), 2), round(float(meaning), 2)) for name, words, meaning in pairs}


def fit(sets: Sets) -> None:
    """The ranker uses the new weights from here on."""
    useful = fit_useful(sets)
    weights.USEFUL.clear()
    weights.USEFUL.update(useful)
    weights.BEARING.clear()
    weights.BEARING.update(fit_bearing(sets, useful))


def block_of(trial: Trial) -> tuple[list[str], int]:
    """The lines that fit, and their characters."""
    lines, chars = [], 0
    for match in choosing.choose(trial.matches, trial.query, trial.usage, trial.project)[0]:
        line = trial.lines[match.row]
        if len(line) == match.size:
            line = match.record.text  # It may have lost a superseded sentence.
        if chars + len(line) + choosing.LINE_CHARS <= BLOCK_CHARS:
            lines.append(line)
            chars += len(line) + choosing.LINE_CHARS
    return lines, chars


def report(name: str, trials: list[Trial]) -> None:
    for with_model in (False, True):
        figures: dict[str, list[float]] = {"served": [], "tokens": [], "off-topic": [], "misled": []}
        for trial in trials:
            if trial.with_model != with_model or trial.kind == tuning.UNRELATED:
                continue
            lines, chars = block_of(trial)
            block = "\n".join(lines)
            if not trial.needs:
                figures["off-topic"].append(bool(lines))
                continue
            met = [need(block) for need in trial.needs]
            figures["served"].append(all(met) if name == "everyday" else mean(map(float, met)))
            figures["tokens"].append(chars / 4)
            if trial.harms:
                figures["misled"].append(any(harm(block) for harm in trial.harms))
        shown = ", ".join(f"{figure} {np.mean(marks):.3f}" for figure, marks in figures.items() if marks)
        print(f"  {name}, by {'meaning' if with_model else 'words'}: {shown}", flush=True)


def write() -> None:
    lines = ['"""Written by benchmarks/fit_ranking.py. A weight by words alone, and one with a model."""']
    for name, fitted in (("USEFUL", weights.USEFUL), ("BEARING", weights.BEARING)):
        lines += ["", f"{name} = {{", *(f'    "{feature}": {pair},' for feature, pair in fitted.items()), "}"]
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
            fit({name: trials for name, trials in sets.items() if name != left_out})
            report(left_out, sets[left_out])
    fit(sets)
    write()
    print("With the weights as written:")
    for name, trials in sets.items():
        report(name, trials)


if __name__ == "__main__":
    main()
