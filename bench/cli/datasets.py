"""`bench data`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.options import Data, Embedding, Features, Split
from bench.errors import InputError
from bench.limits import SEEDS

if TYPE_CHECKING:
    from bench.data.adding import Addition
    from bench.data.catalog import Catalog
    from bench.data.xlsa17 import Reading
    from bench.extract.texts import Embedder

app = typer.Typer(help="Get, make and inspect datasets.", no_args_is_help=True, rich_markup_mode=None)

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already there.")]
DatasetName = Annotated[str, typer.Argument(metavar="DATASET")]
AddedName = Annotated[
    str, typer.Option("--name", metavar="NAME", help="What --features or --embedding will call it.")
]
LabelFile = Annotated[
    Path | None, typer.Option("--labels", metavar="FILE", help="Each row's class, perhaps after its id.")
]
LabelColumn = Annotated[
    str, typer.Option(metavar="NAME|N", help="The column of classes: in --labels, or else in --features.")
]
EmbeddingFile = Annotated[
    Path | None,
    typer.Option("--embeddings", metavar="FILE", help="A table of classes and their values, or a matrix."),
]
ClassList = Annotated[
    Path | None,
    typer.Option("--classes", metavar="FILE", help="Class names in order, or each after its number."),
]
Texts = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Lines of a class and a description. Default: the class names."),
]
Prompt = Annotated[str, typer.Option(metavar="TEXT", help="Put around each text, as in 'a photo of a {}'.")]
OneDevice = Annotated[str, typer.Option(metavar="auto|cpu|cuda|cuda:N", help="Uses one card.")]
_MODEL = "A sentence-transformers or CLIP model on the Hugging Face hub, or its folder."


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
        Path, typer.Option(metavar="FILE", help="A row for each example: CSV, .npy, .npz, .mat or HDF5.")
    ],
    embeddings: EmbeddingFile = None,
    labels: LabelFile = None,
    label_column: LabelColumn = "",
    class_list: ClassList = None,
    model: Annotated[
        str | None, typer.Option(metavar="ID", help=f"In place of --embeddings. {_MODEL}")
    ] = None,
    texts: Texts = None,
    prompt: Prompt = "{}",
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
    embedding_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="And this embedding. Default: att; text with --model.")
    ] = None,
    data: Data = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a dataset from your features, labels and class embeddings."""
    from bench.data import classes, importing
    from bench.data.catalog import Catalog, data_folder
    from bench.data.names import some

    if bool(unseen) == (unseen_fraction is not None):
        raise InputError(
            "Give either --unseen, to name the unseen classes, or --unseen-fraction, to draw them."
        )
    source = _embedder(model, texts, prompt, "auto") if model else embeddings
    if not source or (model and embeddings) or (texts and not model):
        raise InputError(
            "Give either --embeddings, a file of them, or --model, to make them from names or --texts."
        )
    root, embedding = data_folder(data), embedding_name or ("text" if model else "att")
    paths = importing.destination(root, name, feature_name, embedding, overwrite)
    examples = importing.join(importing.Sources(features, labels, label_column, class_list), source)
    if unseen_fraction is None:
        chosen = classes.named(examples.classes, unseen or [])
    else:
        chosen = importing.drawn_classes(examples, unseen_fraction, seed)
    notes = importing.write(root, paths, examples, chosen)
    catalog = Catalog(root)
    _show(catalog, catalog.read(name, embedding=embedding))
    print(f"Unseen: {some([examples.classes.names[label] for label in chosen], 20)}.")
    for note in dict.fromkeys([*examples.notes, *examples.classes.notes, *notes]):
        print(note)


@app.command()
def add(
    dataset: DatasetName,
    name: AddedName,
    features: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A row for each of the dataset's.")
    ] = None,
    embeddings: EmbeddingFile = None,
    labels: LabelFile = None,
    label_column: LabelColumn = "",
    class_list: ClassList = None,
    data: Data = None,
    overwrite: Overwrite = False,
) -> None:
    """Put other features or another embedding beside a dataset's own."""
    from bench.data.importing import Sources

    if bool(features) == bool(embeddings):
        raise InputError("Give either --features or --embeddings.")
    addition = _addition(dataset, name, data, overwrite)
    if features:
        _show_added(addition, addition.features(Sources(features, labels, label_column)), features=name)
    elif embeddings:
        _show_added(addition, addition.embeddings(embeddings, embeddings.name, class_list), embedding=name)


@app.command()
def embed(
    dataset: DatasetName,
    name: AddedName,
    model: Annotated[str, typer.Option(metavar="ID", help=_MODEL)],
    texts: Texts = None,
    prompt: Prompt = "{}",
    device: OneDevice = "auto",
    data: Data = None,
    overwrite: Overwrite = False,
) -> None:
    """Give a dataset an embedding of its class names, or of descriptions."""
    addition = _addition(dataset, name, data, overwrite)
    _show_added(addition, addition.embeddings(_embedder(model, texts, prompt, device), model), embedding=name)


@app.command()
def export(
    dataset: DatasetName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    seeds: Annotated[int, typer.Option(min=1, max=SEEDS, help="Validation folds to write.")] = 5,
    data: Data = None,
    features: Features = None,
    embedding: Embedding = "att",
    split: Split = "proposed",
) -> None:
    """Write a dataset's rows, split and validation folds as NumPy arrays, for other code."""
    from bench.data import exporting
    from bench.data.catalog import Catalog

    exporting.export(Catalog(data).load(dataset, features, embedding, split), out, range(seeds))
    print(f"Wrote {out}. `bench score` takes your scores or generated features back.")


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
    device: OneDevice = "auto",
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


def _addition(dataset: str, name: str, data: Path | None, overwrite: bool) -> "Addition":
    from bench.data.adding import Addition
    from bench.data.catalog import Catalog

    catalog = Catalog(data)
    return Addition(catalog, catalog.read_any(dataset), name, overwrite)


def _show_added(addition: "Addition", notes: list[str], **chosen: str) -> None:
    dataset = addition.dataset
    chosen = {"features": dataset.feature_name, "embedding": dataset.embedding_name} | chosen
    _show(addition.catalog, addition.catalog.read(dataset.name, **chosen))
    print(*notes, sep="\n")


def _embedder(model: str, texts: Path | None, prompt: str, device: str) -> "Embedder":
    from bench.engine.device import Compute
    from bench.extract.texts import Embedder

    return Embedder(model, texts, prompt, Compute.resolve(device, "fp32").device)
