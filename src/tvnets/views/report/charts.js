// Figures: a chart under its heading, fitted to the page, with buttons that save it.

const PAPER = 700; // pixels across A4, within its margins
const OVERHANG = 56; // pixels right of a time axis, for the slanted dates
const NARROW_GUTTER = 90;

/** By a figure's name: its element, its definition, its view, and what it now shows. */
const figures = new Map();

const signalOf = (spec, name) => spec.params.find((signal) => signal.name === name);

/** `content` has the chart's `signals` and `sets` of data, and may have its `height`, `heading` and `remark`. */
async function showFigure(parent, name, spec, content) {
  if (!figures.has(name)) figures.set(name, { name, box: figureBox(parent, name) });
  const figure = figures.get(name);
  const heading = content.heading ?? spec.title.text;
  const remarks = [content.remark ?? [], spec.title?.subtitle ?? []].flat();
  Object.assign(figure, { content, heading, remarks });
  figure.box.hidden = false;
  figure.box.querySelector("h3").textContent = heading;
  figure.box.querySelector(".hint").textContent = remarks.join(" ");
  if (figure.spec !== spec) {
    figure.view?.finalize();
    // SVG keeps text selectable, and a canvas draws thousands of marks faster.
    const crowded = name === "matrix" ? data.names.length > 64 : name === "timeline" && data.labels.length > 40;
    const renderer = crowded ? "canvas" : "svg";
    const view = await embed(figure.box.querySelector(".chart"), { ...spec, title: undefined }, renderer);
    Object.assign(figure, { spec, view });
    view.addEventListener("click", (event, item) => onClick(figure, event, item));
  }
  feed(figure.view, figure);
  await fit(figure);
}

function hideFigures(...names) {
  for (const name of names) if (figures.has(name)) figures.get(name).box.hidden = true;
}

function figureBox(parent, name) {
  const box = find("#figure-template").content.firstElementChild.cloneNode(true);
  for (const button of box.querySelectorAll("button")) button.onclick = () => save(figures.get(name), button.value);
  find(parent).append(Object.assign(box, { id: name }));
  return box;
}

async function embed(place, spec, renderer) {
  const patch = (vega) => {
    for (const axis of vega.axes ?? []) ((axis.encode ??= {}).labels ??= {}).interactive = true;
    return vega;
  };
  // Beside long names, a narrow time axis has room for its legend only to the left.
  const config = signalOf(spec, "pixels") && { legend: { layout: { bottom: { anchor: "end" } } } };
  return (await vegaEmbed(place, spec, { mode: "vega-lite", renderer, actions: false, patch, config })).view;
}

function feed(view, { spec, content: { signals = {}, sets = {}, height } }) {
  for (const [name, value] of Object.entries(signals)) if (signalOf(spec, name)) view.signal(name, value);
  for (const [name, rows] of Object.entries(sets)) view.data(name, rows.map((row) => ({ ...row })));
  if (height) view.height(height);
}

/** Time axes fill the page and line up. Graphs are scaled by the style sheet, and other charts give up width. */
async function fit({ name, box, spec, view }) {
  const room = printing ? PAPER : box.parentElement.clientWidth;
  const alongTime = signalOf(spec, "pixels");
  const gutter = alongTime && (room > PAPER ? signalOf(spec, "gutter").value : NARROW_GUTTER);
  const resize = (width) => {
    if (alongTime) view.signal("gutter", gutter).signal("pixels", width);
    if (name === "matrix") view.height(width);
    return view.width(width).resize().runAsync();
  };
  const width = alongTime ? room - gutter - OVERHANG : spec.width;
  await resize(width);
  const picture = box.querySelector(".marks");
  const excess = (picture.viewBox?.baseVal.width ?? picture.width / devicePixelRatio) - room;
  if (excess > 0 && !spec.datasets.nodes) await resize(Math.max(width - Math.ceil(excess), 100));
}

async function fitFigures() {
  for (const figure of figures.values()) if (figure.view && !figure.box.hidden) await fit(figure);
}

/** A node or a name chooses its series, and a place on a time axis its network. */
function onClick({ spec, view, box }, event, item) {
  const named = item?.mark.role === "axis-label" ? view.signal("labels").indexOf(item.text) : -1;
  const series = spec.datasets.nodes ? (item?.datum?.id ?? -1) : named;
  if (series >= 0) return choose({ chosen: series === state.chosen ? -1 : series });
  if (!signalOf(spec, "pixels") || !data.spans.length) return;
  const left = box.querySelector(".marks").getBoundingClientRect().left;
  const x = event.clientX - left - view.padding().left - view.origin()[0];
  if (x < 0 || x > view.width()) return;
  const time = +view.scale("x").invert(x);
  const { id } = data.spans.findLast((span) => span.from <= time) ?? data.spans[0];
  choose(event.shiftKey ? { against: id } : { period: id });
}

/** Draws the chart anew at its full size, with the words that say what it shows. */
async function save(figure, form) {
  await drawing;
  const subtitle = [document.title, ...figure.remarks];
  const view = await embed(element("div"), { ...figure.spec, title: { text: figure.heading, subtitle } }, "svg");
  feed(view, figure);
  await view.resize().runAsync();
  const href = form === "png" ? await view.toImageURL(form, 2) : `data:image/svg+xml,${encodeURIComponent(await view.toSVG())}`;
  view.finalize();
  element("a", "", { href, download: `${figure.heading.replace(/[^\p{L}\p{N}-]+/gu, " ").trim()}.${form}` }).click();
}

