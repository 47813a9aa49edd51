// The edges that the page holds, and the lists and the table made from them. The user's text is only ever set as text.

const data = JSON.parse(document.getElementById("data").textContent);

let printing = false;

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];
const element = (tag, textContent, more) => Object.assign(document.createElement(tag), { textContent }, more);
const count = (number) => number.toLocaleString("en");
const byName = new Intl.Collator(undefined, { numeric: true });

function unpack([name, base64]) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return [name, new (["weight", "low", "high"].includes(name) ? Float32Array : Uint16Array)(bytes.buffer)];
}

const pairOf = (source, target) => source * data.names.length + target;

/** The edges of one kind in one period, strongest first: all, or those of a set of pairs. */
function edgesOf(kind, period, pairs) {
  const network = data.networks[kind];
  network.columns ??= Object.fromEntries(Object.entries(network.packed).map(unpack));
  const { source, target, weight, low, high, strength, surprise } = network.columns;
  const edges = [];
  for (let k = network.offsets[period]; k < network.offsets[period + 1]; k++) {
    if (pairs && !pairs.has(pairOf(source[k], target[k]))) continue;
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

const followed = (edges, chosen) => edges.filter((edge) => chosen < 0 || touches(edge, chosen));

/** The rows of the timeline's data set, for these pairs. */
function stripesOf(kind, order) {
  const stripes = new Map(order.map((pair) => [pair, { pair, period: [], weight: [], strength: [] }]));
  for (const period of data.labels.keys()) {
    for (const edge of edgesOf(kind, period, stripes)) {
      const stripe = stripes.get(pairOf(edge.source, edge.target));
      stripe.period.push(period);
      stripe.weight.push(edge.weight);
      stripe.strength.push(edge.strength);
    }
  }
  return [...stripes.values()];
}

function digits(value, places = 3) {
  if (value === null || Number.isNaN(value)) return "–";
  if (value > 0 && value < 1e-30) return "< 1e-30";
  const size = Math.abs(value);
  const rounded = size >= 1000 ? count(Math.round(value)) : `${+value.toPrecision(places)}`;
  return (size > 0 && size < 1e-3 ? value.toExponential(1) : rounded).replace(/^-/, "−");
}

function listNeighbours({ kind, period, chosen }) {
  find("#neighbours").hidden = chosen < 0;
  if (chosen < 0) return;
  const name = data.names[chosen];
  const directed = [
    [`What drives ${name}`, (edge) => edge.target === chosen],
    [`What ${name} drives`, (edge) => edge.source === chosen],
  ];
  const together = `What moves with ${name}${kind === "long_run" ? " in the long run" : ""}`;
  const lists = kind === "granger" ? directed : [[together, (edge) => touches(edge, chosen)]];
  const parts = lists.map(([heading, belongs]) => {
    const lines = edgesOf(kind, period).filter(belongs).map((edge) => {
      const other = data.names[edge.source === chosen ? edge.target : edge.source];
      return `${other}: weight ${digits(edge.weight)}, strength ${edge.strength.toFixed(2)}`;
    });
    const [part, list] = [element("div"), element("ul")];
    part.append(element("h3", withLabel(`${heading} (${count(lines.length)})`, period)), list);
    if (isCut(kind, period)) lines.push("Any weaker edges are in edges.csv.");
    list.append(...(lines.length ? lines : ["Nothing found."]).map((line) => element("li", line)));
    return part;
  });
  find("#neighbours").replaceChildren(...parts);
}

const withLabel = (text, period) => (data.labels.length > 1 ? `${text}, ${data.labels[period]}` : text);

function edgeTable({ kind, period, chosen }) {
  const rows = followed(edgesOf(kind, period), chosen).map(({ source, target, weight, low, high, strength, p_value }) => ({
    cells: [data.names[source], data.names[target], weight, low, high, strength, p_value],
    series: [source, target],
  }));
  return {
    name: "edges",
    heading: withLabel("Edges", period),
    hint: "Weights are in the units of the analysed series. Strength, a partial correlation from 0 to 1, compares edges.",
    columns: ["Source", "Target", "Weight", "95% low", "95% high", "Strength", "p-value"],
    rows,
  };
}

