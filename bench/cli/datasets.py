"""`bench data`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.options import Data, Embedding, Features, Split
from bench.errors import InputError

if TYPE_CHECKING:
    from bench.data.catalog import Catalog
    from bench.data.xlsa17 import Reading

app = typer.Typer(help="Get, make and inspect datasets.", no_args_is_help=True, rich_markup_mode=None)

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already there.")]


@app.command()
def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="An archive, or a dataset in it. Default: all three archives."
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="ZIP|DIR|URL", help="A zip, or a folder or mirror that has the archives."
        ),
    ] = None,
    data: Data = None,
    overwrite: Overwrite = False,
) -> None:
    """Download and unpack the benchmarks that are not yet present."""
    from bench.data import fetch
    from bench.data.catalog import data_folder

    for line in fetch.fetch(data_folder(data), names or [], source, overwrite):
        print(line, flush=True)


@app.command()
def inspect(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: every dataset.")] = None,
    data: Data = None,
    features: Features = None,
    embedding: Embedding = "att",
    split: Split = "proposed",
) -> None:
    """Check a dataset, and show its sizes, files and split."""
    from bench.data.catalog import Catalog

    catalog, problems = Catalog(data), []
    for chosen in [name] if name else list(catalog.folders) or catalog.names():
        try:
            _show(catalog, catalog.read(chosen, features, embedding, split))
        except InputError as error:
            problems.append(str(error))
    if not name and catalog.missing():
        print(catalog.how_to_get(catalog.missing()))
    if problems:
        raise InputError("\n".join(problems))


@app.command("import")
def import_dataset(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new dataset's name.")],
    features: Annotated[
        Path, typer.Option(metavar="FILE", help="A row for each example: .npy, .npz or CSV.")
    ],
    embeddings: Annotated[
        Path, typer.Option(metavar="FILE", help="CSV: each class's name, then its values.")
    ],
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Each row's class. Default: labels in the features' .npz."),
    ] = None,
    unseen: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B|FILE", help="The unseen classes, or a file that lists them. Repeatable."),
    ] = None,
    unseen_fraction: Annotated[
        float | None, typer.Option(metavar="0..1", help="Instead, draw this share of the classes.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of that draw.")] = 0,
    feature_name: Annotated[
        str, typer.Option(metavar="NAME", help="What results call these features.")
    ] = "features",
    data: Data = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a dataset from your features, labels and class embeddings."""
    from bench.data import importing
    from bench.data.catalog import Catalog, data_folder
    from bench.data.names import some

    if bool(unseen) == (unseen_fraction is not None):
        raise InputError(
            "Give either --unseen, to name the unseen classes, or --unseen-fraction, to draw them."
        )
    root = data_folder(data)
    feature_file = importing.destination(root, name, feature_name, overwrite)
    examples = importing.join(features, labels, embeddings)
    if unseen_fraction is None:
        classes = importing.named_classes(examples, unseen or [])
    else:
        classes = importing.drawn_classes(examples, unseen_fraction, seed)
    importing.write(root, feature_file, examples, classes)
    catalog = Catalog(root)
    _show(catalog, catalog.read(name))
    print(f"Unseen: {some([examples.class_names[label] for label in classes], 20)}.")
    if examples.unused_classes:
        print(f"Left out, since no row has them: {some(examples.unused_classes, 20)}.")


@app.command()
def extract(
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder with one subfolder a class.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE.npz", help="Default: features.npz.")] = None,
    backbone: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="A model on the Hugging Face hub, or its folder.")
    ] = "microsoft/resnet-101",
    size: Annotated[
        int | None,
        typer.Option(min=16, max=4096, help="Pixels a side. Default: the backbone's, such as 224."),
    ] = None,
    batch_size: Annotated[int, typer.Option(min=1, help="Images at once.")] = 32,
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda|cuda:N", help="Uses one card.")] = "auto",
    finetune: Annotated[
        str | None,
        typer.Option(
            metavar="DATASET", help="Tune on this dataset's training rows, and add the features to it."
        ),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, help="Of fine-tuning.")] = 10,
    lr: Annotated[float, typer.Option(help="The backbone's learning rate in fine-tuning.")] = 3e-5,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Of fine-tuning.")] = 0,
    data: Data = None,
    features: Features = None,
    embedding: Embedding = "att",
    split: Split = "proposed",
    overwrite: Overwrite = False,
) -> None:
    """Make features from a folder of images, with a pretrained backbone."""
    if finetune and out:
        raise InputError("--finetune writes into the dataset's folder. Leave out --out.")
    if not 0 < lr <= 1:
        raise InputError(f"--lr must be above 0 and at most 1, not {lr:g}.")
    from bench.data.catalog import Catalog
    from bench.engine.device import Compute
    from bench.extract.extraction import Extractor

    extractor = Extractor(backbone, size, batch_size, Compute.resolve(device, "fp32"), overwrite)
    if finetune:
        catalog = Catalog(data)
        dataset = catalog.load(finetune, features, embedding, split)
        print(extractor.finetuned(images, catalog, dataset, epochs, lr, seed))
    else:
        print(extractor.for_import(images, out or Path("features.npz")))


def _show(catalog: "Catalog", reading: "Reading") -> None:
    from bench.data.inspection import describe

    facts = (f"  {heading:<11} {fact}" for heading, fact in describe(catalog, reading))
    print(reading.dataset.name, *facts, sep="\n", end="\n\n", flush=True)
