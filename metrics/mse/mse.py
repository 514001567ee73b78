import nullrow.modules


class Mse(nullrow.modules.Module):
    """The mean squared error, with controls, coverage and intervals."""

    metrics = ("mse",)
