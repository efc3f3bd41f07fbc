"""The JSON Schema of the pipeline file, built from the command declarations."""

import inspect
import json
from collections.abc import Collection, Mapping
from typing import Any

from annot.commands.base import StepCommand
from annot.commands.options import REQUIRED, Option, get_options
from annot.pipeline.definition import Settings
from annot.pipeline.steps import STEP_COMMANDS, get_step_options
from annot.pipeline.toml_options import accepts_integer_as_text, create_type_adapter, get_toml_types
from annot.selectors.declarations import Select
from annot.selectors.registry import METHODS, load_algorithm_class


def build_json_schema() -> str:
    """Return the text of `schemas/pipeline.json`."""
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "annot pipeline",
        **_build_table_schema(get_options(Settings)),
    }
    for table_name, command_class in STEP_COMMANDS.items():
        schema["properties"][table_name] = {
            "description": inspect.getdoc(command_class),
            "type": "object",
            "additionalProperties": _build_step_schema(command_class),
        }
    return json.dumps(schema, indent=1) + "\n"


def _build_step_schema(command_class: type[StepCommand]) -> dict[str, Any]:
    options = get_step_options(command_class)
    if command_class is not Select:
        return _build_table_schema(options, implied_names=command_class.get_step_defaults(""))
    alternatives = []
    for method in METHODS:
        schema = _build_table_schema(options | get_options(load_algorithm_class(method)))
        schema["properties"]["method"] = {"const": method}
        alternatives.append(schema)
    return {"oneOf": alternatives}


def _build_table_schema(
    options: Mapping[str, Option], implied_names: Collection[str] = ()
) -> dict[str, Any]:
    """Return the schema of a table of `options`, of which `implied_names` may be omitted."""
    return {
        "type": "object",
        "properties": {
            spelling: _build_value_schema(option)
            for name, option in options.items()
            for spelling in (name, name.replace("_", "-"))
        },
        "required": [
            name
            for name, option in options.items()
            if option.default is REQUIRED and name not in implied_names
        ],
        "additionalProperties": False,
    }


def _build_value_schema(option: Option) -> dict[str, Any]:
    if option.choices is not None:
        schema: dict[str, Any] = {"enum": list(option.choices)}
    else:
        types = get_toml_types(option) + ((int,) if accepts_integer_as_text(option) else ())
        schema = create_type_adapter(types).json_schema()
    schema["description"] = option.help
    if option.default not in (None, REQUIRED):
        schema["default"] = option.default
    return schema
