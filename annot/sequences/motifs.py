"""Assembly of overlapping selected k-mers into motifs that the sequences support."""

import numpy as np
import polars as pl

from annot.datasets.dataset import Dataset
from annot.genome.encoding import BASES, reverse_complement_column
from annot.numeric.arrays import Int64Array

_MAX_KMERS = 500
# Of the sequences in a motif's class that contain its seed k-mer, the fraction that must contain
# the whole motif.
_MIN_SUPPORT_FRACTION = 0.5
_MAX_MOTIF_LENGTH = 100


def merge_motifs(dataset: Dataset, selected_indices: Int64Array) -> pl.DataFrame:
    """Merge selected k-mers into motifs.

    Each k-mer belongs to the class in which it is most frequent. In rank order, each k-mer that no
    motif contains yet seeds a motif, which is extended greedily by the k-mers of the same class.

    Args:
        dataset: Labelled sequences whose features are k-mers.
        selected_indices: The selected features, best first.

    Returns:
        The rows of the table `motifs`, best first.
    """
    features = dataset.features[selected_indices[:_MAX_KMERS]]
    classes = dataset.to_cohort().classes
    sequences, class_sizes = dataset.examples["sequence"], np.bincount(classes)
    if "kmer_pair" in features["kind"]:
        sequences = sequences + " " + reverse_complement_column(sequences)
    examples = pl.DataFrame({"sequence": sequences, "class": classes})

    def count_by_class(subset: pl.DataFrame) -> Int64Array:
        return np.bincount(subset["class"].to_numpy(), minlength=len(class_sizes))

    class_by_feature = {
        name: int((count_by_class(_filter_containing(examples, kmer)) / class_sizes).argmax())
        for name, kmer in features.select("feature", "kmer").iter_rows()
    }
    rows: list[tuple] = []
    merged_features: set[str] = set()
    for seed_feature, class_index in class_by_feature.items():
        if seed_feature in merged_features:
            continue
        class_features = [name for name, index in class_by_feature.items() if index == class_index]
        kmers = tuple(kmer for name in class_features for kmer in name.split("/"))
        motif, matches = _extend_motif(seed_feature.partition("/")[0], kmers, examples, class_index)
        motif_features = [
            name for name in class_features if any(kmer in motif for kmer in name.split("/"))
        ]
        merged_features.update(motif_features)
        match_counts = count_by_class(matches)
        class_match_count, class_size = match_counts[class_index], class_sizes[class_index]
        fraction_in_class = class_match_count / class_size
        fraction_in_others = (match_counts.sum() - class_match_count) / (
            class_sizes.sum() - class_size
        )
        rank, label = len(rows) + 1, dataset.class_names[class_index]
        rows.append((rank, motif, label, fraction_in_class, fraction_in_others, motif_features))
    columns = ["rank", "motif", "label", "share_in_class", "share_in_others", "features"]
    return pl.DataFrame(rows, columns, orient="row")


def _extend_motif(
    seed_kmer: str, kmers: tuple[str, ...], examples: pl.DataFrame, class_index: int
) -> tuple[str, pl.DataFrame]:
    """Grow a seed by one base at a time, and return the motif and the examples that contain it.

    Each new base must complete one of `kmers`. The one with the most support in the class wins.
    """

    def count_support(subset: pl.DataFrame) -> int:
        return int(np.count_nonzero(subset["class"].to_numpy() == class_index))

    motif, matches = seed_kmer, _filter_containing(examples, seed_kmer)
    min_support = max(_MIN_SUPPORT_FRACTION * count_support(matches), 2)
    while len(motif) < _MAX_MOTIF_LENGTH:
        extensions = [motif + base for base in BASES if (motif + base).endswith(kmers)]
        extensions += [base + motif for base in BASES if (base + motif).startswith(kmers)]
        candidates = {extension: _filter_containing(matches, extension) for extension in extensions}
        best = max(candidates.items(), key=lambda item: count_support(item[1]), default=None)
        if best is None or count_support(best[1]) < min_support:
            break
        motif, matches = best
    return motif, matches


def _filter_containing(examples: pl.DataFrame, motif: str) -> pl.DataFrame:
    return examples.filter(examples["sequence"].str.contains(motif, literal=True))
