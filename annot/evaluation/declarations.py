"""The `evaluation` and `prediction` kinds, their commands, and the reports on signatures."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from annot.commands import (
    CommandContext,
    ObjectKind,
    ParallelCommand,
    Report,
    Subject,
    Summary,
    declare_argument,
    declare_option,
)
from annot.commands.common_options import declare_seed
from annot.datasets.declarations import DATASET
from annot.errors import UsageError
from annot.expression.declarations import LoadExpression
from annot.io.results import format_frame
from annot.pathways.declarations import GRAPH
from annot.report.declaration import ComparisonBuilder, ObjectNode, SectionBuilder
from annot.selectors.declarations import SIGNATURE

if TYPE_CHECKING:
    import polars as pl

PROTOCOLS = ("nested_cv", "holdout", "paper")

_IGNORED_OPTIONS_BY_PROTOCOL = {
    "external": ("protocol", "folds", "repeats"),
    "paper": ("folds", "repeats", "classifier"),
    "holdout": ("repeats",),
}


@dataclass(frozen=True, kw_only=True)
class EvaluationSummary(Summary):
    """The summary of `annot evaluate`.

    Attributes:
        protocol: `external`, or one of `PROTOCOLS`.
        classifier: The classifier that was used, which a published protocol may choose itself.
        examples: The number of test examples.
        folds: The number of folds, for `nested_cv`.
        repeats: The number of repeats, for `nested_cv`.
        matched_features: For `external`; as in `PredictionSummary`, like the next two fields.
        shared_examples: For `external`, the number of examples excluded as training duplicates.
        mean_size: The mean number of features that the folds selected, if not the signature's.
        verdict: The conclusion in words, as in the table `verdicts`.
    """

    protocol: str
    classifier: str
    examples: int
    folds: int | None = None
    repeats: int | None = None
    matched_features: int | None = None
    matched_by: str | None = None
    scaled_by: str | None = None
    shared_examples: int | None = None
    mean_size: float | None = None
    verdict: str

    def to_json_object(self) -> dict[str, Any]:
        """Return the keys and values to store. `external` stores `scaled_by` even if it is null."""
        stored_keys = set(super().to_json_object())
        if self.protocol == "external":
            stored_keys.add("scaled_by")
        keys = [summary_field.name for summary_field in fields(self)]
        return {key: getattr(self, key) for key in keys if key in stored_keys}


@dataclass(frozen=True, kw_only=True)
class PredictionSummary(Summary):
    """The summary of `annot predict`.

    Attributes:
        predicted: The number of examples assigned to each class.
        matched_features: The number of training features that the dataset measures.
        matched_by: How they were matched: by `name` or by `gene`.
        scaled_by: How expression values were standardised: `training`, `rescaled` or `own`.
        shared_examples: The number of examples that duplicate a training example.
    """

    classifier: str
    predicted: Mapping[str, int]
    matched_features: int
    matched_by: str
    scaled_by: str | None
    shared_examples: int


EVALUATION = ObjectKind(
    "evaluation",
    EvaluationSummary.from_json_object,
    main_table="evaluations",
    dropped_with=SIGNATURE,
)
PREDICTION = ObjectKind(
    "prediction",
    PredictionSummary.from_json_object,
    main_table="predictions",
    dropped_with=SIGNATURE,
)


def _declare_classifier() -> Any:
    return declare_option(
        None,
        "naive-bayes, svm or forest; for expression, also lda or centroid. Default: the "
        "selector's own, else lda for expression and naive-bayes for sequences.",
        "CLASSIFIER",
    )


@dataclass(frozen=True, kw_only=True)
class Evaluate(ParallelCommand):
    """Estimate a signature's accuracy on unseen examples, and compare it with baselines."""

    command_name = "evaluate"
    example = "markers --on validation"
    result_kind = EVALUATION
    algorithm_version = 1

    signature: str = declare_argument("The signature.", kind=SIGNATURE)
    on: str | None = declare_option(
        None, "Test on this dataset, without the examples that are in both.", kind=DATASET
    )
    protocol: str | None = declare_option(
        None,
        "nested_cv (the default) repeats the selection in every fold, and holdout in one fold. "
        "paper is the method's published protocol: five two-fold splits for eda, sbe and "
        "koller-sahami, and an optimistically biased estimate for most other methods.",
        choices=PROTOCOLS,
    )
    classifier: str | None = _declare_classifier()
    folds: int | None = declare_option(
        None, "Number of folds. Default: 5, or as many as the rarest class allows.", bounds=(2, 100)
    )
    repeats: int | None = declare_option(
        None,
        "Repeats of the cross-validation. Default: 4, or 1 for 1,000 examples or more.",
        bounds=(1, 100),
    )
    name: str | None = declare_option(
        None, "Name of the result. Default: SIGNATURE:PROTOCOL[:DATASET].", "NAME"
    )
    seed: int = declare_seed()

    @property
    def effective_protocol(self) -> str:
        """`external` with `on`; otherwise `protocol` or its default."""
        return "external" if self.on is not None else self.protocol or PROTOCOLS[0]

    @property
    def result_name(self) -> str:
        """`name`, or its default."""
        if self.name is not None:
            return self.name
        suffix = "" if self.on is None else f":{self.on}"
        return f"{self.signature}:{self.effective_protocol}{suffix}"

    def validate(self) -> None:
        """Also reject the options that the protocol would ignore."""
        super().validate()
        for option_name in _IGNORED_OPTIONS_BY_PROTOCOL.get(self.effective_protocol, ()):
            if getattr(self, option_name) is not None:
                cause = "--on" if self.on is not None else f"--protocol {self.protocol}"
                raise UsageError(f"--{option_name} has no effect with {cause}")

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the rows of `evaluations`."""
        from annot.evaluation.commands.evaluate import evaluate_signature

        return evaluate_signature(self, context)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the tables of estimates, and the verdict."""
        from annot.evaluation.commands.evaluate import format_evaluation

        return format_evaluation(self, result, context)


@dataclass(frozen=True, kw_only=True)
class Predict(ParallelCommand):
    """Classify examples with a signature's classifier, trained on the signature's dataset."""

    command_name = "predict"
    example = "markers patients"
    result_kind = PREDICTION
    algorithm_version = 1

    signature: str = declare_argument("The signature.", kind=SIGNATURE)
    dataset: str = declare_argument("The examples to classify.", kind=DATASET)
    classifier: str | None = _declare_classifier()
    name: str | None = declare_option(
        None, "Name of the result. Default: SIGNATURE:predictions:DATASET.", "NAME"
    )
    seed: int = declare_seed()

    @property
    def result_name(self) -> str:
        """`name`, or its default."""
        return f"{self.signature}:predictions:{self.dataset}" if self.name is None else self.name

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the rows of `predictions`."""
        from annot.evaluation.commands.predict import predict_classes

        return predict_classes(self, context)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the class of each example, and any training example that it duplicates."""
        duplicate_column = ["training_example"] if result["training_example"].count() else []
        probability = result["probability"].round(4)
        return format_frame(result.select("example", "predicted", probability, *duplicate_column))


def _load_signature_section_builder() -> SectionBuilder:
    from annot.evaluation.report.signatures import build_signature_section

    return build_signature_section


def _load_signature_comparison_builder() -> ComparisonBuilder:
    from annot.evaluation.report.comparisons import build_comparison_section

    return build_comparison_section


def _load_evaluation_section_builder() -> SectionBuilder:
    from annot.evaluation.report.evaluations import build_evaluation_section

    return build_evaluation_section


def _load_prediction_section_builder() -> SectionBuilder:
    from annot.evaluation.report.predictions import build_prediction_section

    return build_prediction_section


def _find_evaluations(signature_names: set[str], nodes: Mapping[str, ObjectNode]) -> set[str]:
    return {
        name
        for name, node in nodes.items()
        if node.kind is EVALUATION and signature_names & node.sources.keys()
    }


def _find_objects_shown_with_signature(name: str, nodes: Mapping[str, ObjectNode]) -> set[str]:
    """Return its evaluations, and all graphs if it may be a gene signature without a graph."""
    signature = nodes[name]
    may_select_genes = signature.command_name is None or any(
        source not in nodes or nodes[source].command_name == LoadExpression.command_name
        for source in signature.sources
    )
    related_names = _find_evaluations({name}, nodes)
    if may_select_genes and GRAPH not in signature.sources.values():
        related_names |= {other for other, node in nodes.items() if node.kind is GRAPH}
    return related_names


def _find_objects_shown_with_prediction(name: str, nodes: Mapping[str, ObjectNode]) -> set[str]:
    """Return the evaluations of the signature that made the prediction."""
    sources = nodes[name].sources
    return _find_evaluations({source for source in sources if sources[source] is SIGNATURE}, nodes)


EVALUATIONS = Subject(
    commands=[Evaluate, Predict],
    kinds=[EVALUATION, PREDICTION],
    reports=[
        Report(
            SIGNATURE,
            _load_signature_section_builder,
            _load_signature_comparison_builder,
            _find_objects_shown_with_signature,
        ),
        Report(EVALUATION, _load_evaluation_section_builder),
        Report(
            PREDICTION,
            _load_prediction_section_builder,
            find_related_objects=_find_objects_shown_with_prediction,
        ),
    ],
)
