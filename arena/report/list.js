// The list of episodes: its filters and its pages.

const PAGE = 50;
const filters = byId("filters");
const fields = [...filters.querySelectorAll("[name]")];
const list = { shown: index.episodes, page: 0, wanted: null };

// What an episode has under each filter. Those of "outcome" agree with the leaderboard's counts.
const FACETS = {
  cohort: (episode) => [String(episode.cohort)],
  agent: (episode) => [episode.agent],
  outcome: ({ outcome, replaced, left_out }) =>
    left_out ? ["left out"] : replaced ? ["replaced"] : outcome === "invalid" ? [outcome] : [outcome, "counted"],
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
  const task = index.tasks[episode.task], cell = (content, kind = false) => html("td", { class: kind }, content);
  return html(
    "tr",
    {},
    cell(linkTo(opening(episode), {}, episode.id)),
    cell(html("bdi", {}, episode.agent), "name"),
    hasCohorts && cell(String(episode.cohort), "of-cohort"),
    cell(outcomeBadge(episode)),
    cell(String(episode.steps)),
    cell(episode.why, "detail"),
    cell(task.kind.join(", "), "detail"),
    cell(html("code", {}, task.id)),
  );
}

const pageCount = () => Math.max(1, Math.ceil(list.shown.length / PAGE));

function showPage(page) {
  const total = list.shown.length, pages = pageCount();
  list.page = Math.max(0, Math.min(page, pages - 1));
  byId("list").tBodies[0].replaceChildren(...list.shown.slice(list.page * PAGE, (list.page + 1) * PAGE).map(listRow));
  const share = `${total.toLocaleString("en")} of ${counted(index.episodes.length, "episode")}`;
  byId("count").textContent = pages > 1 ? `${share}, page ${list.page + 1} of ${pages}` : share;
  // Not `disabled`, which would drop the keyboard's focus.
  byId("earlier").setAttribute("aria-disabled", list.page === 0);
  byId("later").setAttribute("aria-disabled", list.page === pages - 1);
}

function fillFilters() {
  for (const field of fields) {
    const value = asked(field.name);
    if (field.value === value) continue;
    // An address may be from another report. Its filter then finds nothing, and shows why.
    if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
    field.value = value;
  }
}

async function followList() {
  fillFilters();
  const texts = asked("text").trim() && (await (haystacks ??= searchable()));
  const text = asked("text").trim().toLowerCase(); // it may have changed meanwhile
  const wanted = JSON.stringify([...fields.map((field) => asked(field.name)), asked("page")]);
  if (wanted === list.wanted) return; // new rows would take the focus from an old one
  list.wanted = wanted;
  const facets = fields.filter(({ name, value }) => value && name in FACETS).map(({ name, value }) => [FACETS[name], value]);
  list.shown = index.episodes.filter(
    (episode) =>
      facets.every(([facet, value]) => facet(episode).includes(value)) &&
      (!text || episode.id === text || texts[episode.place].includes(text)),
  );
  showPage((parseInt(asked("page")) || 1) - 1);
}

const filteredBy = (values) => ({ place: "episodes", page: "", ...Object.fromEntries(fields.map(({ name }) => [name, values[name]])) });
const onPage = (page) => ({ page: page ? page + 1 : "" });

function turnTo(page) {
  if (page >= 0 && page < pageCount()) go({ place: "episodes", ...onPage(page) });
}

// Previous and Next may have led to another page.
async function returnToList(episode) {
  const at = list.shown.indexOf(episode), page = Math.floor(at / PAGE);
  if (at < 0) return;
  if (page !== list.page) await amend(onPage(page));
  byId("list").tBodies[0].rows[at % PAGE]?.querySelector("a").focus();
}

function startList() {
  for (const select of filters.querySelectorAll("select")) {
    if (select.options.length > 1) continue;
    const values = [...new Set(index.episodes.flatMap(FACETS[select.name]))];
    for (const value of values.sort(new Intl.Collator("en", { numeric: true }).compare)) select.add(new Option(value, value));
  }
  filters.oninput = ({ target }) => {
    // A search is one entry of the history, however many keys it takes.
    const isTyping = target.name === "text" && asked("text") && target.value;
    (isTyping ? amend : go)(filteredBy(Object.fromEntries(new FormData(filters))));
  };
  filters.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => go(filteredBy({}));
  byId("earlier").onclick = () => turnTo(list.page - 1);
  byId("later").onclick = () => turnTo(list.page + 1);
  document.querySelector("main").addEventListener("click", async ({ target }) => {
    const count = target.closest("button[data-agent]");
    if (!count) return;
    await go(filteredBy(count.dataset));
    byId("episodes").querySelector("h2").focus({ preventScroll: true });
    byId("episodes").scrollIntoView();
  });
}
