"""The page that sets our scores beside the papers' numbers and claims."""

import pytest

from bench.report.folder import write_report
from tests.made_up import OFFICIAL, Folder, rows

CUB = {"dataset": "CUB", "features": "fc1000"}
PAGE = "reproduction.md"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_each_method_stands_beside_its_published_number(folder):
    folder.add("gaussian", [57, 57, 57], **CUB)
    folder.add("vaegan", [51, 52, 53], **CUB)
    folder.add("sa-wgan", [50, 50, 50], **CUB)
    folder.add("gdan", [40, 40, 40], **CUB)
    text = folder.page(PAGE)
    assert rows(text)[2:] == [
        ["gaussian", "–", "**57.0**", "–", "47.0", "49.0", "–", "3"],
        ["vaegan", "53.6", "52.0 ± 2.5", "−1.6", "42.0 ± 2.5", "44.0", "−9.6", "3"],
        ["sa-wgan", "57.4", "50.0", "−7.4", "40.0", "42.0", "−15.4", "3"],
        ["gdan", "49.5<sup>a</sup>", "40.0", "–", "30.0", "32.0", "–", "3"],
    ]
    assert "1 of 2 methods. Further below: `sa-wgan`." in text
    assert text.count("not the papers'") == 1
    assert "1 of 2 methods" in folder.page().split("\n## ")[0]


def test_the_papers_own_features_need_no_warning(folder):
    folder.add("vaegan", [50], **OFFICIAL)
    assert "not the papers'" not in folder.page(PAGE)


@pytest.mark.parametrize(
    "other",
    [
        {"dataset": "CUB2010"},
        {"embedding": "sent"},
        {"split": "standard"},
        {"protocol": 1},
        {"variant": "lr=1"},
    ],
    ids=str,
)
def test_other_data_or_settings_reproduce_nothing(folder, other):
    folder.add("vaegan", [50], **CUB | other)
    assert PAGE not in folder.pages()


@pytest.mark.parametrize(
    ("cosine", "expected"),
    [
        ([45, 45, 45], ["L2 against Cosine", "H", "+5.0", "**holds**"]),
        ([55, 55, 55], ["L2 against Cosine", "H", "−5.0", "**reversed**"]),
        ([48, 49, 50], ["L2 against Cosine", "H", "+1.0 ± 3.6", "undecided"]),
        ([30], ["L2 against Cosine", "H", "+20.0", "untestable with one seed"]),
        ([], ["L2 against Cosine", "H", "–", "untestable without results"]),
    ],
)
def test_a_claim_is_as_strong_as_its_weakest_comparison(folder, cosine, expected):
    folder.add("vaegan", [50], **CUB)
    for row, scores in (("L1", [40, 40, 40]), ("Cosine", cosine), ("L2", [50, 50, 50])):
        folder.plan("sa-gan-table-6", row, "sa-vaegan", scores, variant=row, **CUB)
    text = folder.page(PAGE)
    assert rows(text)[-1] == ["L2 is the best distance", *expected]
    assert ("Undecided: 1 of 1 claim tested." in text) == (expected[-1] == "undecided")
    assert ("Untestable with these runs: 1 claim." in text) == expected[-1].startswith("untestable")


def test_the_front_page_takes_the_fullest_table(folder, tmp_path):
    folder.add("vaegan", [50])
    folder.add("vaegan", [51], **CUB)
    folder.add("eszsl", [41], **CUB)
    (page := tmp_path / "README.md").write_text("Mine\n<!-- reproduction --><!-- /reproduction -->\n")
    write_report(folder.read(), folder.out, page)
    assert [row[:3] for row in rows(page.read_text())[2:]] == [
        ["vaegan", "53.6", "**51.0**"],
        ["eszsl", "21.0<sup>a</sup>", "41.0"],
    ]
