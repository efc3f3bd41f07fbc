"""Every declaration in the registry is complete."""

import pytest

from annot.commands import CreateCommand
from annot.commands.subjects import Registry
from annot.genome.declarations import GENOMES
from annot.registry import REGISTRY
from annot.store.schema import load_table_definitions


@pytest.mark.parametrize("kind_name", REGISTRY.kinds)
def test_kind_can_be_exported(kind_name):
    kind = REGISTRY.kinds[kind_name]
    exporters = kind.load_exporters()
    assert all(map(callable, exporters.values()))
    assert load_table_definitions()[kind.main_table].owner if kind.main_table else exporters


def test_registry_has_exactly_the_kinds_that_commands_create():
    commands = [
        command for command in REGISTRY.commands.values() if issubclass(command, CreateCommand)
    ]
    assert {command.result_kind for command in commands} == set(REGISTRY.kinds.values())


def test_every_kind_of_result_has_a_report():
    assert REGISTRY.kinds.keys() - REGISTRY.reports.keys() == {"genome", "dataset", "graph"}
    assert all(callable(report.load_section_builder()) for report in REGISTRY.reports.values())


def test_registry_rejects_a_name_that_is_declared_twice():
    with pytest.raises(ValueError, match="'load genome' is declared twice"):
        Registry(GENOMES, GENOMES)
