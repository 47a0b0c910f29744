// The list of topics, its search and its keys.
const MOST_MATCHES = 30;
const LABEL_LAMBDA = 0.6; // by frequency alone, one common word would head many topics
const label = (k, lang, top) =>
  relevantWords(k, lang, LABEL_LAMBDA, top).map(({ text }) => text).join(" ");

const options = data.topics.map((_, k) => {
  const option = element("li", { id: `option-${k}`, role: "option", "aria-selected": false });
  option.addEventListener("click", () => select(k));
  return option;
});

// A row gets its words as it comes near the view, since a thousand would delay the page.
const FIRST_ROWS = 8;
function fill(k) {
  if (options[k].firstChild) return;
  const topic = data.topics[k];
  const flag = element("span", { class: "flag", title: "Languages disagree" }, " ◆");
  const name = element("div", {}, element("b", {}, topic.id), topic.flags.length ? flag : "");
  name.append(element("div", { class: "quiet" }, percent(topic.share)));
  const lines = data.languages.map((lang) =>
    element("div", { class: "line", lang, dir: "auto" }, label(k, lang, 6)),
  );
  options[k].append(name, element("div", {}, ...lines));
}
const nearView = new IntersectionObserver(
  (rows) => rows.filter((x) => x.isIntersecting).forEach((x) => fill(options.indexOf(x.target))),
  { root: byId("topics"), rootMargin: "300px" },
);
options.forEach((option) => nearView.observe(option));
byId("topics").style.setProperty("--lines", Math.max(2, data.languages.length));

function select(k) {
  options[state.selected]?.setAttribute("aria-selected", false);
  state.selected = k;
  fill(k);
  const [list, option] = [byId("topics"), options[k]];
  option.setAttribute("aria-selected", true);
  list.setAttribute("aria-activedescendant", option.id);
  const lowest = option.offsetTop + option.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(option.offsetTop, Math.max(list.scrollTop, lowest));
  announce("selected");
}

// As lenient as people type: no case, and no accents on Latin, Greek or Cyrillic letters.
const plain = (text) =>
  text.normalize("NFKD").toUpperCase().toLowerCase().replace(/[\u0300-\u036f]/g, "").normalize();
let searchable, mainTopics;

// Words that are the typed one or, failing any, that start with it, or else hold it.
function matches(typed) {
  searchable ??= data.languages.flatMap((lang) =>
    data.words[lang].words.map((text, word) => ({ lang, word, text, key: plain(text) })),
  );
  const count = ({ lang, word }) => data.words[lang].counts[word];
  for (const fits of [(x) => x === typed, (x) => x.startsWith(typed), (x) => x.includes(typed)]) {
    const found = searchable.filter(({ key }) => fits(key));
    if (found.length) return found.sort((a, b) => count(b) - count(a)).slice(0, MOST_MATCHES);
  }
  return [];
}

// Each typed word shares one vote among the topics that hold its matches.
function search(query) {
  mainTopics ??= JSON.parse(byId("main-topics").textContent);
  const [votes, shown] = [new Map(), []];
  for (const typed of plain(query).split(/[\s,;]+/).filter(Boolean)) {
    const found = matches(typed);
    const total = found.reduce((sum, { lang, word }) => sum + data.words[lang].counts[word], 0);
    for (const { lang, word } of found) {
      const { counts } = data.words[lang];
      for (const [k, share] of pairs(mainTopics[lang][word])) {
        votes.set(k, (votes.get(k) ?? 0) + (share * counts[word]) / total);
      }
    }
    shown.push(...found.slice(0, 4).flatMap((x) => [", ", inLanguage(x.lang, x.text), ` (${x.lang})`]));
  }
  return [[...votes.keys()].sort((a, b) => votes.get(b) - votes.get(a)), shown.slice(1)];
}

function meanCoherence({ coherence }) {
  const values = Object.values(coherence);
  return values.length ? values.reduce((a, b) => a + b) / values.length : -2;
}

function showList() {
  const query = byId("search").value.trim();
  if (query && document.readyState === "loading") {
    document.addEventListener("DOMContentLoaded", showList); // the words' main topics come last
    return;
  }
  const rank = { size: (x) => -x.share, id: (x) => x.id, coherence: (x) => -meanCoherence(x) };
  const key = (k) => rank[byId("order").value](data.topics[k]);
  const [listed, words] = query
    ? search(query)
    : [[...options.keys()].sort((a, b) => key(a) - key(b)), []];
  state.listed = listed.filter((k) => !byId("flagged").checked || data.topics[k].flags.length);
  byId("order").disabled = Boolean(query);
  const count = `${whole(state.listed.length)} of ${whole(options.length)} topics`;
  if (query && !words.length) byId("found").replaceChildren("No word matches ", inLanguage("", query));
  else byId("found").replaceChildren(count, query ? " for " : "", ...words);
  state.listed.slice(0, FIRST_ROWS).forEach(fill);
  byId("topics").replaceChildren(...state.listed.map((k) => options[k]));
  announce("listed");
  if (state.listed.length) select(state.listed[0]);
}

function move(event) {
  const inList = event.currentTarget === byId("topics");
  const far = inList ? { PageDown: 5, PageUp: -5, End: Infinity, Home: -Infinity } : {};
  const step = { ArrowDown: 1, ArrowUp: -1, ...far }[event.key];
  if (!step || event.isComposing || !state.listed.length) return;
  event.preventDefault();
  const place = state.listed.indexOf(state.selected) + step;
  select(state.listed[Math.max(0, Math.min(state.listed.length - 1, place))]);
}

// From the map or a link, where the topic may be filtered out.
function reveal(k) {
  if (!state.listed.includes(k)) {
    byId("search").value = "";
    byId("flagged").checked = false;
    showList();
  }
  select(k);
}

for (const id of ["search", "order", "flagged"]) byId(id).addEventListener("input", showList);
for (const id of ["search", "topics"]) byId(id).addEventListener("keydown", move);
byId("flag-count").textContent = `(${whole(data.topics.filter((x) => x.flags.length).length)})`;
showList();
