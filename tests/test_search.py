"""`--search`: the draws, the choice among them, and what a larger search reuses."""

from dataclasses import dataclass

import numpy as np
import pytest

import bench
from bench import registry
from bench.errors import InputError
from bench.protocol.predictions import GZSL
from bench.protocol.search import Search, changes_of
from bench.protocol.tuning import space
from bench.registry import preset
from bench.settings import Positive, Settings
from methods.cvae import Cvae

QUICK = preset(Cvae, "quick", "glyphs")


def tuning(h):
    return [{"classifier": "calibrated", "task": GZSL, "metrics": {"H": h}}]


@pytest.mark.parametrize("name", registry.methods())
def test_every_method_gets_as_many_valid_candidates(name):
    method = registry.methods()[name]
    settings = preset(method, "quick", "CUB")
    draws = Search(12, space(method, settings)).draws(0)
    assert len({settings, *(settings.changed(changes_of(draw)) for draw in draws)}) == 12


def test_draws_follow_the_seed_and_a_larger_search_starts_with_a_smaller_ones():
    own = space(Cvae, QUICK)
    assert Search(9, own).draws(0)[:3] == Search(4, own).draws(0) != Search(4, own).draws(1)
    ratios = [float(changes_of(draw)["lr"]) / QUICK.lr for draw in Search(200, own).draws(0)]
    assert np.quantile(ratios, [0, 0.5, 1]) == pytest.approx([1 / 3, 1, 3], rel=0.15)


def test_a_fixed_setting_is_not_drawn_and_leaves_the_other_draws_alone():
    whole, rest = (
        changes_of(Search(2, space(Cvae, QUICK, fixed)).draws(0)[0]) for fixed in ([], ["kl_weight"])
    )
    assert whole.pop("kl_weight")
    assert whole == rest


@pytest.mark.parametrize("declared", [{"between": [0, 1]}, {"times": [3, 2]}, {"near": [1, 2]}, 0.1])
def test_a_malformed_space_names_its_setting(declared):
    with pytest.raises(InputError, match="search space of kl_weight"):
        space(type("Bad", (Cvae,), {"search": {"kl_weight": declared}}), QUICK)


@pytest.mark.parametrize(("rows", "gain", "wins"), [(100, 9, False), (100, 11, True), (10_000, 1.1, True)])
def test_a_draw_must_beat_the_preset_by_two_standard_errors(rows, gain, wins):
    search = Search(2, space(Cvae, QUICK), rows)
    (draw,) = search.draws(0)
    assert (search.winner({"default": tuning(50), draw: tuning(50 + gain)}, GZSL, 0) == draw) == wins


@dataclass(frozen=True, kw_only=True)
class BlurSettings(Settings):
    blur: Positive = 100


class Blur(bench.Method):
    """Its preset is drowned in noise, and one of its draws diverges."""

    name, defaults, search = "blur", BlurSettings(), {"blur": [0.001, 30, 1e39]}

    def fit(self, data, trainer):
        self.means = data.embeddings.pinverse() @ data.prototypes()
        self.means += self.settings.blur * self.means.clone().normal_()

    def classify(self, features, task):
        return -(features[:, None] - task.embeddings @ self.means).square().sum(2)


def test_only_the_winner_is_scored_and_a_larger_search_reuses_the_runs(toy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bench.run(Blur, toy.load(), seeds=1, search=2, stage="tune", jobs=1)
    capsys.readouterr()
    bench.run(Blur, toy.load(), seeds=1, search=4, jobs=1)
    assert "(2 finished, 3 to do)" in capsys.readouterr().out
    runs = bench.results().runs.query("search == 4")
    assert list(runs.query("stage == 'final'").candidate) == ["blur=0.001"]
    assert list(runs.query("status == 'diverged'").candidate) == ["blur=1e+39"]
    index = bench.report()
    assert "blur (search 4)" in index.read_text(encoding="utf-8")
    assert "blur=0.001" in index.with_name("choices.md").read_text(encoding="utf-8")
