// The edges that the page holds, and the lists and the table made from them. The user's text is only ever set as text.

const data = JSON.parse(document.getElementById("data").textContent);
const FIELDS = ["source", "target", "weight", "strength", "low", "high", "p_value"];
const PAGE = 200;

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];
const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

for (const network of Object.values(data.networks)) {
  const text = atob(network.packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  network.numbers = new Float32Array(bytes.buffer);
}

/** The edges of one kind in one period, strongest first. */
function edgesOf(kind, period) {
  const { numbers, offsets } = data.networks[kind];
  const edges = [];
  for (let row = offsets[period]; row < offsets[period + 1]; row++) {
    edges.push(Object.fromEntries(FIELDS.map((field, i) => [field, numbers[row * FIELDS.length + i]])));
  }
  return edges;
}

const touches = (edge, series) => edge.source === series || edge.target === series;

function digits(value) {
  if (Number.isNaN(value)) return "–";
  return (value !== 0 && Math.abs(value) < 1e-3 ? value.toExponential(1) : value.toPrecision(3)).replace(/^-/, "−");
}

function listNeighbours({ period, chosen }) {
  find("#neighbours").hidden = chosen < 0;
  if (chosen < 0) return;
  const name = data.names[chosen];
  const granger = edgesOf("granger", period);
  const lists = [
    ["#driven-by", `What drives ${name}`, granger.filter((edge) => edge.target === chosen)],
    ["#drives", `What ${name} drives`, granger.filter((edge) => edge.source === chosen)],
    ["#moves-with", `What moves with ${name}`, edgesOf("contemporaneous", period).filter((e) => touches(e, chosen))],
  ];
  for (const [selector, heading, edges] of lists) {
    const lines = edges.map((edge) => {
      const other = data.names[edge.source === chosen ? edge.target : edge.source];
      return `${other}: weight ${digits(edge.weight)}, strength ${edge.strength.toFixed(2)}`;
    });
    find(selector).previousElementSibling.textContent = heading;
    find(selector).replaceChildren(...(lines.length ? lines : ["Nothing found."]).map((line) => element("li", line)));
  }
}

function fillTable({ kind, period, chosen, sortKey, descending, pages }) {
  const byName = sortKey === "source" || sortKey === "target";
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = (a, b) => (byName ? collator.compare(data.names[a], data.names[b]) : a - b || 0);
  const edges = edgesOf(kind, period).filter((edge) => chosen < 0 || touches(edge, chosen));
  edges.sort((a, b) => compare(a[sortKey], b[sortKey]) * (descending ? -1 : 1));

  const rows = edges.slice(0, pages * PAGE).map((edge) => {
    const chance = edge.p_value < 1e-30 ? "< 1e-30" : digits(edge.p_value);
    const numbers = [edge.weight, edge.low, edge.high, edge.strength].map(digits);
    const row = document.createElement("tr");
    row.append(...[data.names[edge.source], data.names[edge.target], ...numbers, chance].map((t) => element("td", t)));
    return row;
  });
  find("#edges tbody").replaceChildren(...rows);
  find("#more").hidden = edges.length <= rows.length;
  for (const heading of findAll("#edges th")) {
    heading.ariaSort = heading.dataset.key !== sortKey ? "none" : descending ? "descending" : "ascending";
  }
}
