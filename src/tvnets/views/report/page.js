// The reader's choices, and what the page shows for them. The other scripts come before this one, in one module.

/** The `kind` of edge, the `period` and the one it is compared `against`, and the `chosen` series. -1 is none. */
const state = {};
let drawing = Promise.resolve();

/** Change the state and redraw. Changes that come faster than they can be drawn share one drawing. */
function update(change) {
  Object.assign(state, change);
  const ticket = (update.latest = {});
  document.body.ariaBusy = "true";
  return (drawing = drawing.then(async () => {
    if (update.latest !== ticket) return;
    await draw({ ...state });
    if (update.latest === ticket) document.body.ariaBusy = "false";
  }));
}

function choose(change) {
  writeAddress({ ...state, ...change });
  return update(change);
}

async function draw(shown) {
  const { period, against, chosen } = shown;
  const periods = against < 0 || against === period ? [period] : [against, period].sort((a, b) => a - b);
  showControls(shown);
  listNeighbours(shown);
  for (const [place, some] of Object.entries(data.tables)) for (const table of some) showTable(`#${place}`, table, shown);

  const signals = { chosen };
  const outlined = data.outlinesSpans ? data.spans.filter((span) => periods.includes(span.id)) : [];
  for (const [place, name, spec] of data.overTime) {
    await showFigure(`#${place}`, name, spec, { signals, sets: { period: outlined } });
  }
  await (periods.length === 1 ? drawOne(shown) : drawTwo(shown, periods));
  const { timeline, spread } = data.networks[shown.kind].charts;
  if (timeline) await drawTimeline(shown, timeline, outlined);
  if (spread) await showFigure("#across", "spread", spread, { signals });
  else hideFigures("spread");
}

async function drawOne(shown) {
  const { kind, period, chosen } = shown;
  const { title, charts, counts } = data.networks[kind];
  const [edges, heading] = [edgesOf(kind, period), withLabel(title, period)];
  const cut = `This page holds the ${count(edges.length)} strongest edges; edges.csv has them all.`;
  find("#caption").textContent = isCut(kind, period) ? cut : "";
  showTable("#edge-table", edgeTable(shown), shown);
  hideFigures("second", "difference");
  await drawGraph("graph", shown, heading, edges, counts[period]);
  const cells = edges.slice(0, data.mostCells);
  const remark = howMany(cells.length, counts[period], chosen);
  await showFigure("#pictures", "matrix", charts.matrix, { heading, remark, signals: { chosen }, sets: { edges: cells } });
}

async function drawTwo(shown, periods) {
  const { title, counts } = data.networks[shown.kind];
  const differences = differencesOf(shown.kind, periods);
  find("#caption").textContent = describeDifferences(shown.kind, periods, differences);
  showTable("#edge-table", differenceTable(periods, differences), shown);
  hideFigures("matrix");
  for (const [side, name] of ["graph", "second"].entries()) {
    const period = periods[side];
    await drawGraph(name, shown, withLabel(title, period), edgesOf(shown.kind, period), counts[period]);
  }
  const [first, second] = periods.map((period) => data.labels[period]);
  const remarks = [`${second}, less ${first}.`, "Blue rose, vermilion fell, and faint lines are unsure."];
  await drawGraph("difference", shown, `${title}, the difference`, differences, differences.length, remarks);
}

function drawGraph(name, { kind, chosen }, heading, edges, found, remarks = []) {
  const drawn = edges.filter((edge, rank) => rank < data.mostEdges || touches(edge, chosen));
  const remark = [howMany(drawn.length, found, chosen), ...remarks];
  const content = { heading, remark, signals: { chosen }, sets: { edges: drawn } };
  return showFigure("#pictures", name, data.networks[kind].charts.graph, content);
}

function howMany(drawn, found, chosen) {
  const edges = found ? `${count(found)} edge${found === 1 ? "" : "s"}.` : "No edge was found.";
  return `${drawn < found ? `The leading ${count(drawn)} of ` : ""}${edges}${following(chosen)}`;
}

const following = (chosen) => (chosen < 0 ? "" : ` Following ${data.names[chosen]}.`);

function drawTimeline({ kind, chosen }, spec, period) {
  const order = data.networks[kind].leading[chosen] ?? [];
  const remark = `${order.length ? "" : "No edge was found at any time."}${following(chosen)}`;
  const sets = { period, stripes: stripesOf(kind, order) };
  const height = spec.height * Math.max(order.length / 2, 1); // it is defined with room for two stripes
  return showFigure("#across", "timeline", spec, { remark, signals: { order }, sets, height });
}

function showControls({ kind, period, against, chosen }) {
  for (const button of findAll("#kinds button")) {
    button.ariaPressed = button.dataset.kind === kind;
    button.lastChild.textContent = `(${count(data.networks[button.dataset.kind].counts[period])})`;
  }
  for (const meaning of findAll("#meaning [data-kind]")) meaning.hidden = meaning.dataset.kind !== kind;
  find("#period").value = find("#slider").value = period;
  find("#against").value = against;
  find("#chosen").value = chosen;
  find("#clear").disabled = chosen < 0;
}

function connectControls() {
  const options = (texts) => texts.map((text, k) => new Option(text, k));
  find("#chosen").append(...options(data.names).sort((a, b) => byName.compare(a.text, b.text)));
  for (const key of ["period", "against"]) find(`#${key}`).append(...options(data.labels));
  for (const key of ["period", "against", "chosen"]) find(`#${key}`).onchange = (event) => choose({ [key]: +event.target.value });
  for (const button of findAll("#kinds button")) button.onclick = () => choose({ kind: button.dataset.kind });
  find("#slider").max = data.labels.length - 1;
  find("#slider").oninput = (event) => choose({ period: +event.target.value });
  find("#slider").hidden = data.labels.length < 5;
  find("#clear").onclick = () => choose({ chosen: -1 });
  find("#word").textContent = data.word;
  for (const control of findAll(".several")) control.hidden = data.labels.length === 1;
  find("#clicks").hidden = data.spans.length < 2;
  find("#over-time").hidden = !data.overTime.some(([place]) => place === "over-time");
  find("#flows").hidden = !data.tables.shares.length;
}

/** Paper cannot unfold or scroll, and is narrower than most screens. */
function preparePrint(event) {
  printing = event.type === "beforeprint";
  for (const details of findAll("details")) details.open = printing;
  tables.forEach(fillTable);
  fitFigures();
}

connectControls();
addEventListener("beforeprint", preparePrint);
addEventListener("afterprint", preparePrint);
addEventListener("hashchange", () => update(readAddress()));
addEventListener("resize", () => update({}));
update(readAddress());
