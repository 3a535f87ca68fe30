"""The largest inputs that are taken. docs/data.md lists them."""

from bench.errors import InputError

LIMITS = {
    "rows": 5_000_000,
    "values in a row": 32_768,
    "classes": 25_000,
    "synthetic rows a class": 100_000,
    "synthetic values": 4_000_000_000,
    "weights": 2_000_000_000,
}
MAGNITUDES = (1e-9, 1e12)
"""Of a matrix's largest value. Beyond these, sums of squares leave the range of float32."""
SEEDS, SEARCH, JOBS, WHOLE_SETTING = 10_000, 1_000, 1_024, 10**9


def require(subject: object, what: str, count: int, fix: str = "") -> None:
    if count > LIMITS[what]:
        raise InputError(f"{subject}: {count:,} {what}, and the limit is {LIMITS[what]:,}. {fix}".strip())


def require_shape(subject: object, shape: tuple[int, ...]) -> None:
    """Of a matrix that may lie either way."""
    require(subject, "rows", max(shape, default=0))
    require(subject, "values in a row", min(shape) if len(shape) > 1 else 0)
