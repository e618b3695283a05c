"use strict";
// Draws each .timeline from the JSON inside it; timelines.py describes that data.
// A model's text reaches the page only through textContent and fillText.

const AXIS = 22, GAP = 4, LABELS = 96, DEEPEST_ZOOM = 1e7, FADED = 0.15;
const figure = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 3 });

/** The index of the first bar that ends after `time`. */
function firstAfter(bars, time) {
  let low = 0, high = bars.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bars[middle][1] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

function tickStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

class Timeline {
  constructor(root) {
    Object.assign(this, JSON.parse(root.querySelector("script").textContent));
    this.root = root;
    this.canvas = root.querySelector("canvas");
    this.tip = root.querySelector(".tip");
    this.lanes = this.views[0];
    this.from = 0;
    this.span = this.length;
    this.matches = null;
    this.listenToControls();
    this.listenToPointer();
    this.draw();
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  get scale() { return Math.max(this.canvas.clientWidth - LABELS, 1) / this.span; }
  timeAt(x) { return this.from + (x - LABELS) / this.scale; }

  show(from, span) {
    this.span = span;
    this.from = Math.min(Math.max(from, 0), this.length - span);
    this.tip.hidden = true;
    this.draw();
  }

  zoom(factor, around = this.from + this.span / 2) {
    const span = Math.min(Math.max(this.span / factor, this.length / DEEPEST_ZOOM), this.length);
    this.show(around - ((around - this.from) * span) / this.span, span);
  }

  listenToControls() {
    const pan = (share) => this.show(this.from + share * this.span, this.span);
    const keys = {
      "+": () => this.zoom(2), "=": () => this.zoom(2), "-": () => this.zoom(0.5), 0: () => this.show(0, this.length),
      ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2),
    };
    for (const button of this.root.querySelectorAll("button")) button.onclick = keys[button.value];
    this.canvas.onkeydown = (event) => event.ctrlKey || event.metaKey || keys[event.key]?.();
    this.root.querySelector("select")?.addEventListener("change", ({ target }) => {
      this.lanes = this.views[target.selectedIndex];
      this.draw();
    });
    this.root.querySelector("input").oninput = ({ target }) => {
      const wanted = target.value.toLowerCase();
      this.matches = wanted ? this.tips.map((lines) => lines.join("\n").toLowerCase().includes(wanted)) : null;
      this.draw();
    };
  }

  listenToPointer() {
    const { canvas } = this;
    let held = null;
    canvas.onpointerdown = (event) => {
      held = this.timeAt(event.offsetX);
      canvas.setPointerCapture(event.pointerId);
      this.describe(event);
    };
    canvas.onlostpointercapture = () => (held = null);
    canvas.onpointerleave = (event) => (this.tip.hidden = event.pointerType !== "touch");
    canvas.onpointermove = (event) => {
      if (held === null) this.describe(event);
      else this.show(this.from + held - this.timeAt(event.offsetX), this.span);
    };
    canvas.ondblclick = (event) => this.zoom(4, this.timeAt(event.offsetX));
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
      event.preventDefault();
      this.zoom(2 ** (-Math.max(Math.min(event.deltaY, 60), -60) / 100), this.timeAt(event.offsetX));
    }, { passive: false });
  }

  describe({ offsetX, offsetY }) {
    const bars = this.lanes.find((lane) => offsetY >= lane.top && offsetY < lane.top + lane.height + GAP)?.bars ?? [];
    const time = this.timeAt(offsetX), slack = 2 / this.scale, next = firstAfter(bars, time);
    const bar = [bars[next], bars[next - 1]].find((bar) => bar && bar[0] - slack <= time && time <= bar[1] + slack);
    this.tip.hidden = !bar || offsetX < LABELS;
    if (this.tip.hidden) return;
    const [start, end, tip] = bar, [title, ...facts] = this.tips[tip];
    const lines = [title, `${figure(end - start)} ${this.unit}, from ${figure(start)}`, ...facts];
    const paragraph = (textContent) => Object.assign(document.createElement("p"), { textContent });
    this.tip.replaceChildren(...lines.map(paragraph));
    this.tip.style.left = `${Math.max(Math.min(offsetX + 12, this.canvas.clientWidth - this.tip.offsetWidth), 0)}px`;
    this.tip.style.top = `${this.canvas.offsetTop + offsetY + 18}px`;
  }

  draw() {
    const { canvas } = this, style = getComputedStyle(canvas), pen = canvas.getContext("2d");
    const colours = {};
    this.colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
    let height = AXIS;
    for (const lane of this.lanes) {
      lane.top = height + (lane.is_apart ? 3 * GAP : 0);
      height = lane.top + lane.height + GAP;
    }
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    this.drawAxis(pen);
    for (const lane of this.lanes) this.drawLane(pen, lane);
  }

  drawAxis(pen) {
    const { scale } = this, step = tickStep(100 / scale);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.from + this.span; tick++) {
      const x = Math.round(LABELS + (tick * step - this.from) * scale), label = `${figure(tick * step)} ${this.unit}`;
      pen.fillStyle = this.colour("rule");
      pen.fillRect(x, 2, 1, AXIS - 2);
      pen.fillStyle = this.colour("quiet");
      if (x + 5 + pen.measureText(label).width < this.canvas.clientWidth) pen.fillText(label, x + 5, 9);
    }
  }

  drawLane(pen, { label, top, height, bars }) {
    const { scale, from } = this, edge = this.canvas.clientWidth;
    pen.fillStyle = this.colour("quiet");
    pen.fillText(label, 0, top + height / 2);
    pen.fillStyle = this.colour("wash");
    pen.fillRect(LABELS, top, edge - LABELS, height);
    const columns = new Map(); // bars thinner than a pixel add up to one that shows how busy the lane is there
    for (let at = firstAfter(bars, from); at < bars.length && bars[at][0] < from + this.span; at++) {
      const [start, end, tip, colour, fill, caption] = bars[at], isMatch = this.matches?.[tip];
      const left = LABELS + Math.max(start - from, 0) * scale;
      const width = Math.min(LABELS + (end - from) * scale, edge) - left;
      if (width < 1 && !isMatch) {
        const x = Math.floor(left + width / 2);
        columns.set(x, [colour, (columns.get(x)?.[1] ?? 0) + width * fill]);
        continue;
      }
      pen.globalAlpha = isMatch === false ? FADED : 1;
      pen.fillStyle = this.colour(colour);
      pen.fillRect(left, top + height, width > 3 ? width - 1 : Math.max(width, 1), -height * fill);
      if (caption && width > 30 && pen.measureText(caption).width + 9 < width) {
        pen.fillStyle = this.colour("paper");
        pen.fillText(caption, left + 4, top + height / 2 + 0.5);
      }
    }
    pen.globalAlpha = this.matches ? FADED : 1;
    for (const [x, [colour, fill]] of columns) {
      pen.fillStyle = this.colour(colour);
      pen.fillRect(x, top + height, 1, -Math.max(height * Math.min(fill, 1), 1));
    }
    pen.globalAlpha = 1;
  }
}

for (const root of document.querySelectorAll(".timeline")) root.timeline = new Timeline(root);
