// Where the model came from: its corpus, its training and its last refresh.
const REASONS = {
  redirects: "they only lead to another page",
  other_namespaces: "they are talk, user or other pages that are no articles",
  duplicates: "they occur again; the newest copy counts",
  unreadable: "they could not be read",
  link_conflict: "another article of their language has the same counterpart",
  disambiguation: "they only list the meanings of a word",
  stub: "they are marked as stubs",
  too_short: "they have too few words",
  too_few_languages: "they have no counterpart, or too few",
  not_sampled: "they are outside the sample",
  boilerplate: "many documents repeat them word for word",
  foreign: "they are in another language than their document",
  below_min_df: "too few documents have them",
  above_max_df: "too many documents have them",
  too_general: "documents on all subjects have them",
  beyond_max_words: "they are rarer than the words that had room",
  in_boilerplate_passages: "they are in repeated passages",
  in_foreign_passages: "they are in passages of another language",
  stop_words_and_numbers: "they are numbers, or function words such as “the”",
  of_dropped_words_or_articles: "their word or their article was dropped",
};
const LEVELS = { passages: "Passages (lines and sentences)", words: "Distinct words" };
const spaced = (name) => name.replaceAll("_", " ");

function showHeader() {
  const { counts, kind, languages, shown } = data;
  const names = languages.length > 3 ? `${languages.length} languages` : listed(languages.map(languageName));
  document.title = byId("title").textContent = `${whole(shown.topics)} topic${shown.topics > 1 ? "s" : ""} in ${names}`;
  byId("about").append(
    `A ${kind} model of ${whole(counts.tokens)} tokens in ${whole(counts.groups)} groups of documents, ` +
      `made on ${data.written_at.slice(0, 10)}.`,
    shown.hidden ? ` Hidden topics: ${whole(shown.hidden)}.` : "",
    shown.passages ? " This page quotes passages of the documents; report --skip-passages leaves them out." : "",
  );
  byId("about").after(...data.notes.map((note) => element("p", { class: "warning" }, note)));
  const has = { pivots: data.topics.some(({ pivots }) => pivots), stability: hasStability };
  for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !has[part.dataset.needs];
  byId("least-stable").textContent = data.least_stable;
}

function showChoice() {
  if (!data.topic_choice) return byId("choice").remove();
  const { chosen, candidates } = data.topic_choice;
  const figure = (value, digits) => (typeof value !== "number" ? "–" : digits ? value.toFixed(digits) : whole(value));
  const rows = candidates.map(({ topics, perplexity, coherence, stability, score }) => [
    topics === chosen ? element("b", {}, `${whole(topics)} topics (chosen)`) : `${whole(topics)} topics`,
    ...[figure(perplexity, perplexity < 100 ? 1 : 0), figure(coherence, 3), figure(stability, 2), figure(score, 3)],
  ]);
  byId("choice-table").append(table(["Number", "Perplexity", "Coherence", "Stability", "Score"], rows, "numbers"));
  const isAtEnd = [Math.min, Math.max].some((end) => chosen === end(...candidates.map(({ topics }) => topics)));
  byId("choice-text").textContent =
    `Training tried ${listed(candidates.map(({ topics }) => whole(topics)))} topics, and kept the number with the ` +
    `highest score: ${whole(chosen)}. The score joins the perplexity of withheld text, of which less is better, ` +
    "with the topics' mean coherence and stability, of which more is better." +
    (isAtEnd ? " The best is at the end of what was tried, so a number beyond it may be better." : "");
}

function showTraining() {
  showChoice();
  if (!data.training) {
    byId("likelihood").parentElement.remove();
    return (data.topic_choice ? byId("choice").lastElementChild : byId("training").closest("section")).remove();
  }
  const { end, burn_in, stopped_by } = data.training;
  const reason = { convergence: "converged", sweeps: "as asked", limit: "not converged" };
  reason.planned = "as planned";
  const sentences = [
    `A sweep is one pass over the text. There were ${whole(end)} (${reason[stopped_by]}).`,
    burn_in && `The first ${whole(burn_in)}, which are shaded, are a warm-up on part of the text, so the curve may jump after them.`,
    "The log-likelihood says how well the topics explain the text, and should level off.",
    data.runs && `The topics' stability is from ${whole(data.runs)} earlier runs.`,
  ];
  byId("training").textContent = sentences.filter(Boolean).join(" ");
}

function showPrepared() {
  const { groups, links, languages } = data.corpus_counts;
  const each = Object.values(languages);
  const rows = [];
  const add = (name, count) => {
    if (each.some(count)) rows.push([name, ...each.map((x) => whole(count(x) ?? 0))]);
  };
  for (const [level, reasons] of Object.entries(each[0].dropped)) {
    if (level === "pages" && each.every((x) => x.read.pages === x.read.articles)) continue;
    const name = LEVELS[level] ?? level[0].toUpperCase() + level.slice(1);
    add(element("b", {}, `${name} read`), (x) => x.read[level]);
    for (const reason in reasons) {
      add(`dropped because ${REASONS[reason] ?? spaced(reason)}`, (x) => x.dropped[level][reason]);
    }
    add("kept", (x) => x.kept[level]);
    add("of them withheld from training, for tests", (x) => x.kept[`test_${level}`]);
  }
  const tally = Object.entries(links).map(([name, count]) => `${whole(count)} ${spaced(name)}`);
  byId("prepared").append(
    table(["Count", ...Object.keys(languages).map(languageName)], rows, "numbers"),
    element(
      "p",
      {},
      "A group is a document with its counterparts in other languages. " +
        `Groups: ${whole(groups.train)} for training, ${whole(groups.test)} withheld.`,
    ),
    tally.length ? element("p", {}, `Links between languages: ${tally.join(", ")}.`) : "",
  );
}

function showDrift() {
  if (!data.drift) return byId("drift").remove();
  const { topics, words, groups } = data.drift;
  const counts = { topics: { appeared: topics.appeared.length, went: topics.went.length }, words, groups };
  const rows = Object.entries(counts).map(([name, x]) => [name, whole(x.appeared), whole(x.went)]);
  const links = (ids) => ids.filter((id) => placeOfId.has(String(id))).map((id) => topicLink(placeOfId.get(String(id)), id));
  const line = (name, items) => (items.length ? element("p", {}, `${name}: `, ...items) : "");
  byId("drift").append(
    element("p", {}, `Topics that kept their meaning: ${whole(topics.kept)}.`),
    table(["Change", "appeared", "went"], rows, "numbers"),
    line("Drifted", links(topics.drifted)),
    line("Appeared", links(topics.appeared)),
    line("Went", topics.went.map((id) => `${id} `)),
  );
}

showHeader();
showTraining();
showPrepared();
showDrift();
