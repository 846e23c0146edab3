// The data, as _page.py packs them, and cells as text. No cell is ever parsed as markup.

const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };
const byId = (id) => document.getElementById(id);
const counted = (n) => n.toLocaleString("en");
const collator = new Intl.Collator("en", { numeric: true });

// Children that are strings become text nodes.
function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null));
  return element;
}

async function readData() {
  const text = atob(byId("data").textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));

  const array = ({ type, start, shape }) => {
    const size = shape.reduce((a, b) => a * b, 1);
    return Object.assign(new ARRAYS[type](buffer, 4 + length + start, size), { shape });
  };
  const column = (each) => each && new Column(each.name, array(each.cells), each.values);
  return new Table({
    ...header,
    places: array(header.places),
    neighbors: array(header.neighbors),
    images: header.images && array(header.images),
    target: column(header.target),
    names: column(header.names),
    scores: header.scores.map(column),
    columns: header.columns.map(column),
    listings: header.listings.map(({ title, rows, evidence, facts }) => (
      { title, rows: array(rows), evidence: array(evidence), facts: facts.map(column) })),
  });
}

// A row of a matrix.
function rowOf(matrix, i) {
  const width = matrix.length / matrix.shape[0];
  return matrix.subarray(i * width, (i + 1) * width);
}

// Numbers, with NaN for a gap; or else places among the texts in `values`.
class Column {
  constructor(name, cells, values) {
    Object.assign(this, { name, cells, values, isText: Boolean(values) });
  }

  exact(i) {
    const cell = this.cells[i];
    if (this.isText) return this.values[cell];
    if (Number.isNaN(cell)) return "";
    if (!(this.cells instanceof Float32Array)) return String(cell);
    const forms = [6, 7, 8, 9].map((digits) => Number(cell.toPrecision(digits)));
    return String(forms.find((form) => Math.fround(form) === cell));
  }

  brief(i) {
    const text = this.exact(i);
    if (this.isText) return text.length > 200 ? `${text.slice(0, 200)}\u2026` : text;
    return text.length > 9 ? briefNumber(this.cells[i]) : text;
  }

  // Numbers that sort the rows.
  get keys() {
    if (!this.isText) return this.cells;
    if (!this.ranks) {
      const order = [...this.values.keys()].sort((a, b) => collator.compare(this.values[a], this.values[b]));
      const ranks = new Float32Array(order.length);
      order.forEach((code, rank) => { ranks[code] = this.values[code] === "" ? NaN : rank; });
      this.ranks = Float32Array.from(this.cells, (code) => ranks[code]);
    }
    return this.ranks;
  }

  // The numbers in a sample of the rows, sorted.
  get sample() {
    const step = Math.ceil(this.cells.length / 5000);
    this.sorted ??= Float64Array.from(this.keys.filter((key, i) => i % step === 0 && !Number.isNaN(key))).sort();
    return this.sorted;
  }

  quantile(level) {
    return this.sample[Math.round(level * (this.sample.length - 1))];
  }

  // About 1 for two unrelated rows.
  difference(a, b) {
    const x = this.cells[a], y = this.cells[b];
    if (Object.is(x, y)) return 0;
    if (this.isText || Number.isNaN(x - y)) return 1;
    const spread = (this.quantile(0.9) - this.quantile(0.1)) / 2;
    return spread ? Math.abs(x - y) / spread : 1;
  }

  // Sets `found` to 1 in the rows whose text holds the words, or whose number is that number.
  search(words, found) {
    if (this.isText) {
      this.folded ??= this.values.map((value) => value.toLowerCase());
      const matches = this.folded.map((value) => value.includes(words));
      this.cells.forEach((code, i) => { if (matches[code]) found[i] = 1; });
    } else if (!Number.isNaN(Number(words))) {
      const number = this.cells instanceof Float32Array ? Math.fround(words) : Number(words);
      this.cells.forEach((cell, i) => { if (cell === number) found[i] = 1; });
    }
  }
}

function briefNumber(number) {
  return String(Math.abs(number) >= 1e5 ? Math.round(number) : Number(number.toPrecision(5)));
}

class Table {
  constructor(parts) {
    Object.assign(this, parts);
    this.length = this.places.shape[0];
    this.columns = this.columns.filter((column) => column.name !== this.names?.name);
    this.all = [this.target, ...this.scores, ...this.columns].filter(Boolean);
  }

  name(row) {
    return this.names?.brief(row) || `Row ${row}`;
  }

  search(text) {
    const words = text.trim().normalize().toLowerCase();
    if (!words) return null;
    const found = new Uint8Array(this.length);
    if (/^#\d+$/.test(words)) found[Number(words.slice(1))] = 1;
    for (const column of [this.names, this.target, ...this.columns]) column?.search(words, found);
    return found;
  }

  image(row) {
    if (!this.images) return null;
    const [, height, width, channels] = this.images.shape;
    const values = rowOf(this.images, row), pixels = new ImageData(width, height);
    for (let i = 0; i < pixels.data.length; i++) {
      const channel = i % 4, first = (i >> 2) * channels;
      pixels.data[i] = channel === 3 && channels < 4 ? 255 : values[first + Math.min(channel, channels - 1)];
    }
    const canvas = make("canvas", { class: "image", width, height, role: "img", "aria-label": this.name(row) });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  }
}

// A spreadsheet would run text that starts like a formula. An apostrophe keeps it text.
function csvCell(text) {
  const isFormula = text.length > 1 && /^\s*[=+\-@]/.test(text) && !Number.isFinite(Number(text));
  const safe = isFormula ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}
