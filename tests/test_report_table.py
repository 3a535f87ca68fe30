"""The table that papers print."""

import shutil
import subprocess
from pathlib import Path

import pytest

from bench import studies
from bench.errors import InputError
from bench.report.folder import write_report
from tests.made_up import AWKWARD, Folder, rows, section
from tests.manual import blocks

STUDY, PUBLISHED = (text for _, text in blocks("studies.md", "The table that papers print"))
PAPER = r"""\documentclass[twocolumn]{article}
\usepackage{booktabs,graphicx}
\begin{document}Text.\input{reports/tables/main-table}\end{document}"""


def study(root, source=STUDY, published=PUBLISHED):
    (root / "published.csv").write_text(published, encoding="utf-8")
    (root / "main-table.toml").write_text(source, encoding="utf-8")
    return studies.read(root / "main-table.toml")


def results(root, source=STUDY):
    folder, own = Folder(root), study(root, source)
    folder.define(own.name, own.source)
    for dataset in sorted(own.datasets, reverse=True):
        for row, scores in zip(own.rows, ([40, 42], [50, 52])[:: 1 if dataset == "CUB" else -1], strict=True):
            folder.plan(own.name, row.label, row.method, scores, dataset=dataset)
    return folder


def test_methods_go_down_and_datasets_across_with_the_best_in_bold(tmp_path):
    header, _, *body = rows(section(results(tmp_path).page("studies.md"), "Generalized"))
    assert header == ["Method", *(f"{name}<br>{metric}" for name in ("CUB", "FLO") for metric in "USH")]
    assert [(row[0], row[3], row[6]) for row in body if row[3]] == [
        ("f-CLSWGAN", "49.7", "–"),
        ("ESZSL", "41.0", "**51.0**"),
        ("Ours", "**51.0**", "41.0"),
    ]


@pytest.mark.parametrize(
    "published",
    [
        "Table 2\n\nMethod;Dataset;u;s;h\nf-CLSWGAN;CUB;43,7;57,7;49,7\n",
        "method,dataset,metric,value\n"
        + "".join(f"f-CLSWGAN,CUB,{x}\n" for x in ("U,43.7", "S,57.7", "H,49.7")),
    ],
)
def test_published_numbers_are_read_as_users_save_them(tmp_path, published):
    assert study(tmp_path, published=published).quotes == study(tmp_path).quotes


def test_a_published_number_that_is_no_score_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"published\.csv.*'high' of 'f-CLSWGAN' is not a score"):
        study(tmp_path, published=PUBLISHED.replace("49.7", "high"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("wide", [False, True])
def test_it_compiles_and_fits_a_two_column_page(tmp_path, wide):
    source = STUDY
    if wide:
        source = source.replace('"Ours"', f"'{AWKWARD}'")
        source = source.replace("intervals = false", "").replace('"FLO"', '"FLO", "SUN", "AWA2", "APY"')
    folder = results(tmp_path, source)
    write_report(folder.read(), folder.out)
    table = Path(folder.out, "tables", "main-table.tex").read_text(encoding="utf-8")
    assert r"ESZSL~\cite{romera2015}" in table
    assert (r"\begin{table*}" in table) == wide
    (tmp_path / "paper.tex").write_text(PAPER)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert b"Overfull" not in log
