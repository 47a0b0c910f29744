// The selected topic.
const MOST_PHRASES = 5;

function relevantWords(k, lang, lambda) {
  const { words, counts, lists } = data.words[lang];
  const scored = [...pairs(lists[k])].map(([word, own]) => ({
    text: words[word],
    own,
    all: counts[word],
    relevance: Math.log(own / counts[word]) + lambda * Math.log(counts[word]),
  }));
  return scored.sort((a, b) => b.relevance - a.relevance).slice(0, data.top);
}

// Arabic text may start with a Latin name, so the majority of the letters decides.
function direction(texts) {
  const letters = texts.join("").match(/\p{L}/gu) ?? [];
  const rightToLeft = letters.filter((x) => /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/.test(x));
  return 2 * rightToLeft.length > letters.length ? "rtl" : "ltr";
}

function wordColumn(k, lang) {
  const topic = data.topics[k];
  const words = relevantWords(k, lang, Number(view.lambda));
  const longest = Math.max(...words.map(({ own, all }) => Math.max(own, all)));
  const bar = (kind, count) =>
    element("span", { class: `bar ${kind}`, style: `width:${100 * Math.sqrt(count / longest)}%` });
  const items = words.map(({ text, own, all }) => {
    const shown = own < 1 ? own.toFixed(1) : whole(own);
    const bars = element("span", { class: "bars" }, bar("all", all), bar("own", own));
    const title = `${shown} of this word's ${whole(all)} tokens`;
    return element("li", { title }, inLanguage(lang, text), element("span", { class: "quiet" }, shown), bars);
  });
  const facts = [`${whole(topic.tokens[lang])} tokens`];
  if (lang in topic.coherence) facts.push(`coherence ${topic.coherence[lang].toFixed(2)}`);
  if (topic.pivots) facts.push(`pivot share ${percent(topic.pivots[lang])}`);
  const dir = direction(words.map(({ text }) => text));
  const phrases = topic.phrases[lang].slice(0, MOST_PHRASES).map((x) => element("li", {}, inLanguage(lang, x)));
  const phraseList = [element("h4", {}, "Phrases"), element("ul", { class: "phrases", dir }, ...phrases)];
  return element(
    "div",
    { "data-lang": lang },
    element("h3", {}, languageName(lang)),
    element("p", { class: "label", dir }, inLanguage(lang, topic.labels[lang])),
    element("p", { class: "quiet" }, facts.join(" · ")),
    items.length ? element("ol", { dir }, ...items) : element("p", {}, "No words"),
    element("div", {}, ...(phrases.length ? phraseList : [])),
  );
}

const foundBy = (stability) => `${whole(stability * data.runs)} of ${whole(data.runs)} training runs`;

function warning({ kind, languages, others, share, overall, stability }) {
  const names = listed((languages ?? []).map(languageName));
  const text = {
    scarce: () => `It is rare in ${names}: ${percent(share)} of its tokens, against ${percent(overall)} of all tokens.`,
    untranslated: () => `Its words in ${names} come from text that was left in English.`,
    apart: () => `Its words in ${names} seldom occur with its words in ${listed(others.map(languageName))}.`,
    unstable: () => `It is not stable: ${foundBy(stability)} found it. Another run may well lack it.`,
  }[kind]();
  return element("p", { class: "warning" }, `◆ ${text}`);
}

function example(lang, { title, weight, url, passage }) {
  const name = inLanguage(lang, title);
  const link = url ? element("a", { href: url, rel: "noreferrer" }, name) : name;
  const pieces = passage.map((text, n) => (n % 2 ? element("mark", {}, text) : text));
  const tag = languageTag(lang) ? { lang: languageTag(lang) } : {};
  const quote = passage.join("") ? element("blockquote", { ...tag, dir: direction(passage) }, ...pieces) : "";
  const caption = element("figcaption", { class: "quiet" }, link, ` · weight ${percent(weight)}`);
  return element("figure", {}, quote, caption);
}

function showExamples({ examples }) {
  const columns = state.languages.map((lang) => {
    const own = examples[lang]?.map((each) => example(lang, each));
    const none = element("p", { class: "quiet" }, "No document in this language has much of the topic.");
    return element("div", { "data-lang": lang }, element("h4", {}, languageName(lang)), ...(own ?? [none]));
  });
  const parts = [element("h3", {}, "Examples"), element("div", {}, ...columns)];
  byId("examples").replaceChildren(...(Object.keys(examples).length ? parts : []));
}

function topicFacts({ share, coherence, drift, stability, parent }) {
  const facts = [`${percent(share)} of all tokens`];
  if (stability !== null) facts.push(`stability ${stability.toFixed(2)} (${foundBy(stability)})`);
  if (parent !== null) facts.push(`split from topic ${parent}`);
  const across = state.languages
    .flatMap((first) => state.languages.map((second) => coherence[`${first}-${second}`]))
    .filter((npmi) => npmi !== undefined);
  if (across.length) {
    facts.push(`coherence across languages ${(across.reduce((a, b) => a + b) / across.length).toFixed(2)}`);
  }
  if (drift) {
    const likeness = drift.similarity === null ? "" : ` (${percent(drift.similarity)} alike)`;
    facts.push(`${drift.change} in the last refresh${likeness}`);
  }
  return facts.join(" · ");
}

// A column is as wide as the longest word needs, so that none is broken.
function fitColumns() {
  const ruler = (fitColumns.ruler ??= document.createElement("canvas").getContext("2d"));
  ruler.font = `600 ${getComputedStyle(document.body).fontSize} system-ui, sans-serif`;
  const widths = [...byId("words").querySelectorAll("ol bdi")].map((x) => ruler.measureText(x.textContent).width);
  byId("words").style.setProperty("--column", `${Math.ceil(Math.max(130, ...widths))}px`);
}

function showTopic() {
  const k = state.selected;
  byId("topic").hidden = k === null;
  byId("no-topic").hidden = k !== null;
  if (k === null) return;
  const topic = data.topics[k];
  const name = (place) => inLanguage(state.names, labelOf(place, state.names));
  const title = element("span", {}, `Topic ${topic.id} · `, name(k));
  if (title.textContent !== byId("topic-title").textContent) byId("topic-title").replaceChildren(title);
  byId("topic-facts").textContent = topicFacts(topic);
  byId("topic-link").dataset.topic = topic.id;
  const path = groupsAbove(leaves[k]).flatMap((group) => [" › ", inLanguage(state.names, nameOf(group))]);
  byId("topic-groups").replaceChildren(...(path.length ? ["In the group ", ...path.slice(1)] : []));
  byId("topic-flags").replaceChildren(...topic.flags.map(warning));
  byId("lambda").textContent = Number(view.lambda).toFixed(2);
  byId("words").replaceChildren(...state.languages.map((lang) => wordColumn(k, lang)));
  fitColumns();
  showExamples(topic);
  const links = topic.related.map((x) => element("li", {}, topicLink(x, `${data.topics[x].id} `, name(x))));
  const related = [element("h3", {}, "Related topics"), element("ul", {}, ...links)];
  byId("related").replaceChildren(...(links.length ? related : []));
}
