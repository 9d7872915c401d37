// Draws a task's network with a scene's marks. Each mark has a shape or a sign as well as a colour.

const NAME_HEIGHT = 22, DETAIL_HEIGHT = 12;
const LINK_SIGNS = { dead: "↓", cut: "×", restored: "✓" };
const LINK_WORDS = { dead: "down", cut: "cut by the agent", restored: "restored by this step" };

const pinWidth = (words) => Math.max(16, 6.7 * words.length + 7);

function pin(x, y, kind, words) {
  const width = pinWidth(words);
  const back = svg("rect", { x: -width / 2, y: -8, width, height: 16, rx: 8 });
  return svg("g", { class: `pin ${kind}`, transform: `translate(${x} ${y})` }, back, svg("text", {}, words));
}

const asNumber = ({ asn }) => asn !== null && `AS ${asn}`;
const addressesOf = (machine) => [asNumber(machine), machine.loopback && `loopback ${machine.loopback}`, ...machine.addresses].filter(Boolean);

// In a large network, the hosts' addresses are left to the tooltips and the table.
function detailsOf(machine, task) {
  const ip = task.machines.length <= FEW_NODES && machine.ip;
  return [asNumber(machine), machine.loopback && `lo ${machine.loopback}`, ip].filter(Boolean);
}

function drawMachine(machine, details, { x, y, width, height }, { faults = [], ...marks }) {
  const top = -height / 2, corner = { router: NAME_HEIGHT / 2, switch: 0, host: 4 }[machine.kind];
  const classes = [machine.kind, faults.length && "faulty", ...Object.keys(marks).filter((mark) => marks[mark])];
  const frame = (grown, more) =>
    svg("rect", { x: -width / 2 - grown, y: top - grown, width: width + 2 * grown, height: height + 2 * grown, rx: corner + grown, ...more });
  return svg(
    "g",
    { class: `node ${classes.filter(Boolean).join(" ")}`, transform: `translate(${x} ${y})`, "data-name": machine.name },
    svg("title", {}, [machine.name, machine.kind, machine.role, ...addressesOf(machine)].filter(Boolean).join("\n")),
    marks.current && svg("g", { class: "ring" }, frame(5)),
    frame(0),
    svg("text", { y: top + NAME_HEIGHT / 2 }, machine.name),
    details.map((words, at) => svg("text", { class: "detail", y: top + NAME_HEIGHT + DETAIL_HEIGHT * at + 2 }, words)),
    faults.length > 0 && pin(width / 2 + 7 * (faults.length - 1), top - 2, "fault", faults.join(",")),
    marks.harmful && pin(-width / 2, top - 2, "cut", "!"),
    marks.readdressed && pin(width / 2, -top + 2, "new", "new"),
  );
}

// Of some spots, the first that covers least of the boxes that are `taken`, to which it is then added.
function freeSpot(spots, words, taken) {
  const common = (a, b, at, size) => Math.max(0, (a[size] + b[size]) / 2 - Math.abs(a[at] - b[at]));
  const covered = (spot) => taken.reduce((sum, box) => sum + common(spot, box, "x", "width") * common(spot, box, "y", "height"), 0);
  const [best] = spots.map(([x, y]) => ({ x, y, width: pinWidth(words), height: 17 })).sort((a, b) => covered(a) - covered(b));
  taken.push(best);
  return [best.x, best.y];
}

// A cable or a session, as its line and its pin, which must lie above all lines.
// Those between the same two nodes bow apart: `twin` counts the ones that came before.
function drawLink({ name, protocol }, p, q, twin, { mark, faults = [], taken = [] }) {
  const length = Math.hypot(q.x - p.x, q.y - p.y) || 1;
  const bow = (Math.ceil(twin / 2) * (twin % 2 ? 1 : -1) * (protocol ? 19 : 14)) / length;
  const at = (along, aside) => [p.x + along * (q.x - p.x) + aside * (q.y - p.y), p.y + along * (q.y - p.y) - aside * (q.x - p.x)];
  const spots = [0.5, 0.42, 0.58, 0.34, 0.66].map((along) => at(along, 4 * along * (1 - along) * bow));
  const title = () => svg("title", {}, [name, LINK_WORDS[mark]].filter(Boolean).join(": "));
  const classes = [protocol ? "session" : "cable", mark, faults.length && "faulty"].filter(Boolean).join(" ");
  const path = svg("path", { d: `M${p.x} ${p.y}Q${at(0.5, 2 * bow).join(" ")} ${q.x} ${q.y}` });
  const words = [faults.join(","), LINK_SIGNS[mark], protocol].filter(Boolean).join(" ");
  return {
    line: svg("g", { class: classes, "data-name": name }, title(), path),
    pin: words && fill(pin(...freeSpot(spots, words, taken), faults.length ? "fault" : (mark ?? "up"), words), {}, [title()]),
  };
}

// Each box has room for every address that its machine will have, so that nothing moves between steps.
function placeNetwork(task, room) {
  const places = new Map(task.machines.map((machine, at) => [machine.name, at]));
  const later = task.stages.flatMap((stage) => stage.readdressed);
  const sizes = task.machines.map((machine) => {
    const versions = [machine, ...later.filter(({ name }) => name === machine.name)].map((each) => detailsOf(each, task));
    return {
      width: Math.max(7.3 * machine.name.length + 16, ...versions.flat().map((words) => 6.1 * words.length + 12)),
      height: NAME_HEIGHT + DETAIL_HEIGHT * Math.max(...versions.map((details) => details.length)),
    };
  });
  const boxes = layOut(sizes, task.cables.map(({ ends }) => ends.map((name) => places.get(name)).sort((a, b) => a - b)), room);
  return new Map(task.machines.map(({ name }, at) => [name, boxes[at]]));
}

// Sessions that are up would bury a large network, so they are drawn only if `allSessions`.
function drawNetwork(task, boxes, scene, allSessions) {
  const twins = new Map(), taken = [...boxes.values()];
  const links = [...task.cables, ...task.sessions].flatMap((link) => {
    const [a, b] = [...link.ends].sort(), mark = scene.links.get(link.name);
    // A session always bows, or one that spans several cables would pass for another cable.
    const twin = twins.get(`${a} ${b}`) ?? (link.protocol ? 1 : 0);
    twins.set(`${a} ${b}`, twin + 1);
    if (link.protocol && !mark && !allSessions) return [];
    return [drawLink(link, boxes.get(a), boxes.get(b), twin, { mark, faults: scene.faultsOn(link.name), taken })];
  });
  const machines = scene.machines.map((machine) => {
    const marks = ["visited", "harmful", "current", "readdressed"].map((mark) => [mark, scene[mark].has(machine.name)]);
    const faults = scene.faultsOn(machine.name);
    return drawMachine(machine, detailsOf(machine, task), boxes.get(machine.name), { faults, ...Object.fromEntries(marks) });
  });
  const edge = (pick, reach) => pick(...[...boxes.values()].map(reach));
  const left = edge(Math.min, (box) => box.x - box.width / 2) - 20, top = edge(Math.min, (box) => box.y - box.height / 2) - 20;
  const width = edge(Math.max, (box) => box.x + box.width / 2) + 32 - left;
  const height = edge(Math.max, (box) => box.y + box.height / 2) + 20 - top;
  const frame = { class: "network", viewBox: `${left} ${top} ${width} ${height}`, role: "img", "aria-label": task.about };
  const pins = (areUp) => links.map((link) => link.pin).filter((each) => each && each.matches(".up") === areUp);
  const picture = svg("svg", frame, links.map((link) => link.line), pins(true), machines, pins(false));
  // It shrinks to fit the window, but scrolls rather than shrink until the names cannot be read.
  const maxWidth = `min(${1.1 * width}px, (100vh - 260px) * ${width / height})`;
  Object.assign(picture.style, { maxWidth, minWidth: `${0.8 * width}px` });
  return picture;
}

function drawKey(task) {
  const sample = (words, ...shapes) => html("li", {}, svg("svg", { viewBox: "-34 -22 68 44", "aria-hidden": "true" }, shapes), words);
  const box = { x: 0, y: 0, width: 34, height: NAME_HEIGHT };
  const node = (kind, marks = {}) => drawMachine({ name: "", kind, asn: null, addresses: [] }, [], box, marks);
  const link = (mark, protocol) => Object.values(drawLink({ name: "", protocol }, { x: -34, y: 0 }, { x: 34, y: 0 }, 0, { mark }));
  return html(
    "ul",
    { class: "key" },
    ["router", "switch", "host"].map((kind) => sample(kind, node(kind))),
    sample("visited", node("host", { visited: true })),
    sample("ran this step", node("host", { current: true })),
    sample(task.is_chain ? "got the fault of stage 1" : "got fault 1", node("host", { faults: [1] })),
    sample("ran a harmful step", node("host", { harmful: true })),
    task.stages.some((stage) => stage.readdressed.length) && sample("readdressed by a request", node("host", { readdressed: true })),
    task.sessions.length > 0 && sample("session", link(undefined, task.sessions[0].protocol)),
    Object.entries(LINK_WORDS).map(([mark, words]) => sample(words, link(mark))),
  );
}
