"""Fits the alert rule, writes it into the package, and prints its figures on data that was left out of the fit.

The folder has up to three others, each with corpora as CSV files of series, seconds, value and label:
incidents/, labelled reading by reading; novelties/, labelled with a window round each grave one; and healthy/.
NAME.txt beside a corpus is its credit, which goes into the rule's file.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np

from streamguard.core.vocabulary import CRITICAL
from streamguard.detection.alerting import rule
from tools.fit import measures, recipe
from tools.fit.examples import judged

_FOLDS = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=rule.PATH)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--generated", type=int, default=recipe.MADE, help="how many series to make up")
    parser.add_argument("--no-figures", action="store_true", help="only fit, which takes a tenth of the time")
    given = parser.parse_args()
    material = recipe.gather(given.folder, given.seed, given.generated)
    networks = recipe.fit(material, given.seed)
    write(given.output, networks, sources(given.folder, material, given.seed, given.generated))
    if not given.no_figures:
        show_figures(material, networks, given.seed, given.generated)


def sources(folder, material, seed, generated):
    def credit(name, role):
        path = folder / role / f"{name}.txt"
        return path.read_text().strip() if path.is_file() else None

    listed = [
        {"name": name, "role": each.role, "series": len(each.series), "credit": credit(name, each.role)}
        for name, each in material.corpora.items()
    ]
    return [*listed, {"name": "tools.fit's own generator", "role": "generated", "series": generated, "seed": seed}]


def write(path, networks, fitted_on):
    text = json.dumps({"fitted_on": fitted_on, "networks": networks}, indent=1)
    path.write_text(re.sub(r"\[[-\d.e,\s]+\]", lambda numbers: "".join(numbers[0].split()), text) + "\n")


def show_figures(material, networks, seed, generated):
    unseen = recipe.generated(np.random.default_rng([seed, 1]), generated // 4)
    rows = [judged(series, rule.assemble(networks)) for series in unseen]
    print(f"generated, another seed: {measures.caught(unseen, rows):.2f} caught, {_load(unseen, rows)}", flush=True)
    for name, corpus in material.corpora.items():
        count = len(corpus.series)
        if corpus.role == "novelties":  # only one network learns from these, and has no other corpus to learn from
            kept = [{name: np.flatnonzero(np.arange(count) % _FOLDS != fold)} for fold in range(_FOLDS)]
            rules = [rule.assemble(networks | recipe.fit(material, seed, each, ["novelty"])) for each in kept]
        else:
            rules = [rule.assemble(recipe.fit(material, seed, {name: np.arange(0)}))]
        rows = [judged(series, rules[i % len(rules)]) for i, series in enumerate(corpus.series)]
        figure = {
            "incidents": lambda *given: f"left out: F1 {measures.f1(*given):.2f}",
            "novelties": lambda *given: f"each fifth left out: NAB score {measures.nab_score(*given):.1f}",
            "healthy": lambda *given: f"left out: {_load(*given)}",
        }[corpus.role]
        print(f"{name}, {figure(corpus.series, rows)}", flush=True)


def _load(corpus, rows):
    return f"{measures.weekly(corpus, rows):.2f} alerts a week, {measures.weekly(corpus, rows, CRITICAL):.2f} critical"


if __name__ == "__main__":
    main()
