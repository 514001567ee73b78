"""Writes numbers and the titles of metrics, for sentences and for tables."""

from collections.abc import Sequence

from nullrow.stats.metrics import Metric


def number(value: float, *, like: float = 1, signed: bool = False) -> str:
    """Write a number with three decimals, or with as many as suit the size of `like`.

    >>> number(-0.0001), number(1234.56, like=1234.56), number(0.5, signed=True)
    ('0.000', '1235', '+0.500')
    """
    sign = "+z" if signed else "z"
    return format(value, sign + _precision(abs(like)))


def _precision(size: float) -> str:
    """Return the format that suits numbers of this size. Very small and very large ones get an exponent."""
    if size and not 0.01 <= size < 1e7:
        return ".2e"
    if size < 10:
        return ".3f"
    if size < 100:
        return ".2f"
    if size < 1000:
        return ".1f"
    return ".0f"


def written(metric: Metric, values: Sequence[float], *, signed: bool = False) -> list[str]:
    """Write values of one metric that stand together, such as an estimate and the ends of its interval."""
    if metric.is_count:
        return [_count(value, signed=signed) for value in values]
    like = max(map(abs, values)) if metric.is_error else 1
    return [number(value, like=like, signed=signed) for value in values]


def _count(value: float, *, signed: bool) -> str:
    """Write a count, which need not be whole if it is an expectation or the end of an interval."""
    decimals = 2 if abs(value) < 1 else 1
    return format(round(value, decimals), "+g" if signed else "g")


def title(metric: Metric, capacity: int) -> str:
    """Return a metric's title with the capacity in the place of K, such as "Precision@100"."""
    return metric.title.replace("@K", f"@{capacity}")
