// Builds elements. A string only ever becomes a text node, so nobody's text can be markup.

const byId = (id) => document.getElementById(id);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const SIGNS = { success: "✓", failure: "✗", unverified: "?", invalid: "!" };

function outcomeBadge({ outcome, replaced, left_out }) {
  const sign = html("span", { "aria-hidden": "true" }, `${SIGNS[outcome]} `);
  return html("span", { class: `badge ${outcome}` }, sign, outcome, replaced && ", replaced", left_out && ", left out");
}
