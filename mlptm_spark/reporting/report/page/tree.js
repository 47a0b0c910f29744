// The list of topics, as a tree of groups. Only the rows of open groups are in the document.
const MOST_OPENED = 30; // topics; a filter that leaves no more opens their groups
const PAGE_ROWS = 10;
const SAMPLED_LABELS = 50; // for the direction of their script

// A node is a topic, which has its `k`, or a group, which has `children`.
const leaves = [];
const groups = [];
function nodeOf(record, above) {
  if (typeof record === "number") return (leaves[record] = { k: record, places: [record], above });
  const group = { ...record, number: groups.length, above, isOpen: false };
  groups.push(group);
  group.children = record.children.map((child) => nodeOf(child, group));
  group.places = group.children.flatMap(({ places }) => places);
  return group;
}
const roots = data.tree.map((record) => nodeOf(record, null));
// `top` has the listed nodes of the first level, and each group's `listed` its own. The keys act at the `cursor`.
const tree = { top: [], rows: [], cursor: null, filter: "", shown: null };

const groupsAbove = ({ above }) => (above ? [...groupsAbove(above), above] : []);
const nameOf = (node) => (node.children ? node.labels[state.names] || "–" : labelOf(node.k, state.names));

function sortedBy(items, rank) {
  const ranks = new Map(items.map((item) => [item, rank(item)]));
  return items.toSorted((a, b) => ranks.get(a) - ranks.get(b));
}

// A group is ranked by those of its topics that are listed.
function arrangeTree(rank) {
  const isListed = new Set(state.listed);
  const arranged = (nodes) => {
    for (const node of nodes) {
      node.wanted = node.places.filter((k) => isListed.has(k));
      if (node.children) node.listed = arranged(node.children);
    }
    return sortedBy(nodes.filter(({ wanted }) => wanted.length), ({ wanted }) => rank(wanted));
  };
  tree.top = view.flat ? state.listed.map((k) => leaves[k]) : arranged(roots);
  byId("topics").dir = direction(data.topics.slice(0, SAMPLED_LABELS).map(({ labels }) => labels[state.names]));
  const filter = view.query.trim() + view.flagged;
  if (filter !== tree.filter) {
    for (const group of groups) group.isOpen = Boolean(filter) && isListed.size <= MOST_OPENED;
  }
  Object.assign(tree, { filter, shown: null });
}

function topicCells({ id, share, stability, flags }, name) {
  const flag = element("span", { class: "flag", title: "Flagged", "aria-label": "flagged", role: "img" }, "◆ ");
  const value = stability?.toFixed(2);
  const stable = value ? [element("span", { role: "img", "aria-label": `stability ${value}` }, value), " · "] : [];
  return [[id], [name], [flags.length ? flag : "", ...stable, percent(share)]];
}

function groupCells({ places, wanted, split_from }, name) {
  const count = wanted.length < places.length ? `${whole(wanted.length)} of ${whole(places.length)}` : whole(places.length);
  const kind = split_from === null ? "topics" : `parts of topic ${split_from}`;
  const note = element("span", { class: "quiet", dir: "ltr" }, `${count} ${kind}`);
  return [[], [name, " ", note], [percent(sum(wanted.map((k) => data.topics[k].share)))]];
}

function rowOf(node, place, siblings, depth) {
  const name = inLanguage(state.names, nameOf(node));
  name.dir = direction([nameOf(node)]);
  const [start, middle, end] = node.children ? groupCells(node, name) : topicCells(data.topics[node.k], name);
  node.row = element(
    "li",
    {
      id: node.children ? `group-${node.number}` : `option-${node.k}`,
      role: "treeitem",
      style: `--depth:${depth}`,
      "aria-level": depth + 1,
      "aria-posinset": place + 1,
      "aria-setsize": siblings.length,
      ...(node.children ? { "aria-expanded": node.isOpen } : { "aria-selected": false }),
    },
    element("span", { class: "quiet", "aria-hidden": Boolean(node.children) }, ...start),
    element("span", { class: "line" }, ...middle),
    element("span", { class: "quiet", dir: "ltr" }, ...end),
  );
  node.row.addEventListener("click", () => (node.children ? toggle(node) : moveTo(node)));
  return node.row;
}

function showRows() {
  const rows = document.createDocumentFragment();
  tree.rows = [];
  const add = (nodes, depth) =>
    nodes.forEach((node, place) => {
      tree.rows.push(node);
      rows.append(rowOf(node, place, nodes, depth));
      if (node.isOpen) add(node.listed, depth + 1);
    });
  add(tree.top, 0);
  byId("topics").replaceChildren(rows);
  byId("topics").hidden = !tree.rows.length;
}

function showCursor() {
  const list = byId("topics");
  for (const node of tree.rows) {
    const holds = node.places.includes(state.selected);
    if (node.children) node.row.classList.toggle("holds-selected", holds);
    else if (node.row.ariaSelected !== String(holds)) node.row.ariaSelected = holds;
    node.row.classList.toggle("cursor", node === tree.cursor);
  }
  if (!tree.cursor) return list.removeAttribute("aria-activedescendant");
  list.setAttribute("aria-activedescendant", tree.cursor.row.id);
  scrollToRow(tree.cursor);
}

// Only the list moves, and not the page.
function scrollToRow({ row }) {
  const list = byId("topics");
  const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, lowest));
}

// If it `reveals` a newly chosen topic, that topic's groups are opened.
function showSelection(reveals) {
  if (tree.shown !== null && tree.shown === state.selected) return;
  const leaf = leaves[state.selected];
  const closed = leaf && reveals && !view.flat ? groupsAbove(leaf).filter(({ isOpen }) => !isOpen) : [];
  for (const group of closed) group.isOpen = true;
  if (tree.shown === null || closed.length) showRows();
  tree.shown = state.selected;
  tree.cursor = tree.rows.includes(leaf) ? leaf : tree.rows[0];
  showCursor();
}

function toggle(group) {
  group.isOpen = !group.isOpen;
  tree.cursor = group;
  showRows();
  if (group.isOpen) scrollToRow(group.listed.at(-1));
  showCursor();
}

// The selection follows the cursor from topic to topic.
function moveTo(node, gesture = null) {
  if (!node.children) change({ topic: String(data.topics[node.k].id) }, gesture);
  if (tree.rows.includes(node)) tree.cursor = node;
  showCursor();
}

function stepAmong(nodes, from, step, { repeat }) {
  if (!repeat) lastGesture = null;
  moveTo(nodes[Math.max(0, Math.min(nodes.length - 1, nodes.indexOf(from) + step))], "holding a key");
}

function onTreeKey(event) {
  const at = tree.cursor;
  const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE_ROWS, PageUp: -PAGE_ROWS, End: Infinity, Home: -Infinity };
  const [inward, outward] = byId("topics").dir === "rtl" ? ["ArrowLeft", "ArrowRight"] : ["ArrowRight", "ArrowLeft"];
  if (!at || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key in steps) stepAmong(tree.rows, at, steps[event.key], event);
  else if (event.key === inward && at.children) at.isOpen ? moveTo(at.listed[0]) : toggle(at);
  else if (event.key === outward && at.isOpen) toggle(at);
  else if (event.key === outward && at.above && !view.flat) moveTo(at.above);
  else if (event.key === "Enter" || event.key === " ") at.children ? toggle(at) : reveal(at.k);
  else return;
  event.preventDefault();
}

// From the search box, the arrows pass over the groups.
function onSearchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || event.isComposing || event.altKey || !state.listed.length) return;
  event.preventDefault();
  const below = (node) => (node.children ? node.listed.flatMap(below) : node);
  stepAmong(tree.top.flatMap(below), leaves[state.selected], step, event);
}

byId("topics").addEventListener("keydown", onTreeKey);
byId("search").addEventListener("keydown", onSearchKey);
