"""Each component's setting changes gradients. Weights, batches and noise are the same on both sides."""

import pytest
import torch

from bench.errors import InputError
from tests import tiny

STRUCTURE_AWARE = [
    ({"mapping": False}, "critic"),
    ({"prototype_critic": False}, "critic"),
    ({"prototype_critic": False}, "restorer_critic"),
    ({"reconstruction_gan": False}, "generator"),
    ({"reconstruction_weight": 0}, "generator"),
    ({"gan_weight": 0}, "generator"),
    ({"class_weight": 0}, "mapping.layer"),
    ({"centre_weight": 0}, "mapping.layer"),
    ({"structure_weight": 0}, "mapping.layer"),
    ({"distance": "l1"}, "mapping.layer"),
    ({"distance": "cosine"}, "mapping.layer"),
]
GDAN = [
    ({"cvae": False, "classifier": "own"}, "regressor"),
    ({"cvae": False, "classifier": "own"}, "discriminator"),
    ({"regressor": False}, "generator"),
    ({"regressor": False}, "discriminator"),
    ({"discriminator": False}, "generator"),
    ({"discriminator": False}, "regressor"),
    ({"cycle_weight": 0}, "encoder"),
    ({"cycle_weight": 0}, "regressor"),
    ({"supervised_weight": 0}, "regressor"),
    ({"regressor_adversarial_weight": 0}, "regressor"),
    ({"noise": "uniform"}, "encoder"),
    ({"reduction": "mean"}, "regressor"),
]
SWITCHES = [
    *(("sa-wgan", *switch) for switch in STRUCTURE_AWARE),
    *(("sa-vaegan", *switch) for switch in STRUCTURE_AWARE),
    ("sa-vaegan", {"reconstruction_loss": "cross-entropy"}, "encoder"),
    *(("gdan", *switch) for switch in GDAN),
]


def gradients(name, seed, **changes):
    """Each parameter's last gradient."""
    with tiny.FAST.seeded(seed):
        _, updates = tiny.probe(name, **changes)
    return {key: gradient for update in updates for key, gradient in update.gradients.items()}


@pytest.mark.parametrize("name", ["sa-wgan", "sa-vaegan", "gdan"])
def test_the_random_stream_cannot_move_a_probed_gradient(name):
    torch.testing.assert_close(gradients(name, seed=0), gradients(name, seed=1), rtol=0, atol=0)


@pytest.mark.parametrize(("name", "changes", "network"), SWITCHES, ids=str)
def test_a_switch_changes_the_gradients(name, changes, network):
    before, after = gradients(name, seed=0), gradients(name, seed=0, **changes)
    shared = [key for key in before if key in after and key.startswith(f"{network}.")]
    assert max((after[key] - before[key]).abs().max() for key in shared) > 1e-3


@pytest.mark.parametrize(
    ("name", "changes", "networks"),
    [
        ("gdan", {"regressor": False, "discriminator": False}, {"encoder", "generator"}),
        ("gdan", {"cvae": False, "discriminator": False, "classifier": "own"}, {"regressor"}),
        ("gdan", {"cvae": False, "regressor": False, "classifier": "own"}, {"discriminator"}),
        ("sa-wgan", {"mapping": False, "reconstruction_gan": False}, {"generator", "critic"}),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
def test_a_component_that_is_off_is_not_trained(name, changes, networks):
    assert {key.split(".")[0] for key in gradients(name, seed=0, **changes)} == networks


@pytest.mark.parametrize(
    "changes", [{"cvae": False}, {"regressor": False, "discriminator": False, "classifier": "own"}], ids=str
)
def test_gdan_refuses_switches_that_leave_no_classifier(changes):
    with pytest.raises(InputError, match="classifier="):
        tiny.build("gdan", **changes)
