"""Conversion and validation of declared options."""

from pathlib import Path

import pytest

from annot import UsageError
from annot.commands.options import get_options
from annot.genome.declarations import LoadGenome
from annot.splicing.declarations import Scan, Sites


def test_command_converts_single_values_and_paths():
    command = LoadGenome(name="g", files="~/a.fa", circular=iter(["b", "a"]))
    assert (command.files, command.circular) == ([Path.home() / "a.fa"], ["b", "a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"files": 3}, "files must be a path"), ({"circular": [1]}, "circular must be text")],
)
def test_command_rejects_values_of_another_type(options, message):
    with pytest.raises(UsageError, match=message):
        LoadGenome(**{"name": "g", "files": "a.fa", **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "intron"}, "kind must be one of donor, acceptor, tis"),
        ({"seed": -1}, "seed must be an integer from 0"),
        ({"seed": None}, "seed must be an integer from 0"),
        ({"jobs": 1.5}, "jobs must be an integer"),
        ({"tls": "keys"}, "--tls has no effect without --cluster"),
        ({"jobs": 1, "cluster": "tls://127.0.0.1:1"}, "--jobs has no effect with --cluster"),
    ],
)
def test_validate_checks_choices_bounds_and_execution_options(options, message):
    with pytest.raises(UsageError, match=message):
        Sites(**{"name": "s", "genome": "g", "kind": "donor", **options}).validate()


def test_get_parameters_omits_the_name_and_execution_options():
    command = Scan(name="s", model="m", genome="g", region="c:1-9", jobs=2)
    assert list(command.get_parameters().items()) == [
        ("model", "m"),
        ("genome", "g"),
        ("region", ["c:1-9"]),
        ("min_probability", 0.01),
    ]


def test_get_options_lists_execution_options_last():
    assert list(get_options(Scan))[-4:] == ["min_probability", "jobs", "cluster", "tls"]
