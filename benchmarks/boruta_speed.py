"""Time Boruta against R's Boruta, boruta-fru and BorutaPy, with 500 trees and at most 99 rounds.

    python benchmarks/boruta_speed.py DATA PEERS kmers --against r fru borutapy

The peers are timed on their fit alone; annot on its estimator's fit and on the whole command.
boruta_cases.py describes DATA, PEERS and the cases.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

from boruta_cases import (
    DATASET_NAME,
    FEATURE_SET_BY_CASE,
    STORED_CASES,
    build_case_matrix,
    load_case,
    run_peer,
)
from timing import (
    ResourceUsage,
    call_in_subprocess,
    create_parser,
    parse_and_pin,
    print_comparison,
    run_annot,
    time_call,
)


def measure_command(case: str, data_directory: Path, repeat_count: int) -> list[ResourceUsage]:
    """Run `annot select boruta` on `case` from `data_directory`, with `repeat_count` seeds."""
    with tempfile.TemporaryDirectory() as directory:
        store_path = Path(directory, "store")
        call_in_subprocess(load_case, store_path, case, data_directory)
        arguments = ["select", "boruta", DATASET_NAME, "--name", "ranking", "--store", store_path]
        if case in FEATURE_SET_BY_CASE:
            arguments += ["--features", FEATURE_SET_BY_CASE[case]]
        run_annot(*arguments, "--trees", 2, "--rounds", 10)  # Compile the kernels.
        return [run_annot(*arguments, "--seed", seed) for seed in range(repeat_count)]


def main() -> None:
    parser = create_parser(__doc__, "data", "peers")
    parser.add_argument("case", choices=STORED_CASES)
    parser.add_argument(
        "--against",
        nargs="*",
        choices=["r", "fru", "borutapy"],
        default=["r"],
        help="the peers to time; with no value, run only annot",
    )
    options = parse_and_pin(parser)
    annot_timings, peer_timings = defaultdict(list), defaultdict(list)
    command_usages = measure_command(options.case, options.data, options.repeats)
    annot_timings["command"] = [usage.seconds for usage in command_usages]

    # Imported late, so that scikit-learn does not count towards the command's peak memory.
    from annot.selectors import BorutaSelector

    X, y = build_case_matrix(options.case, options.data)
    BorutaSelector(trees=2, rounds=10).fit(X, y)  # Load the kernels.
    for seed in range(options.repeats):
        for peer in options.against:
            seconds, _ = run_peer(peer, options.peers, X, y, seed, options.threads)
            peer_timings[peer].append(seconds)
        selector = BorutaSelector(random_state=seed, n_jobs=options.threads)
        annot_timings["fit"].append(time_call(selector.fit, X, y))
    peak_megabytes = command_usages[0].peak_megabytes
    print(f"{X.shape[0]} x {X.shape[1]}; the command's peak memory is {peak_megabytes:.0f} MB")
    print_comparison(annot_timings, peer_timings)


if __name__ == "__main__":
    main()
