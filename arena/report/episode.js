// One episode: its verdict, network, hidden faults and timeline.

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

function stepItem(step, at) {
  const tone = step.harm ? "harmful" : step.changes.some((change) => change.tone === "good") ? "mending" : "";
  return html(
    "li",
    { id: `step-${at + 1}`, class: `step ${tone}`, tabindex: -1 },
    html(
      "h4",
      {},
      `Step ${at + 1} `,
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

function timeline(story) {
  return html(
    "ol",
    { class: "timeline" },
    html("li", {}, html("h4", {}, "Start ", html("small", {}, violating(story.wrong))), story.start.map(changeList)),
    story.steps.map(stepItem),
    html(
      "li",
      {},
      html("h4", {}, "End ", html("small", {}, violating(story.steps.at(-1)?.wrong ?? story.wrong))),
      passage("Reply", story.last_reply),
      html("p", {}, story.ending),
      passage("Answer", story.answer),
      story.error && html("pre", { class: "error" }, story.error),
      story.left.map(changeList),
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

function addressPlan(scene) {
  const rows = scene.machines.map(({ name, kind, role, addresses }) =>
    html("tr", {}, [name, role ? `${kind}, ${role}` : kind, addresses.join(", ")].map((cell) => html("td", {}, cell))),
  );
  const cables = html("ul", { class: "cables" }, scene.cables.map((cable) => html("li", {}, cable.name)));
  return folded("Addresses and links", false, {}, html("table", { class: "words plan" }, html("tbody", {}, rows)), cables);
}

function jumpToHarm(story) {
  const first = story.steps.findIndex((step) => step.harm) + 1;
  if (!first) return null;
  const button = html("button", { type: "button", id: "to-harm" }, `Go to the first harm, step ${first}`);
  button.onclick = () => {
    byId(`step-${first}`).focus({ preventScroll: true });
    byId(`step-${first}`).scrollIntoView();
  };
  return button;
}

function episodeView(episode, scene, story) {
  return [
    html("p", { class: "verdict" }, outcomeBadge(episode), ` ${story.verdict} `, jumpToHarm(story)),
    html("p", { class: "note" }, story.facts.join(" · ")),
    html("h3", {}, "Network ", html("small", {}, scene.about)),
    html("div", { class: "scroll canvas", tabindex: 0, role: "group", "aria-label": "Network" }, drawNetwork(scene, story)),
    drawKey(),
    addressPlan(scene),
    html(
      "div",
      { class: "hidden-faults" },
      html("section", {}, html("h3", {}, "Hidden faults"), html("ol", { class: "faults" }, scene.faults.map(faultItem))),
      html("section", { class: "reference" }, html("h3", {}, "Reference repair"), scene.reference.map(commandLine)),
    ),
    html("h3", {}, "Timeline"),
    timeline(story),
  ];
}
