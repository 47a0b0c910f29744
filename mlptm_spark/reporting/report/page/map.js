// The map of the topics. The largest come first, so that they cover no small one.
const bySize = [...data.topics.keys()].sort((a, b) => data.topics[b].share - data.topics[a].share);
const largestMark = Math.max(16, Math.min(44, 400 / Math.sqrt(data.topics.length)));
const diameter = ({ share }) => Math.max(4, largestMark * Math.sqrt(share / data.topics[bySize[0]].share));

function marks() {
  const inList = new Set(state.listed);
  const places = bySize.toSorted((a, b) => (a === state.selected) - (b === state.selected));
  const each = (value) => places.map((k) => value(data.topics[k], k));
  const [flag, accent] = ["flag", "accent"].map(colour);
  return {
    k: places,
    x: each((topic) => topic.at[0]),
    y: each((topic) => topic.at[1]),
    size: each((topic) => diameter(topic) * (topic.flags.length ? 1.5 : 1)), // for the same area
    marker: each((topic) => (topic.flags.length ? "diamond" : "circle")),
    fill_color: each((topic) => (topic.flags.length ? flag : accent)),
    fill_alpha: each((_, k) => (k === state.selected ? 1 : inList.has(k) ? 0.55 : 0.12)),
    line_alpha: each((_, k) => Number(k === state.selected)),
  };
}

let mapSource;
// The smallest mark under the pointer.
function pointedAt() {
  const { k, size } = mapSource.data;
  const under = [...mapSource.inspected.indices];
  return under.length ? k[under.reduce((a, b) => (size[b] < size[a] ? b : a))] : null;
}

// The library's own tooltip is always white.
function showTooltip() {
  const k = pointedAt();
  byId("tooltip").hidden = k === null;
  if (k !== null) byId("tooltip").replaceChildren(`${data.topics[k].id} `, inLanguage(state.names, labelOf(k, state.names)));
}

function makeMap() {
  mapSource = new Bokeh.ColumnDataSource({ data: marks() });
  const range = () => new Bokeh.DataRange1d({ range_padding: 0.2 });
  const choose = () => {
    reveal(pointedAt());
    byId("tooltip").hidden = true;
  };
  const map = figure({
    x_range: range(),
    y_range: range(),
    x_axis_type: null,
    y_axis_type: null,
    tools: [
      new Bokeh.HoverTool({ tooltips: null, callback: { execute: showTooltip } }),
      new Bokeh.TapTool({ behavior: "inspect", callback: { execute: choose } }),
    ],
  });
  const fields = Object.keys(mapSource.data).filter((name) => name !== "k").map((field) => [field, { field }]);
  map.scatter({ source: mapSource, line_color: colour("text"), line_width: 3, ...Object.fromEntries(fields) });
  return map;
}

byId("map").addEventListener("pointermove", ({ clientX, clientY }) => {
  const left = Math.max(0, Math.min(clientX + 12, innerWidth - 330));
  Object.assign(byId("tooltip").style, { left: `${left}px`, top: `${clientY - 40}px` });
});
byId("map").addEventListener("pointerleave", () => (byId("tooltip").hidden = true));
document.addEventListener("rendered", () => mapSource && (mapSource.data = marks()));
draw("map", makeMap);
