"""Count the features on which Boruta's decisions differ, within and between annot and R.

    python benchmarks/boruta_agreement.py DATA PEERS kmers --repeats 6

Each repeat uses another seed. boruta_cases.py describes DATA, PEERS and the cases.
"""

from itertools import combinations, product
from pathlib import Path

import numpy as np
from boruta_cases import SIMULATED_CASES, STORED_CASES, build_case_matrix, run_peer
from timing import create_parser, parse_and_pin

from annot.selectors import BorutaSelector


def print_decision_counts(label: str, runs: list[np.ndarray]) -> None:
    """Print the mean numbers of confirmed and tentative features in `runs`, after `label`."""
    confirmed_count, tentative_count = (
        np.sum(np.equal(runs, decision)) / len(runs) for decision in ("confirmed", "tentative")
    )
    print(f"{label}: {confirmed_count:.1f} confirmed, {tentative_count:.1f} tentative")


def main() -> None:
    parser = create_parser(__doc__, "data", "peers")
    parser.add_argument("case", choices=STORED_CASES + SIMULATED_CASES)
    parser.add_argument("--save", type=Path, help="write R's decisions here, one run per line")
    parser.add_argument(
        "--against", nargs="*", choices=["r"], default=["r"], help="with no value, run only annot"
    )
    options = parse_and_pin(parser)
    if options.save and not options.against:
        parser.error("--save writes R's decisions, so it requires --against r")
    annot_runs, r_runs = [], []
    for seed in range(options.repeats):
        X, y = build_case_matrix(options.case, options.data, seed)
        annot_runs.append(BorutaSelector(random_state=seed).fit(X, y).decisions_)
        if options.against:
            _, decisions = run_peer("r", options.peers, X, y, seed, options.threads)
            r_runs.append(np.array(decisions))
    if options.save:
        lines = ("".join(decision[0] for decision in run) + "\n" for run in r_runs)
        options.save.write_text("".join(lines))
    for label, runs in (("R", r_runs), ("annot", annot_runs)):
        if runs:
            print_decision_counts(label, runs)
    if options.case == "noise":  # Each seed has a different matrix.
        return
    for label, pairs in {
        "R and R": combinations(r_runs, 2),
        "annot and R": product(annot_runs, r_runs),
        "annot and annot": combinations(annot_runs, 2),
    }.items():
        if difference_counts := [(first != second).sum() for first, second in pairs]:
            print(f"{label}: {np.mean(difference_counts):.1f} decisions differ")


if __name__ == "__main__":
    main()
