"""The methods of `Workspace` agree with the command declarations."""

import inspect
import re
from unittest.mock import Mock

import pytest

from annot import Workspace
from annot.commands.options import REQUIRED, get_options
from annot.registry import REGISTRY

METHOD_NAMES = {re.sub("[ -]", "_", name): command for name, command in REGISTRY.commands.items()}
# `report` and `drop` take their `names` as `name, *more`.
METHODS_WITH_OTHER_SIGNATURE = {"report", "drop"}


@pytest.mark.parametrize("method_name", sorted(METHOD_NAMES.keys() - METHODS_WITH_OTHER_SIGNATURE))
def test_method_passes_each_declared_option_with_its_default(workspace, monkeypatch, method_name):
    method, options = getattr(workspace, method_name), get_options(METHOD_NAMES[method_name])
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(method).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    assert parameters.keys() == options.keys()
    for name, option in options.items():
        if option.default is REQUIRED:
            assert parameters[name].default is inspect.Parameter.empty, name
        else:
            default = option.convert_value(parameters[name].default)
            assert default == option.convert_value(option.default), name

    monkeypatch.setattr("annot.workspace.run_command", run_command := Mock())
    method(
        *(name for name in parameters if parameters[name].kind < inspect.Parameter.KEYWORD_ONLY),
        **{
            name: name
            for name in parameters
            if parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        },
    )
    command = run_command.call_args.args[0]
    for name, option in options.items():
        assert getattr(command, name) == option.convert_value(name)


@pytest.mark.parametrize("method_name", [name for name in vars(Workspace) if name[0] != "_"])
def test_method_docstring_lists_every_parameter(method_name):
    method = getattr(Workspace, method_name)
    documented_names = re.findall(r"^    \**([a-z_]+):", inspect.getdoc(method), re.MULTILINE)
    assert documented_names == list(inspect.signature(method).parameters)[1:]
