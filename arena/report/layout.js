// Places a network's nodes by stress minimisation, then moves them off each other and off the cables.
// It has no randomness but its own, so a task looks the same in each of its episodes.
// `arena draw` has picture/placement.py instead, as it has no browser. That would take 25 ms for each task
// of a report, where this runs only for the one that is opened.

const FEW_NODES = 30;

function distances(size, edges) {
  const near = Array.from({ length: size }, () => new Set());
  for (const [a, b] of edges) {
    near[a].add(b);
    near[b].add(a);
  }
  // Hosts keep close to their switch, which leaves room between the routers.
  const length = (a, b) => (near[a].size === 1 || near[b].size === 1 ? 0.62 : 1);
  return near.map((_, source) => {
    const far = new Array(size).fill(Infinity);
    far[source] = 0;
    const queue = [source];
    for (const node of queue) {
      for (const next of near[node]) {
        if (far[next] === Infinity) {
          far[next] = far[node] + length(node, next);
          queue.push(next);
        }
      }
    }
    return far;
  });
}

// Stochastic gradient descent over all pairs, at an ever smaller rate.
function relax(far, random) {
  const points = far.map(() => ({ x: random(), y: random() }));
  const apart = 1 + far.flat().reduce((most, d) => (d < Infinity ? Math.max(most, d) : most), 0);
  const pairs = far.flatMap((row, a) => row.slice(0, a).map((d, b) => [points[a], points[b], Math.min(d, apart)]));
  const rounds = 30;
  for (let round = 0; round < rounds; round++) {
    const rate = apart ** 2 * (0.02 / apart ** 2) ** (round / (rounds - 1));
    for (let at = pairs.length - 1; at >= 0; at--) {
      const other = Math.floor(random() * (at + 1));
      const pair = pairs[other];
      pairs[other] = pairs[at];
      pairs[at] = pair;
      const [p, q, wanted] = pair;
      const dx = p.x - q.x, dy = p.y - q.y, now = Math.sqrt(dx * dx + dy * dy) || 1e-6;
      const move = (Math.min(1, rate / (wanted * wanted)) * (now - wanted)) / (2 * now);
      p.x -= move * dx;
      p.y -= move * dy;
      q.x += move * dx;
      q.y += move * dy;
    }
  }
  const stress = pairs.reduce((sum, [p, q, wanted]) => sum + (Math.hypot(p.x - q.x, p.y - q.y) / wanted - 1) ** 2, 0);
  return { points, stress };
}

function turnedWide(points) {
  const mean = (value) => points.reduce((sum, point) => sum + value(point), 0) / points.length;
  const cx = mean((p) => p.x), cy = mean((p) => p.y);
  const spread = mean((p) => (p.x - cx) ** 2 - (p.y - cy) ** 2);
  const angle = Math.atan2(2 * mean((p) => (p.x - cx) * (p.y - cy)), spread) / 2;
  const cos = Math.cos(angle), sin = Math.sin(angle);
  return points.map(({ x, y }) => ({ x: x * cos + y * sin, y: y * cos - x * sin }));
}

const overlap = (p, q) => [(p.width + q.width) / 2 + 22 - Math.abs(p.x - q.x), (p.height + q.height) / 2 + 16 - Math.abs(p.y - q.y)];

function separate(boxes) {
  for (let round = 0, moved = true; moved && round < 300; round++) {
    moved = false;
    boxes.forEach((p, at) => {
      for (let other = 0; other < at; other++) {
        const q = boxes[other], [across, down] = overlap(p, q);
        if (across <= 0 || down <= 0) continue;
        const axis = across < down ? "x" : "y";
        const push = (Math.min(across, down) / 2 + 0.5) * (p[axis] < q[axis] ? -1 : 1);
        p[axis] += push;
        q[axis] -= push;
        moved = true;
      }
    });
  }
}

function passesUnder(p, q, box) {
  const across = box.width / 2 + 4, down = box.height / 2 + 4, dx = q.x - p.x, dy = q.y - p.y;
  return (
    Math.abs((p.x + q.x) / 2 - box.x) < Math.abs(dx) / 2 + across &&
    Math.abs((p.y + q.y) / 2 - box.y) < Math.abs(dy) / 2 + down &&
    Math.abs(dx * (box.y - p.y) - dy * (box.x - p.x)) < across * Math.abs(dy) + down * Math.abs(dx)
  );
}

// A cable that passes under a node would seem to end there. Each such node takes the nearest better spot.
function clearCables(boxes, edges) {
  const cables = edges.map(([a, b]) => [boxes[a], boxes[b]]);
  for (const box of [...boxes, ...boxes, ...boxes]) {
    const own = cables.filter((cable) => cable.includes(box)), foreign = cables.filter((cable) => !cable.includes(box));
    const others = boxes.filter((other) => other !== box);
    const trouble = () =>
      foreign.filter(([p, q]) => passesUnder(p, q, box)).length +
      own.reduce((sum, [p, q]) => sum + others.filter((o) => o !== p && o !== q && passesUnder(p, q, o)).length, 0);
    const { x, y } = box;
    let best = { x, y, trouble: trouble() };
    for (let turn = 1; best.trouble > 0 && turn <= 180; turn++) {
      const radius = 7 * Math.sqrt(turn), angle = 2.4 * turn; // a sunflower's spiral
      Object.assign(box, { x: x + radius * Math.cos(angle), y: y + radius * Math.sin(angle) });
      if (others.some((other) => Math.min(...overlap(box, other)) > 0)) continue;
      const found = trouble();
      if (found < best.trouble) best = { x: box.x, y: box.y, trouble: found };
    }
    Object.assign(box, { x: best.x, y: best.y });
  }
}

// `sizes` are those of the nodes' boxes, `edges` are pairs of places among them, and `room` is a width to aim for.
function layOut(sizes, edges, room) {
  const cabled = [...new Set(edges.flat())].sort((a, b) => a - b);
  if (cabled.length === 0 || cabled.length === sizes.length) return layOutAll(sizes, edges, room);
  // A node without a cable, as the monitoring host is, goes above the rest, and does not bend their shape.
  const number = new Map(cabled.map((node, at) => [node, at]));
  const boxes = layOutAll(cabled.map((node) => sizes[node]), edges.map((edge) => edge.map((node) => number.get(node))), room);
  const top = Math.min(...boxes.map((box) => box.y - box.height / 2)) - 20;
  let right = Math.min(...boxes.map((box) => box.x - box.width / 2)) - 12;
  const alone = ({ width, height }) => ({ x: (right += width + 12) - width / 2, y: top - height / 2, width, height });
  return sizes.map((size, node) => boxes[number.get(node)] ?? alone(size));
}

// Turns a network no further than it must to fit the room. A large one never fits, and on a wide screen stays level.
function fitted(points, sizes, room) {
  const most = (key) => Math.max(...sizes.map((size) => size[key])), isSmall = sizes.length <= FEW_NODES;
  // A link must be long enough to show its marks between the largest boxes.
  const down = 60 + 1.2 * most("height"), least = 60 + sizes.reduce((sum, size) => sum + size.width, 0) / sizes.length;
  const turns = (isSmall || room < 480 ? [0, 1, 2, 3, 4, 5, 6] : [0]).map((sixths) => {
    const cos = Math.cos((sixths * Math.PI) / 12), sin = Math.sin((sixths * Math.PI) / 12);
    const turned = points.map(({ x, y }) => ({ x: x * cos - y * sin, y: x * sin + y * cos }));
    return { turned, span: Math.max(...turned.map((p) => p.x)) - Math.min(...turned.map((p) => p.x)) };
  });
  const free = room - most("width") - 50;
  const { turned, span } = turns.find((each) => each.span * least <= 1.2 * free) ?? turns.sort((a, b) => a.span - b.span)[0];
  const across = Math.max(least, Math.min(190, free / span));
  return turned.map(({ x, y }, at) => ({ x: x * across, y: y * down, ...sizes[at] }));
}

function layOutAll(sizes, edges, room) {
  let state = 1;
  const random = () => (state = (state * 16807) % 2147483647) / 2147483647;
  const far = distances(sizes.length, edges);
  const tries = Array.from({ length: sizes.length <= 40 ? 8 : sizes.length <= 150 ? 3 : 1 }, () => relax(far, random));
  const points = turnedWide(tries.reduce((best, next) => (next.stress < best.stress ? next : best)).points);
  const boxes = fitted(points, sizes, room);
  separate(boxes);
  if (edges.length <= 300) clearCables(boxes, edges); // beyond that it would be slow
  return boxes;
}
