"""How numbers and metrics are written, in sentences and in tables."""

from collections.abc import Sequence

from nullrow.stats.metrics import Metric


def number(value: float, *, like: float = 1, signed: bool = False) -> str:
    """Three decimals, or as many as suit the size of `like`.

    >>> number(-0.0001), number(1234.56, like=1234.56), number(0.5, signed=True)
    ('0.000', '1235', '+0.500')
    """
    size = abs(like)
    style = ".3f" if size < 10 else ".2f" if size < 100 else ".1f" if size < 1000 else ".0f"
    return format(value, ("+z" if signed else "z") + (style if 0.01 <= size < 1e7 or not size else ".2e"))


def written(metric: Metric, values: Sequence[float], *, signed: bool = False) -> list[str]:
    """Values of one metric that stand together, such as an estimate and the ends of its interval."""
    if metric.is_count:
        return [format(round(each, 1 + (abs(each) < 1)), "+g" if signed else "g") for each in values]
    like = max(map(abs, values)) if metric.is_error else 1
    return [number(each, like=like, signed=signed) for each in values]


def title(metric: Metric, capacity: int) -> str:
    return metric.title.replace("@K", f"@{capacity}")
