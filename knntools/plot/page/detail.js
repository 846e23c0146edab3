// One row: in a tip, and beside its neighbours.

const TIP_COLUMNS = 9, DETAIL_COLUMNS = 80;
const NOTABLE = 0.5; // the least difference that is picked out, where unrelated rows have about 1

function showTip(table, row, coloured, event) {
  const tip = byId("tip");
  tip.hidden = row < 0;
  if (row < 0) return;
  const columns = [...new Set([table.target, coloured, ...table.columns])].filter(Boolean);
  const lines = columns.slice(0, TIP_COLUMNS).map((column) => (
    make("tr", {}, make("td", {}, column.name), make("td", {}, column.brief(row)))));
  tip.replaceChildren(make("div", {}, make("b", {}, table.name(row)), table.image(row), make("table", {}, lines)));
  const { clientX: x, clientY: y } = event;
  tip.style.left = `${Math.max(x + 14 + tip.offsetWidth > innerWidth ? x - 14 - tip.offsetWidth : x + 14, 0)}px`;
  tip.style.top = `${Math.max(Math.min(y + 14, innerHeight - tip.offsetHeight - 4), 0)}px`;
}

// `rows` are the row itself and then the others. `open(row)` goes to one of those.
function showDetail(table, rows, notes, open) {
  if (!rows.length) {
    const hint = "Click a dot, or a line of a list, to see that row beside its neighbours.";
    byId("detail").replaceChildren(make("p", { class: "hint" }, hint));
    return;
  }
  const link = (row, i) => (i ? make("button", { onclick: () => open(row) }, table.name(row)) : make("b", {}, table.name(row)));
  const parts = [table.images && imageStrip(table, rows, link), (!table.images || table.columns.length > 0) && comparison(table, rows, link)];
  const title = make("h2", {}, table.name(rows[0]), make("span", {}, notes.map((note) => ` \u00b7 ${note}`)));
  byId("detail").replaceChildren(title, make("div", { class: "scrolls", tabindex: 0 }, parts.filter(Boolean)));
}

function imageStrip(table, rows, link) {
  return make("div", { class: "strip" }, rows.map((row, i) => {
    const label = table.target && make("div", {}, `${table.target.name}: ${table.target.brief(row)}`);
    return make("figure", {}, table.image(row), make("figcaption", {}, link(row, i), label));
  }));
}

// The columns in which the row differs most come first. Beside a lone repeat, any difference counts.
function comparison(table, [own, ...others], link) {
  const least = others.length === 1 ? 0 : NOTABLE;
  const apart = new Map(table.columns.map((column) => (
    [column, others.reduce((sum, row) => sum + column.difference(own, row), 0)])));
  const sorted = [...table.columns].sort((a, b) => apart.get(b) - apart.get(a));
  const columns = [table.target, ...sorted.slice(0, DETAIL_COLUMNS)].filter(Boolean);

  const heads = columns.map((column) => make("th", { class: column.isText ? null : "number", title: column.name }, column.name));
  const lines = [own, ...others].map((row, i) => (
    make("tr", { class: i ? null : "current" }, make("td", {}, link(row, i)), columns.map((column) => {
      const cell = cellOf(column, row), differs = column.difference(own, row) > least;
      cell.classList.toggle("differs", differs);
      if (!least) cell.textContent = column.exact(row).slice(0, 2000);
      return cell;
    }))));
  return make("table", {}, make("thead", {}, make("tr", {}, make("th", {}, "row"), heads)), make("tbody", {}, lines));
}
