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

if (data.training) {
  new Promise((now) => {
    new IntersectionObserver((seen) => seen.some((x) => x.isIntersecting) && now()).observe(byId("likelihood"));
    setTimeout(now, 1500);
  }).then(() => {
    draw("likelihood", () => makeCurve("log_likelihood", "Log-likelihood per token"));
    draw("topic-count", () => makeCurve("topics", "Topics in use", { y_range: new Bokeh.DataRange1d({ start: 0 }) }));
  });
}
