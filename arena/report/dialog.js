// The open episode, or two side by side.

const dialog = byId("episode");
const SPLIT_WIDTH = 1100; // from which a small network stays in view beside its timeline
const NO_EPISODE = { step: "", beside: "", "beside-step": "" };
let opened = { episodes: [], views: [] };

const opening = (episode) => ({ ...NO_EPISODE, place: `episode-${episode.id}` });
const besideIt = (episode) => ({ beside: episode.id, "beside-step": "" });

// What an episode's view must know of its part of the dialog. `at` is its place among the `shown`.
function paneFor(task, shown, at) {
  const prefix = at ? "beside-" : "", width = byId("episode-body").clientWidth;
  const isSplit = shown.length === 1 && width >= SPLIT_WIDTH && task.machines.length <= FEW_NODES;
  return {
    shown,
    prefix, // of its ids, and of its key in the address
    isSplit,
    room: width * (isSplit ? 0.56 : shown.length > 1 && width > 800 ? 0.5 : 1) - 40,
    chosen: () => asked(`${prefix}step`),
    choose: (moment) => amend({ [`${prefix}step`]: moment }),
    instead: (other) => (at ? besideIt(other) : { place: `episode-${other.id}`, step: "" }),
  };
}

function offer(button, episode) {
  button.setAttribute("aria-disabled", !episode);
  button.onclick = () => episode && amend(opening(episode));
}

async function show(episodes) {
  const hash = location.hash;
  const loaded = await Promise.all(episodes.map(({ task, place }) => Promise.all([itemOf("tasks", task), itemOf("episodes", place)])));
  if (hash !== location.hash) return;
  const [first, second] = episodes, at = list.shown.indexOf(first), body = byId("episode-body");
  offer(byId("previous"), list.shown[at - 1]);
  offer(byId("next"), at < 0 ? undefined : list.shown[at + 1]);
  byId("alone").hidden = !second;
  const title = second ? [`Episodes ${first.id} and ${second.id}`] : [`Episode ${first.id}: `, html("bdi", {}, first.agent)];
  byId("title").replaceChildren(...title);
  body.classList.toggle("paired", Boolean(second));
  const wasOpen = dialog.open;
  if (!wasOpen) dialog.showModal(); // first, since the drawings need its width
  opened = { episodes, views: loaded.map(([task, played], n) => episodeView(episodes[n], task, played, paneFor(task, episodes, n))) };
  body.replaceChildren(...opened.views.map((view) => view.element));
  body.scrollTop = 0;
  if (!wasOpen || !dialog.contains(document.activeElement) || document.activeElement.hidden) body.focus();
}

async function followDialog() {
  const id = episodeIn(asked("place")), ids = id ? [...new Set([id, asked("beside") || id])] : [];
  const episodes = ids.map((each) => index.episodes.find((episode) => episode.id === each));
  const missing = ids[episodes.indexOf(undefined)];
  byId("missing").hidden = !missing;
  byId("missing").textContent = missing ? `This report has no episode ${missing}.` : "";
  if (!id || missing) {
    const [last] = opened.episodes;
    opened = { episodes: [], views: [] };
    dialog.close();
    if (missing) byId("missing").scrollIntoView();
    else if (last) await returnToList(last);
    return;
  }
  if (!dialog.open || ids.join() !== opened.episodes.map((episode) => episode.id).join()) await show(episodes);
  for (const view of opened.views) view.follow();
}

// Closing undoes the opening, so that the history keeps no entry which would change nothing.
function leaveEpisode() {
  if (dialog.open || !opened.episodes.length) return; // the address has closed it, or opened another since
  if (history.state?.depth) history.go(-history.state.depth);
  else amend({ ...NO_EPISODE, place: "episodes" });
}

function startDialog() {
  dialog.onclose = leaveEpisode;
  byId("close").onclick = () => dialog.close();
  byId("alone").onclick = () => go({ beside: "", "beside-step": "" });
}
