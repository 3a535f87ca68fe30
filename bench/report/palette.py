"""One colour and marker for each method, the same in every figure of every report."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

# Okabe and Ito's colours without the faint yellow, then some of Tol's muted ones. The methods that share
# the studies' figures have the pairs that are easiest to tell apart.
BUILT_IN = {
    "sa-vaegan": ("#0072B2", "o"),
    "vaegan": ("#E69F00", "s"),
    "sa-wgan": ("#56B4E9", "^"),
    "gdan": ("#D55E00", "D"),
    "tf-vaegan": ("#009E73", "v"),
    "f-clswgan": ("#CC79A7", "P"),
    "cada-vae": ("#882255", "X"),
    "cvae": ("#999933", "<"),
    "gaussian": ("#332288", ">"),
    "eszsl": ("#777777", "p"),
    "blend": ("#000000", "*"),
}
OTHER_COLOURS = ("#117733", "#44AA99", "#AA4499", "#CC6677", "#661100", "#6699CC", "#997700")
MARKERS = "os^DvPX<>p*"
# The two counts share no factor, so a marker that comes round again has another dash.
DASHES = ((), (4, 1.5), (1, 1), (5, 1.5, 1, 1.5), (8, 2))


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...] = ()


def look_of(method: str) -> Look:
    if method in BUILT_IN:
        return Look(*BUILT_IN[method])
    number = int.from_bytes(hashlib.sha256(method.encode()).digest()[:4])
    return Look(OTHER_COLOURS[number % len(OTHER_COLOURS)], MARKERS[number % len(MARKERS)])


def looks(methods: Iterable[str]) -> list[Look]:
    """For the lines of one figure. Those of one colour, such as a method's variants, differ otherwise."""
    earlier: Counter[str] = Counter()
    first: dict[str, int] = {}
    result = []
    for colour, marker, _ in map(look_of, methods):
        index = first.setdefault(colour, MARKERS.index(marker)) + earlier[colour]
        result.append(Look(colour, MARKERS[index % len(MARKERS)], DASHES[earlier[colour] % len(DASHES)]))
        earlier[colour] += 1
    return result
