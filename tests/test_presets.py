"""The `paper` presets, pinned as published."""

from dataclasses import asdict

import pytest

from bench.engine import Trainer
from bench.engine.trainer import Stage
from bench.registry import methods, preset
from tests import tiny

DATASETS = ("CUB", "SUN", "AWA2", "APY", "FLO")
SHARED = {
    "average_weights": False,
    "scaling": "minmax",
    "centre_embeddings": False,
    "embedding_length": 1,
    "classifier": "own",
    "synthetic": None,
    "softmax_epochs": None,
    "epoch_steps": None,
}
WGAN = {"batch": 64, "hidden": 4096, "noise": None, "critic_steps": 5, "penalty": 10, "start_at_mean": False}
VAEGAN = WGAN | {
    "lr": (1e-4, 1e-3, 1e-5, 1e-4, 1e-4),
    "epochs": (300, 400, 120, 300, 500),
    "gan_weight": (10, 1, 10, 10, 10),
}
STRUCTURE_AWARE = WGAN | {
    "lr": 1e-4,
    "epochs": 1000,
    "mapping": True,
    "prototype_critic": True,
    "reconstruction_gan": True,
    "latent": 1024,
    "distance": "l2",
    "class_weight": 1,
    "centre_weight": 0.01,
    "structure_weight": 1,
    "gan_weight": 1,
    "reconstruction_weight": 0.1,
    "mapping_epochs": 100,
    "mapping_batch": 256,
    "mapping_lr": 1e-4,
    "mapping_steps": None,
}
PAPER = {  # a tuple has one value for each of DATASETS
    "gdan": {
        "scaling": "none",
        "classifier": "nearest",
        "epochs": 500,
        "pretrain_epochs": (670, 320, 150, 590, 670),
        "batch": 128,
        "lr": 1e-4,
        "discriminator_lr": 1e-5,
        "latent": 100,
        "encoder_hidden": 1200,
        "hidden": 800,
        "regressor_hidden": 600,
        "cycle_weight": 0.1,
        "supervised_weight": 0.1,
        "regressor_adversarial_weight": 0.1,
        "noise": "gaussian",
        "reduction": "sum",
        "start_at_mean": False,
        "cvae": True,
        "regressor": True,
        "discriminator": True,
    },
    "sa-wgan": STRUCTURE_AWARE,
    "sa-vaegan": STRUCTURE_AWARE | {"reconstruction_loss": "squared"},
    "f-clswgan": {
        **WGAN,
        "lr": (1e-4, 2e-4, 1e-5, 1e-5, 1e-4),
        "epochs": (56, 40, 30, 50, 80),
        "class_weight": (0.01, 0.01, 0.01, 0.01, 0.1),
    },
    "vaegan": VAEGAN | {"critic_sees": "prior"},
    "tf-vaegan": {
        **VAEGAN,
        "critic_sees": ("posterior", "posterior", "posterior", "posterior", "prior"),
        "decoder_weight": (0.01, 0.01, 0.1, 0.01, 0.01),
        "decoder_lr": 1e-4,
        "freeze_decoder": (False, False, True, False, False),
        "feedback_lr": (1e-5, 1e-4, 1e-4, 1e-5, 1e-5),
        "train_feedback": (1, 0.1, 0.01, 1, 0.5),
        "synthesis_feedback": (1, 0.01, 0.01, 1, 0.5),
    },
    "cvae": {
        "epochs": 25,
        "batch": 50,
        "lr": 1e-3,
        "encoder_hidden": 512,
        "hidden": 1024,
        "latent": 50,
        "kl_weight": 1,
    },
    "cada-vae": {
        "epochs": 100,
        "batch": 50,
        "lr": 1.5e-4,
        "latent": 64,
        "feature_encoder": 1560,
        "feature_decoder": 1660,
        "embedding_encoder": 1450,
        "embedding_decoder": 665,
        "kl_weight": 0.25,
        "cross_weight": 2.37,
        "alignment_weight": 8.13,
        "seen_samples": 200,
    },
    "cycle-wgan": {
        **WGAN,
        "critic_steps": 1,
        "epochs": (926, 985, 350, 926, 1000),
        "lr": (1e-4, 6.2e-4, 1e-4, 1e-4, 1e-4),
        "critic_lr": (1e-3, 8.7e-3, 1e-3, 1e-3, 1e-3),
        "decay": (0, 0.018, 0, 0, 0),
        "critic_decay": (0, 0.0025, 0, 0, 0),
        "momentum": 0.9,
        "cycle_weight": 0.01,
        "regressor_lr": 1e-4,
        "pretrain_epochs": (40, 100, 40, 40, 40),
    },
    "ce-gzsl": {
        **WGAN,
        "lr": (1e-4, 5e-5, 1e-4, 1e-4, 1e-4),
        "epochs": (450, 1000, 130, 450, 750),
        "batch": (2048, 1024, 4096, 2048, 2048),
        "noise": (None, None, None, None, 512),
        "latent": 2048,
        "projection": 512,
        "comparator_hidden": (2048, 1024, 2048, 2048, 1024),
        "temperature": 0.1,
        "contrast_weight": (0.001, 0.01, 0.001, 0.001, 0.01),
        "decay_epochs": (100, 100, 10, 100, 100),
    },
    "free": {
        **VAEGAN,
        "lr": (1e-4, 2e-4, 1e-5, 1e-4, 1e-4),
        "epochs": (501, 601, 401, 501, 501),
        "batch": (64, 512, 64, 64, 256),
        "critic_steps": (1, 1, 1, 1, 5),
        "critic_sees": ("posterior", "posterior", "posterior", "posterior", "prior"),
        "refiner_lr": 1e-4,
        "freeze_refiner": (False, False, True, False, False),
        "margin": (200, 120, 50, 200, 200),
        "balance": (0.8, 0.8, 0.5, 0.8, 0.8),
        "other_centre": ("random", "random", "nearest", "random", "random"),
        "cycle_weight": (0.001, 0.1, 0.001, 0.001, 0.001),
    },
    "dgz": {
        **WGAN,
        "lr": 1e-4,
        "epochs": 2000,
        "batch": 512,
        "synthetic": (50, 50, 100, 50, 50),
        "length": 5,
        "augmentation": 0.08,
        "unseen_weight": (2, 0.8, 0.005, 0.04, 2),
        "classifier_centres": False,
        "classifier_hidden": 1024,
        "classifier_epochs": 60,
        "classifier_lr": 1e-4,
    },
}
POOLED = {"pool": "mixed", "epochs": (500, 800, 800, 500, 500)}
PAPER["vaegan-d2"] = PAPER["vaegan"] | POOLED
PAPER["tf-vaegan-d2"] = PAPER["tf-vaegan"] | POOLED | {"critic_sees": "posterior"}
PAPER["lisgan"] = PAPER["f-clswgan"] | {
    "souls": 3,
    "mean_weight": (0.01, 0.3, 0.001, 0.3, 0.1),
    "row_weight": (1e-3, 3e-5, 3e-5, 3e-4, 0.03),
    "mean_rows": 20,
    "mean_classes": None,
}


class OneStep(Trainer):
    """Takes each of a stage's steps once."""

    def _run(self, stage):
        super()._run(Stage(stage.steps, len(stage.steps), 1, stage.main))


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize("name", PAPER)
def test_paper_settings(name, dataset):
    column = DATASETS.index(dataset)
    expected = {key: row[column] if isinstance(row, tuple) else row for key, row in PAPER[name].items()}
    assert asdict(preset(methods()[name], "paper", dataset)) == SHARED | expected


@pytest.mark.parametrize(
    ("dataset", "source"), [("CUB2010", "CUB"), ("my-birds", "CUB"), ("AWA1", "AWA2"), ("aPY", "APY")]
)
def test_a_dataset_without_settings_of_its_own_borrows_them(dataset, source):
    for name in PAPER:
        assert preset(methods()[name], "paper", dataset) == preset(methods()[name], "paper", source)


def distinct_presets():
    found = {
        (name, preset(methods()[name], "paper", data)): data for name in PAPER for data in DATASETS[::-1]
    }
    return [(name, dataset) for (name, _), dataset in found.items()]


@pytest.mark.parametrize(("name", "dataset"), distinct_presets())
def test_a_step_with_each_paper_preset_trains_every_network(name, dataset):
    settings, data = preset(methods()[name], "paper", dataset), tiny.training_set()
    # Some layers are hidden x hidden, however narrow the data.
    sizes = {key: min(getattr(settings, key), 128) for key in ("hidden", "batch") if hasattr(settings, key)}
    settings = settings.changed(sizes)
    with tiny.FAST.seeded(0):
        method = methods()[name](settings, tiny.SHAPE)
        before = {key: weight.clone() for key, weight in method.named_parameters() if weight.dim() == 2}
        method.fit(data, OneStep(method, tiny.FAST))
    assert [key for key, weight in before.items() if weight.equal(method.get_parameter(key))] == []
    assert tiny.flat(method).isfinite().all()


def test_a_feature_files_entry_lies_between_the_default_and_the_datasets():
    entries = {
        "default": {"epochs": 1, "batch": 1, "hidden": 1},
        "FC": {"batch": 2, "hidden": 2},
        "d": {"hidden": 3},
    }
    method = type("Own", (methods()["cvae"],), {"presets": {"quick": entries}})
    settings = preset(method, "quick", "d", "fc")
    assert (settings.epochs, settings.batch, settings.hidden) == (1, 2, 3)
