"""What nullrow calls the repos that it publishes."""

import re

from nullrow.errors import InputError


def repo_id(namespace: str, name: str) -> str:
    """Return the id for a task or a metric. `evaluate` needs a script named as its repo, so it has underscores."""
    return f"{namespace}/nullrow_{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')}"


def check_namespace(namespace: str) -> None:
    """Refuse a text that cannot be a user's or an organisation's name on the Hub."""
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,40}[A-Za-z0-9])?", namespace, re.ASCII):
        raise InputError(f"{namespace!r} is no namespace. Give your user or organisation name on the Hub.")
