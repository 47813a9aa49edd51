// Draws the charts, and redraws them when a control changes. It follows edges.js in one script.

const state = { period: data.periods.length - 1, chosen: -1, sortKey: "strength", descending: true, pages: 1 };
const explained = (kind) => edgesOf(kind, state.period).reduce((sum, edge) => sum + edge.strength ** 2, 0);
state.kind = explained("granger") >= explained("contemporaneous") ? "granger" : "contemporaneous";

const views = {};
let drawnKind;
let drawing = Promise.resolve();

/** Change the state and redraw. Changes that come faster than they can be drawn share one drawing. */
function update(change) {
  Object.assign(state, { pages: 1 }, change);
  const ticket = (update.latest = {});
  document.body.ariaBusy = "true";
  drawing = drawing.then(async () => {
    if (update.latest !== ticket) return;
    await draw({ ...state });
    if (update.latest === ticket) document.body.ariaBusy = "false";
  });
}

async function embed(name, spec) {
  views[name]?.finalize();
  const actions = { export: true, source: false, compiled: false, editor: false };
  // SVG keeps text selectable, and a canvas draws thousands of marks faster.
  const crowded = name === "timeline" ? data.periods.length > 40 : data.names.length > 64;
  const options = { mode: "vega-lite", renderer: crowded ? "canvas" : "svg", actions, downloadFileName: name, scaleFactor: 2 };
  views[name] = (await vegaEmbed(`#${name}`, spec, options)).view;
  return views[name];
}

/** A chart along time, on which a click picks the period. */
async function embedOverTime(name, spec) {
  const view = await embed(name, spec);
  view.addEventListener("click", (event) => {
    const left = view.container().querySelector(".marks").getBoundingClientRect().left;
    const time = +view.scale("x").invert(event.clientX - left - view.padding().left - view.origin()[0]);
    update({ period: Math.max(data.periods.findLastIndex((period) => period.from <= time), 0) });
  });
}

async function embedKind(kind) {
  const { graph, matrix, timeline } = data.networks[kind].charts;
  (await embed("graph", graph)).addEventListener("click", (_, item) => {
    const series = item?.datum?.id ?? -1;
    update({ chosen: series === state.chosen ? -1 : series });
  });
  await embed("matrix", matrix);
  if (timeline) await embedOverTime("timeline", timeline);
}

async function draw(shown) {
  const { kind, period, chosen } = shown;
  const edges = edgesOf(kind, period);
  const inGraph = edges.filter((edge, rank) => rank < data.mostEdges || touches(edge, chosen));
  showControls(shown);
  find("#caption").textContent = caption(data.networks[kind].counts[period], edges.length, inGraph.length);
  listNeighbours(shown);
  fillTable(shown);

  if (drawnKind !== kind) await embedKind((drawnKind = kind));
  for (const [name, rows] of [["graph", inGraph], ["matrix", edges.slice(0, data.mostCells)]]) {
    await views[name].signal("chosen", chosen).data("edges", rows.map((row) => ({ ...row }))).resize().runAsync();
  }
  if (data.periods.length === 1) return;
  for (const name of ["timeline", ...Object.keys(data.overTime)]) {
    await views[name].data("period", [{ ...data.periods[period] }]).runAsync();
  }
}

function caption(found, held, drawn) {
  if (found === 0) return "No edge of this kind was found here.";
  const count = (number) => number.toLocaleString("en");
  const graph = drawn < found ? `The graph shows ${count(drawn)} of the ${count(found)} edges, strongest first. ` : "";
  const matrix = held > data.mostCells ? `The matrix shows the ${count(data.mostCells)} strongest. ` : "";
  const page = held < found ? `This page holds the ${count(held)} strongest; edges.csv has them all. ` : "";
  return `${graph}${matrix}${page}Click a node to follow one series.`;
}

function showControls({ kind, period, chosen }) {
  for (const button of findAll("#kinds button")) {
    button.ariaPressed = button.dataset.kind === kind;
    button.lastChild.textContent = `(${data.networks[button.dataset.kind].counts[period].toLocaleString("en")})`;
  }
  for (const meaning of findAll("#meaning [data-kind]")) meaning.hidden = meaning.dataset.kind !== kind;
  find("#period").value = find("#slider").value = period;
  find("#chosen").value = chosen;
}

function connectControls() {
  const byName = new Intl.Collator(undefined, { numeric: true });
  const series = data.names.map((name, i) => new Option(name, i)).sort((a, b) => byName.compare(a.text, b.text));
  find("#chosen").append(...series);
  find("#chosen").onchange = (event) => update({ chosen: +event.target.value });
  find("#period").append(...data.periods.map((period, i) => new Option(period.label, i)));
  find("#slider").max = data.periods.length - 1;
  find("#period").onchange = find("#slider").oninput = (event) => update({ period: +event.target.value });
  find("#time-word").textContent = data.periodWord;
  find("#time-control").hidden = find("#over-time .hint").hidden = data.periods.length === 1;
  find("#over-time").hidden = Object.keys(data.overTime).length === 0;
  find("#more").onclick = () => update({ pages: state.pages + 1 });
  for (const button of findAll("#kinds button")) button.onclick = () => update({ kind: button.dataset.kind });
  for (const heading of findAll("#edges th")) {
    const sortKey = heading.dataset.key;
    const largestFirst = ["weight", "low", "high", "strength"].includes(sortKey);
    heading.onclick = () => update({ sortKey, descending: sortKey === state.sortKey ? !state.descending : largestFirst });
  }
}

async function start() {
  for (const [name, spec] of Object.entries(data.overTime)) await embedOverTime(name, spec);
}

connectControls();
drawing = start();
update({});
