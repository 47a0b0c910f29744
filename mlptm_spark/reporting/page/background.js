// Where the model came from: its corpus, its training and its last refresh.
function showHeader() {
  const { counts, kind, languages, topics } = data;
  document.title = byId("title").textContent =
    `${whole(topics.length)} topic${topics.length > 1 ? "s" : ""} in ${languages.join(", ")}`;
  byId("about").textContent =
    `${kind}, from ${whole(counts.groups)} groups of articles and ${whole(counts.tokens)} tokens, ` +
    `trained on ${data.written_at.slice(0, 10)}`;
  byId("about").after(...data.notes.map((note) => element("p", { class: "warning" }, note)));
  if (!data.training) return byId("training").closest("section").remove();
  const { end, burn_in, stopped_by } = data.training;
  const reason = { convergence: "converged", sweeps: "as asked", limit: "not converged" };
  reason.pilot = "as planned, with burn-in on a sample of the groups";
  byId("training").textContent =
    `${whole(end)} sweeps (${reason[stopped_by]}), ${whole(burn_in)} of them burn-in, which is ` +
    "shaded. Burn-in may sample a thinned corpus, so the likelihood can jump as it ends.";
}

function showPrepared() {
  const { groups, links, languages } = data.corpus_counts;
  const [each, rows] = [Object.values(languages), []];
  const add = (name, count) => {
    if (each.some(count)) rows.push([name, ...each.map((x) => whole(count(x) ?? 0))]);
  };
  for (const [level, reasons] of Object.entries(each[0].dropped)) {
    if (level === "pages" && each.every((x) => x.read.pages === x.read.articles)) continue;
    add(element("b", {}, `${level} read`), (x) => x.read[level]);
    for (const reason in reasons) add(`dropped: ${spaced(reason)}`, (x) => x.dropped[level][reason]);
    add("kept", (x) => x.kept[level]);
    add("of them withheld", (x) => x.kept[`test_${level}`]);
  }
  const tally = Object.entries(links).map(([name, count]) => `${whole(count)} ${spaced(name)}`);
  byId("prepared").append(
    table(["", ...Object.keys(languages)], rows, "numbers"),
    element("p", {}, `Groups: ${whole(groups.train)} for training, ${whole(groups.test)} withheld.`),
    tally.length ? element("p", {}, `Links: ${tally.join(", ")}.`) : "",
  );
}

function topicButton(id) {
  const button = element("button", { type: "button", "aria-label": `Topic ${id}` }, id);
  button.addEventListener("click", () => {
    reveal(data.topics.findIndex((topic) => topic.id === id));
    byId("topics").focus();
    byId("topic").scrollIntoView();
  });
  return button;
}

function showDrift() {
  if (!data.drift) {
    byId("drift").append(element("p", { class: "quiet" }, "This model has no earlier version."));
    return;
  }
  const { topics, words, groups } = data.drift;
  const counts = { topics: { appeared: topics.appeared.length, went: topics.went.length }, words, groups };
  const rows = Object.entries(counts).map(([name, x]) => [name, whole(x.appeared), whole(x.went)]);
  const listed = (name, ids) => (ids.length ? element("p", {}, `${name}: `, ...ids) : "");
  byId("drift").append(
    element("p", {}, `Topics that kept their meaning: ${whole(topics.kept)}.`),
    table(["", "appeared", "went"], rows, "numbers"),
    listed("Drifted", topics.drifted.map(topicButton)),
    listed("Appeared", topics.appeared.map(topicButton)),
    listed("Went", topics.went.map((id) => `${id} `)),
  );
}

showHeader();
showPrepared();
showDrift();
