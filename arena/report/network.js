// An episode's network: the drawing, the controls that step through it, and the same in words.

function momentName(task, { stage, step }) {
  if (!step) return task.is_chain ? `Start of stage ${stage + 1}: ${task.stages[stage].kind}` : "Start";
  const command = step.command && `: ${step.machine}# ${step.command.split("\n")[0].slice(0, 70)}`;
  return `After step ${step.number}${step.harm ? ", harmful" : ""}${command}`;
}

function caption(task, now, scene, element) {
  const marked = (mark) => [...task.cables, ...task.sessions].filter(({ name }) => scene.links.get(name) === mark);
  const counts = Object.entries(LINK_WORDS).filter(([mark]) => marked(mark).length);
  const links = counts.map(([mark, words]) => `${counted(marked(mark).length, "link")} ${words}`).join(", ") || "no link down";
  if (!now) return [html("p", {}, `At one time or another: ${links}.`)];
  const button = html("button", { type: "button", class: "link" }, "Find it in the timeline");
  button.onclick = () => goToMoment(element.closest(".pane"), now.key);
  const stage = task.is_chain ? `Stage ${now.stage + 1}` : "Now";
  return [html("p", {}, `${stage}: ${violating(now.wrong)}, ${links}. `, button), now.step?.command && commandLine(now.step)].filter(Boolean);
}

function addressPlan(task, scene) {
  const row = (machine) => {
    const cells = [machine.name, [machine.kind, machine.role].filter(Boolean).join(", "), addressesOf(machine).join(", ")];
    return html("tr", { class: scene.readdressed.has(machine.name) && "readdressed" }, cells.map((cell) => html("td", {}, cell)));
  };
  const link = ({ name }) => html("li", {}, name, scene.links.has(name) && html("b", {}, `: ${LINK_WORDS[scene.links.get(name)]}`));
  return [
    html("table", { class: "words plan" }, html("tbody", {}, scene.machines.map(row))),
    html("ul", { class: "cables" }, [...task.cables, ...task.sessions].map(link)),
  ];
}

// Returns the element, and a function that draws the moment in the address and returns its key.
function networkView(task, played, pane) {
  const moments = momentsOf(played), keys = [WHOLE, ...moments.map(({ key }) => key)];
  const boxes = placeNetwork(task, pane.room);
  const options = moments.map((moment) => new Option(momentName(task, moment), moment.key));
  const select = html("select", { class: "moment", "aria-label": "Moment to draw" }, new Option("Whole episode", WHOLE), options);
  select.onchange = () => pane.choose(select.value);
  const [earlier, later] = [[-1, "◀", "Earlier"], [1, "▶", "Later"]].map(([move, sign, label]) => {
    const button = html("button", { type: "button", "aria-label": `${label} moment` }, sign);
    button.onclick = () => pane.choose(keys[select.selectedIndex + move] ?? select.value);
    return button;
  });
  const allSessions = html("input", { type: "checkbox" });
  allSessions.onchange = () => amend({ sessions: allSessions.checked && "all" });
  const canvas = html("div", { class: "scroll canvas", tabindex: 0, role: "group", "aria-label": "Network" });
  const words = html("div", { class: "caption", "aria-live": "polite" }), plan = html("div");
  const element = html(
    "section",
    { class: "drawn" },
    html("h3", {}, "Network ", html("small", {}, task.about)),
    html("div", { class: "stepper" }, earlier, select, later, task.sessions.length > 0 && html("label", {}, allSessions, " Sessions that are up")),
    canvas,
    words,
    drawKey(task),
    folded("Planned addresses, cables and sessions", false, {}, plan),
  );
  function follow() {
    const now = moments.find(({ key }) => key === pane.chosen()), scene = sceneAt(task, played, moments, now);
    select.value = now?.key ?? WHOLE;
    earlier.setAttribute("aria-disabled", !now);
    later.setAttribute("aria-disabled", now === moments.at(-1));
    allSessions.checked = asked("sessions") === "all";
    canvas.replaceChildren(drawNetwork(task, boxes, scene, allSessions.checked));
    words.replaceChildren(...caption(task, now, scene, element));
    plan.replaceChildren(...addressPlan(task, scene));
    return select.value;
  }
  return { element, follow };
}
