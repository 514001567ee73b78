"""YAML files that are validated against a schema: task specs and plans."""

from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from nullrow import limits
from nullrow.errors import InputError, first_line
from nullrow.io.nesting import too_deep


class StrictDocument(BaseModel):
    """A misspelt key is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
    manual: ClassVar[str] = "docs/formats.md"


Document = TypeVar("Document", bound=StrictDocument)


class _Loader(yaml.SafeLoader):
    """PyYAML lets a repeated key replace the earlier one in silence, and has no limit on nesting."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > limits.MOST_NESTING + 1:
            raise RecursionError
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, OverflowError, AttributeError, KeyError) as error:
            kind = node.tag.rpartition(":")[2].replace("timestamp", "date")
            problem = f"{str(node.value)[:40]!r} is not a valid {kind}, and as text it needs quotation marks"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from error

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_document(text: str, schema: type[Document], name: str, *, newest_format: int) -> Document:
    try:
        content = yaml.load(text, _Loader)
    except RecursionError as error:
        raise too_deep(name) from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or first_line(error)
        raise InputError(f"{name}{f', line {mark.line + 1}' if mark else ''}: {problem}. Correct the YAML.") from error
    if isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > newest_format:
        raise InputError(f"{name} has format {content['format']}, from a later nullrow. Upgrade nullrow to read it.")
    return validated(schema, content, name)


def validated(schema: type[Document], content: Any, name: str) -> Document:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:3]:
            place = ".".join(str(step + 1 if isinstance(step, int) else step) for step in fault["loc"]) or "the top"
            value = f" (found {fault['input']!r})" if isinstance(fault["input"], str | int | float) else ""
            problem = (
                "no such key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
            )
            faults.append(f"at {place}: {problem.rstrip('.')}{value}")
        raise InputError(
            f"{name}, {'; '.join(faults).rstrip('?')}. Correct it as {schema.manual} describes."
        ) from error
