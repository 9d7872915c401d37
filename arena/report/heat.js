// Each heat map is one stop for Tab, and the arrow keys move within it.

const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function neighbourOf(cell, [down, across]) {
  const rows = cell.closest("table").rows;
  let row = cell.parentElement.rowIndex, column = cell.cellIndex, next;
  do next = rows[(row += down)]?.cells[(column += across)];
  while (next && !next.querySelector("button"));
  return next?.querySelector("button");
}

function startHeatMaps() {
  for (const table of document.querySelectorAll(".heat")) {
    const buttons = [...table.querySelectorAll("button")];
    const stopAt = (chosen) => buttons.forEach((button) => (button.tabIndex = button === chosen ? 0 : -1));
    stopAt(buttons[0]);
    table.addEventListener("focusin", ({ target }) => stopAt(target));
    table.onkeydown = (event) => {
      if (!MOVES[event.key] || event.altKey || event.metaKey) return;
      event.preventDefault();
      neighbourOf(event.target.closest("td"), MOVES[event.key])?.focus();
    };
  }
}
