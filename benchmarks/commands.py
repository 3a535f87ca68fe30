"""The other commands, at CUB's size and at ten times it. Needs the `images` and `text` extras.

python benchmarks/commands.py
"""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

import bench
from full_size import command, timed

ROWS, WIDTH, CLASSES, IMAGES = 11_788, 2048, 200, 100
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RIDGES = "--set feature_ridge=1 --set embedding_ridge=1"


def measure(times: int) -> None:
    random, rows = np.random.default_rng(0), times * ROWS
    labels, embeddings = np.arange(rows) % CLASSES, random.random((CLASSES, 312), dtype=np.float32)
    means = embeddings @ random.standard_normal((312, WIDTH), dtype=np.float32)
    features = means[labels] + random.random((rows, WIDTH), dtype=np.float32)
    for name, values in (("features", features), ("labels", labels), ("embeddings", embeddings)):
        np.save(name, values)
    np.savetxt("features.csv", features[:, :256], "%.3f", ",")
    np.save("scores", random.random((rows, CLASSES), np.float32))
    Path("texts.csv").write_text(
        "".join(f"{at % CLASSES},a bird with {at} spots\n" for at in range(times * CLASSES))
    )
    for at in range(times * IMAGES):
        (folder := Path("images", str(at % 10))).mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(24, 32, 3), dtype="u1")).resize((500, 375)).save(
            folder / f"{at}.jpg"
        )

    parts = "--labels labels.npy --embeddings embeddings.npy --unseen-fraction 0.25 --data data"
    steps = {
        "import .npy": f"data import A --features features.npy {parts}",
        "import a CSV of 256 columns": f"data import B --features features.csv {parts}",
        "extract": "data extract images --out images.npz --backbone timm/resnet18.a1_in1k",
        "embed": f"data embed A --model {TEXT_MODEL} --texts texts.csv --name t --data data",
        "score": "score other --dataset A --scores scores.npy --data data",
        "save eszsl": f"save model --method eszsl --dataset A --data data {RIDGES}",
        "predict": "predict model features.npy",
    }
    for what, arguments in steps.items():
        with timed(f"x{times}, {what}"):
            command(*arguments.split())
    with timed(f"x{times}, make_dataset"):
        bench.make_dataset("C", features, labels, embeddings, unseen=list(range(50)))
    with timed(f"x{times}, load and classify"):
        bench.load("model").classify(features)


if __name__ == "__main__":
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["BENCH_CACHE"] = str(Path(folder, "cache"))
            measure(times)
