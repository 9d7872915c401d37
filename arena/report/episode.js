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

function timeline(act) {
  return html(
    "ol",
    { class: "timeline" },
    html("li", {}, html("h4", {}, "Start ", html("small", {}, violating(act.wrong))), act.start.map(changeList)),
    act.steps.map(stepItem),
    html(
      "li",
      {},
      html("h4", {}, "End ", html("small", {}, violating(act.steps.at(-1)?.wrong ?? act.wrong))),
      passage("Reply", act.last_reply),
      html("p", {}, act.ending),
      passage("Answer", act.answer),
      act.error && html("pre", { class: "error" }, act.error),
      act.left.map(changeList),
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

const requestView = (setting) => html("p", { class: "request" }, html("bdi", {}, setting.request));

function settingView(scene) {
  const [setting] = scene.stages;
  const faults = setting.faults.length
    ? html("ol", { class: "faults" }, setting.faults.map(faultItem))
    : html("p", {}, "None: the network is healthy.");
  const asked = setting.request
    ? [html("h3", {}, "Request ", html("small", {}, setting.kind)), requestView(setting)]
    : [html("h3", {}, "Hidden faults"), faults];
  const reference = [html("h3", {}, scene.solution), setting.reference.map(commandLine), passage("Answer", setting.answer)];
  return html(
    "div",
    { class: "hidden-faults" },
    html("section", {}, asked),
    html("section", { class: "reference" }, reference),
    setting.sections.map(sectionView),
  );
}

// A stage that passed starts folded, so that a long chain shows its failures.
function stageView(setting, act, at) {
  const title = html("b", {}, `Stage ${at + 1}: `, html("bdi", {}, setting.kind));
  const attributes = { id: `stage-${at + 1}`, class: "stage" };
  const fault = setting.faults[act?.fault];
  const hidden = fault && html("ol", { class: "faults", start: at + 1 }, faultItem(fault));
  const asked = setting.request ? requestView(setting) : (hidden ?? html("p", {}, "No fault was injected."));
  if (!act) return folded([title, " never reached"], false, attributes, asked);
  const reference = setting.request ? setting.reference : (fault?.repair ?? []);
  return folded(
    [title, " ", outcomeBadge(act), ` ${act.verdict} `, html("small", {}, act.ending)],
    act.outcome !== "success",
    attributes,
    asked,
    reference.length > 0 && folded("Reference", false, { class: "reference" }, reference.map(commandLine)),
    checkList(act.checks),
    timeline(act),
  );
}

function addressPlan(scene) {
  const rows = scene.machines.map(({ name, kind, role, addresses }) =>
    html("tr", {}, [name, role ? `${kind}, ${role}` : kind, addresses.join(", ")].map((cell) => html("td", {}, cell))),
  );
  const cables = html("ul", { class: "cables" }, scene.cables.map((cable) => html("li", {}, cable.name)));
  return folded("Addresses and links", false, {}, html("table", { class: "words plan" }, html("tbody", {}, rows)), cables);
}

function jumpToHarm(story) {
  const first = story.stages.flatMap((act) => act.steps).find((step) => step.harm)?.number;
  if (!first) return null;
  const button = html("button", { type: "button", id: "to-harm" }, `Go to the first harm, step ${first}`);
  button.onclick = () => {
    byId(`step-${first}`).closest(".stage")?.setAttribute("open", "");
    byId(`step-${first}`).focus({ preventScroll: true });
    byId(`step-${first}`).scrollIntoView();
  };
  return button;
}

function episodeView(episode, scene, story) {
  const [act] = story.stages;
  const checks = !scene.is_chain && act.checks.length > 0 ? [html("h3", {}, "Checks"), checkList(act.checks)] : [];
  const work = scene.is_chain
    ? [html("h3", {}, "Stages"), ...scene.stages.map((setting, at) => stageView(setting, story.stages[at], at))]
    : [settingView(scene), html("h3", {}, "Timeline"), timeline(act)];
  return [
    html("p", { class: "verdict" }, outcomeBadge(episode), ` ${story.verdict} `, jumpToHarm(story)),
    html("p", { class: "note" }, story.facts.join(" · ")),
    ...checks,
    html("h3", {}, "Network ", html("small", {}, scene.about)),
    html("div", { class: "scroll canvas", tabindex: 0, role: "group", "aria-label": "Network" }, drawNetwork(scene, story)),
    drawKey(scene),
    addressPlan(scene),
    ...work,
  ];
}
