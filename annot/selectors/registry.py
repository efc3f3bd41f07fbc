"""The selection methods by name. A method's module is imported only when it is used."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from annot.commands.options import get_options
from annot.errors import UsageError, format_names, require_one_of

if TYPE_CHECKING:
    from annot.selectors.base import SelectionAlgorithm


class MethodEntry(NamedTuple):
    """A selection method, described without importing its kernels.

    Attributes:
        class_path: The `module:class` of its `SelectionAlgorithm`.
        algorithm_version: Increment it when the method gives another ranking for the same inputs
            and options. The next refresh then reruns the steps that use the method.
    """

    class_path: str
    algorithm_version: int


METHODS = {
    "eda": MethodEntry("annot.selectors.eda.algorithm:EDA", 1),
    "sbe": MethodEntry("annot.selectors.sbe.algorithm:SBE", 1),
    "koller-sahami": MethodEntry("annot.selectors.koller_sahami.algorithm:KollerSahami", 1),
    "ttest": MethodEntry("annot.selectors.ttest.algorithm:TTest", 1),
    "fisher": MethodEntry("annot.selectors.fisher.algorithm:Fisher", 1),
    "bpfs": MethodEntry("annot.selectors.bpfs.algorithm:BPFS", 1),
    "irelief": MethodEntry("annot.selectors.irelief.algorithm:IRelief", 1),
    "boruta": MethodEntry("annot.selectors.boruta.algorithm:Boruta", 1),
    "oligo": MethodEntry("annot.selectors.oligo.algorithm:Oligo", 1),
}


def load_algorithm_class(method: str) -> "type[SelectionAlgorithm]":
    """Import and return the class of the method named `method`."""
    require_one_of("method", method, METHODS)
    return resolve_name(METHODS[method].class_path)


def create_selector(method: str, options: Mapping[str, Any]) -> "SelectionAlgorithm":
    """Return the algorithm named `method` with `options`, or raise `UsageError` for a bad one."""
    algorithm_class = load_algorithm_class(method)
    option_names = get_options(algorithm_class)
    if unknown_names := [name for name in options if name not in option_names]:
        raise UsageError(
            f"{method} has no option {format_names(unknown_names)}; "
            f"its options are {', '.join(option_names)}"
        )
    return algorithm_class(**options)
