"""The harness of test_examples.py fails on a page that has gone stale."""

import os
import select

import pytest
from manual.blocks import blocks
from manual.reading import flaws
from manual.running import first_absent, run

NOT_RUN, OUTPUT = "<!-- not run: it needs a key -->\n", "<!-- output -->\n"


def fence(language, text):
    return f"```{language}\n{text}\n```\n\n"


@pytest.mark.parametrize(
    ("language", "sound", "stale", "complaint"),
    [
        ("sh", "arena run --tasks 2", "arena run --queries 2", "--queries"),
        ("sh", "arena run --tasks 2", "arena run --tasks two", "valid integer"),
        ("sh", "arena serve mcp --help", "arena serve smtp", "no command smtp"),
        ("sh", "arena --version", "arena --edition", "--edition"),
        ("sh", "arena show 'my run'", "arena show", "Missing"),
        ("sh", "A=1 ./scripts/arena run \\\n --json >a", "A=1 ./scripts/arena run \\\n --xml >a", "--xml"),
        ("sh", "for s in 1; do arena run | cat; done", "for s in 1; do arena walk | cat; done", "walk"),
        ("sh", "echo 'a'  # arena walk", "echo 'a", "no shell script"),
        ("python", "from arena import Episode", "from arena import Chapter", "Chapter"),
        ("python", "import arena.plugins", "import arena.addons", "addons"),
        ("python", "await f()", "f(", "never closed"),
        ("json", '{"a": 1}', '{"a": }', "Expecting value"),
        ("toml", "a = 1", "a = one", "Invalid value"),
        ("yaml", "a: [1]", "a: [1", "flow sequence"),
    ],
)
def test_a_stale_block_is_found_without_running_it(language, sound, stale, complaint):
    [flaw] = flaws(blocks(NOT_RUN + fence(language, sound) + NOT_RUN + fence(language, stale)))
    assert complaint in flaw
    assert not flaw.startswith("line 2:")


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        (fence("bash", "arena walk"), "call its language `sh`"),
        (fence("sh", "no-such-program -F"), "do not run `no-such-program`"),
        ("<!-- not run -->\n" + fence("sh", "ls"), "say why"),
        (NOT_RUN + fence("sh", "ls") + OUTPUT + fence("text", "a"), "before it is not run"),
        ("<!-- file: ../a.txt -->\n" + fence("text", "a"), "outside the folder"),
        ("1. A step:\n\n   ```sh\n   arena walk\n   ```\n", "no command walk"),
    ],
)
def test_no_block_escapes_the_checks(page, complaint):
    [flaw] = flaws(blocks(page))
    assert complaint in flaw


def test_a_comment_that_has_lost_its_block_is_refused():
    with pytest.raises(AssertionError, match="no block follows"):
        blocks(OUTPUT + "\nSome words.\n\n" + fence("text", "a"))


def test_shown_output_is_whole_lines_in_order():
    output = "one   1\nnot safe\nthree 3\n"
    assert first_absent("one 1\n...\n\nthree ...", output) is None
    assert first_absent("three 3\none 1", output) == "one 1"
    assert first_absent("safe", output) == "safe"


def test_blocks_share_their_files_and_variables(tmp_path):
    page = [
        fence("python", "# mine.py\nWORD = 'saved'\nassert __name__ == 'mine'"),
        fence("sh", "export WORD=exported"),
        fence("python", "from mine import WORD"),
        NOT_RUN + fence("sh", "exit 1"),
        fence("python", "open('a.txt', 'w').write(WORD + ' ')"),
        fence("sh", "echo $WORD >>a.txt; ls examples/office.yaml"),
        OUTPUT + fence("text", "examples/office.yaml"),
    ]
    run(blocks("".join(page)), tmp_path)
    assert (tmp_path / "clone/a.txt").read_text() == "saved exported\n"


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        (fence("sh", "echo 2 tasks") + OUTPUT + fence("text", "3 tasks"), "'3 tasks' is not in the output"),
        (fence("python", "print(False)") + OUTPUT + fence("text", "True"), "'True' is not in the output"),
        (fence("sh", "cat absent | sort\necho done"), "No such file"),
        (fence("python", "{}['gone']"), "KeyError"),
    ],
)
def test_a_block_that_fails_or_prints_something_else_fails_its_page(page, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        run(blocks(page), tmp_path)


def test_a_server_that_a_page_starts_ends_with_it(tmp_path):
    os.mkfifo(tmp_path / "held")
    with os.fdopen(os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)) as held:
        run(blocks(fence("sh", "{ sleep 60 & } >../held")), tmp_path)
        assert select.select([held], [], [], 20)[0]  # its last writer has gone
