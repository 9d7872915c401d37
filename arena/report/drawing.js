// Draws a task's network with an episode's marks. Each mark has a shape or a sign as well as a colour.

const CORNERS = { router: BOX_HEIGHT / 2, switch: 0, host: 4 };

function pin(x, y, kind, words) {
  const width = Math.max(16, 7 * words.length + 6);
  const back = svg("rect", { x: -width / 2, y: -8, width, height: 16, rx: 8 });
  return svg("g", { class: `pin ${kind}`, transform: `translate(${x} ${y})` }, back, svg("text", {}, words));
}

function drawMachine(machine, box, { faults = [], harmful = false, visited = false }) {
  const { x, y, width } = box, top = -BOX_HEIGHT / 2;
  const marks = [machine.kind, faults.length && "faulty", harmful && "harmful", visited && "visited"];
  const about = [machine.name, machine.kind, machine.role, ...machine.addresses];
  return svg(
    "g",
    { class: `node ${marks.filter(Boolean).join(" ")}`, transform: `translate(${x} ${y})`, "data-name": machine.name },
    svg("title", {}, about.filter(Boolean).join("\n")),
    svg("rect", { x: -width / 2, y: top, width, height: BOX_HEIGHT, rx: CORNERS[machine.kind] }),
    svg("text", {}, machine.name),
    faults.length > 0 && pin(width / 2 + 7 * (faults.length - 1), top - 2, "fault", faults.join(",")),
    harmful && pin(-width / 2, top - 2, "harm", "!"),
  );
}

// Cables between the same two nodes bow apart: `twin` counts those that came before.
function drawCable(name, p, q, twin, mark) {
  const length = Math.hypot(q.x - p.x, q.y - p.y) || 1;
  const bow = (Math.ceil(twin / 2) * (twin % 2 ? 14 : -14)) / length;
  const middle = (times) => [(p.x + q.x) / 2 + times * bow * (q.y - p.y), (p.y + q.y) / 2 - times * bow * (q.x - p.x)];
  return svg(
    "g",
    { class: `cable ${mark}`, "data-name": name },
    svg("title", {}, name),
    svg("path", { d: `M${p.x} ${p.y}Q${middle(2).join(" ")} ${q.x} ${q.y}` }),
    mark === "harmed" && pin(...middle(1), "harm", "×"),
  );
}

// By their numbers. In a chain they are those that were really injected, and a number is a stage's.
function faultsOf(task, played) {
  return task.is_chain ? played.stages.map((stage, at) => task.stages[at]?.faults[stage.fault]) : task.stages[0].faults;
}

function marksOn(name, task, played) {
  const own = played.stages.flatMap((stage) => stage.steps).filter((step) => step.ran && step.machine === name);
  const hit = (fault) => fault && !fault.inert && fault.inject.some((line) => line.machine === name);
  return {
    faults: faultsOf(task, played).flatMap((fault, at) => (hit(fault) ? [at + 1] : [])),
    harmful: own.some((step) => step.harm),
    visited: own.length > 0,
  };
}

function drawNetwork(task, played) {
  const places = new Map(task.machines.map((machine, at) => [machine.name, at]));
  const edges = task.cables.map((cable) => cable.ends.map((name) => places.get(name)).sort((a, b) => a - b));
  const boxes = layOut(task.machines.map((machine) => 7.3 * machine.name.length + 16), edges, innerWidth <= 640);
  const twins = new Map();
  const cables = task.cables.map(({ name }, at) => {
    const [a, b] = edges[at], twin = twins.get(`${a} ${b}`) ?? 0;
    twins.set(`${a} ${b}`, twin + 1);
    const mark = played.harmed.includes(name) ? "harmed" : played.dead.includes(name) ? "dead" : "";
    return drawCable(name, boxes[a], boxes[b], twin, mark);
  });
  const machines = task.machines.map((each, at) => drawMachine(each, boxes[at], marksOn(each.name, task, played)));
  const left = Math.min(...boxes.map((box) => box.x - box.width / 2)) - 24;
  const top = Math.min(...boxes.map((box) => box.y)) - 28;
  const width = Math.max(...boxes.map((box) => box.x + box.width / 2)) + 40 - left;
  const height = Math.max(...boxes.map((box) => box.y)) + 28 - top;
  const frame = { class: "network", viewBox: `${left} ${top} ${width} ${height}`, role: "img", "aria-label": task.about };
  const picture = svg("svg", frame, cables, machines);
  // It scrolls rather than shrink until the names cannot be read.
  Object.assign(picture.style, { maxWidth: `${1.1 * width}px`, minWidth: `${0.75 * width}px` });
  return picture;
}

function drawKey(task) {
  const sample = (words, shape) =>
    html("li", {}, svg("svg", { viewBox: "-26 -22 52 44", "aria-hidden": "true" }, shape), words);
  const node = (kind, marks = {}) => drawMachine({ name: "", kind, addresses: [] }, { x: 0, y: 0, width: 34 }, marks);
  const cable = (mark) => drawCable("", { x: -24, y: 0 }, { x: 24, y: 0 }, 0, mark);
  return html(
    "ul",
    { class: "key" },
    ["router", "switch", "host"].map((kind) => sample(kind, node(kind))),
    sample("visited", node("host", { visited: true })),
    sample(task.is_chain ? "has the fault of stage 1" : "has fault 1", node("host", { faults: [1] })),
    sample("ran a harmful step", node("host", { harmful: true })),
    sample("dead at the start", cable("dead")),
    sample("cut by the agent", cable("harmed")),
  );
}
