"""The strand tracks, against a reference implementation."""

import re

import numpy as np

from annot.classifiers.kmer_tables import HEXAMER_COUNT, encode_hexamers
from annot.genome.encoding import encode_bases
from annot.splicing.tracks import TRACK_COUNT, StrandTracks


def test_strand_tracks_equal_reference_prefix_sums_and_orf_lengths():
    rng = np.random.default_rng(0)
    sequence = "".join(rng.choice(list("AACGTT"), 300))
    base_codes = encode_bases(np.frombuffer(sequence.encode(), np.uint8))
    hexamers = encode_hexamers(base_codes, mark_ambiguous=True)
    content_table = rng.integers(-99, 99, (HEXAMER_COUNT + 1, TRACK_COUNT), dtype=np.int32)
    strand = StrandTracks.from_hexamers(hexamers, content_table)
    columns = [(np.arange(300) - frame) % 3 for frame in range(3)] + [3, 4, 5]
    expected = np.stack([content_table[hexamers, column].cumsum() for column in columns], axis=1)
    assert np.array_equal(strand.prefix_sums[1:], expected)
    stops = np.array([match.start() for match in re.finditer("(?=TAA|TAG|TGA)", sequence)])
    for index in range(120, 180):
        distances = stops[(stops - index) % 3 == 0] - index
        assert strand.orf_lengths_downstream[index] == distances[distances >= 0].min(initial=299)
        assert strand.orf_lengths_upstream[index] == -distances[distances <= 0].max(initial=-299)
