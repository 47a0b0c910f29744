// The training curves. They are below the first screen, so they wait for the reader or a quiet moment.
function makeCurve(name, title, options = {}) {
  const { history, burn_in } = data.training;
  const chart = figure({ x_axis_label: "Sweep", y_axis_label: title, ...options });
  const [x, y] = ["sweep", name].map((column) => history.map((point) => point[column]));
  if (history.length > 1) chart.line({ x, y, line_color: colour("accent"), line_width: 2 });
  else chart.scatter({ x, y, color: colour("accent"), size: 6 });
  const shade = { fill_color: colour("chosen"), fill_alpha: 1, line_color: null, level: "image" };
  chart.add_layout(new Bokeh.BoxAnnotation({ left: 0, right: burn_in, ...shade }));
  return chart;
}

function makeChoiceCurve() {
  const { chosen, candidates } = data.topic_choice;
  const points = (rows) => ({ x: rows.map(({ topics }) => topics), y: rows.map(({ score }) => score) });
  const all = points(candidates.toSorted((a, b) => a.topics - b.topics));
  const y_range = new Bokeh.DataRange1d({ range_padding: 0.25 }); // room for the ring
  const chart = figure({ x_axis_label: "Topics", y_axis_label: "Score", x_axis_type: "log", y_range });
  chart.xaxis.ticker = chart.xgrid.ticker = new Bokeh.FixedTicker({ ticks: all.x });
  chart.xaxis.formatter = new Bokeh.BasicTickFormatter();
  chart.line({ ...all, line_color: colour("accent"), line_width: 2 });
  chart.scatter({ ...all, color: colour("accent"), size: 7 });
  const ring = { size: 16, fill_color: null, line_color: colour("text"), line_width: 2 };
  chart.scatter({ ...points(candidates.filter(({ topics }) => topics === chosen)), ...ring });
  return chart;
}

if (data.training || data.topic_choice) {
  new Promise((now) => {
    const section = byId("training").closest("section");
    new IntersectionObserver((seen) => seen.some((x) => x.isIntersecting) && now()).observe(section);
    setTimeout(now, 1500);
  }).then(() => {
    if (data.topic_choice) draw("choice-curve", makeChoiceCurve);
    if (!data.training) return;
    draw("likelihood", () => makeCurve("log_likelihood", "Log-likelihood per token"));
    draw("topic-count", () => makeCurve("topics", "Topics in use", { y_range: new Bokeh.DataRange1d({ start: 0 }) }));
  });
}
