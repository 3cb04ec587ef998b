// The one table of the page: any <table> gets sorting, and a long one search and pages. All can be downloaded.
"use strict";

const ROWS_PER_PAGE = 15;
const POSITION = /^(?:chr)?(\w+):([\d,]+)(?:-([\d,]+))?$/;

// A column is { heading, text: row => its text, exact: row => its number }. Only columns of numbers have `exact`.
function textColumn(heading, text) {
  return { heading, text };
}

function numberColumn(heading, name, format) {
  return { heading, exact: (row) => row[name], text: (row) => (row[name] == null ? "" : format(row[name])) };
}

// Those of `columns`, which are by name, for which `values` has anything to show.
function filledColumns(values, columns) {
  return Object.keys(columns).filter((name) => values[name]?.some((value) => value != null)).map((name) => columns[name]);
}

function tableOf(rows, columns) {
  const table = element("table");
  const kind = (column) => (column.exact ? "number" : "");
  table.createTHead().insertRow().append(...columns.map((column) => element("th", { scope: "col", className: kind(column) }, column.heading)));
  const body = table.createTBody();
  for (const row of rows) {
    body.insertRow().append(...columns.map((column) => {
      const cell = element("td", { className: kind(column) }, column.text(row) ?? "");
      if (column.exact?.(row) != null) cell.dataset.exact = column.exact(row);
      return cell;
    }));
  }
  return table;
}

// A word is found in any cell, or among the row's `data-also`. chr6:100-900 finds the positions in that range.
function matches(line, word) {
  const cells = [...line.cells].map((cell) => cell.textContent.toLowerCase());
  if ([...cells, line.dataset.also?.toLowerCase() ?? ""].some((cell) => cell.includes(word))) return true;
  const [, chrom, start, end = start] = word.match(POSITION) ?? [];
  const number = (digits) => Number(digits.replaceAll(",", ""));
  return Boolean(chrom) && cells.some((cell) => {
    const [, itsChrom, itsStart, itsEnd = itsStart] = cell.match(POSITION) ?? [];
    return itsChrom === chrom && number(itsEnd) >= number(start) && number(itsStart) <= number(end);
  });
}

// Empty cells come last either way.
function compareCells(a, b, direction) {
  if (!a.textContent || !b.textContent) return Number(!a.textContent) - Number(!b.textContent);
  if (a.dataset.exact && b.dataset.exact) return direction * (a.dataset.exact - b.dataset.exact);
  return direction * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
}

function downloadLines(lines, name) {
  // An apostrophe keeps a spreadsheet from running text as a formula.
  const field = (cell) => cell.dataset.exact ?? `"${cell.textContent.replace(/^[=@+\t\r-]/, "'$&").replaceAll('"', '""')}"`;
  const text = lines.map((line) => `${[...line.cells].map(field).join(",")}\n`).join("");
  element("a", { href: URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })), download: `${name}.csv` }).click();
}

// Put `table` into `host` with its controls. `onChoose` makes rows selectable: it gets the chosen row's first place in
// the table, or null when a search finds nothing.
function dataTable(host, table, { name = "table", hint = "", scope = "", onChoose } = {}) {
  const all = [...table.tBodies[0].rows];
  const headings = [...table.tHead.rows[0].cells];
  let ordered = all, found = all, page = 0, pageSize = ROWS_PER_PAGE;

  const search = element("input", { type: "search", placeholder: hint, oninput: filter });
  const status = element("span", { ariaLive: "polite" });
  search.dataset.role = "search";
  status.dataset.role = "status";
  const button = (label, onclick) => element("button", { type: "button", className: "link", onclick }, label);
  const turn = (pages) => () => { page += pages; show(); };
  const previous = button("Previous", turn(-1)), next = button("Next", turn(1));
  const download = button("Download CSV", () => downloadLines([table.tHead.rows[0], ...found], name));

  function show() {
    const first = page * pageSize, lines = found.slice(first, first + pageSize);
    table.tBodies[0].replaceChildren(...lines);
    status.textContent = found.length ? `${first + 1} to ${first + lines.length} of ${found.length}${scope}` : `Nothing found${scope}`;
    previous.disabled = page === 0;
    next.disabled = first + pageSize >= found.length;
  }

  function choose(line) {
    all.forEach((other) => other.classList.toggle("chosen", other === line));
    onChoose(line ? all.indexOf(line) : null);
  }

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    found = ordered.filter((line) => words.every((word) => matches(line, word)));
    page = 0;
    show();
    if (onChoose) choose(found[0]);
  }

  function sortBy(column) {
    const direction = headings[column].ariaSort === "ascending" ? -1 : 1;
    headings.forEach((heading) => { heading.ariaSort = null; });
    headings[column].ariaSort = direction > 0 ? "ascending" : "descending";
    ordered = [...all].sort((a, b) => compareCells(a.cells[column], b.cells[column], direction));
    filter();
  }

  headings.forEach((heading, column) => {
    heading.replaceChildren(element("button", { type: "button", onclick: () => sortBy(column) }, heading.textContent));
  });
  for (const line of onChoose ? all : []) Object.assign(line, { tabIndex: 0, onclick: () => choose(line), onfocus: () => choose(line) });
  if (!onChoose) {
    addEventListener("beforeprint", () => { [page, pageSize] = [0, all.length]; show(); });
    addEventListener("afterprint", () => { pageSize = ROWS_PER_PAGE; show(); });
  }

  const isLong = all.length > ROWS_PER_PAGE || onChoose;
  const above = isLong ? [element("div", { className: "controls" }, element("label", {}, "Search ", search), status)] : [];
  const below = element("div", { className: "controls" }, ...(isLong ? [previous, next] : []), download);
  host.replaceChildren(...above, element("div", { className: "scroll", tabIndex: 0 }, table), below);
  filter();
}

widgets.table = (box, data, part) => dataTable(part("rows"), box.querySelector("table"), data);
