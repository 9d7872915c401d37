// Starts the page, and keeps all of it as the address says.

const choices = [...document.querySelectorAll(".splits")];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

// A card shows those of its parts that belong to the chosen radio button.
function followChoices() {
  for (const group of choices) {
    const radios = [...group.elements], chosen = radios.find(({ name, value }) => asked(name) === value) ?? radios[0];
    chosen.checked = true;
    for (const part of group.closest(".card").querySelectorAll("[data-choice]")) part.hidden = part.dataset.choice !== chosen.value;
  }
}

function followTheme() {
  byId("theme").value = ["light", "dark"].includes(asked("theme")) ? asked("theme") : "";
  document.documentElement.dataset.theme = byId("theme").value || (prefersDark.matches ? "dark" : "light");
}

async function followAddress() {
  followTheme();
  followChoices();
  await followList();
  await followDialog();
}

// The browser itself puts back the scroll of an entry that we have seen, and each of those has a state.
async function arrive() {
  const isNew = history.state === null;
  if (isNew) history.replaceState({ depth: 0 }, "");
  await followAddress();
  if (isNew) scrollToPlace();
}

for (const group of choices) {
  group.onchange = ({ target }) => go({ place: group.closest(".card").id, [target.name]: !target.defaultChecked && target.value });
}
for (const link of document.querySelectorAll("a[href^='#']")) wire(link, { place: link.hash.slice(1) });
byId("theme").onchange = ({ target }) => go({ theme: target.value });
prefersDark.onchange = followTheme;
startList();
startHeatMaps();
startDialog();
addEventListener("popstate", arrive);
arrive();
