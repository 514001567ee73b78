"""This module reads the YAML files that must follow a schema: task specs and plans."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from nullrow import limits
from nullrow.errors import InputError, first_line
from nullrow.io.nesting import too_deep


class StrictDocument(BaseModel):
    """Serves as the base class of every schema. A misspelt key is an error, and is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
    manual: ClassVar[str] = "docs/formats.md"
    """The page that describes the format, to which error messages point."""


Document = TypeVar("Document", bound=StrictDocument)


class _Loader(yaml.SafeLoader):
    """Loads YAML, but refuses repeated keys and deep nesting, both of which PyYAML would accept."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Parse one node, and raise `RecursionError` if it is nested too deeply."""
        self.depth += 1
        if self.depth > limits.MOST_NESTING + 1:
            raise RecursionError
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        """Convert a node to a value. An impossible value, such as the date 2024-13-01, gives an error with its line."""
        try:
            return super().construct_object(node, deep)
        except (ValueError, OverflowError, AttributeError, KeyError) as error:
            kind = node.tag.rpartition(":")[2].replace("timestamp", "date")
            problem = f"{str(node.value)[:40]!r} is not a valid {kind}, and as text it needs quotation marks"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from error

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """Convert a node to a dict, and refuse a repeated key."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_document(text: str, schema: type[Document], name: str, *, newest_format: int) -> Document:
    """Parse YAML text and validate it against a schema. `name` is what an error message calls the file.

    A file whose `format` is above `newest_format` is refused, with the advice to upgrade.
    """
    try:
        content = yaml.load(text, _Loader)
    except RecursionError as error:
        raise too_deep(name) from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or first_line(error)
        place = f"{name}, line {mark.line + 1}" if mark else name
        raise InputError(f"{place}: {problem}. Correct the YAML.") from error
    if isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > newest_format:
        raise InputError(f"{name} has format {content['format']}, from a later nullrow. Upgrade nullrow to read it.")
    return validated(schema, content, name)


def validated(schema: type[Document], content: Any, name: str) -> Document:
    """Return the content as an instance of the schema, or raise an `InputError` that lists its first three faults."""
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        faults = "; ".join(_describe_fault(fault) for fault in error.errors()[:3])
        raise InputError(f"{name}, {faults.rstrip('?')}. Correct it as {schema.manual} describes.") from error


def _describe_fault(fault: Mapping[str, Any]) -> str:
    """Put one of pydantic's errors into words: where it is, what is wrong, and which value was found."""
    # The entries of a list are counted from 1.
    steps = [str(step + 1) if isinstance(step, int) else step for step in fault["loc"]]
    place = ".".join(steps) or "the top"
    problem = "no such key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    value = f" (found {fault['input']!r})" if isinstance(fault["input"], str | int | float) else ""
    return f"at {place}: {problem.rstrip('.')}{value}"
