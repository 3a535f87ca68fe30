"""Stored trainings: reused whole, or resumed to the same numbers."""

import errno
from dataclasses import replace
from functools import partial

import pytest
import torch
from filelock import FileLock

from bench import registry
from bench.engine import NUMERICS_VERSION, snapshots
from bench.engine.trainer import Trainer
from bench.model.training import Training
from bench.registry import preset
from methods.cvae import Cvae
from tests import tiny
from tests.test_conformance import Forgetful
from tests.tiny import validated

pytestmark = pytest.mark.usefixtures("short_balanced")


def brief(method, **changes):
    settings = preset(method, "quick", "glyphs")
    short = {"epochs": 2, "epoch_steps": 10, "pretrain_epochs": 1, "mapping_steps": 10, "synthetic": 8}
    short |= {"softmax_epochs": 3, "classifier_epochs": 2, "latent": 16}
    return settings.changed({key: value for key, value in short.items() if hasattr(settings, key)} | changes)


def refuse_to_train(monkeypatch):
    monkeypatch.setattr(Trainer, "_run", lambda *_: pytest.fail("it trained again"))


@pytest.mark.parametrize("name", tiny.TRAINED)
def test_an_interrupted_training_resumes_and_is_then_reused(name, toy, tmp_path, monkeypatch, caplog):
    method, dataset = registry.methods()[name], toy.load()
    unbroken = validated(method, brief(method), dataset)
    stored = partial(validated, method, brief(method), dataset, tmp_path / "models")
    monkeypatch.setenv("BENCH_SAVE_SECONDS", "0")
    save = snapshots.Snapshots.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(snapshots.Snapshots, "save", save_and_stop)
        for _ in range(4):
            with pytest.raises(KeyboardInterrupt):
                stored()
    resumed = stored()
    assert "resumes at step" in caplog.text
    assert (resumed.scores, resumed.history.curves) == (unbroken.scores, unbroken.history.curves)
    assert not list(tmp_path.glob("models/*/snapshot*"))

    refuse_to_train(monkeypatch)
    assert stored().scores == unbroken.scores
    if method.generates(other := brief(method, classifier="nearest", synthetic=3)):
        assert validated(method, other, dataset, tmp_path / "models").scores != unbroken.scores


def test_a_disk_too_full_for_checkpoints_changes_no_score(toy, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    method, dataset = registry.methods()["cvae"], toy.load()
    monkeypatch.setattr(snapshots, "save_file", full)
    cramped = validated(method, brief(method), dataset, tmp_path / "models")
    assert cramped.scores == validated(method, brief(method), dataset).scores
    assert [path.name for path in tmp_path.glob("models/*/*") if path.name != "lock"] == []


GOLDEN = {
    3: {
        "ale": -0.26456402,
        "cada-vae": -0.05415869,
        "ce-gzsl": 0.89701627,
        "cvae": 0.17520921,
        "cycle-wgan": -0.82491961,
        "dgz": -0.16486124,
        "f-clswgan": -1.07281084,
        "free": 9.11665930,
        "gdan": 0.86559370,
        "lisgan": -0.67977309,
        "sa-vaegan": 4.43292783,
        "sa-wgan": 5.66288958,
        "tf-vaegan": 5.22196761,
        "tf-vaegan-d2": 4.10208430,
        "vaegan": 0.37099430,
        "vaegan-d2": 0.70000558,
    }
}


@pytest.mark.parametrize("name", tiny.TRAINED)
def test_trained_numbers_move_only_with_the_numerics_version(name):
    """If a change to the engine moves these, raise NUMERICS_VERSION, so that stored runs are redone."""
    # Two of ce-gzsl's three units start dead, so every row projects alike and the CPU's rounding steers Adam.
    changes = {"latent": 32} if name == "ce-gzsl" else {}
    with tiny.float64():
        weights = tiny.flat(tiny.fitted(name, **changes)[0])
    assert float(weights @ torch.linspace(1, 2, len(weights), dtype=torch.float64)) == pytest.approx(
        GOLDEN[NUMERICS_VERSION][name], abs=1e-6
    )


class Nested(Cvae):
    def fit(self, data, trainer):
        self.generator._shift = data.features.mean(0)
        super().fit(data, trainer)

    def generate(self, embeddings):
        return super().generate(embeddings) + 9 * getattr(self.generator, "_shift", 0)


class Late(Cvae):
    def fit(self, data, trainer):
        super().fit(data, trainer)
        self.generator.start_at_mean(data.features)


@pytest.mark.parametrize("method", [Forgetful, Nested])
def test_a_method_that_learns_outside_its_tensors_is_trained_each_time(method, toy, tmp_path):
    validate = partial(validated, method, brief(method), toy.load(), tmp_path / "models")
    assert validate().scores == validate().scores


def test_what_is_learned_after_the_main_stage_is_refused(toy):
    with pytest.raises(RuntimeError, match=r"changed generator.* after trainer.train"):
        validated(Late, brief(Late), toy.load())


def test_a_damaged_checkpoint_is_trained_again(toy, tmp_path):
    validate = partial(validated, Cvae, brief(Cvae), toy.load(), tmp_path / "models")
    scores = validate().scores
    (file,) = tmp_path.glob("models/*/1.safetensors")
    assert file.stat().st_mode == file.with_name("history.json").stat().st_mode
    file.write_bytes(file.read_bytes()[:-9])
    assert validate().scores == scores


def test_a_setting_for_after_training_shares_the_model_and_cannot_be_read_in_fit(toy):
    class Sampled(Cvae):
        after_training = ("kl_weight",)

    first, second = (
        Training(Sampled, brief(Cvae, kl_weight=each), toy.load(), 0, tiny.FAST) for each in (1, 2)
    )
    assert first.id == second.id != replace(first, seed=1).id
    with pytest.raises(RuntimeError, match="training read the setting kl_weight"):
        first.run()


def test_variants_share_a_mapping_and_get_the_numbers_that_each_would_alone(toy, tmp_path):
    method, dataset, models = registry.methods()["sa-vaegan"], toy.load(), tmp_path / "models"

    def mappings_after(**changes):
        settings = brief(method, epoch_steps=4, **changes)
        assert (
            validated(method, settings, dataset, models).scores == validated(method, settings, dataset).scores
        )
        return len(list(models.glob("shared/*")))

    assert [mappings_after(), mappings_after(hidden=8, prototype_critic=False)] == [1, 1]
    assert [mappings_after(centre_weight=1), mappings_after(scaling="none")] == [2, 3]


def test_a_stale_lock_is_named_and_costs_only_the_stored_model(toy, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("bench.model.training._LOCK_SECONDS", 0.1)
    training = Training(Cvae, brief(Cvae), toy.load(), 0, tiny.FAST)
    with FileLock(lock := tmp_path / training.id / "lock"):
        assert training.run(tmp_path).history.steps == 20
    assert str(lock) in caplog.text
    assert not list(lock.parent.glob("*.safetensors"))
