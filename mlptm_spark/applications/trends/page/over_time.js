// The chosen series period by period: a chart, one period's figures, and a table.
const DASHES = [[], [7, 4], [2, 3], [8, 3, 2, 3]];
const LONGEST_STEP = 4; // periods; a longer time without documents is cut short, and breaks the lines
const MOST_BANDS = 3;
const MOST_MARKED = 60; // points of a line
const MOST_ROWS = 3000;
const TICK_PIXELS = 105; // the widest label, and room beside it
const AXIS_PIXELS = 52;
// A period of fewer documents may leave the chart, so that it does not flatten all the others.
const ENOUGH_DOCUMENTS = 5;
const ROOM_FOR_BAND = 1.5; // times the highest share; a wider interval leaves the chart too

const places = (() => {
  const steps = data.periods.slice(1).map(({ day }, n) => day - data.periods[n].day);
  const usual = steps.toSorted((a, b) => a - b)[steps.length >> 1];
  let x = 0;
  return [0, ...steps].map((step) => ({ x: (x += Math.min(step / usual || 0, LONGEST_STEP)), isAfterCut: step > LONGEST_STEP * usual }));
})();
const xOf = (period) => places[period].x;
const rules = {}; // by chart: the mark of the period that is read out

// The whole collection is drawn in the colour of text, and each value in one of its own.
function styleOf(series) {
  if (series.column === null) {
    const isAside = hasStandardised && !series.standardised;
    return { name: isAside ? "quiet" : "text", dash: DASHES[Number(isAside)], width: isAside ? 2 : 3 };
  }
  const n = view.lines.filter(({ column }) => column !== null).indexOf(series);
  return { name: `series-${n % 8}`, dash: DASHES[Math.floor(n / 4) % 4], width: 2 };
}

function unbroken(points) {
  const runs = [];
  for (const [n, point] of points.entries()) {
    const since = places.slice(points[n - 1]?.period + 1, point.period + 1);
    if (!n || since.length > LONGEST_STEP || since.some((x) => x.isAfterCut)) runs.push([]);
    runs.at(-1).push(point);
  }
  return runs;
}

const hasBand = (series) => series.standardised || view.lines.length <= MOST_BANDS;
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

function topOf(lines, claimed) {
  const tops = lines.map((series) => {
    const most = largest(series.points.map((x) => x.documents));
    const points = series.points.filter((x) => x.documents >= Math.min(ENOUGH_DOCUMENTS, most / 2));
    const highest = largest(points.map((x) => x.share));
    return hasBand(series) ? Math.min(largest(points.map((x) => x.high)), ROOM_FOR_BAND * highest) : highest;
  });
  return 1.08 * largest([...tops, ...claimed, 0.0001]);
}

// The periods that get a label: as many as have room, each in its full name.
function ticksWithin(pixels, range) {
  const scale = pixels / (range.end - range.start);
  const kept = [];
  for (const [period, { x }] of places.entries()) {
    const hasRoom = !kept.length || (x - xOf(kept.at(-1))) * scale >= TICK_PIXELS;
    if (hasRoom && (!kept.length || (range.end - x) * scale >= TICK_PIXELS / 3)) kept.push(period);
  }
  return kept;
}

// An empty chart of shares from 0 to `top` over the periods.
function timeFigure(id, top, ticks) {
  const margin = Math.max(0.5, places.at(-1).x / 100);
  const x_range = new Bokeh.Range1d({ start: -margin, end: places.at(-1).x + margin });
  const chart = figure({ x_range, y_range: new Bokeh.Range1d({ start: 0, end: top }), min_border_left: AXIS_PIXELS });
  const labelled = ticksWithin(byId("chart").clientWidth - AXIS_PIXELS, x_range);
  const major_label_overrides = new Map(labelled.map((n) => [xOf(n), data.periods[n].name]));
  chart.xaxes[0].setv({ ticker: new Bokeh.FixedTicker({ ticks: labelled.map(xOf) }), major_label_overrides });
  chart.xgrids[0].ticker = chart.xaxes[0].ticker;
  chart.yaxes[0].formatter = new Bokeh.NumeralTickFormatter({ format: "0[.][000]%" });
  chart.yaxes[0].ticker.desired_num_ticks = ticks;
  rules[id] = new Bokeh.Span({ dimension: "height", location: xOf(byId("period").valueAsNumber), line_color: colour("accent") });
  chart.add_layout(rules[id]);
  return chart;
}

function sharesChart({ lines, finding }) {
  const claimed = finding?.periods ? finding.shares : [];
  const chart = timeFigure("chart", topOf(lines, claimed), 6);
  for (const series of lines.toReversed()) {
    const { name, dash, width } = styleOf(series);
    const color = colour(name);
    for (const run of unbroken(series.points)) {
      const [y, y1, y2] = ["share", "low", "high"].map((key) => run.map((point) => point[key]));
      const x = run.map(({ period }) => xOf(period));
      if (hasBand(series)) {
        if (run.length > 1) chart.varea({ x, y1, y2, fill_color: color, fill_alpha: 0.14 }).name = `band ${series.name}`;
        else chart.segment({ x0: x, x1: x, y0: y1, y1: y2, line_color: color, line_alpha: 0.4 });
      }
      chart.line({ x, y, line_color: color, line_width: width, line_dash: dash }).name = `line ${series.name}`;
      if (run.length === 1 || series.points.length <= MOST_MARKED) chart.scatter({ x, y, color, size: 5 });
    }
  }
  if (claimed.length) {
    const x0 = finding.periods.map(([first]) => xOf(first) - 0.4);
    const x1 = finding.periods.map(([, last]) => xOf(last) + 0.4);
    chart.segment({ x0, x1, y0: claimed, y1: claimed, line_color: colour("flag"), line_width: 3 }).name = "claim";
  }
  return chart;
}

// By period, the part of all documents that have the value which causes a mix.
function partsOf({ cause, series }) {
  const all = series.get(data.common[0]).points;
  return new Map(cause.points.map(({ period, documents }) => [period, documents / all[period].documents]));
}

function causeChart(shown) {
  const parts = shown.cause ? partsOf(shown) : new Map();
  const chart = timeFigure("cause-chart", 1.1 * largest([0.01, ...parts.values()]), 2);
  const bars = { x: [...parts.keys()].map(xOf), top: [...parts.values()] };
  chart.vbar({ ...bars, width: 0.8, fill_color: colour("own"), line_color: null }).name = "cause";
  return chart;
}

function drawCharts() {
  draw("chart", () => sharesChart(view));
  if (view.cause) draw("cause-chart", () => causeChart(view));
}

function lineKey(series) {
  const { name, dash, width } = styleOf(series);
  const make = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const pair of Object.entries(attributes)) made.setAttribute(...pair);
    return made;
  };
  const key = make("svg", { width: 28, height: 8, "aria-hidden": true });
  key.append(make("path", { d: "M0 4H28", stroke: `var(--${name})`, "stroke-width": width, "stroke-dasharray": dash.join(" ") }));
  return key;
}

// The figures of one period. They also serve as the chart's legend.
function readOut(period) {
  const { name } = data.periods[period];
  byId("period").value = period;
  byId("period").setAttribute("aria-valuetext", name);
  byId("period-name").textContent = name;
  for (const rule of Object.values(rules)) rule.location = xOf(period);
  byId("readout").replaceChildren(
    ...view.lines.map((series) => {
      const point = series.points.find((x) => x.period === period);
      const figures = point ? figureOf(point) : element("span", { class: "figure quiet" }, "no documents");
      return element("li", {}, element("span", {}, lineKey(series), inLanguage("", series.name)), figures);
    }),
  );
  if (view.cause) {
    const part = element("span", { class: "figure" }, element("b", {}, inPercent(partsOf(view).get(period) ?? 0)), " of the documents");
    byId("readout").append(element("li", {}, element("span", {}, inLanguage("", view.cause.name)), part));
  }
}

function showOverTime() {
  const rows = view.lines
    .flatMap((series) => series.points.map((point) => ({ ...point, name: series.name })))
    .sort((a, b) => a.period - b.period);
  const row = (x) => [element("span", {}, `${data.periods[x.period].name}, `, inLanguage("", x.name)), whole(x.documents), inPercent(x.share), interval(x)];
  byId("figures").replaceChildren(
    rows.length > MOST_ROWS
      ? element("p", {}, `These lines have ${whole(rows.length)} points. Choose fewer, or read the output's tables.`)
      : table([data.date, "Documents", "Share", "95% interval"], rows.map(row), "numbers"),
  );
  byId("key").textContent = [
    view.finding?.periods && "The two level bars are the shares that the finding compares.",
    places.some((x) => x.isAfterCut) && "Long times without documents are cut short.",
  ].filter(Boolean).join(" ");
  byId("cause").hidden = !view.cause;
  if (view.cause) {
    byId("cause-title").replaceChildren("The part of the documents that have ", inLanguage("", view.cause.column), " ", inLanguage("", view.cause.name));
  }
  readOut(byId("period").valueAsNumber);
  drawCharts();
}

function startOverTime() {
  byId("over-time-title").textContent = `By ${data.date}`;
  byId("period").max = data.periods.length - 1;
  byId("period").value = data.periods.length - 1;
  byId("period").addEventListener("input", () => readOut(byId("period").valueAsNumber));
  const follow = (event) => {
    const scale = drawn.get("chart")?.view.frame.x_scale;
    if (!scale) return;
    const x = scale.invert(event.clientX - byId("chart").getBoundingClientRect().left);
    const nearest = places.reduce((best, own, n) => (Math.abs(own.x - x) < Math.abs(xOf(best) - x) ? n : best), 0);
    if (nearest !== byId("period").valueAsNumber) readOut(nearest);
  };
  for (const id of ["chart", "cause-chart"]) {
    for (const type of ["pointerdown", "pointermove"]) byId(id).addEventListener(type, follow, true);
  }
  let width = byId("chart").clientWidth;
  new ResizeObserver(() => {
    if (width !== (width = byId("chart").clientWidth)) drawCharts();
  }).observe(byId("chart"));
}
