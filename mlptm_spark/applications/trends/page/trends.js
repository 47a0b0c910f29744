// One topic's shares, as a chart and a table. The address names the topic.
const DASHES = ["solid", "dashed", "dotted", "dashdot"];
const MARKERS = ["circle", "square", "triangle", "diamond"];
const MARKER_SIGNS = ["●", "■", "▲", "◆"];
const isLanguage = (column) => ["lang", "language"].includes(column);
const valueName = (column, value) => (value === null ? "(none)" : isLanguage(column) ? languageName(value) : value);
const seriesNames = data.series.map(
  (values) => values.map((value, n) => valueName(data.columns[n], value)).join(", ") || "All documents",
);
const seriesColour = (n) => colour(`series-${n % 8}`);

function chosen() {
  const id = new URLSearchParams(location.hash.slice(1)).get("topic") ?? data.findings[0]?.topic;
  return data.topics.find((topic) => String(topic.id) === String(id)) ?? data.topics[0];
}

function points(topic) {
  return data.cells.map((cell, n) => {
    const [share, low, high] = topic.figures[n];
    return { ...cell, share, low, high };
  });
}

const shareAxis = () => new Bokeh.DataRange1d({ start: 0 });
const inPercent = (axis) => (axis.formatter = new Bokeh.NumeralTickFormatter({ format: "0[.]0%" }));

function lines(all) {
  const x_range = new Bokeh.DataRange1d({ default_span: 3 * 86_400_000 }); // for a single period
  const chart = figure({ x_axis_type: "datetime", x_range, y_range: shareAxis(), y_axis_label: "Share" });
  data.series.forEach((_, n) => {
    const own = all.filter(({ series }) => series === n).sort((a, b) => a.day.localeCompare(b.day));
    const [y, y1, y2] = ["share", "low", "high"].map((name) => own.map((point) => point[name]));
    const x = own.map(({ day }) => Date.parse(day));
    const color = seriesColour(n);
    if (own.length > 1) chart.varea({ x, y1, y2, fill_color: color, fill_alpha: 0.15 });
    else chart.segment({ x0: x, x1: x, y0: y1, y1: y2, line_color: color });
    chart.line({ x, y, line_color: color, line_width: 2, line_dash: DASHES[Math.floor(n / 4)] });
    if (own.length <= 60) chart.scatter({ x, y, color, size: 7, marker: MARKERS[n % 4] });
  });
  chart.yaxes.forEach(inPercent);
  return chart;
}

function bars(all) {
  // Ticks are numbers with plain labels, since the library would typeset a name that has $$.
  const y = all.map(({ series }) => -series);
  const [right, x0, x1] = ["share", "low", "high"].map((name) => all.map((point) => point[name]));
  const chart = figure({ x_range: shareAxis(), x_axis_label: "Share" });
  chart.hbar({ y, right, left: 0, height: 0.7, fill_color: colour("own"), line_color: null });
  chart.segment({ x0, x1, y0: y, y1: y, line_color: colour("text"), line_width: 2 });
  const short = (name) => (name.length > 24 ? `${name.slice(0, 23)}…` : name);
  const names = new Map(seriesNames.map((name, n) => [-n, new Bokeh.PlainText({ text: short(name) })]));
  for (const axis of chart.yaxes) {
    axis.setv({ ticker: new Bokeh.FixedTicker({ ticks: y }), major_label_overrides: names });
  }
  for (const grid of chart.ygrids) grid.visible = false;
  chart.xaxes.forEach(inPercent);
  return chart;
}

function showTopic() {
  const topic = chosen();
  const all = points(topic);
  byId("topic").value = topic.id;
  const asked = new URLSearchParams(location.hash.slice(1)).get("topic");
  byId("missing").hidden = !asked || asked === String(topic.id);
  for (const link of byId("findings").querySelectorAll("a")) {
    link.setAttribute("aria-current", link.hash === `#topic=${topic.id}`);
  }
  const rows = all.map(({ series, period, documents, share, low, high }) => [
    inLanguage("", [period, data.columns.length ? seriesNames[series] : ""].filter(Boolean).join(", ")),
    whole(documents),
    percent(share),
    `${percent(low)} to ${percent(high)}`,
  ]);
  const heading = [data.date, ...data.columns].filter(Boolean).join(", ");
  byId("figures").replaceChildren(table([heading, "Documents", "Share", "95% interval"], rows, "numbers"));
  if (!data.date) byId("chart").style.height = `${70 + 28 * all.length}px`;
  draw("chart", () => (data.date ? lines(all) : bars(all)));
}

function finding({ kind, topic, label, column, ...sides }) {
  const side = (name) => [`${percent(sides[`${name}_share`])} in `, inLanguage("", valueName(column, sides[name]))];
  const text = {
    rise: ["Rises from ", ...side("lower"), " to ", ...side("higher")],
    fall: ["Falls from ", ...side("higher"), " to ", ...side("lower")],
    gap: [...side("higher"), ", but ", ...side("lower")],
  }[kind];
  const link = element("a", { href: `#topic=${topic}` }, `${topic} `, inLanguage("", label));
  return element("li", {}, link, element("div", { class: "quiet" }, ...text));
}

document.title = byId("title").textContent = `Topics by ${listed([...data.columns, data.date].filter(Boolean))}`;
byId("notes").append(...data.notes.map((note) => element("p", { class: "warning" }, note)));
byId("findings").append(...data.findings.map(finding));
if (!data.findings.length) byId("findings").append(element("li", {}, "No topic differs clearly."));
byId("topic").append(...data.topics.map(({ id, label }) => element("option", { value: id }, `${id} ${label}`)));
if (data.date && data.columns.length) {
  const key = (n) => element("b", { style: `color:var(--series-${n})`, "aria-hidden": true }, `${MARKER_SIGNS[n % 4]}${n < 4 ? "━" : "┅"} `);
  byId("legend").append(...seriesNames.map((name, n) => element("span", {}, key(n), inLanguage("", name))));
}
byId("topic").addEventListener("change", () => (location.hash = `topic=${byId("topic").value}`));
addEventListener("hashchange", () => {
  showTopic();
  byId("topic").focus();
});
showTopic();
