// One topic at a time. The address names it, and a finding, a column and the lines.
const FIRST_LINES = 4; // of a column's values: the largest
const columns = [...new Set(data.series.map(({ column }) => column))].filter((x) => x !== null);
let view;

const asked = () => new URLSearchParams(location.hash.slice(1));

function viewOf(address) {
  const topic = topicsById.get(address.get("topic") ?? String(findings[0]?.topic)) ?? data.topics[0];
  const own = findings.filter((x) => x.topic === topic.id);
  const finding = own.find((x) => String(x.number) === address.get("finding")) ?? own[0];
  const series = seriesOf(topic);
  const all = [...series.values()];
  const chosen = columns.includes(address.get("column")) ? address.get("column") : null;
  const named = finding?.series.map((number) => series.get(number)) ?? [];
  const column = chosen ?? named.find((x) => x.column !== null)?.column ?? columns[0] ?? null;
  const overall = all.find((x) => x.standardised) ?? all[0];
  const bySize = all.filter((x) => x.column === chosen && x.total).sort((a, b) => b.total.documents - a.total.documents);
  const cause = finding?.periods && named[2];
  let lines = chosen ? [overall, ...bySize.slice(0, FIRST_LINES)] : finding ? named.slice(0, 2) : [overall];
  if (address.has("lines")) {
    lines = [...new Set(address.get("lines").match(/\d+/g))].flatMap((number) => series.get(Number(number)) ?? []);
  }
  return { topic, finding, series, column, lines, cause };
}

// Changes a part of the address. Null takes a part out.
function go(changes) {
  const address = asked();
  address.set("topic", view.topic.id);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) address.delete(name);
    else address.set(name, value);
  }
  location.hash = address;
}

function claimOf({ kind, interval: [low, high], ...finding }) {
  const points = (share) => Number((100 * share).toPrecision(2));
  const said = [element("span", { class: `kind ${kind}` }, kind), ...saidOf(finding)];
  if (low === null) return [element("p", {}, ...said)];
  const range = `The difference${finding.standardised ? " with the mix fixed" : ""} is ${points(low)} to ${points(high)} points (95% interval).`;
  return [element("p", {}, ...said), element("p", { class: "quiet" }, range)];
}

function show() {
  const address = asked();
  const before = view;
  view = viewOf(address);
  const { topic, finding } = view;
  byId("missing").hidden = !address.has("topic") || topicsById.has(address.get("topic"));
  byId("topic").value = topic.id;
  byId("topic-title").replaceChildren(...topicName(topic));
  document.title = `${topic.id} · ${topic.label} · ${byId("title").textContent}`;
  byId("claim").replaceChildren(...(finding ? claimOf(finding) : [element("p", { class: "quiet" }, "Nothing stands out in this topic.")]));
  markFinding();
  if (data.date && finding !== before?.finding) {
    byId("panels").prepend(byId(finding && !finding.periods ? "by-value" : "over-time")); // what it claims
  }
  showByValue();
  if (data.date) showOverTime();
}

byId("title").textContent = `Topics by ${listed(data.by)}`;
byId("mix").textContent = data.mix.join(" ");
byId("notes").append(...data.notes.map((note) => element("p", { class: "warning" }, note)));
byId("topic").append(...data.topics.map(({ id, label }) => element("option", { value: id }, `${id} · ${label}`)));
byId("topic").addEventListener("change", () => go({ topic: byId("topic").value, finding: null }));
addEventListener("hashchange", show);
if (data.date) startOverTime();
else {
  byId("over-time").remove(); // so the bars are the page's chart
  byId("bars").before(element("div", { id: "chart", "aria-busy": false }));
  byId("chart").append(byId("bars"));
}
startByValue();
startFindings();
show();
