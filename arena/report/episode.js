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

function stepItem(step) {
  const tone = step.harm ? "harmful" : step.changes.some((change) => change.tone === "good") ? "mending" : "";
  return html(
    "li",
    { id: `step-${step.number}`, class: `step ${tone}`, tabindex: -1 },
    html(
      "h4",
      {},
      `Step ${step.number} `,
      step.harm && html("span", { class: "badge failure" }, `! ${step.harm}`),
      html("small", {}, step.status),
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

function timeline(stage) {
  return html(
    "ol",
    { class: "timeline" },
    html("li", {}, html("h4", {}, "Start ", html("small", {}, violating(stage.wrong))), stage.start.map(changeList)),
    stage.steps.map(stepItem),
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
  return html("section", {}, html("h3", {}, heading), html("ul", { class: "items" }, items.map(entry)));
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
function stageView(taskStage, stage, at) {
  const title = html("b", {}, `Stage ${at + 1}: `, html("bdi", {}, taskStage.kind));
  const attributes = { id: `stage-${at + 1}`, class: "stage" };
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
    timeline(stage),
  );
}

function addressPlan(task) {
  const rows = task.machines.map(({ name, kind, role, addresses }) =>
    html("tr", {}, [name, role ? `${kind}, ${role}` : kind, addresses.join(", ")].map((cell) => html("td", {}, cell))),
  );
  const cables = html("ul", { class: "cables" }, task.cables.map((cable) => html("li", {}, cable.name)));
  return folded("Addresses and links", false, {}, html("table", { class: "words plan" }, html("tbody", {}, rows)), cables);
}

function jumpToHarm(played) {
  const first = played.stages.flatMap((stage) => stage.steps).find((step) => step.harm)?.number;
  if (!first) return null;
  const button = html("button", { type: "button", id: "to-harm" }, `Go to the first harm, step ${first}`);
  button.onclick = () => {
    byId(`step-${first}`).closest(".stage")?.setAttribute("open", "");
    byId(`step-${first}`).focus({ preventScroll: true });
    byId(`step-${first}`).scrollIntoView();
  };
  return button;
}

function episodeView(episode, task, played) {
  const [stage] = played.stages;
  const checks = !task.is_chain && stage.checks.length > 0 ? [html("h3", {}, "Checks"), checkList(stage.checks)] : [];
  const work = task.is_chain
    ? [html("h3", {}, "Stages"), ...task.stages.map((taskStage, at) => stageView(taskStage, played.stages[at], at))]
    : [taskView(task), html("h3", {}, "Timeline"), timeline(stage)];
  return [
    html("p", { class: "verdict" }, outcomeBadge(episode), ` ${played.verdict} `, jumpToHarm(played)),
    html("p", { class: "note" }, played.facts.join(" · ")),
    ...checks,
    html("h3", {}, "Network ", html("small", {}, task.about)),
    html("div", { class: "scroll canvas", tabindex: 0, role: "group", "aria-label": "Network" }, drawNetwork(task, played)),
    drawKey(task),
    addressPlan(task),
    ...work,
    ...Object.entries(played.printed).map(([stream, text]) => folded(`${stream} of the program`, false, {}, html("pre", {}, text))),
  ];
}
