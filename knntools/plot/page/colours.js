// How a column colours the dots, and its legend. Both palettes suit colour-blind readers:
// Okabe and Ito's for classes, with a new shape for each further seven, and viridis for numbers.

const CLASS_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const CORNERS = [0, 3, 4, 4.5]; // a circle, a triangle, a diamond and a square
const GREY = { colour: "#98a1ae", shape: 0 };
const STEPS = 32;

function traceShape(context, shape, x, y, radius) {
  const corners = Math.floor(CORNERS[shape]), turn = CORNERS[shape] % 1;
  context.beginPath();
  if (!corners) context.arc(x, y, radius, 0, 2 * Math.PI);
  for (let i = 0; i < corners; i++) {
    const angle = (2 * Math.PI * (i + turn)) / corners, reach = radius * (corners === 3 ? 1.45 : 1.25);
    context.lineTo(x + reach * Math.sin(angle), y - reach * Math.cos(angle));
  }
}

// Returns the `styles`, each row's place among them, and for classes their `names`.
function colouring(column, length, isDark) {
  if (!column) return { styles: [{ colour: CLASS_COLOURS[isDark ? 4 : 0], shape: 0 }], styleOf: new Uint8Array(length) };
  const areDates = column.isText && column.values.length > 28 && column.values.every((v) => /^(\d{4}-\d\d|$)/.test(v));
  return column.isText && !areDates ? byClass(column, isDark) : byNumber(column, isDark);
}

function byClass(column, isDark) {
  const colours = [...CLASS_COLOURS, isDark ? "#f0e442" : "#1b2330"];
  const counts = new Uint32Array(column.values.length);
  for (const code of column.cells) counts[code]++;
  const used = [...counts.keys()].filter((code) => counts[code] && column.values[code]);
  const shown = used.sort((a, b) => counts[b] - counts[a]).slice(0, colours.length * CORNERS.length);
  shown.sort((a, b) => collator.compare(column.values[a], column.values[b]));

  const places = new Uint8Array(counts.length).fill(shown.length);
  shown.forEach((code, place) => { places[code] = place; });
  const styleOf = Uint8Array.from(column.cells, (code) => places[code]);
  const styles = shown.map((_, i) => ({ colour: colours[i % colours.length], shape: Math.floor(i / colours.length) }));
  const names = shown.map((code) => column.values[code]);
  const rest = styleOf.includes(shown.length) ? (used.length > shown.length ? "(others)" : "(missing)") : null;
  return { styles: [...styles, GREY], styleOf, names, rest };
}

function byNumber(column, isDark) {
  // The far ends do not set the scale, or one wild value would give all the others one colour.
  let [low, high] = [column.quantile(0.01), column.quantile(0.99)];
  if (low === high) [low, high] = [column.quantile(0), column.quantile(1)];
  const styles = Array.from({ length: STEPS }, (_, step) => {
    const share = step / (STEPS - 1);
    const place = 3.999 * (isDark ? 0.2 + 0.8 * share : 0.92 * (1 - share)); // high values stand out
    const [from, to] = VIRIDIS.slice(Math.floor(place));
    const hex = from.map((value, i) => Math.round(value + (place % 1) * (to[i] - value)).toString(16).padStart(2, "0"));
    return { colour: `#${hex.join("")}`, shape: 0 };
  });
  const styleOf = Uint8Array.from(column.keys, (key) => (
    Number.isNaN(key) ? STEPS : Math.max(0, Math.min(STEPS - 1, Math.floor((STEPS * (key - low)) / (high - low || 1))))));
  const ends = low === undefined ? ["", ""] : [low, high].map((key) => column.brief(column.keys.indexOf(key)));
  return { styles: [...styles, GREY], styleOf, ends };
}

// `choose(place)` is called when a class is clicked.
function legendOf({ styles, names, rest, ends }, chosen, choose) {
  if (ends) {
    const ramp = make("div", { class: "ramp" });
    ramp.style.background = `linear-gradient(90deg, ${styles.slice(0, -1).map((style) => style.colour)})`;
    return [make("span", {}, ends[0]), ramp, make("span", {}, ends[1])];
  }
  return [...(names ?? []), ...(rest ? [rest] : [])].map((name, place) => {
    const swatch = make("canvas", { width: 24, height: 24 }), context = swatch.getContext("2d");
    context.fillStyle = styles[place].colour;
    traceShape(context, styles[place].shape, 12, 13, 9);
    context.fill();
    const attributes = { "aria-pressed": place === chosen, title: "Select these rows", onclick: () => choose(place) };
    return make("button", attributes, swatch, name.slice(0, 40));
  });
}
