"""The Python API: one documented method for each command."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from annot.commands.base import Command, CommandContext, ResultT
from annot.commands.execution import run_command
from annot.commands.options import convert_path, ensure_list
from annot.errors import RefreshError, UsageError
from annot.evaluation.declarations import Evaluate, Predict
from annot.expression.declarations import LoadExpression
from annot.gene_starts.declarations import Starts
from annot.genome.declarations import LoadGenome
from annot.parallel import ignore_progress
from annot.pathways.declarations import LoadPathways
from annot.registry import REGISTRY
from annot.selectors.declarations import LoadSignature, Select
from annot.sequences.declarations import LoadSequences
from annot.splicing.declarations import (
    DEFAULT_MIN_PROBABILITY,
    Audit,
    LoadModel,
    Scan,
    Sites,
    Train,
)
from annot.store.layout import StoreLayout
from annot.store_commands.declarations import (
    DEFAULT_GRACE_HOURS,
    Check,
    CollectGarbage,
    Drop,
    Export,
    ListObjects,
    Show,
    WriteReport,
)
from annot.variants.declarations import DEFAULT_DISTANCE, Variants

if TYPE_CHECKING:
    import networkx as nx
    import polars as pl

FilePath = str | os.PathLike[str]


class Workspace:
    """A store, with one method for each command. It keeps no file open between calls.

    Messages go to the `annot` logger.

    Args:
        path: The store's directory. Default: `$ANNOT_STORE`, else `./annot-store`.
        progress: Called during long commands with the completed and the total number of steps.

    Attributes:
        path: The absolute path of the store.
    """

    def __init__(
        self, path: FilePath | None = None, progress: Callable[[int, int], None] | None = None
    ) -> None:
        self.path = (
            Path(path or os.environ.get("ANNOT_STORE") or "annot-store").expanduser().resolve()
        )
        self.context = CommandContext(StoreLayout(self.path), REGISTRY, progress or ignore_progress)

    def __repr__(self) -> str:
        return f"annot.open({str(self.path)!r})"

    def load_genome(
        self,
        name: str,
        *files: FilePath | Iterable[FilePath],
        circular: str | Iterable[str] = (),
        jobs: int | None = None,
    ) -> pl.DataFrame:
        """Load a sequence, an annotation or both as a genome, and derive its introns.

        Args:
            name: The name of the genome to create.
            *files: FASTA, GenBank, GFF3 or GTF files, in any order.
            circular: Circular contigs that the files do not mark as circular.
            jobs: The number of threads, which does not change the result. Default: all cores.

        Returns:
            The genome's rows of `contigs`.
        """
        return self._run(LoadGenome, name=name, files=_flatten(files), circular=circular, jobs=jobs)

    def load_expression(
        self,
        name: str,
        matrix: FilePath,
        *,
        samples: FilePath | None = None,
        label: str | None = None,
        probes: FilePath | None = None,
        group: str | None = None,
        where: str | Iterable[str] = (),
        positive_label: str | None = None,
        scale: str | None = None,
        samples_in: str | None = None,
        exclude: str | Iterable[str] = (),
    ) -> pl.DataFrame:
        """Load a matrix of expression values as a dataset.

        Args:
            name: The name of the dataset to create.
            matrix: A table, a workbook, a GEO series matrix or GDS, GCT, featureCounts or h5ad.
            samples: A sample sheet, a CLS file or a GEO series matrix.
            label: The column of class labels. A dataset without labels can only be used for
                prediction.
            probes: The genes of each probe, as a table or a GPL annotation.
            group: A column, such as a patient id, whose equal values stay on one side of every
                split.
            where: Conditions of the form `COLUMN=VALUE` that select the rows to keep.
            positive_label: The positive one of two classes.
            scale: `counts`, `linear` or `log`. Required for a table of integers.
            samples_in: `rows` or `columns`, if the table's orientation cannot be inferred.
            exclude: Rows or columns of the matrix to exclude.

        Returns:
            The dataset's rows of `examples`.
        """
        return self._run(
            LoadExpression,
            name=name,
            matrix=matrix,
            samples=samples,
            label=label,
            probes=probes,
            group=group,
            where=where,
            positive_label=positive_label,
            scale=scale,
            samples_in=samples_in,
            exclude=exclude,
        )

    def load_sequences(
        self,
        name: str,
        file: FilePath | None = None,
        *,
        positive: FilePath | Iterable[FilePath] | None = None,
        negative: FilePath | Iterable[FilePath] | None = None,
        label: str | None = None,
        group: str | None = None,
        where: str | Iterable[str] = (),
        positive_label: str | None = None,
        target: str | Iterable[str] = (),
        shuffles: int | None = None,
        sequence_column: str | None = None,
        site: int | None = None,
        seed: int | None = None,
    ) -> pl.DataFrame:
        """Load a table or FASTA files of DNA or RNA as a dataset.

        Args:
            name: The name of the dataset to create.
            file: A table of sequences, or a FASTA file without labels.
            positive: FASTA files of the positive class, in place of `file`.
            negative: FASTA files of the negative class.
            label: The table's column of class labels.
            group: A column whose equal values stay on one side of every split.
            where: Conditions of the form `COLUMN=VALUE` that select the rows to keep.
            positive_label: The positive class. All other labels form the negative class.
            target: Labels that contain these whole words form the positive class.
            shuffles: The number of dinucleotide-preserving shuffles of each positive sequence to
                use as the negative class.
            sequence_column: The table's column of sequences.
            site: For splice windows, the 1-based position of the GT or AG.
            seed: The random seed of the shuffles. Default: 0.

        Returns:
            The dataset's rows of `examples`.
        """
        return self._run(
            LoadSequences,
            name=name,
            file=file,
            positive=positive,
            negative=negative,
            label=label,
            group=group,
            where=where,
            positive_label=positive_label,
            target=target,
            shuffles=shuffles,
            sequence_column=sequence_column,
            site=site,
            seed=seed,
        )

    def load_pathways(
        self, name: str, *files: FilePath | Iterable[FilePath], where: str | Iterable[str] = ()
    ) -> pl.DataFrame:
        """Load pathways as one graph of genes.

        Args:
            name: The name of the graph to create.
            *files: KGML files or directories of them, SIF, GMT or edge tables.
            where: Conditions of the form `COLUMN=VALUE` that select the rows of an edge table.

        Returns:
            The graph's rows of `pathway_genes`.
        """
        return self._run(LoadPathways, name=name, files=_flatten(files), where=where)

    def graph(self, name: str) -> nx.Graph:
        """Read a stored graph into networkx.

        Args:
            name: The name of the graph.

        Returns:
            An undirected graph whose nodes are the genes, named as in the loaded files.
        """
        from annot.pathways.commands import read_networkx_graph

        return read_networkx_graph(self.context.layout, name)

    def load_signature(
        self, name: str, file: FilePath, *, dataset: str, column: str | None = None
    ) -> pl.DataFrame:
        """Import a list of genes or probes as a signature.

        Args:
            name: The name of the signature to create.
            file: A list or a table of probes, symbols or Entrez ids, best first.
            dataset: The dataset on which the signature's classifier is trained.
            column: The only column to match by. Default: by probe, else by gene.

        Returns:
            The signature's rows of `signatures`.
        """
        return self._run(LoadSignature, name=name, file=file, dataset=dataset, column=column)

    def sites(
        self,
        name: str,
        *,
        genome: str,
        kind: str,
        flank: int | None = None,
        positives: int | Literal["all"] | None = None,
        negatives: int | Literal["all"] | None = None,
        region: str | Iterable[str] = (),
        genetic_code: int | None = None,
        start_codons: str | Sequence[str] | None = None,
        seed: int = 0,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Create a dataset of true and false splice sites, or of gene starts.

        Args:
            name: The name of the dataset to create.
            genome: The name of an annotated genome.
            kind: `donor`, `acceptor` or `tis` (translation initiation site).
            flank: The bases on each side of the site. Default: 50, or 100 for `tis`.
            positives: The number of true sites. Default: at most 3,000; all for `tis`.
            negatives: The number of false sites. Default: six per true site; all for `tis`.
            region: Regions of the form `CONTIG[:START-END]`. Default: the whole genome.
            genetic_code: The NCBI translation table. Default: the annotation's, else 11.
            start_codons: The codons of candidate starts. Default: ATG, GTG and TTG.
            seed: The random seed.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            The dataset's rows of `examples`.
        """
        return self._run(
            Sites,
            name=name,
            genome=genome,
            kind=kind,
            flank=flank,
            positives=positives,
            negatives=negatives,
            region=region,
            genetic_code=genetic_code,
            start_codons=start_codons,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
        )

    def select(
        self,
        method: str,
        dataset: str,
        *,
        name: str,
        features: str | None = None,
        seed: int = 0,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
        **options: Any,
    ) -> pl.DataFrame:
        """Rank the features of a dataset, and store the ranking as a signature.

        Args:
            method: The selection method, such as `ttest` or `eda`.
            dataset: The name of a labelled dataset.
            name: The name of the signature to create.
            features: The feature set for sequences, such as `kmers:3-5` or `dimers`.
            seed: The random seed.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.
            **options: The method's own options, as in `annot select METHOD --help`.

        Returns:
            The signature's rows of `signatures`, best first.
        """
        return self._run(
            Select,
            method=method,
            dataset=dataset,
            name=name,
            features=features,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
            method_options=options,
        )

    def evaluate(
        self,
        signature: str,
        *,
        on: str | None = None,
        protocol: str | None = None,
        classifier: str | None = None,
        folds: int | None = None,
        repeats: int | None = None,
        name: str | None = None,
        seed: int = 0,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Estimate a signature's accuracy on unseen examples, and compare it with baselines.

        Args:
            signature: The name of the signature.
            on: Another dataset to test on, in place of cross-validation.
            protocol: `nested_cv` (the default), `holdout` or `paper`.
            classifier: `naive-bayes`, `svm` or `forest`; for expression, also `lda` or `centroid`.
                Default: the selector's own, else `lda` for expression and `naive-bayes` for
                sequences.
            folds: The number of folds. Default: 5, or as many as the rarest class allows.
            repeats: The repeats of the cross-validation. Default: 4, or 1 for 1,000 examples or
                more.
            name: The name of the result. Default: `SIGNATURE:PROTOCOL[:DATASET]`.
            seed: The random seed.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            The rows of `evaluations`. The verdict is in the view `verdicts`.
        """
        return self._run(
            Evaluate,
            signature=signature,
            on=on,
            protocol=protocol,
            classifier=classifier,
            folds=folds,
            repeats=repeats,
            name=name,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
        )

    def predict(
        self,
        signature: str,
        dataset: str,
        *,
        classifier: str | None = None,
        name: str | None = None,
        seed: int = 0,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Classify a dataset's examples with a signature.

        Args:
            signature: The name of the signature.
            dataset: The name of the dataset to classify.
            classifier: `naive-bayes`, `svm` or `forest`; for expression, also `lda` or `centroid`.
                Default: the selector's own, else `lda` for expression and `naive-bayes` for
                sequences.
            name: The name of the result. Default: `SIGNATURE:predictions:DATASET`.
            seed: The random seed.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            The rows of `predictions`.
        """
        return self._run(
            Predict,
            signature=signature,
            dataset=dataset,
            classifier=classifier,
            name=name,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
        )

    def train(
        self,
        name: str,
        *,
        genome: str,
        region: str | Iterable[str] = (),
        seed: int = 0,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Train a model of donor and acceptor sites on a genome's annotation.

        Args:
            name: The name of the model to create.
            genome: The name of an annotated genome.
            region: Regions of the form `CONTIG[:START-END]`. Default: the whole genome.
            seed: The random seed.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            The average precision for donors and for acceptors, on the held-out genes.
        """
        return self._run(
            Train,
            name=name,
            genome=genome,
            region=region,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
        )

    def load_model(self, name: str, file: FilePath) -> pl.DataFrame:
        """Load a splice model that was exported from another store.

        Args:
            name: The name of the model to create.
            file: The exported Parquet file.

        Returns:
            The frame that `train` returned for the model.
        """
        return self._run(LoadModel, name=name, file=file)

    def scan(
        self,
        name: str,
        *,
        model: str,
        genome: str,
        region: str | Iterable[str] = (),
        min_probability: float = DEFAULT_MIN_PROBABILITY,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Score every candidate splice site, and store the scores in `site_scores`.

        Args:
            name: The name of the result to create.
            model: The name of a splice model.
            genome: The name of a genome.
            region: Regions of the form `CONTIG[:START-END]`. Default: the whole genome.
            min_probability: The lowest probability to store. Annotated sites are always stored.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            The counts of the stored donors and acceptors.
        """
        return self._run(
            Scan,
            name=name,
            model=model,
            genome=genome,
            region=region,
            min_probability=min_probability,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
        )

    def audit(
        self,
        name: str,
        *,
        model: str,
        genome: str,
        region: str | Iterable[str] = (),
        seed: int = 0,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Rank the annotated introns by doubt, and list strong sites that the annotation lacks.

        Args:
            name: The name of the result to create.
            model: The name of a splice model.
            genome: The name of a genome.
            region: Regions of the form `CONTIG[:START-END]`. Default: the whole genome.
            seed: The random seed.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            The rows of `intron_doubts`, the most doubtful first.
        """
        return self._run(
            Audit,
            name=name,
            model=model,
            genome=genome,
            region=region,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
        )

    def variants(
        self,
        name: str,
        vcf: FilePath,
        *,
        model: str,
        genome: str,
        distance: int = DEFAULT_DISTANCE,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Find the splice sites that variants create and destroy.

        Args:
            name: The name of the result to create.
            vcf: A VCF file of substitutions and short indels.
            model: The name of a splice model.
            genome: The name of a genome.
            distance: The largest distance in bases between a variant and a scored site.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            The rows of `variant_effects`.
        """
        return self._run(
            Variants,
            name=name,
            vcf=vcf,
            model=model,
            genome=genome,
            distance=distance,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
        )

    def starts(
        self,
        name: str,
        *,
        genome: str,
        verified: FilePath | None = None,
        annotation: str | None = None,
        genetic_code: int | None = None,
        start_codons: str | Sequence[str] | None = None,
        seed: int = 0,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Score and correct the starts of a prokaryote's genes.

        Args:
            name: The name of the result to create.
            genome: The name of a genome.
            verified: A GFF file of genes with verified starts, which are used for training and
                never moved.
            annotation: Whether the annotated starts are `predicted` from the sequence alone or
                `curated`. Default: `predicted` where the source column names a gene finder.
            genetic_code: The NCBI translation table. Default: the annotation's, else 11.
            start_codons: The codons of candidate starts. Default: ATG, GTG and TTG.
            seed: The random seed.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            The rows of `gene_starts`.
        """
        return self._run(
            Starts,
            name=name,
            genome=genome,
            verified=verified,
            annotation=annotation,
            genetic_code=genetic_code,
            start_codons=start_codons,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            tls=tls,
        )

    def export(self, name: str, file: FilePath, *, format: str | None = None) -> None:
        """Write a stored object to a file.

        Args:
            name: The name of the object.
            file: The output file, which may end in `.gz`.
            format: One of the formats of `annot export`. Default: the file's suffix.
        """
        self._run(Export, name=name, file=file, format=format)

    def report(
        self,
        name: str,
        *more: str,
        output: FilePath | None = None,
        figures: FilePath | None = None,
        figure_format: str | None = None,
    ) -> Path:
        """Write one HTML page with the verdict, figures, provenance and SQL of some results.

        Args:
            name: The name of a result.
            *more: The names of further results. Several signatures are also compared.
            output: The page to write. Default: `NAME.report.html`.
            figures: A directory in which to save each figure too.
            figure_format: `svg` (the default) or `png`, for the saved figures.

        Returns:
            The path of the page.
        """
        return self._run(
            WriteReport,
            names=_flatten([name, *more]),
            output=output,
            figures=figures,
            figure_format=figure_format,
        )

    def refresh(
        self,
        pipeline: FilePath,
        *,
        dry_run: bool = False,
        jobs: int | None = None,
        cluster: str | None = None,
        tls: FilePath | None = None,
    ) -> pl.DataFrame:
        """Run the steps of a pipeline file that are out of date, on this workspace's store.

        Args:
            pipeline: The TOML file.
            dry_run: Whether only to report what would run, and why.
            jobs: The number of threads, which does not change the result. Default: all cores.
            cluster: The `tls://HOST:PORT` of a scheduler whose workers compute instead.
            tls: The directory of the cluster's certificates.

        Returns:
            One row for each step, with its status and the reason.

        Raises:
            RefreshError: A step failed. The steps that do not depend on it have run.
        """
        from annot.pipeline.definition import read_pipeline
        from annot.pipeline.runner import refresh_pipeline
        from annot.pipeline.steps import ExecutionOptions

        execution = ExecutionOptions(jobs, cluster, None if tls is None else convert_path(tls))
        result = refresh_pipeline(read_pipeline(Path(pipeline)), self.context, execution, dry_run)
        if result.failures and not dry_run:
            first = result.failures[0]
            error = RefreshError(f"{result.describe_failures()}; {first.step}: {first.reason}")
            error.steps = result.to_frame()
            raise error
        return result.to_frame()

    def sql(
        self, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None
    ) -> pl.DataFrame:
        """Run a read-only query on the store.

        Args:
            query: DuckDB SQL, or the name of a ready-made query.
            parameters: The values of the `?` or `$name` placeholders, or the arguments of the
                ready-made query.

        Returns:
            The query's result.
        """
        from annot.store_commands.queries import run_query

        return run_query(self.context.layout, query, parameters)

    def write_sql(self, query: str, output: FilePath | BinaryIO, format: str | None = None) -> None:
        """Write a query's result, of any size, to a file or a stream.

        Args:
            query: DuckDB SQL.
            output: A path, or a binary stream.
            format: `table`, `csv`, `tsv`, `json` or `parquet`. Default: the file's suffix, else
                `table`.
        """
        from annot.store_commands.queries import write_query

        target = convert_path(output) if isinstance(output, str | os.PathLike) else output
        if isinstance(target, io.TextIOBase):
            raise UsageError("the stream must be binary, such as sys.stdout.buffer")
        write_query(self.context.layout, query, target, format)

    def list(self) -> pl.DataFrame:
        """List the objects in the store.

        Returns:
            One row for each object, with its kind and whether it is stale.
        """
        return self._run(ListObjects)

    def show(self, name: str) -> pl.DataFrame:
        """Describe a stored object: its summary and its provenance.

        Args:
            name: The name of the object.

        Returns:
            Rows of `field` and `value`.
        """
        return self._run(Show, name=name)

    def drop(self, name: str, *more: str) -> pl.DataFrame:
        """Remove stored objects, with their history.

        Args:
            name: The name of an object.
            *more: The names of further objects to remove in the same commit.

        Returns:
            The remaining objects, as from `list`.

        Raises:
            StoreError: A remaining object depends on one of them.
        """
        return self._run(Drop, names=[name, *more])

    def check(self) -> pl.DataFrame:
        """Verify every stored file against its checksum.

        Returns:
            One row for each problem, and no rows for an undamaged store.
        """
        return self._run(Check)

    def gc(self, grace_hours: float = DEFAULT_GRACE_HOURS) -> pl.DataFrame:
        """Remove the files that the store no longer refers to.

        Args:
            grace_hours: Files that were in use within this time are kept, since a reader may still
                need them.

        Returns:
            The path and the size of each removed file.
        """
        return self._run(CollectGarbage, grace_hours=grace_hours)

    def _run(self, command_class: type[Command[ResultT]], **options: Any) -> ResultT:
        return run_command(command_class(**options), self.context)


def _flatten(groups: Iterable[Any]) -> list[Any]:
    """Return the values of `groups`, each of which is one value or a collection of values."""
    return [value for group in groups for value in ensure_list(group)]
