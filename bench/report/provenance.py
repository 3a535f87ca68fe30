"""How the data and the budget of a report's runs differ from the papers'."""

from collections.abc import Iterable

from bench.report import printed
from bench.report.cells import Key
from bench.studies import published

DATASETS = {
    "glyphs": "`glyphs` is synthetic: the harness draws it. It shows that a method works, and says little "
    "about how methods or their variants rank on photographs. Its presets are tiny: SA-GAN's mapped space, "
    "for one, is 128 wide, and narrower than the features.",
    "cub2010": "`CUB2010` is not the papers' CUB. It is the 2010 release of Caltech-UCSD Birds, with 6,033 "
    "cropped images against 11,788, and CUB-200-2011's attributes and class splits. A seeded fifth of each "
    "seen class is its seen test set.",
}
FEATURES = {"res50": "`res50` features come from a ResNet-50. The papers use a ResNet-101."}
FLO = "SA-GAN's FLO split is not that of Xian et al., so its FLO scores stand apart on any features."
QUICK = (
    "The `quick` budget trains smaller networks for fewer steps than the papers do, with its own learning "
    "rates. A gap between methods may close or open at the `paper` budget."
)
SELECTION = "Every choice here is made on validation classes. Most published code keeps its best test score."


def departures(keys: Iterable[Key]) -> list[str]:
    runs = sorted({(key.data._replace(shots=0), key.budget) for key in keys})
    lines = []
    for data, _ in runs:
        known = [DATASETS.get(data.dataset.casefold()), FEATURES.get(data.features)]
        official = any(printed.dataset_of(scores, data) for scores in published.scores().values())
        lines += [line for line in known if line]
        if not official and not any(known):
            lines.append(f"Neither paper has numbers for {data.label}.")
    lines += [FLO] if any(data.dataset.casefold() == "flo" for data, _ in runs) else []
    lines += [QUICK] if any(budget == "quick" for _, budget in runs) else []
    return [*dict.fromkeys(lines), SELECTION]
