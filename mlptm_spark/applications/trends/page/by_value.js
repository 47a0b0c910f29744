// One column's values over all time, as bars. A value's box adds its line to the chart over time.
const MOST_BARS = 60;

function bar(name, point, top, kind) {
  const at = (share) => `${(100 * Math.min(share / top, 1)).toFixed(1)}%`;
  const track = element("span", { class: "track", "aria-hidden": true }, element("span", { class: "bar", style: `width:${at(point.share)}` }));
  if (point.documents) {
    track.append(element("span", { class: "whisker", style: `left:${at(point.low)};width:${at(Math.min(point.high, top) - point.low)}` }));
  }
  const figures = point.documents ? figureOf(point) : element("b", { class: "figure" }, inPercent(point.share));
  return element("li", { class: kind }, name, track, figures);
}

function choice(series) {
  const name = inLanguage("", series.name);
  if (!data.date) return name;
  const box = element("input", { type: "checkbox", id: `line-${series.number}`, value: series.number });
  box.checked = view.lines.includes(series);
  return element("label", {}, box, name);
}

// What a finding says of two values, once the mix is the same for both.
function standardisedBars({ finding, series }, top) {
  if (!finding?.standardised || finding.periods) return [];
  if (series.get(finding.series[0]).column !== view.column) return [];
  return [1, 0].map((side) => {
    const name = element("span", {}, inLanguage("", series.get(finding.series[side]).name), ", with the mix fixed");
    return bar(name, { share: finding.standardised[side] }, top, "claimed");
  });
}

function showByValue() {
  const { series, column, finding } = view;
  const all = [...series.values()];
  const values = all.filter((x) => x.column === column && column !== null);
  const typed = folded(byId("value-filter").value.trim());
  const isNamed = (x) => finding?.series.includes(x.number) ?? false;
  const fitting = values.filter((x) => folded(x.name).includes(typed)).sort((a, b) => b.total.share - a.total.share);
  const shown = fitting.filter((x, n) => n < MOST_BARS || isNamed(x) || view.lines.includes(x));
  const wholes = all.filter((x) => x.column === null);
  const shares = [...wholes, ...shown].flatMap((x) => (x.total ? [Math.min(x.total.high, 1.5 * x.total.share)] : []));
  const top = Math.max(...shares, ...(finding?.standardised ?? []), 1e-6);
  const item = (x) => (x.total ? bar(choice(x), x.total, top, isNamed(x) && x.column !== null ? "claimed" : "") : element("li", {}, choice(x)));
  const focused = document.activeElement.id;
  byId("bars").replaceChildren(...standardisedBars(view, top), ...wholes.map(item), ...shown.map(item));
  if (focused.startsWith("line-")) byId(focused)?.focus({ preventScroll: true });
  byId("column").value = column ?? "";
  byId("value-filter").hidden = values.length <= 12 && !typed;
  byId("more-values").textContent =
    shown.length < values.length ? `${whole(shown.length)} of ${whole(values.length)} values. The filter finds the others.` : "";
}

function startByValue() {
  byId("by-value-title").textContent = data.date ? "Over all time: tick what to draw" : "By one column";
  byId("column").append(...columns.map((name) => element("option", { value: name }, name)));
  byId("column").parentElement.hidden = !columns.length;
  byId("column").addEventListener("change", () => {
    byId("value-filter").value = "";
    go({ column: byId("column").value, lines: null });
  });
  byId("value-filter").addEventListener("input", showByValue);
  byId("bars").addEventListener("change", ({ target }) => {
    const others = view.lines.map((x) => x.number).filter((number) => number !== Number(target.value));
    go({ lines: target.checked ? [...others, target.value] : others });
  });
}
