// Charts by BokehJS. They are drawn again when the page turns light or dark.
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

const figure = (options) =>
  Bokeh.Plotting.figure({
    tools: [],
    toolbar_location: null,
    sizing_mode: "stretch_both",
    background_fill_color: colour("page"),
    border_fill_color: colour("page"),
    outline_line_color: null,
    ...options,
  });

const drawn = new Map(); // by the id of its element: how to make a chart, and its view
let drawing = Promise.resolve();

function draw(id, make) {
  byId(id).setAttribute("aria-busy", true);
  drawing = drawing.then(async () => {
    const chart = make();
    for (const grid of [...chart.xgrids, ...chart.ygrids]) grid.grid_line_color = colour("line");
    for (const axis of [...chart.xaxes, ...chart.yaxes]) {
      axis.setv({
        axis_label_text_color: colour("quiet"),
        axis_label_text_font_style: "normal",
        major_label_text_color: colour("quiet"),
        major_label_text_font_size: "12px",
        axis_line_color: null,
        major_tick_line_color: null,
        minor_tick_line_color: null,
      });
    }
    drawn.get(id)?.view.remove();
    const view = await Bokeh.Plotting.show(chart, byId(id));
    drawn.set(id, { make, view });
    await view.ready;
    view.canvas_view.events_el.tabIndex = -1; // it takes no keys
    byId(id).setAttribute("aria-busy", false);
  });
  return drawing;
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const [id, { make }] of drawn) draw(id, make);
});
