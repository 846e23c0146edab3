// Join the map, the lists and the detail. The selection is the rows that pass every filter.

function start(table) {
  const filters = { search: null, area: null, legend: null };
  let coloured = table.target ?? table.scores[0], chosenClass = -1;

  const map = new MapView(byId("map"), table.places, {
    hover: (row, event) => showTip(table, row, coloured, event),
    open,
    select: (flags) => filter({ area: flags }),
  });
  const lists = new ListView(table, {
    open,
    // Findings get rings, and so do a few selected rows, which could be lost among the rest.
    change: () => map.set({ rings: !lists.isEverything || (lists.kept && lists.order.length <= 50) ? lists.rows : [] }),
  });

  // With the evidence that a list has for the row, or else with its nearest rows.
  function open(row, listing = lists.listing) {
    const places = table.listings.map((each) => each.rows.indexOf(row));
    const own = table.listings.indexOf(listing), which = places[own] >= 0 ? own : places.findIndex((place) => place >= 0);
    const others = which < 0 ? rowOf(table.neighbors, row) : rowOf(table.listings[which].evidence, places[which]);
    const notes = table.listings.flatMap(({ title, facts }, i) => {
      if (places[i] < 0) return [];
      const words = facts.filter((fact) => fact.exact(places[i])).map((fact) => `${fact.name} ${fact.brief(places[i])}`);
      return [[title, words.join(", ")].filter(Boolean).join(": ")];
    });
    const rows = row < 0 ? [] : [row, ...others];
    const hadFocus = byId("detail").contains(document.activeElement);
    showDetail(table, rows, notes, open);
    if (hadFocus) byId("detail").querySelector(".scrolls")?.focus();
    lists.mark(row);
    map.set({ links: rows });
    if (row >= 0) map.reveal(row);
  }

  function filter(changes) {
    const active = Object.values(Object.assign(filters, changes)).filter(Boolean);
    const kept = active.length ? active.reduce((a, b) => a.map((flag, row) => flag & b[row])) : null;
    byId("clear").hidden = !kept;
    map.set({ kept });
    lists.keep(kept);
  }

  function recolour() {
    map.set({ colouring: colouring(coloured, table.length, document.documentElement.classList.contains("dark")) });
    byId("legend").replaceChildren(...legendOf(map.colouring, chosenClass, (place) => {
      chooseClass(place === chosenClass ? -1 : place);
      byId("legend").children[place].focus();
    }));
  }

  function chooseClass(place) {
    chosenClass = place;
    recolour();
    filter({ legend: place < 0 ? null : map.colouring.styleOf.map((style) => style === place) });
  }

  function clear() {
    byId("search").value = "";
    Object.assign(filters, { search: null, area: null });
    chooseClass(-1);
  }

  function setTheme(isDark) {
    document.documentElement.classList.toggle("dark", isDark);
    byId("theme").setAttribute("aria-pressed", isDark);
    recolour();
  }

  document.title = byId("title").textContent = table.title;
  const limits = [
    table.rounded && "Numbers are rounded to seven digits.",
    table.omitted && `The last ${counted(table.omitted)} columns are left out.`,
  ];
  byId("summary").textContent = [table.summary, ...limits].filter(Boolean).join(" ");
  byId("colour").append(...table.all.map((column) => make("option", {}, column.name)), make("option", {}, "(nothing)"));
  byId("colour").selectedIndex = coloured ? table.all.indexOf(coloured) : table.all.length;
  byId("colour").onchange = (event) => {
    coloured = table.all[event.target.selectedIndex];
    chooseClass(-1);
  };
  byId("search").oninput = (event) => filter({ search: table.search(event.target.value) });
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && open(lists.rows[0] ?? -1));
  byId("select").onclick = () => {
    byId("select").setAttribute("aria-pressed", (map.selects = !map.selects));
    byId("map").classList.toggle("selects", map.selects);
  };
  byId("zoom-in").onclick = () => map.zoomBy(1.5);
  byId("zoom-out").onclick = () => map.zoomBy(1 / 1.5);
  byId("zoom-all").onclick = () => map.showAll();
  byId("clear").onclick = clear;
  byId("download").onclick = () => lists.download();
  byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));
  document.addEventListener("keydown", (event) => event.key === "Escape" && clear());

  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  setTheme(prefersDark.matches);
  lists.update();
  open(-1);
  requestAnimationFrame(() => document.body.classList.add("ready"));
}

readData().then(start).catch((error) => {
  byId("title").textContent = "This page could not be opened";
  byId("summary").textContent = `The file may be cut short, or the browser older than 2023. (${error})`;
});
