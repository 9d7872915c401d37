// The list of episodes: its filters and its pages.

const PAGE = 50;
const filters = byId("filters");
const list = { shown: index.episodes, page: 0 };

// What an episode has under each filter. Those of "outcome" agree with the leaderboard's counts.
const FACETS = {
  cohort: (episode) => [String(episode.cohort)],
  agent: (episode) => [episode.agent],
  outcome: ({ outcome, replaced }) => (replaced ? ["replaced"] : outcome === "invalid" ? [outcome] : [outcome, "counted"]),
  reason: (episode) => episode.reasons,
  check: (episode) => episode.checks,
  kind: (episode) => index.tasks[episode.task].kind,
  topology: (episode) => [index.tasks[episode.task].topology],
  size: (episode) => [index.tasks[episode.task].size],
  faults: (episode) => [index.tasks[episode.task].faults],
  suite: (episode) => [index.tasks[episode.task].suite],
};

let haystacks; // a promise, made at the first search

async function searchable() {
  const commands = await allOf("commands");
  return index.episodes.map(({ agent, task, place }) => {
    const { id, kind, causes } = index.tasks[task];
    return [agent, id, ...kind, causes, commands[place]].join("\n").toLowerCase();
  });
}

function listRow(episode) {
  const task = index.tasks[episode.task];
  const cells = [
    html("a", { href: `#episode-${episode.id}` }, episode.id),
    html("bdi", {}, episode.agent),
    outcomeBadge(episode),
    String(episode.steps),
    episode.why,
    task.kind.join(", "),
    html("code", {}, task.id),
  ];
  return html("tr", {}, cells.map((cell) => html("td", {}, cell)));
}

function showPage(page) {
  const total = list.shown.length, pages = Math.max(1, Math.ceil(total / PAGE));
  list.page = Math.max(0, Math.min(page, pages - 1));
  byId("list").tBodies[0].replaceChildren(...list.shown.slice(list.page * PAGE, (list.page + 1) * PAGE).map(listRow));
  const share = `${total.toLocaleString("en")} of ${counted(index.episodes.length, "episode")}`;
  byId("count").textContent = pages > 1 ? `${share}, page ${list.page + 1} of ${pages}` : share;
  // Not `disabled`, which would drop the keyboard's focus.
  byId("earlier").setAttribute("aria-disabled", list.page === 0);
  byId("later").setAttribute("aria-disabled", list.page === pages - 1);
}

async function applyFilters() {
  const texts = filters.elements.text.value.trim() && (await (haystacks ??= searchable()));
  const text = filters.elements.text.value.trim().toLowerCase(); // it may have changed meanwhile
  const wanted = [...new FormData(filters)].filter(([name, value]) => value && name in FACETS);
  list.shown = index.episodes.filter(
    (episode) =>
      wanted.every(([name, value]) => FACETS[name](episode).includes(value)) &&
      (!text || episode.id === text || texts[episode.place].includes(text)),
  );
  showPage(0);
}

function filterBy(values) {
  for (const field of filters.querySelectorAll("[name]")) field.value = values[field.name] ?? "";
  return applyFilters();
}

function startList() {
  for (const select of filters.querySelectorAll("select")) {
    if (select.options.length > 1) continue;
    const values = [...new Set(index.episodes.flatMap(FACETS[select.name]))];
    for (const value of values.sort(new Intl.Collator("en", { numeric: true }).compare)) select.add(new Option(value, value));
  }
  filters.oninput = applyFilters;
  filters.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => filterBy({});
  byId("earlier").onclick = () => showPage(list.page - 1);
  byId("later").onclick = () => showPage(list.page + 1);
  document.querySelector("main").addEventListener("click", async ({ target }) => {
    const count = target.closest("button[data-agent]");
    if (!count) return;
    await filterBy(count.dataset);
    byId("episodes").querySelector("h2").focus({ preventScroll: true });
    byId("episodes").scrollIntoView();
  });
  applyFilters();
}
