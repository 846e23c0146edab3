// The sortable lists, and their download. A listing has `rows`, and `facts` with a cell for each.

const PAGE = 100;

class ListView {
  // `on` has the functions open(row, evidence) and change().
  constructor(table, on) {
    const rows = Int32Array.from({ length: table.length }, (_, row) => row);
    const everything = { title: "All rows", rows, facts: table.all.slice(0, 4) };
    Object.assign(this, { table, on, listings: [...table.listings, everything], kept: null, current: -1 });
    byId("tabs").append(...this.listings.map((listing) => (
      make("button", { role: "tab", onclick: () => this.show(listing) }, make("b"), listing.title))));
    byId("tabs").onkeydown = (event) => moveFocus(event, "[role=tab]", "ArrowLeft", "ArrowRight");
    byId("list").onkeydown = (event) => moveFocus(event, "tbody button", "ArrowUp", "ArrowDown");
    this.listing = this.listings.find((listing) => listing.rows.length);
  }

  get isEverything() { return this.listing === this.listings.at(-1); }
  get rows() { return this.order.map((i) => this.listing.rows[i]); }

  show(listing) {
    Object.assign(this, { listing, sortedBy: null });
    this.update();
  }

  // Where none of this list's rows is kept, the list of all the rows takes its place.
  keep(kept) {
    this.kept = kept;
    if (this.places(this.listing).length) this.update();
    else this.show(this.listings.at(-1));
  }

  places({ rows }) {
    return Array.from(rows.keys()).filter((i) => !this.kept || this.kept[rows[i]]);
  }

  sortBy(column) {
    this.direction = column === this.sortedBy ? -this.direction : column.isText || !column.keys ? 1 : -1;
    this.sortedBy = column;
    this.update();
    byId("list").querySelector("[aria-sort] button").focus();
  }

  update() {
    const { listing, table, sortedBy } = this;
    this.order = this.places(listing);
    if (sortedBy) {
      const keys = sortedBy.keys ?? Float64Array.from(listing.rows, (row) => table.names?.keys[row] ?? row);
      this.order.sort((a, b) => Number.isNaN(keys[a]) - Number.isNaN(keys[b]) || this.direction * (keys[a] - keys[b]) || 0);
    }
    this.listings.forEach((each, i) => {
      const tab = byId("tabs").children[i];
      tab.setAttribute("aria-selected", each === listing);
      tab.firstChild.textContent = counted(this.kept ? this.places(each).length : each.rows.length);
    });
    byId("count").textContent = `${counted(this.order.length)}${this.kept ? ` of ${counted(listing.rows.length)}` : ""} row${listing.rows.length === 1 ? "" : "s"}`;
    byId("download").disabled = !this.order.length;
    this.render();
    this.on.change();
  }

  render() {
    if (!this.order.length) {
      byId("list").replaceChildren(make("p", { class: "hint" }, this.kept ? "No row matches." : "None was found."));
      return;
    }
    this.nameColumn ??= { name: this.table.names?.name ?? "row", isText: true };
    const heads = [this.nameColumn, ...this.listing.facts].map((column) => {
      const order = column !== this.sortedBy ? null : this.direction > 0 ? "ascending" : "descending";
      const button = make("button", { onclick: () => this.sortBy(column) }, column.name);
      return make("th", { "aria-sort": order, class: column.isText ? null : "number" }, button);
    });
    if (this.table.images) heads.splice(1, 0, make("th", {}, "image"));
    const body = make("tbody"), more = make("button", { class: "more" }, "Show more");
    more.onclick = () => {
      body.append(...this.order.slice(body.children.length, body.children.length + PAGE).map((i) => this.line(i)));
      more.hidden = body.children.length === this.order.length;
    };
    more.onclick();
    byId("list").replaceChildren(make("table", {}, make("thead", {}, make("tr", {}, heads)), body), more);
    byId("list").scrollTop = 0;
    this.mark(this.current);
  }

  line(i) {
    const { table, listing } = this, row = listing.rows[i];
    const name = make("td", {}, make("button", { tabindex: -1 }, table.names?.brief(row) || String(row)));
    const image = table.images && make("td", {}, table.image(row));
    const attributes = { "data-row": row, onclick: () => this.on.open(row, listing) };
    return make("tr", attributes, name, image, listing.facts.map((column) => cellOf(column, i)));
  }

  // Tab stops at one line only, and the arrows go on from there.
  mark(row) {
    this.current = row;
    const lines = [...byId("list").querySelectorAll("tbody tr")];
    const own = lines.find((line) => Number(line.dataset.row) === row);
    for (const line of lines) {
      line.classList.toggle("current", line === own);
      line.querySelector("button").tabIndex = line === (own ?? lines[0]) ? 0 : -1;
    }
  }

  download() {
    const { table, listing } = this;
    const columns = [table.names, table.target, ...table.columns, ...table.scores].filter(Boolean);
    const header = ["row", ...columns.map((column) => column.name), ...(listing.evidence ? ["evidence"] : [])];
    const lines = this.order.map((i) => {
      const row = listing.rows[i], named = (other) => table.names?.exact(other) ?? other;
      const evidence = listing.evidence ? [JSON.stringify(Array.from(rowOf(listing.evidence, i), named))] : [];
      return [String(row), ...columns.map((column) => column.exact(row)), ...evidence];
    });
    const parts = [header, ...lines].map((cells) => `${cells.map(csvCell).join(",")}\n`);
    const href = URL.createObjectURL(new Blob(parts, { type: "text/csv;charset=utf-8" }));
    make("a", { href, download: `${listing.title.toLowerCase().replace(" ", "-")}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
}

function cellOf(column, i) {
  return make("td", { class: column.isText ? null : "number", title: column.exact(i).slice(0, 2000) }, column.brief(i));
}

function moveFocus(event, selector, back, forward) {
  const buttons = [...event.currentTarget.querySelectorAll(selector)], place = buttons.indexOf(event.target);
  const next = place < 0 ? null : buttons[place + (event.key === forward) - (event.key === back)];
  if (!next || next === event.target) return;
  event.preventDefault();
  next.focus();
  next.click();
}
