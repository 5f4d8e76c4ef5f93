// Draws a Plotly figure with Plotly.react, so that zoom persists across updates. When the points are
// samples, it adds image tooltips, one lasso selection for all panels, and a player for the frames.

const THUMBNAIL_PIXELS = 84; // as in chart.css
const FRAME_INTERVAL_MS = 550;
const charts = new WeakMap();

function loadPlotly(url) {
  return (window.dabiasPlotly ??= new Promise((resolve, reject) => {
    const onload = () => resolve(window.Plotly);
    document.head.append(Object.assign(document.createElement("script"), { src: url, onload, onerror: reject }));
  }));
}

// Plotly's lasso redraws every point on each mouse move, so the shape-drawing mode replaces it.
const LASSO_MODE = "drawclosedpath";
// Defined once: Plotly recreates the plot, and resets the zoom, if a mode bar button changes.
const activateLasso = (plot) => window.Plotly.relayout(plot, { dragmode: LASSO_MODE });

// Returns the entries of `sampleIndices` whose point in `trace` lies inside `shape`.
function findSamplesInShape(shape, trace, sampleIndices) {
  const decodeFloats = ({ bdata }) => new Float32Array(Uint8Array.from(atob(bdata), (c) => c.charCodeAt(0)).buffer);
  const [x, y] = [trace.x, trace.y].map(decodeFloats);
  const [path, context] = [new Path2D(shape.path), document.createElement("canvas").getContext("2d")];
  return sampleIndices.filter((_, pointIndex) => context.isPointInPath(path, x[pointIndex], y[pointIndex]));
}

class Chart {
  constructor(root) {
    this.plot = root.querySelector(".plot");
    this.tooltip = root.querySelector(".tooltip");
    this.player = root.querySelector(".player");
    [this.button, this.slider, this.frameLabel] = this.player.children;
    this.slider.oninput = () => (this.pause(), this.draw());
    this.button.onclick = () => (this.timer ? this.pause() : this.play());
    this.resizeObserver = new ResizeObserver(() => this.drawnWidth !== this.plot.clientWidth && this.draw());
    this.resizeObserver.observe(this.plot);
  }

  async update({ data, setTriggerValue }) {
    this.plot.style.height = `${data.height}px`;
    this.plot.setAttribute("aria-label", data.description);
    this.Plotly = await loadPlotly(data.plotlyUrl);
    Object.assign(this, { figure: JSON.parse(data.figure_json), samples: data.samples, setTriggerValue });
    this.selected = data.selected;
    const lastFrame = (this.figure.frames?.length ?? 0) - 1;
    this.player.hidden = lastFrame < 1;
    if (lastFrame > 0 && Number(this.slider.max) !== lastFrame) Object.assign(this.slider, { max: lastFrame, value: lastFrame });
    await this.draw();
  }

  async draw() {
    this.drawnWidth = this.plot.clientWidth; // 0 while hidden; the observer redraws it once visible
    if (!this.figure || this.closed || !this.drawnWidth) return;
    const { data, layout, frames } = structuredClone(this.figure);
    const frame = frames?.[this.slider.value];
    if (frame) this.frameLabel.textContent = `${frame.name} trained`;
    const selectedSamples = new Set(this.selected);
    const selectedPoints = this.samples?.indices.flatMap((sample, point) => (selectedSamples.has(sample) ? [point] : [])) ?? [];
    const traces = data.map((trace, i) => ({
      ...trace,
      ...frame?.data[i],
      ...(this.samples && trace.customdata && { selectedpoints: selectedPoints.length ? selectedPoints : null }),
    }));
    const { color, fontFamily } = getComputedStyle(this.plot);
    for (const trace of traces) if (trace.type === "heatmap") trace.textfont = { color };
    const lassoButton = { name: "Lasso", icon: this.Plotly.Icons.lasso, attr: "dragmode", val: LASSO_MODE, click: activateLasso };
    const drawPromise = this.Plotly.react(
      this.plot,
      traces,
      {
        ...layout,
        ...frame?.layout,
        width: this.drawnWidth,
        font: { color, family: fontFamily },
        uirevision: layout.uirevision ?? true,
        editrevision: Math.random(), // discards the lasso's shape
        shapes: layout.shapes ?? [],
      },
      {
        displaylogo: false,
        displayModeBar: this.samples ? true : "hover",
        modeBarButtons: [[...(this.samples ? [lassoButton] : []), "zoom2d", "pan2d", "autoScale2d", "toImage"]],
      },
    );
    this.pendingDraws = Promise.allSettled([this.pendingDraws, drawPromise]).then(() => {});
    await drawPromise;
    if (this.samples && !this.hasSampleListeners && !this.closed) this.addSampleListeners();
  }

  addSampleListeners() {
    this.hasSampleListeners = true;
    const selectSamples = (indices) => {
      this.selected = indices;
      this.setTriggerValue("lasso", { indices });
      setTimeout(() => this.draw());
    };
    this.plot.on("plotly_relayout", ({ shapes }) => {
      const shape = shapes?.at(-1);
      if (!shape) return;
      const trace = this.plot.data.find(({ xaxis }) => xaxis === shape.xref);
      selectSamples(findSamplesInShape(shape, trace, this.samples.indices));
    });
    const clearOnDoubleClick = ({ detail: clickCount }) => {
      if (clickCount === 2 && this.plot.layout.dragmode === LASSO_MODE) selectSamples([]);
    };
    this.plot.addEventListener("mousedown", clearOnDoubleClick, true);
    this.plot.on("plotly_hover", ({ points: [point], event }) => this.showTooltip(point, event));
    this.plot.on("plotly_unhover", () => (this.tooltip.hidden = true));
  }

  showTooltip({ pointIndex, customdata: prediction }, { clientX, clientY }) {
    const { sprite, columnCount, domains, domainNames, labels, classNames } = this.samples;
    const [thumbnail, text] = this.tooltip.children;
    const [row, column] = [Math.floor(pointIndex / columnCount), pointIndex % columnCount];
    if (this.sprite !== sprite) thumbnail.style.backgroundImage = `url(${(this.sprite = sprite)})`;
    thumbnail.style.backgroundSize = `${columnCount * THUMBNAIL_PIXELS}px auto`;
    thumbnail.style.backgroundPosition = `-${column * THUMBNAIL_PIXELS}px -${row * THUMBNAIL_PIXELS}px`;
    const label = classNames[labels[pointIndex]] ?? "unknown";
    text.textContent = `${domainNames[domains[pointIndex]]}\nlabel ${label}\npredicted ${classNames[prediction]}`;
    this.tooltip.hidden = false;
    const left = Math.min(clientX + 16, innerWidth - this.tooltip.offsetWidth - 8);
    Object.assign(this.tooltip.style, { left: `${left}px`, top: `${clientY + 16}px` });
  }

  play() {
    if (this.slider.value === this.slider.max) this.slider.value = 0;
    this.button.textContent = "Pause";
    this.draw();
    this.timer = setInterval(() => {
      this.slider.stepUp();
      this.draw();
      if (this.slider.value === this.slider.max) this.pause();
    }, FRAME_INTERVAL_MS);
  }

  pause() {
    this.timer = clearInterval(this.timer);
    this.button.textContent = "Play";
  }

  close() {
    this.closed = true;
    this.pause();
    this.resizeObserver.disconnect();
    // Plotly finishes a draw asynchronously, and throws if the plot has been purged by then.
    this.pendingDraws?.then(() => this.Plotly.purge(this.plot));
  }
}

export default function (component) {
  const root = component.parentElement.querySelector(".dabias-chart");
  if (!charts.has(root)) charts.set(root, new Chart(root));
  const chart = charts.get(root);
  chart.update(component);
  return () => (chart.close(), charts.delete(root));
}
