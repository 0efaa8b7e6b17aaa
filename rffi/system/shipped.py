"""Files that are deployed with the code."""

from pathlib import Path


def shipped(relative: str) -> Path:
    """The repository's folder `relative`, whether this is a wheel or a checkout."""
    package = Path(__file__).parents[1]
    in_wheel = package / "_shipped" / relative
    return in_wheel if in_wheel.exists() else package.parent / relative
