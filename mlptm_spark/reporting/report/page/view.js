// What the reader has chosen. It lives in the address, so links and Back restore all of it.
const usualView = {
  topic: "",
  query: "",
  order: "size",
  hits: "match", // the order during a search
  flagged: "",
  flat: "",
  languages: data.languages.join(","),
  names: "", // the labels' language, if it is not to follow those that are shown
  lambda: "0.6",
};
const view = { ...usualView };
// What follows from the view. A topic's `k` is its place in `data.topics`.
const state = { selected: null, listed: [], found: null, languages: [], names: null };
const placeOfId = new Map(data.topics.map(({ id }, k) => [String(id), k]));

function address(chosen) {
  const changed = Object.entries(chosen).filter(([name, value]) => value !== usualView[name]);
  return `#${new URLSearchParams(changed)}`;
}

// With the reader's languages and orders, and without what might hide the topic.
const addressOfTopic = (topic) => address({ ...view, topic, query: "", flagged: "" });

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name in usualView) view[name] = given.get(name) ?? usualView[name];
  const languages = data.languages.filter((lang) => view.languages.split(",").includes(lang));
  view.languages = languages.join(",") || usualView.languages;
  if (!data.languages.includes(view.names)) view.names = usualView.names;
  for (const name of ["order", "hits"]) if (!Object.hasOwn(ORDERS, view[name])) view[name] = usualView[name];
  if (!(parseFloat(view.lambda) >= 0 && view.lambda <= 1)) view.lambda = usualView.lambda;
}

function render() {
  if (view.query.trim() && document.readyState === "loading") {
    document.addEventListener("DOMContentLoaded", () => change({}, lastGesture)); // search's data is last
    return;
  }
  const focused = document.activeElement;
  state.languages = view.languages.split(",");
  state.names = view.names || (state.languages.includes("en") ? "en" : state.languages[0]);
  showList();
  const wanted = placeOfId.get(view.topic);
  byId("missing").hidden = !view.topic || wanted !== undefined;
  const best = (state.found?.topics ?? state.listed).find((k) => state.listed.includes(k));
  state.selected = state.listed.includes(wanted) ? wanted : (best ?? null);
  // A page that is opened at no topic shows the top of the tree.
  showSelection(Boolean(view.topic || state.found || view.flagged));
  if (state.selected !== null) view.topic = String(data.topics[state.selected].id);
  showTopic();
  for (const link of document.querySelectorAll("a[data-topic]")) link.href = addressOfTopic(link.dataset.topic);
  const isGone = focused !== document.body && !focused.getClientRects().length;
  if (isGone) byId(state.selected === null ? "search" : "topic-title").focus();
  document.dispatchEvent(new Event("rendered"));
}

// A run of one `gesture`, such as typing, is one step for Back.
let lastGesture = "opening";
function change(changes, gesture = null) {
  Object.assign(view, changes);
  render();
  if (address(view) !== location.hash) {
    history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", address(view));
    lastGesture = gesture;
  }
  // Last, or the entry before would get this title.
  document.title = byId(state.selected === null ? "title" : "topic-title").textContent;
}

// From the map or a link, where the topic may be filtered out.
function reveal(k) {
  const topic = String(data.topics[k].id);
  change(state.listed.includes(k) ? { topic } : { topic, query: "", flagged: "" });
  byId("topic-title").focus();
}

function topicLink(k, ...content) {
  const link = element("a", { "data-topic": data.topics[k].id }, ...content);
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    reveal(k);
  });
  return link;
}

function start() {
  const open = () => {
    readAddress();
    lastGesture = "opening";
    change({}, lastGesture);
  };
  addEventListener("popstate", open);
  open();
}
