"""Class embeddings from text models."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.data import matlab, names
from bench.data.catalog import Catalog
from bench.data.classes import Classes
from bench.errors import InputError
from bench.extract.texts import Embedder, read_descriptions
from tests.manual import follow, invoke

transformers = pytest.importorskip("transformers")
sentence_transformers = pytest.importorskip("sentence_transformers")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def minilm():
    try:
        return sentence_transformers.SentenceTransformer(MINILM, device="cpu")
    except Exception as error:
        pytest.skip(f"the Hugging Face hub cannot be reached: {error}")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("002.Laysan_Albatross", "Laysan Albatross"),
        ("killer+whale", "killer whale"),
        ("n02391049_zebra", "zebra"),
        ("apartment_building/outdoor", "apartment building outdoor"),
        ("ApplyEyeMakeup", "Apply Eye Makeup"),
        ("7-up", "7-up"),
        ("C++", "C++"),
        ("1.5 litre bottle", "1.5 litre bottle"),
    ],
)
def test_a_name_becomes_words(name, words):
    assert names.spoken(name) == words


@pytest.mark.parametrize(
    "text",
    [
        'class,text\n001.Red_Fox,"sly, red; quick"\nOWL,wise\nowl,nocturnal\n',
        "Notes\n\nred fox\tsly, red; quick\nowl\twise\nowl\tnocturnal\n",
        "1,Red Fox,sly, red; quick\n2,owl,wise\n2,nocturnal\n",
    ],
)
def test_descriptions_meet_their_classes(text):
    Path("texts").write_text(text)
    found = read_descriptions(Path("texts"), Classes(["001.Red_Fox", "owl"], ["1", "2"]))
    assert found == [["sly, red; quick"], ["wise", "nocturnal"]]
    with pytest.raises(InputError, match=r"no text for .*newt"):
        read_descriptions(Path("texts"), Classes(["owl", "newt"]))


def test_every_split_gets_the_models_own_embedding_of_the_clean_names(toy, minilm):
    toy.split["allclasses_names"] = [
        f"{number:03}.Bird_{letter}" for number, letter in enumerate("ABCDEFGHIJKL")
    ]
    standard = {key: value for key, value in toy.split.items() if key != "test_seen_loc"}
    matlab.write(toy.write() / "standard_split/att_splits.mat", standard)
    invoke(f"data embed toy --model {MINILM} --name minilm --data data")
    expected = minilm.encode([f"Bird {letter}" for letter in "ABCDEFGHIJKL"], normalize_embeddings=True)
    for split in ("proposed", "standard"):
        own, added = (Catalog(toy.root).load("Toy", None, each, split) for each in ("att", "minilm"))
        np.testing.assert_allclose(added.embeddings, expected, atol=1e-5)
        assert np.array_equal(own.train_rows, added.train_rows)
        assert np.array_equal(own.validation_classes, added.validation_classes)


def test_the_manuals_examples(minilm):
    follow("own-data.md", "Import features", lambda text: "" if "bench run" in text else text)
    follow("inputs.md", "Add features or an embedding")
    follow("inputs.md", "Embed class names or descriptions")
    assert list(Catalog(Path("datasets")).embeddings("Animals", "proposed")) == ["att", "diet", "minilm"]
    assert Catalog(Path("datasets")).load("Named").embeddings.shape == (8, 384)


def test_clip_gives_the_projected_text_embedding():
    letters = [*"abcdefghijklmnopqrstuvwxyz"]
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(vocab={word: at for at, word in enumerate(words)}, merges=[])
    small = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    text = small | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53, "pad_token_id": 53}
    model = transformers.CLIPModel(
        transformers.CLIPConfig(text_config=text, vision_config=small, projection_dim=5)
    )
    model.save_pretrained("clip")
    tokenizer.save_pretrained("clip")
    found = Embedder("clip", None, "a {}", "cpu")(Classes(["owl", "red_fox"])).embeddings
    tokens = tokenizer(["a owl", "a red fox"], padding=True, return_tensors="pt")
    expected = model.eval()(**tokens, pixel_values=torch.zeros(1, 3, 224, 224)).text_embeds
    np.testing.assert_allclose(found, expected.detach(), atol=1e-5)


def test_numbers_are_not_embedded_and_a_models_own_code_is_not_run():
    with pytest.raises(InputError, match="numbers but no names"):
        Embedder(MINILM, None, "{}", "cpu")(Classes(["1", "2"]))
    Path("model").mkdir()
    Path("model/model.safetensors").touch()
    Path("model/modules.json").write_text(json.dumps([{"type": "own.Module", "path": ""}]))
    with pytest.raises(InputError, match="code of its own"):
        Embedder("model", None, "{}", "cpu")(Classes(["owl"]))
