"""The list of subjects. An entry gives its commands a CLI, pipeline steps, exports and reports."""

from annot.commands.subjects import Registry
from annot.datasets.declarations import DATASETS
from annot.evaluation.declarations import EVALUATIONS
from annot.expression.declarations import EXPRESSION
from annot.gene_starts.declarations import GENE_STARTS
from annot.genome.declarations import GENOMES
from annot.pathways.declarations import PATHWAYS
from annot.selectors.declarations import SELECTORS
from annot.sequences.declarations import SEQUENCES
from annot.splicing.declarations import SPLICING
from annot.store_commands.declarations import STORE_COMMANDS
from annot.variants.declarations import VARIANTS

# In the order of the help.
REGISTRY = Registry(
    GENOMES,
    DATASETS,
    EXPRESSION,
    SEQUENCES,
    PATHWAYS,
    SELECTORS,
    EVALUATIONS,
    SPLICING,
    VARIANTS,
    GENE_STARTS,
    STORE_COMMANDS,
)
