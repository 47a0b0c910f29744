// The map and the training curves, by BokehJS.
const theme = getComputedStyle(document.body);
const colours = Object.fromEntries(
  ["text", "quiet", "line", "accent", "all", "flag"].map((x) => [x, theme.getPropertyValue(`--${x}`).trim()]),
);

const figure = (options) =>
  Bokeh.Plotting.figure({
    tools: [],
    toolbar_location: null,
    sizing_mode: "stretch_both",
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
    ...options,
  });

// The largest come first, so that they cover no small one.
const bySize = [...data.topics.keys()].sort((a, b) => data.topics[b].share - data.topics[a].share);
const largestMark = Math.max(16, Math.min(44, 400 / Math.sqrt(data.topics.length)));
const diameter = ({ share }) => Math.max(4, largestMark * Math.sqrt(share / data.topics[bySize[0]].share));

function marks() {
  const listed = new Set(state.listed);
  const places = [...bySize.filter((k) => k !== state.selected), state.selected];
  const each = (value) => places.map((k) => value(data.topics[k], k));
  return {
    k: places,
    x: each((topic) => topic.at[0]),
    y: each((topic) => topic.at[1]),
    size: each((topic) => diameter(topic) * (topic.flags.length ? 1.5 : 1)), // for the same area
    marker: each((topic) => (topic.flags.length ? "diamond" : "circle")),
    fill_color: each((topic) => (topic.flags.length ? colours.flag : colours.accent)),
    fill_alpha: each((_, k) => (k === state.selected ? 1 : listed.has(k) ? 0.55 : 0.12)),
    line_alpha: each((_, k) => Number(k === state.selected)),
  };
}

function tooltip(k) {
  const lines = data.languages.map((lang) => element("div", {}, inLanguage(lang, label(k, lang, 4))));
  return element("div", { role: "tooltip" }, element("b", {}, `Topic ${data.topics[k].id}`), ...lines);
}

async function drawMap() {
  const source = new Bokeh.ColumnDataSource({ data: marks() });
  const choose = () => {
    const { k, size } = source.data;
    reveal(k[source.inspected.indices.reduce((a, b) => (size[b] < size[a] ? b : a))]);
  };
  const range = () => new Bokeh.DataRange1d({ range_padding: 0.15 });
  const map = figure({
    x_range: range(),
    y_range: range(),
    x_axis_type: null,
    y_axis_type: null,
    tools: [
      new Bokeh.HoverTool({ tooltips: (_, { index }) => tooltip(source.data.k[index]) }),
      new Bokeh.TapTool({ behavior: "inspect", callback: { execute: choose } }),
    ],
  });
  const fields = Object.keys(source.data).filter((name) => name !== "k").map((field) => [field, { field }]);
  map.scatter({ source, line_color: colours.text, line_width: 3, ...Object.fromEntries(fields) });
  for (const event of ["listed", "selected"]) {
    document.addEventListener(event, () => (source.data = marks()));
  }
  await show(map, "map");
}

async function drawCurve(id, name, title, options = {}) {
  const { history, burn_in } = data.training;
  const chart = figure({ x_axis_label: "Sweep", y_axis_label: title, ...options });
  const [x, y] = ["sweep", name].map((column) => history.map((point) => point[column]));
  if (history.length > 1) chart.line({ x, y, line_color: colours.accent, line_width: 2 });
  else chart.scatter({ x, y, color: colours.accent, size: 6 });
  const shade = { fill_color: colours.all, fill_alpha: 0.6, line_color: null, level: "underlay" };
  chart.add_layout(new Bokeh.BoxAnnotation({ left: 0, right: burn_in, ...shade }));
  for (const grid of [...chart.xgrids, ...chart.ygrids]) grid.grid_line_color = colours.line;
  for (const axis of [...chart.xaxes, ...chart.yaxes]) {
    axis.setv({
      axis_label_text_color: colours.quiet,
      axis_label_text_font_style: "normal",
      major_label_text_color: colours.quiet,
      axis_line_color: null,
      major_tick_line_color: null,
      minor_tick_line_color: null,
    });
  }
  await show(chart, id);
}

async function show(chart, id) {
  await (await Bokeh.Plotting.show(chart, byId(id))).ready;
  byId(id).setAttribute("aria-busy", false);
}

// The curves are below the first screen, so they wait for the reader, or for a quiet moment.
const wanted = (id) =>
  new Promise((now) => {
    new IntersectionObserver((seen) => seen.some((x) => x.isIntersecting) && now()).observe(byId(id));
    setTimeout(now, 1500);
  });

const fromZero = { y_range: new Bokeh.DataRange1d({ start: 0 }) };
drawMap().then(async () => {
  if (!data.training) return;
  await wanted("likelihood");
  await drawCurve("likelihood", "log_likelihood", "Log-likelihood per token");
  await drawCurve("topic-count", "topics", "Topics in use", fromZero);
});
