"""The reader of KGML, KEGG's XML format for one pathway."""

from collections.abc import Iterator
from itertools import chain, combinations, product
from pathlib import Path
from xml.etree import ElementTree

from annot.errors import InputError
from annot.io.text import read_lines

MAX_EDGES = 5_000_000


def read_kgml(path: Path) -> tuple[list[tuple], list[tuple]]:
    """Read the genes of a KGML file and the relations between them.

    Args:
        path: The file, which may be compressed.

    Returns:
        The rows of `PathwayTables.edges` and of `PathwayTables.members`.

    Raises:
        InputError: If the file is not valid KGML, declares entities, or exceeds `MAX_EDGES`.
    """
    text = "".join(read_lines(path)).lstrip()
    if "<!ENTITY" in text:
        raise InputError(f"{path} declares XML entities, which KGML does not use")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is damaged or truncated XML: {error}") from error
    if root.tag != "pathway":
        raise InputError(f"{path} is XML but not KGML, whose root is <pathway>")
    pathway = root.get("name", path.name).removeprefix("path:")
    genes_by_entry = _parse_entry_genes(root)
    edges = []
    for edge in _iter_edges(path, root, genes_by_entry):
        edges.append((*edge, pathway))
        if len(edges) > MAX_EDGES:
            raise InputError(f"{path} expands to over the limit of {MAX_EDGES:,} edges")
    return edges, [(pathway, gene, False) for gene in chain(*genes_by_entry.values())]


def _parse_entry_genes(root: ElementTree.Element) -> dict[str | None, list[str]]:
    """Return the genes by entry id, without the organism prefix. A group has its components'."""
    genes_by_entry: dict[str | None, list[str]] = {}
    for entry in root.findall("entry"):
        names = entry.get("name", "").split() if entry.get("type") == "gene" else []
        genes_by_entry[entry.get("id")] = [name.partition(":")[2] for name in names if ":" in name]
    for group in root.findall("entry[component]"):
        components = _list_component_genes(group, genes_by_entry)
        genes_by_entry[group.get("id")] = list(dict.fromkeys(chain(*components)))
    return genes_by_entry


def _list_component_genes(
    group: ElementTree.Element, genes_by_entry: dict[str | None, list[str]]
) -> list[list[str]]:
    return [genes_by_entry.get(component.get("id"), []) for component in group.findall("component")]


def _iter_edges(
    path: Path, root: ElementTree.Element, genes_by_entry: dict[str | None, list[str]]
) -> Iterator[tuple[str, str, str]]:
    """Yield the source, target and relation of the gene pairs in each relation and complex."""
    for relation in root.findall("relation"):
        entry_ids = relation.get("entry1"), relation.get("entry2")
        if missing_ids := [entry_id for entry_id in entry_ids if entry_id not in genes_by_entry]:
            raise InputError(
                f"{path}: a relation refers to the entry {missing_ids[0]}, which does not exist"
            )
        if relation.get("type") != "maplink":
            subtypes = [subtype.get("name", "") for subtype in relation.findall("subtype")]
            sources, targets = (genes_by_entry[entry_id] for entry_id in entry_ids)
            yield from product(sources, targets, subtypes or [relation.get("type", "")])
    for group in root.findall("entry[component]"):
        for sources, targets in combinations(_list_component_genes(group, genes_by_entry), 2):
            yield from product(sources, targets, ["complex"])
