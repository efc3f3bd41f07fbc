"""Queries that return a loaded genome in the form of `SyntheticGenome`."""


def query_sequences(workspace, genome_name):
    """Return the sequence of each contig of `genome_name`, by contig name."""
    query = """select contig, string_agg(bases, '' order by start_pos) from sequences
               where genome = ? group by contig"""
    return dict(workspace.sql(query, [genome_name]).rows())


def query_introns(workspace):
    """Return the sorted (contig, start, end, strand, motif) of all introns."""
    return sorted(workspace.sql("select * exclude (genome) from introns").rows())


def query_intron_positions(workspace):
    """Return the sorted (start, end) of all introns."""
    return workspace.sql("select start_pos, end_pos from introns order by all").rows()
