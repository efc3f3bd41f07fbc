"""The conclusion of an evaluation on held-out examples, and the verdict that states it.

The verdict is stored in the table `verdicts`, so rewording it changes a result.
"""

from enum import Enum, auto
from typing import NamedTuple

from annot.errors import format_count

_CHANCE_AUC = 0.5
# A signature is better than random ones if at most this fraction of them reach its AUC.
_SIGNIFICANCE_LEVEL = 0.05


class Conclusion(Enum):
    """The outcome of comparing a signature's AUC with chance, random signatures and a t-test.

    Each comparison is made only if the signature won the previous one. `BETTER_THAN_CHANCE` is
    final for a signature of all features, and `BETTER_THAN_RANDOM` for that of a t-test.
    """

    NO_FEATURE_SELECTED = auto()
    NO_BETTER_THAN_CHANCE = auto()
    BETTER_THAN_CHANCE = auto()
    NO_BETTER_THAN_RANDOM = auto()
    BETTER_THAN_RANDOM = auto()
    WORSE_THAN_TTEST = auto()
    NO_BETTER_THAN_TTEST = auto()
    BETTER_THAN_TTEST = auto()


_CONCLUSION_BY_TTEST_SIGN = {
    None: Conclusion.BETTER_THAN_RANDOM,
    -1: Conclusion.WORSE_THAN_TTEST,
    0: Conclusion.NO_BETTER_THAN_TTEST,
    1: Conclusion.BETTER_THAN_TTEST,
}
_PHRASES = {
    Conclusion.NO_FEATURE_SELECTED: "no feature was selected",
    Conclusion.NO_BETTER_THAN_CHANCE: "no better than chance",
    Conclusion.BETTER_THAN_CHANCE: "better than chance",
    Conclusion.NO_BETTER_THAN_RANDOM: "better than chance, but no better than random {noun}s",
    Conclusion.BETTER_THAN_RANDOM: "better than random {noun}s",
    Conclusion.WORSE_THAN_TTEST: "better than random {noun}s, but worse than a t-test",
    Conclusion.NO_BETTER_THAN_TTEST: "better than random {noun}s, but no better than a t-test",
    Conclusion.BETTER_THAN_TTEST: "better than random {noun}s, and better than a t-test",
}


class AucComparison(NamedTuple):
    """The numbers that decide a conclusion.

    Attributes:
        signature_size: The number of selected features.
        auc: The signature's AUC.
        auc_interval: Its 95% interval.
        random_count: The number of random signatures; 1 if the only one holds every feature.
        random_at_least_count: How many of those reach `auc`.
        ttest_sign: The sign of a significant difference from the t-test's AUC, or else 0. None if
            the signature was itself selected by a t-test.
    """

    signature_size: int
    auc: float
    auc_interval: tuple[float, float]
    random_count: int
    random_at_least_count: int
    ttest_sign: int | None


def compare_with_chance(signature_size: int, auc_lower_bound: float) -> Conclusion:
    """Return what follows from `signature_size` and the 95% `auc_lower_bound` alone.

    Both are stored, so a report can call this too. The result is `NO_FEATURE_SELECTED`,
    `NO_BETTER_THAN_CHANCE` or `BETTER_THAN_CHANCE`.
    """
    if not signature_size:
        return Conclusion.NO_FEATURE_SELECTED
    if auc_lower_bound <= _CHANCE_AUC:
        return Conclusion.NO_BETTER_THAN_CHANCE
    return Conclusion.BETTER_THAN_CHANCE


def decide_conclusion(comparison: AucComparison) -> Conclusion:
    """Return the conclusion that follows from `comparison`."""
    conclusion = compare_with_chance(comparison.signature_size, comparison.auc_interval[0])
    if conclusion is not Conclusion.BETTER_THAN_CHANCE or comparison.random_count == 1:
        return conclusion
    if comparison.random_at_least_count > _SIGNIFICANCE_LEVEL * comparison.random_count:
        return Conclusion.NO_BETTER_THAN_RANDOM
    return _CONCLUSION_BY_TTEST_SIGN[comparison.ttest_sign]


def format_verdict(comparison: AucComparison, noun: str) -> str:
    """Return the verdict on `comparison`, calling a feature a `noun` (`gene` or `feature`)."""
    conclusion = decide_conclusion(comparison)
    phrase = _PHRASES[conclusion].format(noun=noun)
    low, high = comparison.auc_interval
    auc_text = f"{comparison.auc:.3f} ({low:.3f} to {high:.3f})"
    if conclusion is Conclusion.NO_FEATURE_SELECTED:
        return f"{phrase}. What the folds selected gave an AUC of {auc_text}."
    verdict = f"{phrase}. AUC {auc_text} with {format_count(comparison.signature_size, noun)}"
    if comparison.random_count > 1:
        verdict += (
            f"; {comparison.random_at_least_count} of {comparison.random_count} random signatures "
            "did as well"
        )
    return f"{verdict}."
