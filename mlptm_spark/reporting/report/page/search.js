// From a query to its words in all languages, and from those to topics.
const MOST_SUGGESTIONS = 6;
const SHORTEST_START = 4; // letters that a suggestion shares with an unknown word, if not all of it

let readers;
function allReaders() {
  readers ??= Object.entries(JSON.parse(byId("search-data").textContent)).map(
    ([lang, rules]) => new Reader(lang, rules),
  );
  return readers;
}

// A word that `prepare` dropped as too common has no `topics`.
const entry = (reader, place) => ({
  lang: reader.lang,
  key: reader.keys[place],
  text: reader.spellings[place],
  count: reader.count(place),
  topics: reader.rules.main_topics[place],
});
const entriesBy = (placesIn) => allReaders().flatMap((reader) => (placesIn(reader) || []).map((n) => entry(reader, n)));
const wordsOf = (text) => text.match(WORD) ?? [text];
const commonestFirst = (a, b) => b.count - a.count;

// The runs between spaces, with a compound's syllables as one. The page has no scores, so the first wins.
function chunksOf(clause) {
  const runs = clause.split(/\s+/).filter(Boolean);
  const isCompound = (size) => allReaders().some((reader) => reader.compound(runs.slice(0, size).join("_")));
  const chunks = [];
  while (runs.length) chunks.push(runs.splice(0, [3, 2].find(isCompound) ?? 1).join("_"));
  return chunks;
}

// A term is one word of the query: its `text`, and the `entries` of the words that it may be.
function termsOfChunk(chunk) {
  const runs = wordsOf(chunk.normalize("NFKC").replace(/[\u00ad\u200b-\u200f\u0640]/g, "").replace(/ʼ/g, "'"));
  const entries = entriesBy((reader) => reader.whole(chunk));
  if (entries.length && runs[0] !== chunk) return [{ text: chunk, entries }];
  const unhyphenated = /.-./.test(chunk) ? entriesBy((reader) => reader.words(reader.key(runs.join("")))) : [];
  const terms = runs.filter((run) => runs.length === 1 || !/^[\p{sc=Latin}\p{N}]$/u.test(run)).flatMap(termsOfRun);
  const known = terms.filter((term) => term.entries.length);
  if (unhyphenated.length) return [{ text: chunk, entries: unhyphenated }, ...known];
  return terms.length ? terms : [{ text: chunk, entries: [] }];
}

// A language that has the whole word comes before one that only has its parts.
function termsOfRun(run) {
  const unread = (pieces) => pieces.reduce((sum, { text, places }) => sum + (places ? 0 : text.length), 0);
  const closestFirst = (a, b) => unread(a.pieces) - unread(b.pieces) || a.pieces.length - b.pieces.length;
  for (const distance of [AS_TYPED, INFLECTED, DIVIDED]) {
    const all = allReaders().map((reader) => ({ reader, pieces: reader.read(run, distance) }));
    const readings = all.filter(({ pieces }) => pieces.some(({ places }) => places)).sort(closestFirst);
    const closest = readings.filter((reading) => !closestFirst(reading, readings[0]));
    if (closest.length) {
      return closest[0].pieces.map(({ text }, n) => ({
        text,
        entries: closest.flatMap(({ reader, pieces }) => (pieces[n].places ?? []).map((place) => entry(reader, place))),
      }));
    }
    if (allReaders().some((reader) => reader.stopwords.has(reader.key(run)))) return [{ text: run, entries: [], isStopword: true }];
  }
  return [{ text: run, entries: [] }];
}

// `topics` has the best first. Each word of the query shares one vote among the topics that hold it.
function search(query) {
  const votes = new Map();
  const vote = (k, amount) => votes.set(k, (votes.get(k) ?? 0) + amount);
  const result = { words: [], general: [], stopwords: [], unknown: [], suggestions: [] };
  for (const { text, entries, isStopword } of query.split(/[,;，、](?=.)/).flatMap(chunksOf).flatMap(termsOfChunk)) {
    const kept = entries.filter(({ topics }) => topics).sort(commonestFirst);
    const total = kept.reduce((sum, { count }) => sum + count, 0);
    for (const { topics, count } of kept) {
      for (const [k, share] of pairs(topics)) vote(k, (share * count) / total);
    }
    result.words.push(...kept);
    result.general.push(...entries.filter(({ topics }) => !topics));
    if (!entries.length) result[isStopword ? "stopwords" : "unknown"].push(text);
  }
  const spaced = (text) => ` ${wordsOf(text.toLowerCase()).join(" ")} `;
  const typed = spaced(query);
  data.topics.forEach(({ id, labels, is_named }, k) => {
    const isInName = is_named && Object.values(labels).some((x) => spaced(x).includes(typed));
    if (isInName || typed === ` ${id} `) {
      vote(k, 1000);
      result.unknown = [];
    }
  });
  const missed = result.unknown.at(-1) ?? result.general.at(-1)?.text;
  if (!votes.size && missed) result.suggestions = similarWords(missed);
  return { ...result, topics: [...votes.keys()].sort((a, b) => votes.get(b) - votes.get(a)) };
}

// Words that start with a text, or end with it as a compound does; or else with most of its start.
function similarWords(text) {
  const having = (fits) =>
    entriesBy((reader) => {
      const typed = withoutAccents(reader.key(text));
      const keys = [...reader.lenient, ...reader.digraphs].filter(([key]) => typed && key && fits(key, typed));
      return keys.flatMap(([, places]) => places);
    }).filter(({ topics }) => topics);
  const mayBeHead = text.length >= SHORTEST_START || UNSPACED.test(text);
  let found = having((key, typed) => key.startsWith(typed) || (mayBeHead && key.endsWith(typed)));
  if (!found.length) found = having((key, typed) => key.startsWith(typed.slice(0, Math.max(SHORTEST_START, typed.length - 2))));
  const distinct = new Map(found.sort(commonestFirst).slice(0, 50).map((word) => [word.key, word]));
  return [...distinct.values()].slice(0, MOST_SUGGESTIONS);
}
