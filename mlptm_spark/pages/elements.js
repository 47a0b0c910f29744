// What all parts share. Strings become text nodes, never markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const whole = (number) => String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ",");
const percent = (share) => `${(100 * share).toFixed(share < 0.001 ? 2 : share < 0.1 ? 1 : 0)}%`;
const listed = (items) => new Intl.ListFormat("en-GB").format(items);

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const namesOfLanguages = new Intl.DisplayNames("en", { type: "language", fallback: "none" });
// A user may give a language any code. This is the web's form of it, or "" if it has none.
function languageTag(lang) {
  const tag = lang === "simple" ? "en" : lang.replaceAll("_", "-");
  try {
    return namesOfLanguages.of(tag) ? tag : "";
  } catch {
    return "";
  }
}
const languageName = (lang) =>
  lang === "simple" ? "Simple English" : languageTag(lang) ? namesOfLanguages.of(languageTag(lang)) : lang;

// The language picks the font for Han, and the isolation keeps right-to-left words in place.
const inLanguage = (lang, text) => element("bdi", languageTag(lang) ? { lang: languageTag(lang) } : {}, text);

// Each row starts with its heading. A phone shows each cell's `data-label` beside it.
function table(headings, rows, kind = "") {
  const head = element("tr", {}, ...headings.map((x) => element("th", { scope: "col" }, x)));
  const body = element("tbody", {});
  for (const [name, ...values] of rows) {
    const cells = values.map((x, n) => element("td", { "data-label": headings[n + 1] }, x));
    body.append(element("tr", {}, element("th", { scope: "row" }, name), ...cells));
  }
  const all = element("table", { class: kind }, element("thead", {}, head), body);
  return element("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": headings[0] }, all);
}

function* pairs(flat) {
  for (let at = 0; at < flat.length; at += 2) yield [flat[at], flat[at + 1]];
}
