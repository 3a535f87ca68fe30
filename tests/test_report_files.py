"""The files that `bench report` writes, and `bench report --check`."""

import json
import re
import shutil
from itertools import pairwise

import pytest
import typer
from markdown_it import MarkdownIt
from matplotlib import rc_context
from matplotlib.text import Text as Label
from typer.testing import CliRunner

from bench.cli import reporting
from bench.errors import InputError
from bench.report import latex, markdown
from bench.report.document import Block, Column, Prose, Table, Text
from bench.report.drawing import saving
from bench.report.folder import Files, differences, write_report
from tests.made_up import AWKWARD, Folder, rows

FRONT = "# Project\n<!-- leaderboard -->\nold\n<!-- /leaderboard -->\nEnd.\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Its figures are their stamps alone, which takes no time."""

    def save(_, stamps):
        for path, stamp in stamps.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(stamp)

    monkeypatch.setattr(saving, "save", save)
    monkeypatch.chdir(tmp_path)
    folder = Folder(tmp_path)
    folder.add("gdan", [48, 50, 52])
    folder.add("eszsl", [30])
    folder.save()
    return folder


@pytest.fixture
def clone(folder, tmp_path):
    folder.out.mkdir()
    for marked in (folder.results, folder.out):
        (marked / ".published").touch()
    (tmp_path / "README.md").write_text(FRONT)
    report("--results", "results", "--out", "reports")
    return folder


def report(*arguments):
    app = typer.Typer()
    app.command()(reporting.report)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def hostile(root):
    """Every kind of figure, with an awkward name wherever a user can put one."""
    folder, name = Folder(root), json.dumps(AWKWARD)
    data = {"dataset": "../$x^$"}
    runs = folder.plan("main", AWKWARD, AWKWARD, [50, 52], **data)
    folder.add("instant", [30], train_seconds=0, **data)
    for output, more in (
        ("synthetic", "counts = [1, 10]\nmetrics = ['H']"),
        ("diagnostics", ""),
        ("tsne", ""),
    ):
        head = f"title = {name}\nabout = {name}\noutput = '{output}'\n{more}"
        folder.define(output, f"{head}\nrows = [{{ label = {name}, method = {name} }}]")
        folder.plan(output, AWKWARD, AWKWARD, **data)
    for seed, run in enumerate(runs):
        folder.curve(run, f"loss:{AWKWARD}", [(1, seed), (2, 0)])
        folder.probe("synthetic", run, synthetic=10, metric="H", value=40 + seed)
        folder.probe("diagnostics", run, metric=AWKWARD, value=seed)
    folder.points("tsne", runs[0], [f"$x^$ {index}" for index in range(11)], "unseen")
    folder.save()
    return folder


def test_every_kind_of_figure_is_drawn_and_checked_with_hostile_names(tmp_path):
    folder = hostile(tmp_path)
    write_report(folder.read(), folder.out)
    assert differences(folder.read(), folder.out) == []
    assert {path.name for path in tmp_path.iterdir()} == {"results", "reports"}
    figures = contents(folder.out / "figures")
    assert len(figures) == 14
    for path, content in figures.items():
        assert re.fullmatch(r"[a-z0-9_-]+\.(png|pdf)", path.name)
        assert content[1:4] == path.suffix[1:].upper().encode()
        assert b"/Type3" not in content
    files = Files.of(folder.read(), folder.out, None)
    chart = next(chart for chart in files.charts if chart.name.startswith("time"))
    with rc_context(saving.STYLE):
        figure = chart.plot.draw()
    assert AWKWARD in {label.get_text() for label in figure.findobj(Label)}
    saving.save(chart, files.figures(chart))
    assert contents(folder.out / "figures") == figures


@pytest.mark.filterwarnings("error")
def test_a_sweep_with_gaps_is_drawn_with_every_value_on_its_axis(tmp_path):
    folder = Folder(tmp_path)
    for setting, x, scores in (("gan_weight", 1, [50]), ("gan_weight", 100, []), ("centre_weight", 1, [])):
        for value in (x, x / 10):
            given = {"setting": setting, "x": value, "variant": f"{setting}={value}"}
            folder.plan("sa-gan-figure-8", "SA-VAEGAN", "sa-vaegan", scores, **given)
    (chart,) = folder.charts("sa-gan.md")
    figure = chart.plot.draw()
    figure.draw_without_rendering()
    for axes, panel in zip(figure.axes, chart.plot.panels, strict=True):
        left, right = axes.get_xlim()
        assert left <= min(panel.x) < max(panel.x) <= right
    assert figure.axes[0].get_ylim() == figure.axes[4].get_ylim()


def test_every_link_leads_somewhere(tmp_path, folder):
    source = hostile(tmp_path / "hostile")
    write_report(source.read(), source.out)
    pages = {
        path.name: MarkdownIt().enable("table").parse(path.read_text()) for path in source.out.glob("*.md")
    }
    anchors = {
        f"{name}#{re.sub(r'[^a-z0-9_ -]', '', text).replace(' ', '-')}"
        for name, tokens in pages.items()
        for token, inline in pairwise(tokens)
        if token.type == "heading_open"
        for text in ["".join(c.content for c in inline.children if c.type == "text").lower()]
    }
    children = [child for tokens in pages.values() for token in tokens for child in token.children or []]
    links = [link for child in children if (link := child.attrs.get("href") or child.attrs.get("src"))]
    assert len(links) > 40
    assert [link for link in links if link not in anchors and not (source.out / link).is_file()] == []
    assert {f"tables/{path.name}" for path in (source.out / "tables").iterdir()} <= set(links)


def test_text_renders_as_itself_in_markdown():
    html = MarkdownIt().enable("table").render(f"| h |\n| - |\n| {markdown.escape(AWKWARD)} |")
    assert "<td>_a|b*c* &lt;i&gt;<span>$</span>x^<span>$</span> [d](e) `f` &amp;amp; 5% #{~} \\</td>" in html
    for text in ("- a", "1. a", "+ a", "---", "# a", "1.5 a"):
        assert MarkdownIt().render(markdown.page([Prose(text)])) == f"<p>{text}</p>\n"
    assert MarkdownIt().render(markdown.page([Prose("`a_b` *c*")])) == "<p><code>a_b</code> *c*</p>\n"


def test_latex_is_booktabs_with_text_escaped():
    columns = [Column("Method", numeric=False), Column("U", "a_b"), Column("S", "a_b")]
    row = ["[x] \\input{y}\n\n$~^", Text("1.0 ± 0.1", bold=True), Text("−2", notes=("50% & more",))]
    text = latex.table(Table("name", "#1 <b>", columns, [Block([row], "Published")]))
    for line in (
        r"\caption{\#1 \textless{}b\textgreater{}}",
        r"\begin{tabular}{lrr}",
        r"\multicolumn{1}{c}{} & \multicolumn{2}{c}{a\_b} \\",
        r"\cmidrule(lr){2-3}",
        r"\multicolumn{3}{l}{\emph{Published}} \\",
        r"{[}x{]} \textbackslash{}input\{y\} \$\textasciitilde{}\textasciicircum{} & "
        r"\textbf{1.0 $\pm$ 0.1} & $-$2\textsuperscript{a} \\",
        r"\bottomrule",
        r"\textsuperscript{a}50\% \& more\par",
    ):
        assert line in text.splitlines()


def test_our_own_words_need_no_unicode_in_latex(folder):
    folder.add("close", [47, 50, 52])
    write_report(folder.read(), folder.out)
    assert all(content.isascii() for content in contents(folder.out / "tables").values())


@pytest.mark.parametrize(
    ("first", "second"), [("鳥類", "花卉"), ("a_b-c", "a_b+c"), ("a_b", "a-b"), ("x", "X")]
)
def test_a_file_never_passes_to_another_dataset(tmp_path, folder, first, second):
    def leaderboards():
        write_report(folder.read(), folder.out)
        texts = {path.name: path.read_text(encoding="utf-8") for path in folder.out.glob("tables/leader*")}
        return {name: text.split("caption{")[1].split(":")[0] for name, text in texts.items()}

    folder.add("gdan", [50], dataset=first)
    before = leaderboards()
    folder.add("gdan", [50], dataset=second)
    after = leaderboards()
    assert len(set(after.values())) == 3
    assert all(after.get(name, dataset) == dataset for name, dataset in before.items())


@pytest.mark.parametrize("name", ["README.md", "tables/gdan-table-2.tex", "figures/time-flo-res50-quick.png"])
def test_a_users_file_is_never_replaced(folder, name):
    (folder.out / name).parent.mkdir(parents=True)
    (folder.out / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} is not from a report"):
        write_report(folder.read(), folder.out)
    assert contents(folder.out) == {folder.out / name: b"mine"}


def test_the_order_of_rows_changes_nothing(tmp_path, folder):
    source = hostile(tmp_path / "hostile")
    write_report(source.read(), source.out)
    first = contents(source.out)
    for lines in source.rows.values():
        lines.reverse()
    write_report(source.read(), source.out)
    assert contents(source.out) == first


def test_only_stale_files_of_this_report_are_removed(tmp_path, folder):
    write_report(hostile(tmp_path / "hostile").read(), folder.out)
    shutil.copytree(folder.out, tmp_path / "copy")
    shutil.move(tmp_path / "copy", folder.out / "local")
    shutil.copy(folder.out / "tables/gdan-table-2.tex", folder.out / "tables/my-copy.tex")
    (folder.out / "notes.md").write_text("mine")
    (folder.out / "figures/time-mine.png").touch()
    kept = contents(folder.out / "local")
    write_report(folder.read(), folder.out)
    names = {path.name for path in contents(folder.out).keys() - kept.keys()}
    assert {"my-copy.tex", "notes.md", "time-mine.png"} <= names
    assert not {name for name in names if name.startswith(("training", "tsne", "synthetic"))}
    assert contents(folder.out / "local") == kept


def test_out_is_a_file(folder):
    folder.out.touch()
    with pytest.raises(InputError, match="--out"):
        write_report(folder.read(), folder.out)


def test_the_front_page_changes_only_with_a_published_report(tmp_path, folder):
    (tmp_path / "README.md").write_text(FRONT)
    report()
    assert (folder.out / "README.md").exists()
    assert (tmp_path / "README.md").read_text() == FRONT
    (folder.out / ".published").touch()
    report("--out", "reports")
    text = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert text.startswith("# Project\n<!-- leaderboard -->\n")
    assert text.endswith("<!-- /leaderboard -->\nEnd.\n")
    assert rows(text)[2:] == [["gdan", "**50.0 ± 5.0**", "**55.0 ± 5.0**"], ["eszsl", "30.0", "35.0"]]
    assert "quick budget" in text
    assert "1 to 3 seeds" in text


def test_unpaired_marks_are_refused(tmp_path, clone):
    (tmp_path / "README.md").write_text("<!-- leaderboard -->\nEverything else.")
    with pytest.raises(InputError, match=r"README\.md: the leaderboard's marks"):
        report("--check")


def test_a_clone_keeps_its_published_files(tmp_path, clone):
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"no results of your own.*reports/README\.md.*--results results"):
        report()
    own = Folder(clone.results, "local")
    own.add("mine", [50])
    own.save()
    assert report().exit_code == 0
    assert "mine" in (clone.out / "local/README.md").read_text(encoding="utf-8")
    assert contents(tmp_path).items() >= before.items()
    assert report("--check").exit_code == 0


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("reports/README.md", "50.0", "differs from the results"),
        ("reports/tables/leaderboard-flo-res50-quick.tex", "50.0", "differs from the results"),
        ("README.md", "50.0", "differs from the results"),
        ("reports/gdan.md", None, "missing"),
        ("reports/figures/time-flo-res50-quick.pdf", None, "missing"),
    ],
)
def test_check_names_what_differs_and_writes_nothing(tmp_path, clone, name, change, message):
    path = tmp_path / name
    if change:
        path.write_bytes(path.read_bytes().replace(change.encode(), b"59.0"))
    else:
        path.unlink()
    before = contents(tmp_path)
    result = report("--check")
    assert result.exit_code == 1
    assert result.output.split("\n")[0].endswith(f"{name}: {message}")
    assert contents(tmp_path) == before


def test_check_sees_a_figure_of_other_data_and_a_leftover(clone):
    clone.rows["curves"][0]["y"] += 1
    assert differences(clone.read(), clone.out) == [
        f"{clone.out}/figures/seen-unseen-flo-res50-quick.{kind}: not drawn from these results"
        for kind in ("png", "pdf")
    ]
    (clone.results / "curves.csv").unlink()
    assert "seen-unseen-flo-res50-quick.png: left over" in report("--check").output
