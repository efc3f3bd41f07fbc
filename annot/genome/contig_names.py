"""Matching of an annotation's contig names to the names of the sequences."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

_VERSION_SUFFIX = re.compile(r"\.\d+$")
_ACCESSION = re.compile(r"(?:[A-Z]{2}_)?[A-Z]{0,6}\d{5,}\.")


def match_contig_names(
    annotated_names: Collection[str], sequence_names: Collection[str]
) -> dict[str, str]:
    """Pair the names that differ only by a `chr` prefix, a version suffix, or `M` for `MT`.

    Two names are paired only if neither has an exact match or a second candidate.

    Args:
        annotated_names: The contig names in the annotation.
        sequence_names: The names of the sequences.

    Returns:
        The sequence name for each annotated name that was paired.
    """
    unmatched_names = [name for name in annotated_names if name not in sequence_names]
    if not unmatched_names:
        return {}
    available_names = [name for name in sequence_names if name not in annotated_names]
    matches: dict[str, str] = {}
    for normalize in (_strip_chr_prefix, _strip_chr_prefix_and_version):
        used_names = set(matches.values())
        sources = _group_by_stem(
            (normalize(name), name) for name in unmatched_names if name not in matches
        )
        targets = _group_by_stem(
            (normalize(name), name) for name in available_names if name not in used_names
        )
        for stem, names in sources.items():
            if len(names) == len(targets[stem]) == 1 and not _are_distinct_contigs(
                *names, *targets[stem]
            ):
                matches[names[0]] = targets[stem][0]
    return matches


def _are_distinct_contigs(first_name: str, second_name: str) -> bool:
    """Return whether the suffixes number two contigs, as in `scaffold.2` and `scaffold.7`.

    Different suffixes are versions of one contig only if the name is an accession.
    """
    suffixes = {
        match[0] for name in (first_name, second_name) if (match := _VERSION_SUFFIX.search(name))
    }
    return len(suffixes) == 2 and not _ACCESSION.match(first_name)


def _strip_chr_prefix(name: str) -> str:
    """Remove any `chr` prefix from `name`, and write the mitochondrion's `MT` as `M`."""
    stem = re.sub(r"(?i)^chr_?", "", name)
    return "M" if stem.upper() == "MT" else stem


def _strip_chr_prefix_and_version(name: str) -> str:
    return _VERSION_SUFFIX.sub("", _strip_chr_prefix(name))


def _group_by_stem(stems_and_names: Iterable[tuple[str, str]]) -> defaultdict[str, list[str]]:
    names_by_stem = defaultdict(list)
    for stem, name in stems_and_names:
        names_by_stem[stem].append(name)
    return names_by_stem
