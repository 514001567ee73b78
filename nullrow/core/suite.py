"""The rule by which several parts, such as the assays of ProteinGym, are averaged into one headline."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Suite:
    """A nested mean: the parts of each stratum (such as a protein) are averaged first, and then the strata."""

    rule: str
    """The rule in words."""
    strata: dict[str, list[str]]
    """Every part of the complete suite, with its strata from the outermost in."""
    decimals: int | None = None
    """The decimals to which each part's value is rounded first, where the published figures were."""

    def mean(self, values: dict[str, Any], *, rounded: bool = True) -> Any:
        """Return the nested mean of one number, or one array of replicates, for each part.

        >>> suite = Suite("by protein", {"p1": ["P"], "p2": ["P"], "q": ["Q"]})
        >>> round(suite.mean({"p1": 0.2, "p2": 0.4, "q": 0.9}), 9)
        0.6
        """
        total: Any = 0.0
        for name, divisor in self._divisors(values).items():
            total = total + (self.rounded(values[name]) if rounded else values[name]) / divisor
        return total

    def rounded(self, value: float) -> float:
        """Round one part's value as the suite does."""
        return value if self.decimals is None else round(value, self.decimals)

    def weights(self, names: Sequence[str]) -> list[float]:
        """Return the share that each of these parts has in their mean."""
        divisors = self._divisors(names)
        return [1 / divisors[name] for name in names]

    def _divisors(self, names: Iterable[str]) -> dict[str, int]:
        paths = {name: (*self.strata[name], name) for name in sorted(names)}
        nodes = {path[: depth + 1] for path in paths.values() for depth in range(len(path))}
        children = Counter(node[:-1] for node in nodes)
        return {name: math.prod(children[path[:depth]] for depth in range(len(path))) for name, path in paths.items()}
