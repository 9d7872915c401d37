// One episode: its verdict, checks, network, what was asked and hidden, and its timeline.

const SHORT_LINES = 12, SHORT_CHARACTERS = 1500;

function folded(summary, open, attributes, ...content) {
  return html("details", { ...attributes, open: open && "" }, html("summary", {}, summary), content);
}

// Long text starts folded, so that thirty steps can be taken in at a glance.
function passage(what, text) {
  if (!text) return null;
  const lines = text.split("\n").length;
  const short = lines <= SHORT_LINES && text.length <= SHORT_CHARACTERS;
  return folded(`${what}, ${counted(lines, "line")}`, short, { class: what.toLowerCase() }, html("pre", {}, text));
}

function commandLine({ machine, command }) {
  return html("pre", { class: "command" }, machine && html("b", {}, html("bdi", {}, machine), "# "), html("bdi", { dir: "ltr" }, command));
}

function changeList({ tone, heading, lines }) {
  const open = lines.length <= 4 && lines.join("").length <= 400;
  return folded(heading, open, { class: `change ${tone}` }, html("ul", {}, lines.map((line) => html("li", {}, line))));
}

const violating = (number) => (number ? `${counted(number, "flow")} in violation` : "the whole intent holds");

function drawButton(pane, moment, when) {
  const button = html("button", { type: "button", class: "link draw", "aria-label": `Draw the network ${when}` }, "Draw");
  button.onclick = () => {
    pane.choose(moment);
    button.closest(".pane").querySelector(".drawn").scrollIntoView({ block: "nearest" });
  };
  return button;
}

function stepItem(step, pane) {
  const tone = step.harm ? "harmful" : step.changes.some((change) => change.tone === "good") ? "mending" : "";
  return html(
    "li",
    { id: `${pane.prefix}step-${step.number}`, class: `step ${tone}`, tabindex: -1, "data-moment": step.number },
    html(
      "h4",
      {},
      `Step ${step.number} `,
      step.harm && html("span", { class: "badge failure" }, `! ${step.harm}`),
      html("small", {}, step.status),
      drawButton(pane, String(step.number), `after step ${step.number}`),
    ),
    passage("Reply", step.reply),
    (step.machine || step.command) && commandLine(step),
    passage("Output", step.output),
    step.error && html("pre", { class: "error" }, step.error),
    step.changes.map(changeList),
    step.changes.length > 0 && html("p", { class: "note" }, `Afterwards, ${violating(step.wrong)}.`),
  );
}

function checkList(checks) {
  const row = ({ name, passed, detail }) =>
    html(
      "li",
      {},
      html("span", { class: `badge ${passed ? "success" : "failure"}` }, passed ? "✓ passed" : "✗ failed"),
      " ",
      html("b", {}, html("bdi", {}, name)),
      detail && [" ", html("bdi", {}, detail)],
    );
  return checks.length > 0 && html("ul", { class: "checked" }, checks.map(row));
}

function timeline(stage, at, pane) {
  const heading = html("h4", {}, "Start ", html("small", {}, violating(stage.wrong)), drawButton(pane, startOf(at), "at this start"));
  return html(
    "ol",
    { class: "timeline" },
    html("li", { tabindex: -1, "data-moment": startOf(at) }, heading, stage.start.map(changeList)),
    stage.steps.map((step) => stepItem(step, pane)),
    html(
      "li",
      {},
      html("h4", {}, "End ", html("small", {}, violating(stage.steps.at(-1)?.wrong ?? stage.wrong))),
      passage("Reply", stage.last_reply),
      html("p", {}, stage.ending),
      passage("Answer", stage.answer),
      stage.error && html("pre", { class: "error" }, stage.error),
      stage.left.map(changeList),
    ),
  );
}

function faultItem(fault) {
  return html(
    "li",
    {},
    html("p", {}, html("bdi", {}, fault.cause)),
    folded(
      [html("bdi", {}, fault.kind), " at ", html("bdi", {}, fault.place), fault.inert && ", which broke nothing here"],
      false,
      {},
      fault.inject.map(commandLine),
    ),
  );
}

function sectionView({ heading, items }) {
  const entry = ({ text, marked, note, commands }) => {
    const more = [note && html("pre", {}, note), ...commands.map(commandLine)].filter(Boolean);
    const words = html("bdi", {}, text);
    return html("li", { class: marked && "marked" }, more.length ? folded(words, marked, {}, more) : words);
  };
  const all = html("ul", { class: "items" }, items.map(entry));
  const isShort = items.length <= 6 || items.some((item) => item.marked);
  return html("section", {}, html("h3", {}, heading), isShort ? all : folded(counted(items.length, "item"), false, {}, all));
}

const requestView = (taskStage) => html("p", { class: "request" }, html("bdi", {}, taskStage.request));

function taskView(task) {
  const [taskStage] = task.stages;
  const faults = taskStage.faults.length
    ? html("ol", { class: "faults" }, taskStage.faults.map(faultItem))
    : html("p", {}, "None: the network is healthy.");
  const asked = taskStage.request
    ? [html("h3", {}, "Request ", html("small", {}, taskStage.kind)), requestView(taskStage)]
    : [html("h3", {}, "Hidden faults"), faults];
  const commands = taskStage.reference.map(commandLine);
  const reference = [html("h3", {}, task.solution), commands, passage("Answer", taskStage.answer)];
  return html(
    "div",
    { class: "hidden-faults" },
    html("section", {}, asked),
    html("section", { class: "reference" }, reference),
    taskStage.sections.map(sectionView),
  );
}

// A stage that passed starts folded, so that a long chain shows its failures.
function stageView(taskStage, stage, at, pane) {
  const title = html("b", {}, `Stage ${at + 1}: `, html("bdi", {}, taskStage.kind));
  const attributes = { id: `${pane.prefix}stage-${at + 1}`, class: "stage" };
  const fault = taskStage.faults[stage?.fault];
  const hidden = fault && html("ol", { class: "faults", start: at + 1 }, faultItem(fault));
  const asked = taskStage.request ? requestView(taskStage) : (hidden ?? html("p", {}, "No fault was injected."));
  if (!stage) return folded([title, " never reached"], false, attributes, asked);
  const reference = taskStage.request ? taskStage.reference : (fault?.repair ?? []);
  return folded(
    [title, " ", outcomeBadge(stage), ` ${stage.verdict} `, html("small", {}, stage.ending)],
    stage.outcome !== "success",
    attributes,
    asked,
    reference.length > 0 && folded("Reference", false, { class: "reference" }, reference.map(commandLine)),
    checkList(stage.checks),
    timeline(stage, at, pane),
  );
}

function jumpToHarm(played, pane) {
  const first = played.stages.flatMap((stage) => stage.steps).find((step) => step.harm)?.number;
  if (!first) return null;
  const button = html("button", { type: "button", id: `${pane.prefix}to-harm`, class: "to-harm" }, `Go to the first harm, step ${first}`);
  button.onclick = () => {
    pane.choose(String(first));
    goToMoment(button.closest(".pane"), first);
  };
  return button;
}

function goToMoment(element, moment) {
  const item = element.querySelector(`[data-moment="${moment}"]`);
  item.closest(".stage")?.setAttribute("open", "");
  item.focus({ preventScroll: true });
  item.scrollIntoView();
}

const whoPlayed = (episode) => [html("bdi", {}, episode.agent), hasCohorts && `, cohort ${episode.cohort}`];

// Each leads to that episode, or sets it beside the first pane's.
function othersOnTask(episode, pane) {
  const others = index.episodes.filter((each) => each.task === episode.task && !pane.shown.includes(each));
  const item = (other) =>
    html(
      "li",
      {},
      linkTo(pane.instead(other), {}, `${other.id} `, whoPlayed(other)),
      outcomeBadge(other),
      html("small", {}, counted(other.steps, "step")),
      pane.shown.length === 1 && linkTo(besideIt(other), { class: "pair", "aria-label": `Side by side with ${other.id}` }, "side by side"),
    );
  const summary = `${counted(others.length, "other episode")} on this task`;
  return others.length > 0 && folded(summary, others.length <= 12, { class: "others" }, html("ul", {}, others.map(item)));
}

// `pane` is as dialog.js makes it. Returns the element, and a function that brings it up to the address.
function episodeView(episode, task, played, pane) {
  const [stage] = played.stages;
  const checks = !task.is_chain && stage.checks.length > 0 && [html("h3", {}, "Checks"), checkList(stage.checks)];
  const work = task.is_chain
    ? [html("h3", {}, "Stages"), task.stages.map((taskStage, at) => stageView(taskStage, played.stages[at], at, pane))]
    : [taskView(task), html("h3", {}, "Timeline"), timeline(stage, 0, pane)];
  const printed = Object.entries(played.printed).map(([stream, text]) => folded(`${stream} of the program`, false, {}, html("pre", {}, text)));
  const network = networkView(task, played, pane);
  const element = html(
    "article",
    { class: `pane ${pane.isSplit ? "split" : ""}` },
    html(
      "div",
      { class: "about" },
      pane.shown.length > 1 && html("h3", { class: "who" }, `Episode ${episode.id}: `, whoPlayed(episode)),
      html("p", { class: "verdict" }, outcomeBadge(episode), ` ${played.verdict} `, jumpToHarm(played, pane)),
      html("p", { class: "note" }, [...(hasCohorts ? [`cohort ${episode.cohort}`] : []), ...played.facts].join(" · ")),
      episode.left_out && html("p", { class: "note" }, "It counts in no rate here, since some agent of its cohort was not given its task."),
      othersOnTask(episode, pane),
      checks,
    ),
    network.element,
    html("div", { class: "work" }, work, printed),
  );
  function follow() {
    const chosen = network.follow();
    for (const item of element.querySelectorAll("[data-moment]")) {
      item.setAttribute("aria-current", item.dataset.moment === chosen && "step");
      if (item.dataset.moment === chosen) item.closest(".stage")?.setAttribute("open", "");
    }
  }
  return { element, follow };
}
