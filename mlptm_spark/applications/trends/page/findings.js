// The list of findings and its filters. Rises come first.
const KINDS = { rise: "Rises", fall: "Falls", mix: "Changes of the mix", gap: "Gaps" };
const FINDINGS_AT_ONCE = 50;
const topicsById = new Map(data.topics.map((topic) => [String(topic.id), topic]));
const topicName = (topic) => [`${topic.id} · `, inLanguage("", topic.label)];
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// A user's value in a sentence is a pair: its column and its text.
const saidOf = (finding) => finding.sentence.map((x) => (Array.isArray(x) ? inLanguage("", valueName(...x)) : x));

const findings = Object.keys(KINDS).flatMap((kind) => data.findings.filter((x) => x.kind === kind));
for (const [number, finding] of findings.entries()) {
  const values = finding.sentence.filter(Array.isArray).map((x) => valueName(...x));
  const { label } = topicsById.get(String(finding.topic));
  Object.assign(finding, { number, words: folded([label, ...values].join("\n")) });
}

function findingItem(finding) {
  const topic = topicsById.get(String(finding.topic));
  const link = element("a", { href: `#topic=${topic.id}&finding=${finding.number}` }, ...topicName(topic));
  link.dataset.finding = finding.number;
  const kind = element("span", { class: `kind ${finding.kind}` }, finding.kind);
  return element("li", {}, kind, link, element("div", { class: "quiet" }, ...saidOf(finding)));
}

function listFindings(count = FINDINGS_AT_ONCE) {
  const [kind, typed] = [byId("kind").value, folded(byId("filter").value.trim())];
  const fits = (x) => (!kind || x.kind === kind) && (x.words.includes(typed) || String(x.topic) === typed);
  const found = findings.filter(fits);
  byId("findings").replaceChildren(...found.slice(0, count).map(findingItem));
  byId("more").hidden = found.length <= count;
  byId("found").textContent = !findings.length
    ? "No topic differs clearly."
    : `${found.length ? whole(found.length) : "None"} of ${whole(findings.length)} findings`;
  markFinding();
}

function markFinding() {
  for (const link of byId("findings").querySelectorAll("a")) {
    link.setAttribute("aria-current", link.dataset.finding === String(view?.finding?.number));
  }
}

function startFindings() {
  byId("kind").append(element("option", { value: "" }, "All kinds"));
  for (const [kind, name] of Object.entries(KINDS)) {
    const count = findings.filter((x) => x.kind === kind).length;
    if (count) byId("kind").append(element("option", { value: kind }, `${name} (${whole(count)})`));
  }
  byId("kind").parentElement.hidden = byId("back").hidden = !findings.length;
  for (const id of ["kind", "filter"]) byId(id).addEventListener("input", () => listFindings());
  byId("more").addEventListener("click", () => {
    const shown = byId("findings").children.length;
    listFindings(shown + FINDINGS_AT_ONCE);
    byId("findings").children[shown].querySelector("a").focus();
  });
  byId("findings").addEventListener("click", (event) => {
    if (event.target.closest("a")) setTimeout(() => byId("topic-title").focus()); // after the link
  });
  byId("back").addEventListener("click", () => {
    (byId("findings").querySelector("[aria-current=true]") ?? byId("kind")).focus();
  });
  listFindings();
}
