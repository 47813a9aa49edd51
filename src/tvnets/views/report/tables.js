// Tables that sort, and that follow the chosen kind, time and series. `table` in tables.py describes their data.

const FIRST_LINES = 20;
const MORE_LINES = 200;
const PRINTED_LINES = 2000;

/** By a table's name: its element, how it is sorted, and how many of its lines are open. */
const tables = new Map();

const sortKey = (cell) => cell?.order ?? cell;
const isNumber = (cell) => typeof cell === "number" || cell === null;

function compareCells(a, b) {
  const [x, y] = [sortKey(a), sortKey(b)];
  if (typeof x === "string") return byName.compare(x, y);
  const known = (value) => (value === null || Number.isNaN(value) ? -Infinity : value);
  return known(x) - known(y) || 0;
}

function showTable(parent, table, shown) {
  if (!tables.has(table.name)) {
    const box = find("#table-template").content.firstElementChild.cloneNode(true);
    find(parent).append(Object.assign(box, { id: table.name }));
    tables.set(table.name, { box, lines: FIRST_LINES });
  }
  const view = Object.assign(tables.get(table.name), { table, shown });
  if (view.headings !== table.columns.join()) {
    Object.assign(view, { headings: table.columns.join(), column: -1 });
    view.box.querySelector("thead tr").replaceChildren(...table.columns.map((text, k) => sortingHeading(view, text, k)));
  }
  fillTable(view);
}

function sortingHeading(view, text, column) {
  const heading = element("th");
  heading.append(element("button", text));
  heading.onclick = () => {
    const largestFirst = text !== "p-value" && isNumber(view.table.rows[0]?.cells[column]);
    fillTable(Object.assign(view, { column, descending: column === view.column ? !view.descending : largestFirst }));
  };
  return heading;
}

function fillTable(view) {
  const { box, table, column, descending } = view;
  const { kind, period, chosen } = view.shown;
  const current = table.rows.filter((row) => (row.period ?? period) === period && (row.kind ?? kind) === kind);
  const rows = current.filter((row) => chosen < 0 || (row.series ?? [chosen]).includes(chosen));
  if (column >= 0) rows.sort((a, b) => compareCells(a.cells[column], b.cells[column]) * (descending ? -1 : 1));
  const numeric = table.columns.map((_, k) => rows.some((row) => isNumber(row.cells[k])));
  const lines = rows.slice(0, Math.max(view.lines, printing ? PRINTED_LINES : 0)).map((row) => tableLine(row, numeric));

  const whose = chosen >= 0 && table.rows[0]?.series ? `: only ${data.names[chosen]}` : "";
  const byPeriod = table.rows[0]?.period >= 0;
  const empty = byPeriod && !current.length ? "The page does not hold these for this network." : "None.";
  box.querySelector("h3").textContent = (byPeriod ? withLabel(table.heading, period) : table.heading) + whose;
  box.querySelector(".hint").textContent = rows.length ? table.hint : empty;
  box.querySelector(".scroll").hidden = !rows.length;
  box.querySelector("tbody").replaceChildren(...lines);
  box.querySelectorAll("th").forEach((heading, k) => {
    heading.ariaSort = k !== column ? "none" : descending ? "descending" : "ascending";
    heading.className = numeric[k] ? "number" : "";
  });
  Object.assign(box.querySelector(".more"), {
    hidden: lines.length === rows.length,
    textContent: `${count(rows.length - lines.length)} more lines`,
    onclick: () => fillTable(Object.assign(view, { lines: view.lines + MORE_LINES })),
  });
}

function tableLine({ cells, view }, numeric) {
  const line = element("tr");
  for (const [k, cell] of cells.entries()) {
    line.append(element("td", isNumber(cell) ? digits(cell) : (cell.text ?? cell), { className: numeric[k] ? "number" : "" }));
  }
  if (view) {
    line.className = "link";
    line.firstChild.replaceChildren(element("button", line.firstChild.textContent));
    line.onclick = async () => {
      await choose(view);
      find("#networks h2").focus({ preventScroll: true });
      find("#networks").scrollIntoView();
    };
  }
  return line;
}

