import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageOps
from scipy.io import loadmat

from bench.data import matlab
from bench.data.catalog import Catalog
from bench.errors import InputError
from bench.extract import images
from bench.extract.backbone import Backbone
from tests.manual import follow, invoke

transformers = pytest.importorskip("transformers")
FINETUNE = "data extract images --finetune toy --data data"
PREPROCESSING = {"image_processor_type": "ViTImageProcessor", "size": 32}
PREPROCESSING |= {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.1, 0.2, 0.4]}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(model, folder):
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(PREPROCESSING))
    return folder


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    return saved(transformers.ResNetForImageClassification(config), tmp_path_factory.mktemp("resnet"))


def draw(path, seed=0, mode="RGB"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    Image.fromarray(random.integers(0, 256, (20, 24, 3), dtype=np.uint8)).convert(mode).save(path)


@pytest.fixture
def benchmark(toy):
    """As in the official files, image_files has the paths on its authors' machine."""
    paths = [f"images/class{label}/{row % 20}.png" for row, label in enumerate(toy.labels)]
    for row, path in enumerate(paths):
        draw(path, row)
    recorded = [f"/authors/work//{path}" for path in paths]
    contents = {"features": toy.features.T, "labels": toy.labels, "image_files": recorded}
    matlab.write(toy.write() / "res101.mat", contents)
    return paths


def test_the_examples_with_a_real_backbone():
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download("facebook/dinov2-small", "model.safetensors")
    except Exception as error:
        pytest.skip(f"the Hugging Face hub cannot be reached: {error}")
    follow("own-data.md", "Extract features from images")
    assert "on 12 rows, none of them tested" in follow("own-data.md", "Fine-tune the backbone")
    catalog = Catalog(Path("datasets"))
    plain, tuned = catalog.load("Shapes"), catalog.load("Shapes", "dino_finetuned")
    assert (plain.feature_name, plain.features.shape) == ("dino", (24, 384))
    assert not np.array_equal(plain.features, tuned.features)
    distances = np.linalg.norm(plain.features[:, None] - plain.features, axis=2)
    assert (plain.labels[distances.argsort(1)[:, 1]] == plain.labels).mean() > 0.7


def test_any_kind_of_image_is_read_and_other_files_are_named(resnet):
    kinds = {"a/grey.png": "L", "a/deep/alpha.png": "RGBA", "b/UPPER.JPG": "RGB", "b/print.jpg": "CMYK"}
    for name, mode in kinds.items():
        draw(Path("images", name), mode=mode)
    for name in ("b/notes.txt", "b/._UPPER.JPG"):
        Path("images", name).touch()
    output = invoke(f"data extract images --backbone {resnet} --batch-size 3")
    assert "not images: b/notes.txt." in output
    with np.load("features.npz") as file:
        assert list(file["image_files"]) == sorted(kinds)
        assert list(file["labels"]) == ["a", "a", "b", "b"]
        alone = Backbone(str(resnet)).features([Path("images/b/print.jpg")], 1)
        assert np.allclose(file["features"][-1:], alone, atol=1e-5)
    with pytest.raises(InputError, match="--overwrite"):
        invoke(f"data extract images --backbone {resnet}")


@pytest.mark.parametrize(
    ("image", "colour"),
    [
        (Image.new("RGB", (9, 5), (255, 0, 51)), (1, 0, 0.2)),
        (Image.new("RGBA", (9, 5), (0, 0, 0, 0)), (1, 1, 1)),
        (Image.fromarray(np.full((5, 9), 51 * 257, np.uint16)), (0.2, 0.2, 0.2)),
        (Image.fromarray(np.full((5, 9), 819, np.uint16)), (0.2, 0.2, 0.2)),
        (Image.fromarray(np.full((5, 9), 51, np.int32)), (0.2, 0.2, 0.2)),
        (Image.fromarray(np.full((5, 9), 0.2, np.float32)), (0.2, 0.2, 0.2)),
    ],
)
def test_pixels_are_normalised_as_the_model_says(resnet, image, colour):
    image.save("image.tif")
    pixels = Backbone(str(resnet)).pixels([Path("image.tif")])
    expected = (np.array(colour) - PREPROCESSING["image_mean"]) / PREPROCESSING["image_std"]
    assert pixels.shape == (1, 3, 32, 32)
    assert np.allclose(pixels.mean((0, 2, 3)), expected, atol=1e-4)


def test_broken_images_are_all_named(resnet):
    draw("images/a/cut.jpg")
    Path("images/a/cut.jpg").write_bytes(Path("images/a/cut.jpg").read_bytes()[:-200])
    Path("images/a/empty.png").touch()
    with pytest.raises(InputError, match=r"cut\.jpg, images/a/empty\.png: cannot be read"):
        invoke(f"data extract images --backbone {resnet}")
    assert not Path("features.npz").exists()


def test_a_classifiers_vit_gives_its_class_token_not_a_random_pooling(tmp_path):
    config = transformers.ViTConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8, image_size=32
    )
    model = transformers.ViTForImageClassification(config).eval()
    backbone, pixels = Backbone(str(saved(model, tmp_path / "vit"))), torch.rand(2, 3, 32, 32)
    assert torch.allclose(backbone(pixels), model.vit(pixels).last_hidden_state[:, 0], atol=1e-6)


SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}


def test_a_masked_autoencoder_sees_the_whole_image_each_time(tmp_path):
    model = transformers.ViTMAEModel(transformers.ViTMAEConfig(**SMALL, image_size=32, patch_size=4))
    draw("a.png")
    first, second = Backbone(str(saved(model, tmp_path / "mae"))).features([Path("a.png")] * 2, 1)
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_clip_gives_the_projected_features_of_its_own_crop():
    config = transformers.CLIPConfig(text_config=SMALL, vision_config=SMALL, projection_dim=5)
    model, processor = transformers.CLIPModel(config).eval(), transformers.CLIPImageProcessor()
    model.save_pretrained("clip")
    processor.save_pretrained("clip")
    draw("a.png")
    pixels = processor(Image.open("a.png"), return_tensors="pt").pixel_values
    expected = model.visual_projection(model.vision_model(pixels).pooler_output).detach()
    np.testing.assert_allclose(Backbone("clip").features([Path("a.png")], 1), expected, atol=1e-4)


def test_efficientnet_is_normalised_in_its_own_way(resnet):
    processor = transformers.EfficientNetImageProcessor(size={"height": 32, "width": 32})
    processor.save_pretrained(shutil.copytree(resnet, "model"))
    Image.new("RGB", (9, 5), (255, 0, 51)).save("a.png")
    expected = processor(Image.open("a.png"), return_tensors="pt").pixel_values
    torch.testing.assert_close(Backbone("model").pixels([Path("a.png")]), expected)


def test_a_timm_model_gives_what_timm_gives():
    timm = pytest.importorskip("timm")
    try:
        model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    except Exception as error:
        pytest.skip(f"the Hugging Face hub cannot be reached: {error}")
    draw("a.png")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(Image.open("a.png"))[None]).detach()
    np.testing.assert_allclose(
        Backbone("timm/resnet18.a1_in1k").features([Path("a.png")], 1), expected, atol=1e-4
    )
    assert Backbone("timm/resnet18.a1_in1k", 48).pixels([Path("a.png")]).shape == (1, 3, 48, 48)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_turned_upright(orientation):
    draw("a.png")
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    for name in ("turned.png", "turned.tif"):
        Image.open("a.png").save(name, exif=exif)
        assert images.open_rgb(Path(name)).tobytes() == ImageOps.exif_transpose(Image.open(name)).tobytes()


def test_a_mistyped_exif_tag_does_no_harm():
    entries = struct.pack("<HHII", 0x112, 3, 1, 6) + struct.pack("<HHI4s", 0x11A, 2, 4, b"bad")
    Image.new("RGB", (9, 5)).save(
        "a.jpg", exif=b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    )
    assert images.open_rgb(Path("a.jpg")).size == (5, 9)


def test_pickled_weights_and_a_models_own_code_are_never_run(resnet):
    folder = Path(shutil.copytree(resnet, "model"))
    (folder / "own.py").write_text("open('ran', 'w')")
    auto = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": auto}))
    with pytest.raises(InputError, match="cannot be loaded"):
        Backbone("model")
    assert not Path("ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no model\.safetensors"):
        Backbone("model")


def test_fine_tuning_learns_from_the_training_rows_alone(toy, benchmark, resnet):
    def tuned(lr):
        invoke(f"{FINETUNE} --backbone {resnet} --epochs 1 --lr {lr} --overwrite")
        return np.array(Catalog(toy.root).load("Toy", "res101_finetuned").features)

    first, train = tuned(0.01), toy.split["trainval_loc"] - 1
    assert np.array_equal(loadmat("data/Toy/res101_finetuned.mat")["finetuned_loc"].ravel(), train + 1)
    assert not np.allclose(tuned(1e-9), first, atol=1e-3)
    for row in (*toy.test_seen, *toy.test_unseen):
        draw(benchmark[row], 999)
    second = tuned(0.01)
    assert np.array_equal(first[train], second[train])
    assert not np.allclose(first[toy.test_seen], second[toy.test_seen])


def test_each_split_has_its_own_fine_tuned_features(toy, benchmark, resnet):
    rows = np.arange(1, 241)
    split = {"att": toy.split["att"], "trainval_loc": rows[60:], "test_unseen_loc": rows[:60]}
    matlab.write(toy.root / "Toy/standard_split/att_splits.mat", split)
    invoke(f"{FINETUNE} --backbone {resnet} --epochs 1 --split standard")
    catalog = Catalog(toy.root)
    assert catalog.read("Toy", "res101_standard_finetuned", split="standard").tuned_rows == 180
    with pytest.raises(InputError, match="fine-tuned on 84 rows"):
        catalog.load("Toy", "res101_standard_finetuned")


def test_a_looping_link_does_not_multiply_the_images():
    draw("images/a/1.png")
    Path("images/a/again").symlink_to(".")
    with pytest.raises(InputError, match="again: a link to a folder above"):
        images.find(Path("images"))


def test_fine_tuning_needs_each_rows_image(toy, benchmark, resnet):
    command = f"{FINETUNE} --backbone {resnet}"
    Path(benchmark[3]).unlink()
    with pytest.raises(InputError, match=r"1 of the 240 images .* such as .*class1/3\.png"):
        invoke(command)
    toy.write()
    with pytest.raises(InputError, match="no image_files"):
        invoke(command)


def test_listed_images_are_matched_only_where_there_is_no_doubt():
    for name in ("jpg/a/1.png", "jpg/b/1.png", "jpg/b/2.png"):
        draw(name)
    found = images.locate(Path(), ["2.png", "C:\\set\\jpg\\a\\1.png"], Path("x.mat"))
    assert found == [Path("jpg/b/2.png"), Path("jpg/a/1.png")]
    with pytest.raises(InputError, match="may be"):
        images.locate(Path(), ["1.png"], Path("x.mat"))
    with pytest.raises(InputError, match="several rows come from"):
        images.locate(Path(), ["2.png", "2.png"], Path("x.mat"))
