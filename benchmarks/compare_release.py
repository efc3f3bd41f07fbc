"""Record the results of every command, and compare two recordings bit for bit.

    python benchmarks/compare_release.py record DIRECTORY [--only SUBJECT...] [--data DIR]
    python benchmarks/compare_release.py compare OLD NEW

`record` runs the annot that its interpreter has installed, through public interfaces only, so the
same script records any version. Make both recordings on one machine, with the same `--data` and
`--cases` paths. Each subject runs in a temporary directory, whose path is masked in the results.

`compare` checks values, row order and data types. It ignores run ids, times, store paths,
`store_info`, refresh recipes and the text of error messages. It exits with 1 on any difference.
"""

import argparse
import logging
import os
import sys
from pathlib import Path

# The libraries read these on import. Thread counts must be equal in both recordings.
os.environ["POLARS_MAX_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from release_comparison.comparison import compare_recordings
from release_comparison.recorder import record_subject
from release_comparison.subjects import SUBJECTS


def main():
    def resolve_path(text):
        return Path(text).resolve()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    record = commands.add_parser("record", help="record the installed annot's results")
    record.add_argument("directory", type=resolve_path)
    record.add_argument("--only", nargs="+", choices=SUBJECTS, help="the subjects to record")
    record.add_argument("--data", type=resolve_path, help="public data, for the subject `real`")
    record.add_argument("--cases", type=resolve_path, help="directories of unusual input files")
    compare = commands.add_parser("compare", help="compare the subjects of NEW with those of OLD")
    compare.add_argument("old", type=Path)
    compare.add_argument("new", type=Path)
    options = parser.parse_args()
    if options.command == "compare":
        return compare_recordings(options.old, options.new)
    subjects = options.only or [name for name in SUBJECTS if name != "real" or options.data]
    if not options.data and ("real" in subjects or options.cases):
        parser.error("the subject `real` and --cases need --data")
    logging.getLogger("annot").addHandler(logging.NullHandler())
    for subject in subjects:
        arguments = (options.data, options.cases) if subject == "real" else ()
        record_subject(subject, SUBJECTS[subject], options.directory / subject, arguments)
    return 0


if __name__ == "__main__":
    sys.exit(main())
