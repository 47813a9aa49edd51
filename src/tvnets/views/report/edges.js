// The edges that the page holds, and the lists and the table made from them. The user's text is only ever set as text.

const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 200;

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];
const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

function unpack([name, base64]) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return [name, new (["weight", "low", "high"].includes(name) ? Float32Array : Uint16Array)(bytes.buffer)];
}

/** The edges of one kind in one period, strongest first. */
function edgesOf(kind, period) {
  const network = data.networks[kind];
  network.columns ??= Object.fromEntries(Object.entries(network.packed).map(unpack));
  const { source, target, weight, low, high, strength, surprise } = network.columns;
  const edges = [];
  for (let k = network.offsets[period]; k < network.offsets[period + 1]; k++) {
    const p_value = surprise[k] === 65000 ? NaN : 10 ** (-surprise[k] / 1e3);
    const measures = { weight: weight[k], low: low[k], high: high[k], strength: strength[k] / 1e4, p_value };
    edges.push({ source: source[k], target: target[k], ...measures });
  }
  return edges;
}

/** Whether weak edges were left out to keep the page small. */
function isCut(kind, period) {
  const { offsets, counts } = data.networks[kind];
  return offsets[period + 1] - offsets[period] < counts[period];
}

const touches = (edge, series) => edge.source === series || edge.target === series;

function digits(value, count = 3) {
  if (Number.isNaN(value)) return "–";
  return (value !== 0 && Math.abs(value) < 1e-3 ? value.toExponential(1) : value.toPrecision(count)).replace(/^-/, "−");
}

function listNeighbours({ period, chosen }) {
  find("#neighbours").hidden = chosen < 0;
  if (chosen < 0) return;
  const name = data.names[chosen];
  const lists = [
    ["#driven-by", `What drives ${name}`, "granger", (edge) => edge.target === chosen],
    ["#drives", `What ${name} drives`, "granger", (edge) => edge.source === chosen],
    ["#moves-with", `What moves with ${name}`, "contemporaneous", (edge) => touches(edge, chosen)],
  ];
  for (const [selector, heading, kind, belongs] of lists) {
    const lines = edgesOf(kind, period).filter(belongs).map((edge) => {
      const other = data.names[edge.source === chosen ? edge.target : edge.source];
      return `${other}: weight ${digits(edge.weight)}, strength ${edge.strength.toFixed(2)}`;
    });
    if (isCut(kind, period)) lines.push("Any weaker edges are in edges.csv.");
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
    const chance = edge.p_value < 1e-30 ? "< 1e-30" : digits(edge.p_value, 2);
    const numbers = [edge.weight, edge.low, edge.high, edge.strength].map((value) => digits(value));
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
