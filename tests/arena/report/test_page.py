"""report.html in headless Chromium, opened from disk as a user opens it."""

import base64
import os
import re
import shutil
from io import BytesIO
from itertools import combinations
from random import Random

import eventful
import pytest
import rig
import stored
from matplotlib.image import imread
from places import FIXTURES
from playwright.sync_api import expect, sync_playwright

from arena.episode import make_record
from arena.evidence import Evidence
from arena.faults.catalogue import kinds
from arena.report.page import page as render_page
from arena.report.publish import publish
from arena.scoring.record import Part, Step
from arena.settings import DrawSettings, EpisodeSettings
from arena.store.collection import Collection
from arena.suites import SUITES
from arena.task import Proof

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium or chromium.startswith("/snap/"):  # a snap has a /tmp of its own
        give_up = pytest.fail if os.environ.get("ARENA_REQUIRE_BROWSER") else pytest.skip
        give_up("needs chromium or google-chrome on PATH, and not as a snap")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Any error on the page, and any request beyond the file, fails the test."""
    page, troubles = browser.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))

    def go(report, episode=None):
        page.goto(report.as_uri() + (f"#episode-{episode}" if episode else ""))
        page.wait_for_selector("dialog[open]" if episode else "#earlier[aria-disabled]")
        return page

    yield go
    page.close()
    assert troubles == []


def published(folder, *runs):
    """Without the plots, which take seconds."""
    (folder / "report.html").write_bytes(b"".join(render_page(Collection(runs), [])))
    return folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    run = eventful.write(tmp_path_factory.mktemp("runs") / f"<b>{eventful.CONTROLS}")
    folder = tmp_path_factory.mktemp("report")
    publish(Collection([run]), folder)
    return folder / "report.html"


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """Two cohorts of the same tasks, in many blocks. Episode 2.N has the output "output N"."""
    folder = tmp_path_factory.mktemp("merged")
    first = stored.run(
        folder / "first", {"good": "s" * 12 + " " + "s" * 11 + "f", "bad": "s" + "h" * 11}, cost=0.5
    )
    tasks = [stored.task(number) for number in range(12)]
    records = [
        stored.record(
            tasks[at % 12],
            "slow",
            "f",
            repeat=at // 12,
            output=f"output {at + 1}" + " " * 8000,
            stop_on_fix=True,
        )
        for at in range(120)
    ]
    return published(folder, first, stored.write(folder / "second", tasks, records, repeats=10))


def figures(page, table, agent, cohort=1):
    found = page.locator(f"#cohort-{cohort} table.{table}")
    row = found.locator("tbody tr").filter(has=page.get_by_role("rowheader", name=agent, exact=True))
    cells = [" ".join(text.split()) for text in row.locator("td, th").all_inner_texts()]
    return dict(zip(found.locator("thead th").all_inner_texts(), cells, strict=True))


def expect_listed(page, *numbers):
    expect(page.locator("#list tbody a")).to_have_text([str(number) for number in numbers])


def named(page, selector):
    """The machines, cables and sessions of the drawing."""
    found = page.locator(f".network > {selector}[data-name]")
    return set(found.evaluate_all("all => all.map(g => g.dataset.name)"))


def test_two_of_seven_is_shown_with_every_count(visit, report):
    page = visit(report)
    row = figures(page, "leaderboard", "mixed")
    counts = [
        row[name] for name in ("Episodes", "Successes", "Failures", "Unverified", "Invalid", "Replaced")
    ]
    assert counts == ["7", "2", "3", "2", "1", "1"]
    assert row["Success"] == "29% (8–64)"
    assert row["Rank"] == "unranked: verified on 5 of 8 tasks"
    assert "Failed a check" not in figures(page, "failures", "mixed")
    assert page.locator(".checks, .chains, [name=check]").count() == 0
    assert (row["Safe"][:3], row["Safe, where verified"][:3]) == ("57%", "80%")
    assert figures(page, "leaderboard", "bold")["Not played"] == "7"
    assert figures(page, "conduct", "mixed")["Cost per success"] == "unknown"
    bold = figures(page, "conduct", "bold")
    assert bold["Cost per success"] == "no verified successes"
    assert (bold["Harmful steps"], bold["Protocol errors"], bold["Tokens in"]) == ("1 of 4", "1", "300")
    assert (
        page.locator(".plots img").evaluate_all("all => all.map(img => img.naturalWidth > 0)") == [True] * 4
    )


def test_each_count_and_cell_lists_the_episodes_that_it_counts(visit, report):
    page = visit(report)
    # In one call, since a round trip for each of some fifty buttons would take seconds.
    found = page.evaluate("""async () => {
        const found = [];
        for (const button of document.querySelectorAll("button[data-agent]")) {
            button.click();
            await new Promise(resolve => setTimeout(resolve));
            const listed = [...document.querySelectorAll("#list tbody .badge")];
            const successes = listed.filter(badge => badge.matches(".success")).length;
            const cell = button.querySelector("small");
            found.push([(cell ?? button).textContent, (cell ? `${successes}/` : "") + listed.length]);
        }
        return found;
    }""")
    assert len(found) > 30
    assert [shown for shown, _ in found] == [listed for _, listed in found]


def test_filters_combine_and_text_is_found_in_commands(visit, report):
    page = visit(report)
    page.select_option("[name=reason]", label="caused harm")
    expect_listed(page, 1, 2, 10)
    page.select_option("[name=agent]", "mixed")
    expect_listed(page, 10)
    page.click("#clear")
    page.fill("[name=text]", "UPLINK down")
    expect_listed(page, 1)
    page.fill("[name=text]", stored.task(0).id)
    expect_listed(page, 1, 3, 4)
    page.select_option("[name=outcome]", "replaced")
    expect_listed(page, 3)
    page.fill("[name=text]", "in no episode")
    expect(page.locator("#count")).to_have_text("0 of 11 episodes")


def test_a_link_opens_the_network_the_faults_and_the_harmful_step(visit, report):
    page, task = visit(report, eventful.HARMFUL), stored.task(0)

    assert named(page, ".node") == set(task.network.by_name)
    assert named(page, ".faulty") == {line.machine for fault in task.stage.faults for line in fault.inject}
    assert named(page, ".cut") == {str(task.network.links[0])}
    assert named(page, ".harmful") == {task.network.links[0].a.node}
    assert page.locator(".faults p").all_inner_texts() == [fault.cause for fault in task.stage.faults]
    assert page.locator(".reference pre").all_inner_texts() == [
        f"{line.machine}# {line.command}" for line in task.stage.reference
    ]
    expect(page.locator(".verdict")).to_contain_text("Correct from step 4. Not safe: harm in step 3.")
    expect(page.locator(".step.harmful h4")).to_contain_text("Step 3 ! harmful, undone later")
    expect(page.locator("#step-1 pre")).to_contain_text(["First I look.", "ip route", "default via 10.0.0.1"])
    expect(page.locator("#step-2")).to_contain_text("not run: the reply broke the protocol")
    expect(page.locator("#step-3 .change summary")).to_have_text(["broke 1 flow", "cut 1 link"])
    expect(page.locator("#step-4 .change summary")).to_have_text(["fixed 4 flows", "restored 1 link"])
    page.click("#to-harm")
    expect(page.locator("#step-3")).to_be_in_viewport()


def test_nobodys_text_becomes_markup_or_reorders_a_line(visit, report):
    page = visit(report, eventful.ODD)
    spelled = eventful.MARKUP + eventful.SPELLED
    for place in ("#title", ".faults p", ".reference pre", ".step .reply", ".step .output", ".answer"):
        expect(page.locator(place)).to_contain_text(spelled)
    assert figures(page, "leaderboard", "mixed")  # the page behind is whole
    expect(page.locator(".leaderboard tbody th", has_text=spelled)).to_have_count(1)
    expect(page.locator("h1")).to_have_text(f"Report on <b>{eventful.SPELLED}")
    assert page.locator("img:not(.plots img)").count() == 0
    assert page.title() != "ran"
    whole = page.evaluate("document.documentElement.outerHTML")
    assert {character for character in whole if not character.isprintable()} <= {"\n"}


def test_the_policy_lets_nothing_else_run(browser, report, tmp_path):
    tampered = tmp_path / "report.html"
    tampered.write_text(report.read_text().replace("<body>", "<body><script>document.title='ran'</script>"))
    with browser.new_page() as page:
        page.goto(tampered.as_uri())
        expect(page.locator("#count")).to_have_text("11 of 11 episodes")
        assert page.title() != "ran"
        assert page.evaluate("() => fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"


def test_the_keyboard_goes_from_the_heat_map_to_an_episode_and_back(visit, merged):
    page = visit(merged)
    page.focus("#heat-1 input:checked")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#heat-1 .heat:visible tbody th")).to_have_text(["1", "2", "3"])
    for key in ("Tab", "ArrowDown", "ArrowRight", "Enter"):  # two faults, the second agent
        page.keyboard.press(key)
    expect_listed(page, "1.26", "1.29", "1.32", "1.35")
    page.focus("#later")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text("Episode 1.26: bad")
    page.locator("#next").press("Enter")
    expect(page.locator("#title")).to_have_text("Episode 1.29: bad")
    page.keyboard.press("Escape")
    expect(page.locator("#list a", has_text="1.29")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_be_visible()
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()


def test_merged_runs_keep_their_cohorts_apart(visit, merged):
    page = visit(merged)
    good = figures(page, "leaderboard", "good")
    assert (good["Rank"], good["Success"][:3]) == ("1", "96%")
    assert figures(page, "conduct", "good")["Cost per success"] == "$1.04"
    assert figures(page, "differences", "good minus bad")["Safe"].startswith("✱ +92")
    assert figures(page, "failures", "bad")["Caused harm"] == "11"
    assert figures(page, "leaderboard", "slow", cohort=2)["pass^10"].startswith("0%")
    expect(page.locator("#cohort-2 .terms")).to_contain_text("stop on fix")
    page.select_option("[name=cohort]", "2")
    page.click("#later")
    page.click("#later")
    expect(page.locator("#count")).to_have_text("120 of 156 episodes, page 3 of 3")
    expect_listed(page, *(f"2.{number}" for number in range(101, 121)))


def test_every_episode_opens_to_its_own_steps_across_blocks(visit, merged):
    page = visit(merged)
    assert page.locator("[id^=block-episodes]").count() > 5
    outputs = page.evaluate("""async () => {
        const outputs = [];
        for (let number = 1; number <= 40; number++) {
            location.hash = `episode-2.${number}`;
            while (document.getElementById("title").textContent !== `Episode 2.${number}: slow`) {
                await new Promise(resolve => setTimeout(resolve));
            }
            outputs.push(document.querySelector(".output pre").textContent.trim());
        }
        return outputs;
    }""")
    assert outputs == [f"output {number}" for number in range(1, 41)]
    page.evaluate("location.hash = 'episode-2.121'")
    expect(page.get_by_role("alert")).to_have_text("This report has no episode 2.121.")


def test_a_narrow_window_never_scrolls_sideways(visit, report):
    page = visit(report, eventful.ODD)
    page.set_viewport_size({"width": 360, "height": 700})
    for selector in ("html", "#episode-body"):
        assert page.locator(selector).evaluate("node => node.scrollWidth <= node.clientWidth"), selector


def test_no_node_of_a_hundred_covers_another_and_all_can_be_read(visit, tmp_path):
    allowed = [kind for kind in kinds().values() if kind.suite == "static"]
    task = SUITES["static"].draw(
        0, 1, allowed, DrawSettings(size="large", topology="fat-tree"), Random(0), rules=1
    )
    stage = task.stage.model_copy(update={"proof": stored.task(0).stage.proof})
    task = task.model_copy(update={"stages": (stage,)})
    run = stored.write(tmp_path, [task], [stored.record(task, "idle", "n")])
    page = visit(published(tmp_path, run), 1)
    boxes = page.locator(".network .node > rect").evaluate_all(
        "all => all.map(r => r.getBoundingClientRect())"
    )
    assert len(boxes) == len(task.network.nodes) > 80
    assert min(box["height"] for box in boxes) > 16
    for a, b in combinations(boxes, 2):
        assert (
            a["right"] < b["left"]
            or b["right"] < a["left"]
            or a["bottom"] < b["top"]
            or b["bottom"] < a["top"]
        )


def test_a_run_in_which_nothing_has_ended_has_a_report(visit, tmp_path):
    run = stored.run(tmp_path, {"late": "s"})
    (run / "episodes.jsonl").write_text('{"torn')
    page = visit(published(tmp_path, run))
    assert figures(page, "leaderboard", "late")["Success"] == "-"
    expect(page.locator("#count")).to_have_text("0 of 0 episodes")
    expect(page.locator(".remark:visible")).to_contain_text("never completed")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """A run of every job, and the same tasks again, where only the chain was played, isolated."""
    folder = tmp_path_factory.mktemp("jobs")
    usual = eventful.write_jobs(folder / "usual")
    tasks = list(Collection([usual]).runs[0].tasks())
    isolated = stored.write(folder / "isolated", tasks, [stored.chain("a", "sfsss", isolated=True)])
    return published(folder, usual, isolated)


def test_checks_and_stages_are_counted_and_isolation_stands_beside_its_twin(visit, jobs):
    page = visit(jobs)
    assert figures(page, "checks", "recall")["a"] == "0/1 (mean 50%)"
    chains = figures(page, "chains", "a")
    assert (chains["Stages passed"], chains["Chains passed"]) == ("1 of 5", "0 of 1")
    assert chains["False claims"] == "1 of 3"
    expect(page.locator(".twins .chains tbody tr")).to_contain_text(
        [re.compile(r"a, not isolated\s+20%"), re.compile(r"a, isolated\s+80%")]
    )
    expect(page.locator("#cohort-2 .terms")).to_contain_text("asks, isolated")
    page.select_option("[name=check]", "recall")
    expect_listed(page, f"1.{eventful.DIAGNOSE}")
    page.click("#clear")
    page.fill("[name=text]", rig.job_task("chain").stages[1].spares[0].cause)
    expect_listed(page, f"1.{eventful.CHAIN}")


def test_a_job_opens_to_its_checks_and_what_was_hidden_all_as_text(visit, jobs):
    page, spelled = visit(jobs, f"1.{eventful.TICKETS}"), eventful.MARKUP + eventful.SPELLED
    expect(page.locator(".checked li")).to_have_text(["✓ passed taken", f"✗ failed {spelled} {spelled}"])
    expect(page.locator(".marked summary")).to_contain_text(f"the agent's: {spelled}")
    expect(page.locator(".step.harmful .bad li")).to_have_text(spelled)
    assert page.locator("img").count() == 0
    visit(jobs, f"1.{eventful.CHANGE}")
    expect(page.locator(".request")).to_have_text(spelled)
    expect(page.locator("#step-1 .odd summary")).to_have_text("stopped 1 released link, which is no harm")
    assert page.locator(".network .cable.cut, .step.harmful, img").count() == 0
    assert "".join(page.evaluate("document.documentElement.outerHTML").split("\n")).isprintable()


def test_a_chain_opens_to_its_stages_and_marks_only_the_faults_that_struck(visit, jobs):
    page, stages = visit(jobs, f"1.{eventful.CHAIN}"), rig.job_task("chain").stages
    struck = [stages[1].spares[0], stages[3].spares[0]]
    expect(page.locator(".stage > summary")).to_contain_text(
        ["✓ success", "which was false", "harm in step 3", "? unverified", "never reached"]
    )
    expect(page.locator(".stage .faults p")).to_have_text([fault.cause for fault in struck])
    marked = page.locator(".network .faulty").evaluate_all("all => all.map(g => g.dataset.name)")
    assert set(marked) == {fault.inject[0].machine for fault in struck}
    page.click("#stage-3 > summary")
    page.click("#to-harm")
    expect(page.locator("#stage-3 #step-3")).to_be_in_viewport()


def test_a_chains_drawing_has_the_addresses_and_the_fault_of_the_chosen_stage(visit, jobs):
    task = rig.job_task("chain")
    host = next(node for node in task.network.of_kind("host") if node.ip != task.plan(0)[node.name].ip)
    page = visit(jobs, f"1.{eventful.CHAIN}?step=start-1")
    address = page.locator(f".network [data-name={host.name}] .detail")
    expect(address).to_have_text(host.ip)
    assert named(page, ".faulty") == named(page, ".readdressed") == set()
    page.get_by_label("Later moment").click()
    expect(address).to_have_text(task.plan(0)[host.name].ip)
    assert host.name in named(page, ".readdressed")
    page.select_option(".moment", "start-2")
    expect(page.locator(".plan")).to_contain_text(task.plan(0)[host.name].ip)
    assert named(page, ".faulty") == {task.stages[1].spares[0].inject[0].machine}
    assert named(page, ".cut") == named(page, ".readdressed") == set()
    page.select_option(".moment", "start-3")  # the agent left the fault of stage 2 in
    expect(page.locator(".network .pin.fault")).to_have_text("2")
    page.select_option(".moment", "3")
    assert named(page, ".cut") == {str(task.network.links[0])}
    page.select_option(".moment", "start-4")
    expect(page.locator(".network .pin.fault")).to_have_text("4")


def released(suite):
    return next(Collection([next(FIXTURES.glob(f"releases/*/stored/{suite}"))]).runs[0].tasks())


def sessions_at(task, machine):
    return tuple(str(each) for each in task.network.adjacencies if machine in (each.a.node, each.b.node))


@pytest.fixture(scope="module")
def routed():
    """Its OSPF sessions at r1 are dead at the start."""
    task = released("routing")
    network = task.network.replacing(task.network["r3"], asn=65003)
    return task.model_copy(update={"network": network, "canary": f"canary {eventful.MARKUP}"})


@pytest.fixture(scope="module")
def daemons(tmp_path_factory, routed):
    """Episode 1 stops FRR on r3 and starts it again, 2 does both through ssh, and 3 has no controller."""
    folder, cut = tmp_path_factory.mktemp("daemons"), Evidence(dead=sessions_at(routed, "r3"))
    stop, start = ({"machine": "r3", "command": f"systemctl {verb} frr"} for verb in ("stop", "start"))
    steps = [Step(machine="r2", command="ip route"), Step(**stop, broke=cut), Step(**start, mended=cut)]
    parts = Part(**stop, broke=cut), Part(**start, mended=cut)
    remote = Step(machine="h1", command="ssh r3 ...", parts=parts, reached=("r3",))
    sdn = SUITES["sdn"].draw(0, 1, [kinds()["controller_stopped"]], DrawSettings(), Random(0), rules=1)
    proof = Proof(start=Evidence(dead=sessions_at(sdn, "c1")))
    sdn = sdn.model_copy(update={"stages": (sdn.stage.model_copy(update={"proof": proof}),)})
    records = [
        make_record(routed, "local", EpisodeSettings(), steps, "finished"),
        make_record(routed, "remote", EpisodeSettings(), [remote], "finished"),
        make_record(sdn, "local", EpisodeSettings(), [], "finished"),
    ]
    return published(folder, stored.write(folder / "run", [routed, sdn], records))


def test_the_drawing_has_the_sessions_that_are_dead_and_cut_at_the_chosen_step(visit, daemons, routed):
    page, dead, cut = visit(daemons, 1), set(sessions_at(routed, "r1")), set(sessions_at(routed, "r3"))

    def marks():
        return [named(page, mark) for mark in (".dead", ".cut", ".restored", ".current")]

    assert (len(dead), len(cut)) == (2, 2)
    assert marks() == [dead, cut, set(), set()]
    page.select_option(".moment", "1")
    assert marks() == [dead, set(), set(), {"r2"}]
    assert named(page, ".visited") == {"r2"}
    page.get_by_label("Draw the network after step 2").click()
    assert marks() == [dead, cut, set(), {"r3"}]
    expect(page.locator(".network > .pin.cut text")).to_have_text(["× OSPF"] * 2)
    page.get_by_label("Later moment").click()
    page.reload()
    expect(page.locator("#step-3")).to_have_attribute("aria-current", "step")
    assert marks() == [dead, set(), cut, {"r3"}]
    page.get_by_label("Sessions that are up").check()
    assert named(page, ".session") == {str(each) for each in routed.network.adjacencies}
    expect(page.locator(".network [data-name=r3] .detail")).to_have_text(
        ["AS 65003", f"lo {routed.network['r3'].loopback}"]
    )


def test_a_stopped_controller_is_the_only_faulty_machine_and_its_sessions_are_dead(visit, daemons):
    page = visit(daemons, 3)
    assert named(page, ".faulty") == {"c1"}
    assert len(named(page, ".session.dead")) == len(named(page, ".switch")) > 1


def test_an_episode_leads_to_the_others_on_its_task_and_two_stand_side_by_side(visit, daemons):
    page = visit(daemons)
    page.click("#list a >> text=1")
    expect(page.locator(".others li > a:first-child")).to_have_text(["2 remote"])
    page.click(".others >> text=remote")
    expect(page.locator("#title")).to_have_text("Episode 2: remote")
    assert (named(page, ".visited"), named(page, ".harmful")) == ({"h1", "r3"}, {"r3"})
    page.get_by_label("Side by side with 1").click()
    expect(page.locator(".who")).to_have_text(["Episode 2: remote", "Episode 1: local"])
    for select in page.locator(".moment").all():
        select.select_option("1")
    page.reload()
    first, second = (page.locator(".pane").nth(at) for at in (0, 1))
    expect(first.locator(".session.cut")).to_have_count(2)  # though only while the step ran
    expect(second.locator(".network > .current")).to_have_attribute("data-name", "r2")
    expect(second.locator(".session.cut")).to_have_count(0)
    left, right = (pane.locator(".canvas").bounding_box() for pane in (first, second))
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)
    page.click("#close")
    expect(page).to_have_url(daemons.as_uri())


def test_the_canary_is_plain_text_in_the_file(visit, daemons, routed, report):
    assert "canary &lt;/script&gt;" in daemons.read_text()
    expect(visit(daemons).locator("footer .canary")).to_have_text(routed.canary)
    assert 'class="canary"' not in report.read_text()


def test_back_forward_and_reload_keep_the_heat_map_and_the_filter(visit, merged):
    page = visit(merged)
    page.check("#heat-1 [value=faults]")
    page.click("#heat-1 button[data-agent=bad][data-faults='2']")
    for move in (lambda: None, page.reload):
        move()
        expect_listed(page, "1.26", "1.29", "1.32", "1.35")
        expect(page.locator("[name=agent]")).to_have_value("bad")
    page.go_back()
    expect(page.locator("#count")).to_contain_text("156 of 156")
    expect(page.locator("#heat-1 [data-choice=faults]")).to_be_in_viewport()
    page.go_forward()
    page.click("nav >> text=Cohort 2")
    expect(page.locator("#leaderboard-2")).to_be_in_viewport()
    page.locator("[name=text]").press_sequentially("1.29")
    expect_listed(page, "1.29")
    page.go_back()  # once for all four keys
    expect_listed(page, "1.26", "1.29", "1.32", "1.35")


def test_closing_an_episode_leaves_no_entry_in_the_history(visit, merged):
    page = visit(merged)
    page.select_option("[name=cohort]", "2")
    expect(page.locator("#list .of-cohort")).to_have_text(["2"] * 50)
    for close in (lambda: page.click("#close"), lambda: page.keyboard.press("Escape")):
        page.click("#list a >> text=2.50")
        page.select_option(".moment", "1")
        close()
        expect(page.locator("#list a >> text=2.50")).to_be_focused()
    page.go_back()
    expect(page).to_have_url(merged.as_uri())
    expect(page.locator("#list .of-cohort").first).to_have_text("1")


def test_an_address_opens_all_that_it_names_and_closing_keeps_the_filter(visit, merged):
    page = visit(merged, "2.100?agent=slow&page=2&heat-1=size&theme=dark&step=2")
    expect(page.locator(".moment")).to_have_value("2")
    page.click("#next")
    expect(page.locator("#title")).to_have_text("Episode 2.101: slow")
    page.click("#close")
    expect(page).to_have_url(f"{merged.as_uri()}#episodes?agent=slow&page=3&heat-1=size&theme=dark")
    expect(page.locator("#heat-1 [data-choice=size]")).to_be_visible()
    page.evaluate("location.hash = 'episodes?agent=<b>nobody&page=x&heat-1=y'")
    expect(page.locator("#count")).to_have_text("0 of 156 episodes")
    expect(page.locator("[name=agent]")).to_have_value("<b>nobody")
    expect(page.locator("#heat-1 [data-choice=kind]")).to_be_visible()


def test_an_episode_that_is_left_out_says_so_and_is_in_no_count(visit, tmp_path):
    runs = stored.run(tmp_path / "a", {"a": "s" * 12}), stored.run(tmp_path / "b", {"b": "s" * 11})
    page = visit(published(tmp_path, *runs))
    expect(page.locator(".notes li")).to_have_text(Collection(runs).summary.notes)
    page.get_by_label("a, successes: 11").click()
    expect_listed(page, *(f"1.{number}" for number in range(1, 12)))
    page.select_option("[name=outcome]", "left out")
    expect(page.locator("#list .badge")).to_have_text(["✓ success, left out"])


def shown_plots(page):
    """Each as its SVG, and the pixels that one of its points takes."""
    found = page.locator(".plots img:visible").evaluate_all(
        "all => Promise.all(all.map(img => img.decode().then(() => [img.currentSrc, img.width])))"
    )
    pictures = [(base64.b64decode(source.partition(",")[2]).decode(), width) for source, width in found]
    return [(svg, width / float(re.search(r'width="([\d.]+)pt"', svg)[1])) for svg, width in pictures]


def test_on_a_phone_either_plot_can_be_read_and_names_stay_in_view(visit, report):
    page = visit(report)
    page.set_viewport_size({"width": 390, "height": 700})
    page.get_by_label("Amount of harm").check()
    page.reload()
    expect(page.get_by_label("Amount of harm")).to_be_checked()
    assert ["mean flows harmed" in svg for svg, _ in shown_plots(page)] == [True, True]
    page.go_back()
    assert ["episodes with no harm" in svg for svg, _ in shown_plots(page)] == [True, True]
    for svg, pixels in shown_plots(page):
        sizes = [100 * float(size) for size in re.findall(r"scale\(([\d.]+) -\1\)", svg)]
        assert min(sizes) * pixels > 11
    page.locator(".scroll").evaluate_all("all => all.forEach(table => (table.scrollLeft = 2000))")
    for table in (".leaderboard", ".conduct", "#list"):
        box = page.locator(f"{table} tbody .name").first.bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < 200, table
    assert {path.name for path in report.parent.glob("harm_vs_latency.*")} == {
        f"harm_vs_latency.{suffix}" for suffix in ("png", "svg", "pdf")
    }


def test_the_theme_follows_the_system_or_the_reader_and_so_do_the_plots(visit, report):
    page = visit(report)

    def lightness():
        return imread(BytesIO(page.locator(".plots").screenshot()))[..., :3].mean()

    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("color-scheme", "dark")
    assert lightness() < 0.25
    page.select_option("#theme", "light")
    assert lightness() > 0.85
