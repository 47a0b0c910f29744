// The list of topics, and the controls that say what it shows.
const MOST_NAMED_WORDS = 8;
const labelOf = (k, lang) => data.topics[k].labels[lang] || "–";

const options = data.topics.map((topic, k) => {
  const flag = element("span", { class: "flag", title: "Flagged", "aria-label": "flagged", role: "img" }, "◆ ");
  const option = element(
    "li",
    { id: `option-${k}`, role: "option", "aria-selected": false },
    element("span", { class: "quiet" }, topic.id),
    element("span", { class: "line", dir: "auto" }),
    element("span", { class: "quiet" }, topic.flags.length ? flag : "", percent(topic.share)),
  );
  option.addEventListener("click", () => change({ topic: String(topic.id) }));
  return option;
});

function meanCoherence({ coherence }) {
  const values = Object.values(coherence);
  return values.length ? values.reduce((a, b) => a + b) / values.length : -2;
}

function showControls() {
  if (byId("search").value !== view.query) byId("search").value = view.query;
  byId("order").value = view.order;
  byId("order").disabled = Boolean(view.query.trim());
  byId("names").value = view.names;
  byId("flagged").checked = Boolean(view.flagged);
  byId("relevance").value = view.lambda;
  for (const box of byId("languages").querySelectorAll("input")) {
    box.checked = state.languages.includes(box.value);
  }
}

function described({ words, stopwords, unknown, suggestions }) {
  const joined = (items) => items.flatMap((item) => [", ", ...item]).slice(1);
  const typed = (chunks) => joined(chunks.map((chunk) => [inLanguage("", chunk)]));
  const named = [...grouped(words.map(({ text }) => text))].slice(0, MOST_NAMED_WORDS).map(([text, places]) => [
    inLanguage(words[places[0]].lang, text),
    ` (${[...new Set(places.map((n) => languageName(words[n].lang)))].join(", ")})`,
  ]);
  const parts = named.length ? [" for ", ...joined(named), "."] : ["."];
  if (stopwords.length) parts.push(" The model ignores ", ...typed(stopwords), " as too common.");
  if (unknown.length) parts.push(" No word matches ", ...typed(unknown), ".");
  if (unknown.length && data.shown.searchable_words < data.counts.words) parts.push(" The page lacks the model's rarest words.");
  if (suggestions.length) parts.push(" Words that start so:");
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

let listedView;
function showList() {
  showControls();
  const now = JSON.stringify([view.query, view.order, view.flagged, view.names]);
  if (now === listedView) return;
  listedView = now;
  const rank = { size: (x) => -x.share, id: (x) => x.id, coherence: (x) => -meanCoherence(x) }[view.order];
  const found = view.query.trim() ? search(view.query) : null;
  const ordered = found?.topics ?? [...options.keys()].sort((a, b) => rank(data.topics[a]) - rank(data.topics[b]));
  state.listed = ordered.filter((k) => !view.flagged || data.topics[k].flags.length);
  const count = `${whole(state.listed.length)} of ${whole(options.length)} topics`;
  byId("found").replaceChildren(count, ...(found ? described(found) : []));
  const rows = document.createDocumentFragment();
  for (const k of state.listed) {
    options[k].children[1].replaceChildren(inLanguage(view.names, labelOf(k, view.names)));
    options[k].children[1].dir = direction([labelOf(k, view.names)]);
    rows.append(options[k]);
  }
  byId("topics").replaceChildren(rows);
  byId("topics").hidden = !state.listed.length;
}

function showSelection() {
  const list = byId("topics");
  options.forEach((option, k) => {
    if (option.ariaSelected !== String(k === state.selected)) option.ariaSelected = k === state.selected;
  });
  if (state.selected === null) return list.removeAttribute("aria-activedescendant");
  const option = options[state.selected];
  list.setAttribute("aria-activedescendant", option.id);
  const lowest = option.offsetTop + option.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(option.offsetTop, Math.max(list.scrollTop, lowest));
}

function move(event) {
  const inList = event.currentTarget === byId("topics");
  const far = inList ? { PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity } : {};
  const step = { ArrowDown: 1, ArrowUp: -1, ...far }[event.key];
  if (!step || event.isComposing || event.altKey || !state.listed.length) return;
  event.preventDefault();
  const place = Math.max(0, Math.min(state.listed.length - 1, state.listed.indexOf(state.selected) + step));
  if (!event.repeat) lastGesture = null;
  change({ topic: String(data.topics[state.listed[place]].id) }, "holding a key");
}

function chooseLanguages() {
  const checked = [...byId("languages").querySelectorAll(":checked")].map((box) => box.value);
  const languages = checked.length ? checked : state.languages; // one must stay
  change({ languages: languages.join(","), names: languages.includes(view.names) ? view.names : languages[0] });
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
for (const id of ["order", "names"]) byId(id).addEventListener("change", ({ target }) => change({ [id]: target.value }));
byId("flagged").addEventListener("change", ({ target }) => change({ flagged: target.checked ? "1" : "" }));
byId("relevance").addEventListener("input", ({ target }) => change({ lambda: target.value }, "sliding"));
byId("show-all").addEventListener("click", () => {
  change({ query: "", flagged: "" });
  byId("topics").focus();
});
for (const id of ["search", "topics"]) byId(id).addEventListener("keydown", move);
byId("flag-count").textContent = `(${whole(data.shown.flagged)})`;
