// The controls that say which topics are listed, and in what order.
const MOST_NAMED_WORDS = 8;
const labelOf = (k, lang) => data.topics[k].labels[lang] || "–";
const sum = (values) => values.reduce((a, b) => a + b, 0);
const mean = (values) => (values.length ? sum(values) / values.length : -2); // the unknown come last
const hasStability = data.topics.some(({ stability }) => stability !== null);
// Each ranks one topic, or those of a group. The lowest comes first.
const ORDERS = {
  size: (topics) => -sum(topics.map(({ share }) => share)),
  id: (topics) => Math.min(...topics.map(({ id }) => id)),
  coherence: (topics) => -mean(topics.flatMap(({ coherence }) => Object.values(coherence))),
  ...(hasStability && { stability: (topics) => -mean(topics.flatMap(({ stability }) => stability ?? [])) }),
};
const orderInUse = () => (view.query.trim() ? "hits" : "order");

function showControls() {
  if (byId("search").value !== view.query) byId("search").value = view.query;
  const orders = [...(view.query.trim() ? ["match"] : []), ...Object.keys(ORDERS)];
  if (byId("order").length !== orders.length) byId("order").replaceChildren(...orders.map((x) => new Option(`by ${x}`, x)));
  byId("order").value = view[orderInUse()];
  byId("names").value = state.names;
  byId("grouped").checked = !view.flat;
  byId("flagged").checked = Boolean(view.flagged);
  byId("relevance").value = view.lambda;
  for (const box of byId("languages").querySelectorAll("input")) {
    box.checked = state.languages.includes(box.value);
  }
}

function described({ words, general, stopwords, unknown, suggestions }) {
  const joined = (items) => items.flatMap((item) => [", ", ...item]).slice(1);
  const typed = (chunks) => joined(chunks.map((chunk) => [inLanguage("", chunk)]));
  const named = (entries) =>
    joined(
      [...grouped(entries.map(({ text }) => text))].slice(0, MOST_NAMED_WORDS).map(([text, places]) => [
        inLanguage(entries[places[0]].lang, text),
        ` (${[...new Set(places.map((n) => languageName(entries[n].lang)))].join(", ")})`,
      ]),
    );
  const parts = words.length ? [" for ", ...named(words), "."] : ["."];
  if (general.length) parts.push(" The model leaves out ", ...named(general), " as too general for these documents.");
  if (stopwords.length) parts.push(" The model ignores ", ...typed(stopwords), " as too common.");
  if (unknown.length) parts.push(" No word matches ", ...typed(unknown), ".");
  if (unknown.length && data.shown.searchable_words < data.counts.words) parts.push(" The page lacks the model's rarest words.");
  if (suggestions.length) parts.push(" Similar words:");
  for (const { lang, text } of suggestions) {
    const button = element("button", { type: "button" }, inLanguage(lang, text));
    button.addEventListener("click", () => {
      change({ query: text, topic: "" });
      byId("search").focus();
    });
    parts.push(button);
  }
  return parts;
}

function whyNoTopic() {
  if (view.flagged && !data.shown.flagged) return "No topic is flagged. You can ";
  if (state.found?.topics.length) return "None of the topics that match is flagged. You can ";
  return "Try another word, or ";
}

let listedView;
function showList() {
  showControls();
  const now = JSON.stringify([view.query, view[orderInUse()], view.flagged, view.flat, state.names]);
  if (now === listedView) return;
  listedView = now;
  const found = (state.found = view.query.trim() ? search(view.query) : null);
  const order = ORDERS[view[orderInUse()]];
  const byMatch = (places) => Math.min(...places.map((k) => found.topics.indexOf(k)));
  const rank = order ? (places) => order(places.map((k) => data.topics[k])) : byMatch;
  const wanted = (found?.topics ?? [...data.topics.keys()]).filter((k) => !view.flagged || data.topics[k].flags.length);
  state.listed = sortedBy(wanted, (k) => rank([k]));
  const count = `${whole(wanted.length)} of ${whole(data.topics.length)} topics`;
  byId("found").replaceChildren(count, ...(found ? described(found) : []));
  byId("why-none").textContent = whyNoTopic();
  arrangeTree(rank);
}

function chooseLanguages() {
  const checked = [...byId("languages").querySelectorAll(":checked")].map((box) => box.value);
  change({ languages: checked.join(",") || view.languages }); // one must stay
}

for (const lang of data.languages) {
  const box = element("input", { type: "checkbox", value: lang, autocomplete: "off" });
  byId("languages").append(element("label", {}, box, ` ${languageName(lang)}`));
  byId("names").append(element("option", { value: lang }, languageName(lang)));
}
byId("languages").hidden = byId("names").parentElement.hidden = data.languages.length < 2;
byId("languages").addEventListener("change", chooseLanguages);
byId("search").addEventListener("input", ({ target }) => {
  change({ query: target.value, ...(target.value.trim() ? { topic: "" } : {}) }, "typing");
});
byId("search").addEventListener("blur", () => (lastGesture = null));
byId("order").addEventListener("change", ({ target }) => change({ [orderInUse()]: target.value }));
byId("names").addEventListener("change", ({ target }) => change({ names: target.value }));
byId("grouped").parentElement.hidden = !data.tree.some((node) => node.children);
byId("grouped").addEventListener("change", ({ target }) => change({ flat: target.checked ? "" : "1" }));
byId("flagged").addEventListener("change", ({ target }) => change({ flagged: target.checked ? "1" : "" }));
byId("relevance").addEventListener("input", ({ target }) => change({ lambda: target.value }, "sliding"));
byId("show-all").addEventListener("click", () => {
  change({ query: "", flagged: "" });
  byId("topics").focus();
});
byId("flag-count").textContent = `(${whole(data.shown.flagged)})`;
