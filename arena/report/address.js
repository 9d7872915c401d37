// The address holds all that the reader has chosen, as in #episode-12?agent=expert&step=3. Before the "?" is
// its place: an episode, or the id of a section. Controls only change the address, and the page follows it.

function address() {
  const [, place, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash);
  return { ...Object.fromEntries(new URLSearchParams(query)), place };
}

const asked = (key) => address()[key] ?? "";
const episodeIn = (place) => /^episode-([\d.]+)$/.exec(place)?.[1];

// A key with no value is left out.
function hashWith(changes) {
  const { place, ...rest } = { ...address(), ...changes };
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return `#${place}${query && "?"}${query}`;
}

// An entry's `depth` is how far back the list lies from which its episode was opened, and 0 if it was not.
function go(changes) {
  const hash = hashWith(changes), depth = history.state?.depth ?? 0;
  if (hash !== (location.hash || "#")) {
    const isInEpisode = episodeIn(changes.place ?? asked("place")), wasInEpisode = episodeIn(asked("place"));
    history.pushState({ depth: isInEpisode && (depth || !wasInEpisode) ? depth + 1 : 0 }, "", hash);
  }
  return followAddress();
}

// For what is too small a move for Back to undo.
function amend(changes) {
  history.replaceState(history.state, "", hashWith(changes));
  return followAddress();
}

// Its href is whole, for a new tab or a copy.
function wire(link, changes) {
  const refresh = () => link.setAttribute("href", hashWith(changes));
  refresh();
  link.onpointerenter = link.onfocus = refresh;
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(changes);
    scrollToPlace();
  };
  return link;
}

const linkTo = (changes, attributes, ...children) => wire(html("a", attributes, children), changes);

function scrollToPlace() {
  const section = byId(asked("place"));
  if (!section?.closest("main")) return;
  section.tabIndex = -1; // so that Tab goes on from there, as after any link
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}
