"""Stored trainings: reused whole, or resumed to the same numbers."""

import errno

import pytest
import torch

from bench import registry
from bench.engine import NUMERICS_VERSION, snapshots
from bench.engine.device import Compute
from bench.engine.trainer import Trainer
from bench.protocol.scoring import Experiment
from bench.registry import preset
from methods.cvae import Cvae
from tests import tiny
from tests.test_conformance import Forgetful


def brief(method, **changes):
    settings = preset(method, "quick", "glyphs")
    short = {"epochs": 2, "epoch_steps": 30, "pretrain_epochs": 1, "mapping_steps": 30, "synthetic": 8}
    return settings.changed({key: value for key, value in short.items() if hasattr(settings, key)} | changes)


def refuse_to_train(monkeypatch):
    monkeypatch.setattr(Trainer, "_run", lambda *_: pytest.fail("it trained again"))


@pytest.mark.parametrize("name", tiny.TRAINED)
def test_an_interrupted_training_resumes_and_is_then_reused(name, toy, tmp_path, monkeypatch, caplog):
    method, dataset = registry.methods()[name], toy.load()
    unbroken = Experiment(method, brief(method), dataset, Compute()).evaluate(0)
    stored = Experiment(method, brief(method), dataset, Compute(), tmp_path / "models")
    monkeypatch.setenv("BENCH_SAVE_SECONDS", "0")
    save = snapshots.Snapshots.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(snapshots.Snapshots, "save", save_and_stop)
        for _ in range(4):
            with pytest.raises(KeyboardInterrupt):
                stored.evaluate(0)
    resumed = stored.evaluate(0)
    assert "resumes at step" in caplog.text
    assert (resumed.scores, resumed.history.curves) == (unbroken.scores, unbroken.history.curves)
    assert not list(tmp_path.glob("models/*/snapshot*"))

    refuse_to_train(monkeypatch)
    assert stored.evaluate(0).scores == unbroken.scores
    other = brief(method, classifier="nearest", synthetic=3)
    assert Experiment(method, other, dataset, Compute(), stored.models).evaluate(0).scores != unbroken.scores


def test_a_disk_too_full_for_checkpoints_changes_no_score(toy, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    method, dataset = registry.methods()["cvae"], toy.load()
    monkeypatch.setattr(snapshots, "save_file", full)
    cramped = Experiment(method, brief(method), dataset, Compute(), tmp_path / "models").evaluate(0)
    assert cramped.scores == Experiment(method, brief(method), dataset, Compute()).evaluate(0).scores
    assert [path.name for path in tmp_path.glob("models/*/*") if path.name != "lock"] == []


GOLDEN = {
    1: {
        "cada-vae": -0.05415869,
        "cvae": 0.17520921,
        "f-clswgan": -1.07281084,
        "gdan": 0.82511044,
        "sa-vaegan": 4.44720018,
        "sa-wgan": 5.46757351,
        "tf-vaegan": 6.33113919,
        "vaegan": 0.60898063,
    }
}


@pytest.mark.parametrize("name", tiny.TRAINED)
def test_trained_numbers_move_only_with_the_numerics_version(name):
    """If a change to the engine moves these, raise NUMERICS_VERSION, so that stored runs are redone."""
    with tiny.float64():
        weights = tiny.flat(tiny.fitted(name)[0])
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


class OwnOptimiser(Cvae):
    def fit(self, data, trainer):
        adam = torch.optim.Adam(self.parameters())

        def step():
            adam.zero_grad()
            (loss := self.losses(data.sample(8))["reconstruction"]).backward()
            adam.step()
            return {"loss": loss}

        trainer.train(step, length=32)


@pytest.mark.parametrize("method", [Forgetful, Nested])
def test_a_method_that_learns_outside_its_tensors_is_trained_each_time(method, toy, tmp_path):
    experiment = Experiment(method, brief(method), toy.load(), Compute(), tmp_path / "models")
    assert experiment.evaluate(0).scores == experiment.evaluate(0).scores


def test_what_is_learned_after_the_main_stage_is_refused(toy):
    with pytest.raises(RuntimeError, match=r"changed generator.* after trainer.train"):
        Experiment(Late, brief(Late), toy.load(), Compute()).evaluate(0)


def test_a_foreign_optimiser_is_never_resumed_without_its_state(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_SAVE_SECONDS", "0")
    monkeypatch.setattr(snapshots.Snapshots, "save", lambda *_: pytest.fail("it took a snapshot"))
    assert (
        Experiment(OwnOptimiser, brief(Cvae), toy.load(), Compute(), tmp_path / "models").evaluate(0).scores
    )


def test_a_damaged_checkpoint_is_trained_again(toy, tmp_path):
    experiment = Experiment(Cvae, brief(Cvae), toy.load(), Compute(), tmp_path / "models")
    scores = experiment.evaluate(0).scores
    (file,) = tmp_path.glob("models/*/1.safetensors")
    assert file.stat().st_mode == file.with_name("history.json").stat().st_mode
    file.write_bytes(file.read_bytes()[:-9])
    assert experiment.evaluate(0).scores == scores
