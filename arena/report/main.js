// The address says which episode is open, so that one can be linked to and Back closes it.

const dialog = byId("episode");
let opened = null;

function offer(button, episode) {
  button.setAttribute("aria-disabled", !episode);
  button.onclick = () => episode && location.replace(`#episode-${episode.id}`);
}

async function followAddress() {
  const address = location.hash, id = /^#episode-([\d.]+)$/.exec(address)?.[1];
  const episode = index.episodes.find((each) => each.id === id);
  byId("missing").hidden = !id || Boolean(episode);
  byId("missing").textContent = `This report has no episode ${id}.`;
  if (!episode) {
    dialog.close();
    if (id) byId("missing").scrollIntoView();
    return;
  }
  const [task, played] = await Promise.all([itemOf("tasks", episode.task), itemOf("episodes", episode.place)]);
  if (address !== location.hash) return;
  const at = list.shown.indexOf(episode);
  offer(byId("previous"), list.shown[at - 1]);
  offer(byId("next"), at < 0 ? undefined : list.shown[at + 1]);
  byId("title").replaceChildren(`Episode ${episode.id}: `, html("bdi", {}, episode.agent));
  byId("episode-body").replaceChildren(...episodeView(episode, task, played));
  opened = episode;
  if (!dialog.open) dialog.showModal();
  byId("episode-body").scrollTop = 0;
}

// Previous and Next may have led to another page of the list.
function returnToList() {
  if (dialog.open) return; // the event comes late, and another episode has been opened since
  if (location.hash === `#episode-${opened.id}`) history.replaceState(null, "", "#episodes");
  const at = list.shown.indexOf(opened);
  if (at < 0 || !byId("missing").hidden) return;
  showPage(Math.floor(at / PAGE));
  byId("list").tBodies[0].rows[at % PAGE].querySelector("a").focus();
}

startList();
startHeatMaps();
dialog.onclose = returnToList;
byId("close").onclick = () => dialog.close();
addEventListener("hashchange", followAddress);
followAddress();
