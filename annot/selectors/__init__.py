"""Feature selection methods, each of which is also a scikit-learn estimator.

A method's subpackage has its `algorithm`, which the commands use, and its `estimator`. The
estimators are imported on first use, since importing scikit-learn takes longer than most
selections.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from annot.selectors.boruta.estimator import BorutaSelector
    from annot.selectors.bpfs.estimator import BPFSSelector
    from annot.selectors.eda.estimator import EDASelector
    from annot.selectors.fisher.estimator import FisherSelector
    from annot.selectors.irelief.estimator import IReliefSelector
    from annot.selectors.koller_sahami.estimator import KollerSahamiSelector
    from annot.selectors.oligo.estimator import OligoSelector
    from annot.selectors.sbe.estimator import SBESelector
    from annot.selectors.ttest.estimator import TTestSelector

__all__ = [
    "BPFSSelector",
    "BorutaSelector",
    "EDASelector",
    "FisherSelector",
    "IReliefSelector",
    "KollerSahamiSelector",
    "OligoSelector",
    "SBESelector",
    "TTestSelector",
]

_SUBPACKAGE_BY_ESTIMATOR = {
    "BPFSSelector": "bpfs",
    "BorutaSelector": "boruta",
    "EDASelector": "eda",
    "FisherSelector": "fisher",
    "IReliefSelector": "irelief",
    "KollerSahamiSelector": "koller_sahami",
    "OligoSelector": "oligo",
    "SBESelector": "sbe",
    "TTestSelector": "ttest",
}


def __getattr__(name: str) -> Any:
    if subpackage := _SUBPACKAGE_BY_ESTIMATOR.get(name):
        return getattr(import_module(f"{__name__}.{subpackage}.estimator"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
