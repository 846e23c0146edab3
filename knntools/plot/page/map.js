// The map. Dots are blended straight into the pixels, since a canvas draws paths far too slowly
// for 100,000 of them. Places are in CSS pixels, and `ratio` gives the screen's own.

const REACH = 12; // of the pointer
const MOST_RINGS = 500;

class MapView {
  // `on` has the functions hover(row, event), open(row) and select(flags).
  constructor(canvas, places, on) {
    Object.assign(this, { canvas, places, on, length: places.length / 2, pointers: new Map() });
    Object.assign(this, { context: canvas.getContext("2d"), selects: false, rings: [], links: [] });
    const span = (axis) => {
      const sorted = places.filter((_, i) => i % 2 === axis).sort();
      return [(sorted[0] + sorted.at(-1)) / 2, sorted.at(-1) - sorted[0] || 1];
    };
    [[this.middleX, this.spanX], [this.middleY, this.spanY]] = [span(0), span(1)];
    this.showAll();
    new ResizeObserver(() => this.redraw()).observe(canvas);
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.release(event);
    canvas.onpointerleave = () => on.hover(-1);
    canvas.onkeydown = (event) => this.key(event);
    canvas.onfocus = canvas.onblur = () => this.redraw();
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.offsetX, event.offsetY);
    }, { passive: false });
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }
  get scale() { return 0.9 * this.zoom * Math.min(this.width / this.spanX, this.height / this.spanY); }

  // Functions from a row to its place on the screen.
  get onScreen() {
    const { scale, places } = this;
    const left = this.width / 2 - scale * this.centreX, top = this.height / 2 + scale * this.centreY;
    return [(row) => left + scale * places[2 * row], (row) => top - scale * places[2 * row + 1]];
  }

  set(changes) {
    Object.assign(this, changes);
    this.redraw();
  }

  showAll() {
    this.set({ zoom: 1, centreX: this.middleX, centreY: this.middleY });
  }

  panBy(dx, dy) {
    this.set({ centreX: this.centreX - dx / this.scale, centreY: this.centreY + dy / this.scale });
  }

  // The point at (x, y) stays where it is.
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    this.panBy(this.width / 2 - x, this.height / 2 - y);
    this.zoom = Math.min(Math.max(this.zoom * factor, 0.5), 1e4);
    this.panBy(x - this.width / 2, y - this.height / 2);
  }

  reveal(row) {
    const [x, y] = this.onScreen.map((place) => place(row));
    if (x < 0 || y < 0 || x > this.width || y > this.height) this.panBy(this.width / 2 - x, this.height / 2 - y);
  }

  // Or -1. A dimmed row is found only if no other is within reach.
  nearest(x, y, reach = REACH) {
    const [xOf, yOf] = this.onScreen, best = [[-1, reach ** 2], [-1, reach ** 2]];
    for (let row = 0; row < this.length; row++) {
      const squared = (xOf(row) - x) ** 2 + (yOf(row) - y) ** 2, kind = this.kept?.[row] ?? 1;
      if (squared < best[kind][1]) best[kind] = [row, squared];
    }
    return best[1][0] >= 0 ? best[1][0] : best[0][0];
  }

  within([x0, y0, x1, y1]) {
    const [xOf, yOf] = this.onScreen;
    return Uint8Array.from({ length: this.length }, (_, row) => (
      (xOf(row) - x0) * (xOf(row) - x1) <= 0 && (yOf(row) - y0) * (yOf(row) - y1) <= 0));
  }

  press(event) {
    const { offsetX: x, offsetY: y } = event;
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, [x, y]);
    this.travel = this.pointers.size > 1 ? Infinity : 0;
    this.box = this.pointers.size === 1 && (this.selects || event.shiftKey) ? [x, y, x, y] : null;
  }

  move(event) {
    const { offsetX: x, offsetY: y } = event, last = this.pointers.get(event.pointerId);
    this.on.hover(last ? -1 : this.nearest(x, y), event);
    if (!last) return;
    const other = [...this.pointers.values()].find((each) => each !== last);
    this.pointers.set(event.pointerId, [x, y]);
    this.travel += Math.hypot(x - last[0], y - last[1]);
    if (this.box) {
      this.set({ box: [...this.box.slice(0, 2), x, y] });
    } else if (other) {
      const before = Math.hypot(last[0] - other[0], last[1] - other[1]) || 1;
      this.zoomBy(Math.hypot(x - other[0], y - other[1]) / before, ...other);
    } else {
      this.panBy(x - last[0], y - last[1]);
    }
  }

  release(event) {
    if (this.pointers.delete(event.pointerId) && event.type === "pointerup") {
      if (this.travel < 5) this.on.open(this.nearest(event.offsetX, event.offsetY));
      else if (this.box) this.on.select(this.within(this.box));
    }
    this.set({ box: null });
  }

  key(event) {
    const action = {
      ArrowLeft: () => this.panBy(40, 0),
      ArrowRight: () => this.panBy(-40, 0),
      ArrowUp: () => this.panBy(0, 40),
      ArrowDown: () => this.panBy(0, -40),
      "+": () => this.zoomBy(1.5),
      "=": () => this.zoomBy(1.5),
      "-": () => this.zoomBy(1 / 1.5),
      0: () => this.showAll(),
      s: () => this.on.select(this.within([0, 0, this.width, this.height])),
      Enter: () => this.on.open(this.nearest(this.width / 2, this.height / 2, Infinity)),
    }[event.key.length > 1 ? event.key : event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (this.colouring && this.width && this.height) this.draw();
    });
  }

  draw() {
    const ratio = Math.min(devicePixelRatio, 2), { canvas, context } = this;
    const width = Math.round(this.width * ratio), height = Math.round(this.height * ratio);
    if (this.pixels?.width !== width || this.pixels.height !== height) {
      Object.assign(canvas, { width, height });
      this.pixels = new ImageData(width, height);
    }
    const theme = getComputedStyle(canvas);
    const [paper, ink, dim] = ["card", "ink", "dim"].map((name) => theme.getPropertyValue(`--${name}`).trim());
    const room = Math.min(this.width, this.height) / Math.sqrt(this.length);
    const radius = Math.min(Math.max(0.22 * room * this.zoom ** 0.6, 0.8), 5);

    new Uint32Array(this.pixels.data.buffer).fill(asPixel(paper));
    if (this.kept) this.drawDots(0, ratio, radius, dim);
    this.drawDots(1, ratio, radius);
    context.putImageData(this.pixels, 0, 0);
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    this.drawNames(paper, ink);
    this.drawMarks(radius, paper, ink);
  }

  // Those that are kept (1), or those that are not (0).
  drawDots(kind, ratio, radius, oneColour) {
    const { styles, styleOf } = this.colouring, { width, height } = this.pixels, [xOf, yOf] = this.onScreen;
    const pixels = new Uint32Array(this.pixels.data.buffer), edge = Math.ceil(1.5 * radius * ratio);
    const stamps = CORNERS.map((_, shape) => stampOf(shape, radius * ratio, edge, width));
    const colours = styles.map((style) => asPixel(oneColour ?? style.colour));
    for (let row = 0; row < this.length; row++) {
      if ((this.kept?.[row] ?? 1) !== kind) continue;
      const x = Math.round(xOf(row) * ratio), y = Math.round(yOf(row) * ratio);
      if (x < edge || y < edge || x >= width - edge || y >= height - edge) continue;
      const colour = colours[styleOf[row]], stamp = stamps[styles[styleOf[row]].shape];
      for (let i = 0; i < stamp.length; i += 2) {
        const at = y * width + x + stamp[i], alpha = stamp[i + 1], old = pixels[at];
        const redBlue = ((colour & 0xff00ff) * alpha + (old & 0xff00ff) * (256 - alpha)) >>> 8;
        const green = ((colour & 0xff00) * alpha + (old & 0xff00) * (256 - alpha)) >>> 8;
        pixels[at] = 0xff000000 | (redBlue & 0xff00ff) | (green & 0xff00);
      }
    }
  }

  // Each class's name, where its rows are densest, if it has that place mostly to itself.
  drawNames(paper, ink) {
    const { context, colouring } = this, [xOf, yOf] = this.onScreen, taken = [];
    colouring.homes ??= homesOf(this.places, colouring);
    Object.assign(context, { font: "600 13px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    Object.assign(context, { fillStyle: ink, strokeStyle: paper, lineWidth: 4, lineJoin: "round" });
    for (const [name, row] of colouring.homes) {
      const x = xOf(row), y = yOf(row) - 14, half = context.measureText(name).width / 2;
      if (taken.some(([left, top, other]) => Math.abs(left - x) < half + other && Math.abs(top - y) < 16)) continue;
      taken.push([x, y, half]);
      context.strokeText(name, x, y);
      context.fillText(name, x, y);
    }
  }

  drawMarks(radius, paper, ink) {
    const { context } = this, [xOf, yOf] = this.onScreen, [own, ...others] = this.links;
    const stroke = (lineWidth, strokeStyle, trace) => {
      Object.assign(context, { lineWidth, strokeStyle }).beginPath();
      trace();
      context.stroke();
    };
    const ring = (row, size) => {
      context.moveTo(xOf(row) + size, yOf(row));
      context.arc(xOf(row), yOf(row), size, 0, 2 * Math.PI);
    };
    const ringed = this.rings.slice(0, MOST_RINGS), { styles, styleOf } = this.colouring;
    for (const row of [...ringed, ...this.links]) { // on top, since other dots may hide them
      context.fillStyle = styles[styleOf[row]].colour;
      traceShape(context, styles[styleOf[row]].shape, xOf(row), yOf(row), radius + 0.5);
      context.fill();
    }
    stroke(1, ink, () => ringed.forEach((row) => ring(row, radius + 2)));
    for (const [lineWidth, colour] of own === undefined ? [] : [[5, paper], [1.8, ink]]) {
      stroke(lineWidth, colour, () => {
        ring(own, radius + 7);
        for (const row of others) {
          const dx = xOf(row) - xOf(own), dy = yOf(row) - yOf(own), inside = (radius + 7) / Math.hypot(dx, dy);
          if (inside >= 1) continue;
          context.moveTo(xOf(own) + inside * dx, yOf(own) + inside * dy);
          context.lineTo(xOf(row), yOf(row));
        }
      });
    }
    if (this.box) {
      const [x0, y0, x1, y1] = this.box;
      stroke(1, ink, () => context.rect(x0, y0, x1 - x0, y1 - y0));
    }
    if (this.canvas.matches(":focus-visible")) {
      stroke(1, ink, () => context.rect(this.width / 2 - 5, this.height / 2 - 5, 10, 10));
    }
  }
}

// From "#rrggbb" to the four bytes of a pixel, with red first.
function asPixel(colour) {
  const [red, green, blue] = [1, 3, 5].map((i) => parseInt(colour.slice(i, i + 2), 16));
  return (0xff000000 | (blue << 16) | (green << 8) | red) >>> 0;
}

// Pairs of an offset from a dot's centre, among pixels of that width, and an opacity out of 256.
function stampOf(shape, radius, edge, width) {
  const side = 2 * edge + 1, stamp = [];
  const context = make("canvas", { width: side, height: side }).getContext("2d", { willReadFrequently: true });
  traceShape(context, shape, edge + 0.5, edge + 0.5, radius);
  context.fill();
  context.getImageData(0, 0, side, side).data.forEach((alpha, i) => {
    const x = (i >> 2) % side, y = Math.floor((i >> 2) / side);
    if (i % 4 === 3 && alpha > 16) stamp.push((y - edge) * width + x - edge, Math.round(0.85 * alpha));
  });
  return Int32Array.from(stamp);
}

// Pairs of a class's name and one of its rows. The places lie within 1 of the origin.
function homesOf(places, { names = [], styleOf }) {
  const side = 24, step = (i) => Math.floor((places[i] + 1) * 0.499 * side);
  const squareOf = (row) => step(2 * row) * side + step(2 * row + 1);
  const counts = names.map(() => new Uint32Array(side ** 2)), totals = new Uint32Array(side ** 2);
  styleOf.forEach((style, row) => {
    totals[squareOf(row)]++;
    if (style < names.length) counts[style][squareOf(row)]++;
  });
  const offsets = [-side, 0, side].flatMap((offset) => [offset - 1, offset, offset + 1]);
  const around = (table, cell) => offsets.reduce((sum, offset) => sum + (table[cell + offset] ?? 0), 0);
  return names.flatMap((name, style) => {
    const isOwn = (cell) => around(counts[style], cell) > Math.max(0.7 * around(totals, cell), 0.05 * size);
    const size = counts[style].reduce((a, b) => a + b);
    const own = counts[style].map((count, cell) => (isOwn(cell) ? count : 0));
    const cell = own.indexOf(Math.max(...own));
    return own[cell] > 1 ? [[name.slice(0, 24), styleOf.findIndex((each, row) => each === style && squareOf(row) === cell)]] : [];
  });
}
