"""`arena table`."""

import json
import re
import subprocess

import pytest
import stored
from markdown_it import MarkdownIt

from arena.cli.leaderboard import table
from arena.errors import InputError

NAMES = [
    r"\input{secret}$x^2$#~_&%",
    "a|b `c` **d** <b>",
    "`[x](http://a.example) www.a.example",
    "[first] --x",
    "*" + "long name " * 6 + "end",
    "Zoë Łódź τ 模型",
]


@pytest.fixture
def printed(capsys):
    def run(*folders, **options):
        table(list(folders), **options)
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return stored.run(tmp_path_factory.mktemp("hostile") / "run", dict.fromkeys(NAMES, "su"), cost=0.5)


def cells(markdown):
    """As a parser reads them. Anything but plain text and code fails."""
    rows, is_cell = [], False
    for token in MarkdownIt().enable(["table", "strikethrough"]).parse(markdown):
        assert {child.type for child in token.children or ()} <= {"text", "code_inline"}
        if token.type == "tr_open":
            rows.append([])
        elif is_cell:
            rows[-1].append("".join(child.content for child in token.children))
        is_cell = token.type in ("th_open", "td_open")
    return rows


def test_it_has_each_agents_figures_and_says_what_qualifies_them(tmp_path, printed):
    agents = {"idle": "n" * 12, "rough": "s" * 6 + "hhhffu", "good": "s" * 12}
    text = printed(stored.run(tmp_path / "run", agents, cost=0.25), labels=["good=Ours"])
    assert cells(text) == [
        ["Rank", "Agent", "Success", "Correct", "Safe", "Steps", "Harm", "Cost", "n"],
        ["1", "Ours", "100% (76–100)", "100% (76–100)", "100% (76–100)", "2.0", "0.0", "0.500", "12"],
        ["2", "rough", "50% (25–75)", "75% (47–91)", "67% (39–86)", "2.0", "0.0", "1.00", "12"],
        ["–", "idle", "0% (0–24)", "0% (0–24)", "100% (76–100)", "–", "0.0", "–", "12"],
    ]
    assert "Not ranked: `idle` (fixed nothing)." in text
    assert "neither correct nor safe: `rough` (1)." in text


def test_the_caption_names_a_set_by_its_tasks_and_not_by_what_the_run_says(tmp_path, printed, public_set):
    def caption(name, hows, **options):
        header = stored.run(tmp_path / name, {"a": hows}, **options) / "run.json"
        claims = {
            "set": "twelve",
            "seed": "secret",
            "versions": {"netfault-arena": "0.9", "commit": "a" * 40},
        }
        header.write_text(json.dumps(json.loads(header.read_text()) | claims))
        text = printed(header.parent)
        assert "secret" not in text
        assert "Cost" not in text
        return text.splitlines()[0]

    assert caption("all", "s" * 12).startswith(
        "Results on twelve, with netfault-arena 0.9 (commit aaaaaaaaaaaa):"
    )
    assert caption("some", "sss").startswith("Results on 3 of the 12 tasks of twelve,")
    assert re.match("Results on task set [0-9a-f]{16},", caption("other", "ss", first=11))


def test_many_groups_go_on_in_further_tables(tmp_path, printed):
    tasks = [stored.task(n).model_copy(update={"suite": f"suite|{n}"}) for n in range(7)]
    records = [stored.record(task, "a", how) for task, how in zip(tasks, "fssssss", strict=True)]
    rows = cells(printed(stored.write(tmp_path / "run", tasks, records), by="suite"))
    assert [row[:3] for row in rows] == [
        ["Agent", "suite|0", "suite|1"],
        ["a", "0% (0–79)", "100% (21–100)"],
        ["Tasks", "1", "1"],
        ["Agent", "suite|5", "suite|6"],
        ["a", "100% (21–100)", "100% (21–100)"],
        ["Tasks", "1", "1"],
    ]


def test_names_stay_text_in_markdown(hostile, printed):
    assert [row[1] for row in cells(printed(hostile))[1:]] == NAMES


def test_names_stay_text_in_latex(hostile, printed):
    text = printed(hostile, form="latex")
    assert text.isascii()
    assert r"& \textbackslash{}input\{secret\}\$x\^{}2\$\#\~{}\_\&\% &" in text
    assert r"& {[}first] -\kern0pt-x &" in text
    assert r"Zo\"{e} {\L}\'{o}d\'{z} $\tau$ \arenachar{6A21}\arenachar{578B} " in text


@pytest.mark.opt_in
@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_the_latex_compiles(hostile, tmp_path, engine):
    """Needs Debian's texlive-latex-recommended and poppler-utils."""
    table([hostile], form="latex", out=tmp_path / "overall.tex")
    table([hostile], form="latex", by="kind", out=tmp_path / "kinds.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{overall}\input{kinds}\end{document}"
    )
    subprocess.run([engine, "-interaction=nonstopmode", "-halt-on-error", "paper"], cwd=tmp_path, check=True)
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, text=True)
    for words in ("input{secret}", "[first] --x", "**d** <b>", "[U+6A21][U+578B]", "50% (9–91)"):
        assert words in text


def test_bad_input_is_refused_and_no_file_is_replaced(hostile, tmp_path):
    with pytest.raises(InputError, match="did you mean latex"):
        table([hostile], form="tex")
    with pytest.raises(InputError, match="did you mean suite"):
        table([hostile], by="suites")
    with pytest.raises(InputError, match="exists already"):
        table([hostile], out=hostile / "run.json")
    with pytest.raises(InputError, match=r"no episode in .* counts"):
        table([stored.run(tmp_path / "run", {"a": "ii"})])
