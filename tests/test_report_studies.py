"""Each kind of study, from made-up CSVs."""

import pytest

from bench.errors import InputError
from tests.made_up import OFFICIAL, Folder, rows, section

TABLE_6, TABLE_7 = "sa-gan-table-6", "sa-gan-table-7"
OWN = 'title = "Mine"\nrows = [{ label = "A", method = "gdan" }]\n'


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def sa_gan(folder, title):
    return section(folder.page("sa-gan.md"), f"SA-GAN's {title}:")


def structure_loss(folder, without, with_it, **data):
    folder.plan(TABLE_7, "without SP", "sa-vaegan", without, variant="structure_weight=0", **data)
    folder.plan(TABLE_7, "with SP", "sa-vaegan", with_it, **data)


def test_on_other_features_published_numbers_are_labelled_and_never_subtracted(folder):
    structure_loss(folder, [48, 50, 52], [58, 60, 62], dataset="CUB")
    text = sa_gan(folder, "Table VII")
    header, _, without = rows(text)[:3]
    assert header[4:7] == ["Measured<br>H", "Measured<br>Seeds", "Published, CUB<br>T1"]
    assert without[0] == "without SP"
    assert without[4:] == ["40.0 ± 5.0", "3", "63.27", "55.82", "58.79", "57.26"]
    for words in ("res50 features", "proposed split", "quick budget", "val selection", "native", "3 seeds"):
        assert words in text
    assert "no difference is taken" in text
    assert "### Published" not in text


def test_on_another_dataset_published_numbers_stand_apart(folder):
    structure_loss(folder, [48, 50, 52], [58, 60, 62])
    ours, theirs = sa_gan(folder, "Table VII").split("### Published")
    assert "57.26" in theirs
    assert "57.26" not in ours


def test_on_the_papers_data_there_is_a_difference(folder):
    structure_loss(folder, [48, 50, 52], [58, 60, 62], **OFFICIAL)
    assert rows(sa_gan(folder, "Table VII"))[2][-4:] == [
        "−18.3 ± 5.0",
        "−25.8",
        "+1.2",
        "−17.3 ± 5.0",
    ]


@pytest.mark.parametrize("other", [{"features": "res50"}, {"embedding": "sent"}, {"dataset": "CUB2010"}])
def test_nearly_the_papers_data_is_other_data(folder, other):
    structure_loss(folder, [50], [60], **OFFICIAL | other)
    assert "Difference<br>" not in sa_gan(folder, "Table VII")


@pytest.mark.parametrize(
    ("without", "with_it", "verdict"),
    [
        ([48, 50, 52], [58, 60, 62], "holds"),
        ([58, 60, 62], [48, 50, 52], "reversed"),
        ([48, 50, 52], [51, 49, 53], "undecided"),
        ([10], [58, 60, 62], "untestable with one seed"),
        ([], [58, 60, 62], "untestable without results"),
    ],
)
def test_claims_are_judged_from_the_numbers(folder, without, with_it, verdict):
    structure_loss(folder, without, with_it)
    assert f"***The structure loss helps: {verdict}***" in sa_gan(folder, "Table VII")


def test_a_small_gain_in_every_seed_holds_unless_the_seeds_shared_their_tuning(folder):
    structure_loss(folder, [40, 50, 60], [41, 51.1, 60.9])
    structure_loss(folder, [40, 50, 60], [41, 51.1, 60.9], protocol=1)
    _, second, first, _ = sa_gan(folder, "Table VII").split("### ")
    assert rows(second)[-1][2:] == ["+1.0 ± 0.2", "**holds**"]
    assert rows(first)[-1][-1] == "untestable in the first protocol"


def test_a_claim_of_several_comparisons_counts_its_verdicts(folder):
    for row, scores in (("L1", [10, 11, 12]), ("Cosine", [49, 50, 51]), ("L2", [48, 50, 52])):
        folder.plan(TABLE_6, row, "sa-vaegan", scores, variant=row)
    text = sa_gan(folder, "Table VI")
    assert "holds in 1 of 2, undecided in 1 of 2" in text
    assert ["L2 against L1", "H", "+39.0 ± 3.6", "**holds**"] in rows(text)


def test_failed_and_missing_rows_show_as_such(folder):
    folder.plan(TABLE_6, "L1", "sa-vaegan", variant="l1")
    folder.run("sa-vaegan", 0, variant="l1", stage="tune", status="failed", error="no memory")
    folder.plan(TABLE_6, "L2", "sa-vaegan", [50, 52])
    folder.run("sa-vaegan", 2, status="diverged")
    table = rows(sa_gan(folder, "Table VI"))[2:5]
    assert [(row[0], row[4], row[-1]) for row in table] == [
        ("L1", "failed", "1 seed failed"),
        ("Cosine", "missing", ""),
        ("L2", "41.0 ± 12.7", "1 seed diverged"),
    ]
    assert "no memory" in folder.page()


def test_other_budgets_get_other_tables_and_changes_get_other_rows(folder):
    structure_loss(folder, [10, 11], [20, 21], budget="paper", dataset="CUB")
    structure_loss(folder, [30, 31], [40, 41], dataset="CUB")
    for row, scores in (("without SP", [90, 91]), ("with SP", [70, 71])):
        folder.plan(TABLE_7, row, "sa-vaegan", scores, variant=f"{row},lr=1", changes="lr=1", dataset="CUB")
    _, paper, quick = sa_gan(folder, "Table VII").split("### ")
    assert [row[4] for row in rows(paper)[2:4]] == ["0.5 ± 6.4", "**10.5 ± 6.4**"]
    assert rows(quick)[5][0] == "with SP (lr=1)"
    assert rows(quick)[5][6:] == ["–"] * 4
    assert [(row[0], row[3]) for row in rows(quick)[-2:]] == [
        ("with SP against without SP", "**holds**"),
        ("with SP (lr=1) against without SP (lr=1)", "**reversed**"),
    ]


def test_two_cells_planned_for_one_row_both_show(folder):
    folder.plan(TABLE_7, "with SP", "sa-vaegan", [50], variant="old")
    folder.plan(TABLE_7, "with SP", "sa-vaegan", [60], variant="new")
    assert [row[4] for row in rows(sa_gan(folder, "Table VII"))[3:5]] == ["**50.0**", "40.0"]


def test_a_study_that_was_not_run_says_how_and_borrows_nothing(folder):
    folder.add("sa-vaegan", [33.3], **OFFICIAL)
    for title, words in (
        ("Table III", "standard\\_split/"),
        ("Table IV", "res101\\_finetuned"),
        ("Table V", ""),
    ):
        text = sa_gan(folder, title)
        assert words in text
        assert "`bench run --study sa-gan-table-" in text
        assert "Published, not measured here" in text
        assert "28.3" not in text
    assert "(not run)" in section(folder.page(), "Contents")


def test_table_3_on_standard_splits(folder):
    for data in (OFFICIAL, {"dataset": "CUB2010"}, {"dataset": "Mine"}):
        folder.plan("sa-gan-table-3", "SA-VAEGAN", "sa-vaegan", [73, 75, 77], split="standard", **data)
    _, official, release, mine, printed = sa_gan(folder, "Table III").split("### ")
    assert rows(official)[3] == ["SA-VAEGAN", "70.0 ± 5.0", "3", "67.5", "+2.5 ± 5.0"]
    assert rows(release)[3] == ["SA-VAEGAN", "70.0 ± 5.0", "3", "67.5"]
    assert rows(mine)[3] == ["SA-VAEGAN", "70.0 ± 5.0", "3"]
    assert ["DCN", "55.6", "–", "67.4"] in rows(printed)


@pytest.mark.parametrize("features", ["res101_finetuned", "res101_finetune"])
def test_table_4_on_fine_tuned_features(folder, features):
    folder.plan("sa-gan-table-4", "SA-VAEGAN", "sa-vaegan", [80], dataset="awa2", features=features)
    text = sa_gan(folder, "Table IV")
    assert rows(text)[5][6:] == [
        "70.5",
        "82.3<sup>b</sup>",
        "63.9<sup>b</sup>",
        "71.9",
        "+4.5",
        "–",
        "–",
        "−1.9",
    ]
    assert "swap U and S" in text


def test_shots(folder):
    why = "the classes of SUN are too small for more than 13 shots"
    for row, method, base in (("VAEGAN", "vaegan", 40), ("SA-VAEGAN", "sa-vaegan", 50)):
        for shots in (20, 10, 2):
            scores, note = ([], why) if shots == 20 else ([base + shots, base + shots + 1], "")
            folder.plan(
                "sa-gan-figure-4", row, method, scores, setting="shots", x=shots, shots=shots, note=note
            )
    text = sa_gan(folder, "Figure 4")
    assert [row[1] for row in rows(text)[2:5]] == ["2", "10", "20"]
    assert rows(text)[4] == ["VAEGAN", "20", "cannot run", "cannot run", "0", why]
    assert "calibrated classifier" in text
    assert "holds in 2 of 3, untestable without results in 1 of 3" in text
    (chart,) = folder.charts("sa-gan.md")
    assert [panel.y_label for panel in chart.plot.panels] == ["T1 (%)", "H (%)"]
    assert [each and each.mean for each in chart.plot.panels[1].series[1].estimates] == [52.5, 60.5, None]


def test_a_users_sweep_over_numbers_and_words(folder):
    sweep = {"distance": ["l2", "l1"], "lr": [0.1, 1e-05], "weight": [100, 0, 1]}
    lines = "\n".join(f"{name} = {values}" for name, values in sweep.items())
    folder.define("mine", f'{OWN}output = "sweep"\nmetrics = ["H"]\n[sweep]\n{lines}')
    for name, values in reversed(sweep.items()):
        for index, x in enumerate(values):
            folder.plan("mine", "A", "gdan", [50 + index], setting=name, x=x, variant=f"{name}={x}")
    panels = folder.charts("studies.md")[0].plot.panels
    assert [(panel.ticks, panel.x, panel.logarithmic) for panel in panels] == [
        (["l2", "l1"], [0, 1], False),
        (["1e-05", "0.1"], [1e-5, 0.1], True),
        (["0", "1", "100"], [0, 1, 2], False),
    ]
    assert ["A", "1e-05", "41.0", "1"] in rows(folder.page("studies.md"))
    assert "[Mine](studies.md#mine)" in folder.page()


def test_many_bands_get_a_panel_each(folder):
    folder.define("mine", f'{OWN}output = "shots"\nmetrics = ["H"]\nshots = [1]')
    for method in "abcd":
        folder.plan("mine", method, method, [50, 51], setting="shots", x=1, shots=1)
    panels = folder.charts("studies.md")[0].plot.panels
    assert [(len(panel.series), len(panel.context)) for panel in panels] == [(1, 3)] * 4


def test_synthetic_counts_come_from_probes(folder):
    study = "gdan-figure-4"
    first, second, third, _ = folder.plan(study, "GDAN", "gdan", [90] * 4)
    for run, value in ((first, 20), (second, 22)):
        folder.probe(study, run, synthetic=10, metric="T1", value=value)
    folder.probe(study, third, status="failed", error="out of memory")
    folder.probe("sa-gan-figure-5", first, synthetic=10, metric="T1", value=99)
    table = rows(section(folder.page("gdan.md"), "GDAN's Figure 4"))
    assert table[2][:5] == ["GDAN", "10", "21.0 ± 12.7", "–", "2"]
    assert table[2][5] == "the probe of 1 seed failed; the probe of 1 seed is missing"
    assert [panel.y_label for panel in folder.charts("gdan.md")[0].plot.panels] == ["T1 (%)"]
    assert "probe of gdan-figure-4 | 2 | failed | out of memory" in folder.page()


def test_diagnostics_keep_their_figures_at_any_scale(folder):
    (run,) = folder.plan("sa-gan-figure-1", "CLS", "sa-vaegan", [50])
    folder.probe("sa-gan-figure-1", run, metric="L2", value=123.456)
    folder.probe("sa-gan-figure-1", run, metric="Wasserstein", value=0.0012345)
    assert rows(sa_gan(folder, "Figure 1"))[2] == ["CLS", "123", "0.00123", "1"]
    assert folder.charts("sa-gan.md")[0].plot.measures == ["L2", "Wasserstein"]


def test_tsne_numbers_a_class_alike_in_every_map_and_says_what_failed(folder):
    study = "sa-gan-figure-7"
    run, _ = folder.plan(study, "VAEGAN", "vaegan", [50, 51])
    folder.points(study, run, ["b", "a"], "seen")
    folder.points(study, run, ["007", "NA"], "unseen")
    folder.probe(study, folder.plan(study, "SA-VAEGAN", "sa-vaegan", [50])[0], status="failed", error="x")
    (chart,) = folder.charts("sa-gan.md")
    clusters = chart.plot.maps[0].clouds
    assert [(c.number, c.name, len(c.synthetic)) for c in clusters] == [
        (1, "NA", 5),
        (2, "007", 5),
        (3, "a", 0),
        (4, "b", 0),
    ]
    assert "- SA-VAEGAN: failed" in sa_gan(folder, "Figure 7")


@pytest.mark.parametrize(("title", "opening"), [("Mine", "*Mine. FLO"), ("Is it?", "*Is it? FLO")])
def test_a_caption_opens_with_the_title_as_a_sentence(folder, title, opening):
    folder.define("mine", OWN.replace("Mine", title) + 'output = "ablation"')
    folder.plan("mine", "A", "gdan", [50])
    assert opening in folder.page("studies.md")


def test_a_users_leaderboard_is_its_own(folder):
    folder.define("mine", 'title = "Mine"\noutput = "leaderboard"')
    folder.plan("mine", "gdan", "gdan", [50])
    assert "**gdan**" in folder.page("studies.md")
    assert "**gdan**" not in folder.page()


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("mine", None, r"mine\.toml: no such file.*bench run --study"),
        ("../mine", None, r"studies\.csv: the study '\.\./mine' is not a file's name"),
        ("mine", "title = ", r"mine\.toml: Invalid"),
        ("mine", f'{OWN}output = "ablation"\npublished = "../notes"', r"mine\.toml: published must be"),
    ],
)
def test_a_users_study_must_be_defined(folder, name, source, message):
    folder.plan(name, "A", "gdan", [50])
    if source:
        folder.define(name, source)
    with pytest.raises(InputError, match=message):
        folder.pages()


@pytest.mark.parametrize(
    ("probe", "message"),
    [
        ({"run_id": "gone"}, "is not a final run"),
        ({"run_id": "000", "metric": "T1", "value": "nan"}, "is not a finite number"),
        ({"run_id": "000", "status": "done"}, "is not one of"),
    ],
)
def test_malformed_probes(folder, probe, message):
    folder.plan("gdan-figure-4", "GDAN", "gdan", [50])
    folder.probe("gdan-figure-4", **probe)
    with pytest.raises(InputError, match=rf"probes\.csv, line 2: .*{message}"):
        folder.pages()


def test_a_row_from_earlier_code_decides_nothing_against_a_fresh_one(folder):
    folder.plan("sa-gan-table-7", "without SP", "sa-vaegan", [10, 10, 10], variant="a", outdated="code")
    folder.plan("sa-gan-table-7", "with SP", "sa-vaegan", [50, 50, 50], outdated="")
    assert "The structure loss helps: untestable until" in folder.page("sa-gan.md")
