// Reading a query's words in one language, as the model would. query_reading.py describes the rules.
const LONGEST_WORD = 50;
const SHORTEST_PART = 3; // letters, of a compound
const LEAST_MEAN_PART = 3.5; // or carpet would be a car and a pet
const MOST_PARTS = 4;
const LINKS = ["", "s", "n", "e", "o", "es", "en"]; // between a compound's parts
const WORD = /[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
// Signs inside a word that people type in several ways, or not at all.
const INNER_SIGNS = /['’‘`´"ʼʻ׳״·\u200c\u200d]/g;
const WHOLE = /^[\p{sc=Latin}\p{N}]+/u;
const WHOLE_WHEN_ANALYSED = /^(?:[\p{sc=Latin}\p{N}]+|[\p{sc=Katakana}ー]+)/u;
const HAN = /^\p{sc=Han}$/u;
const PARTICLES = /^[\p{sc=Hiragana}\p{sc=Hangul}\p{N}]*$/u;
const KOREAN_SYLLABLE = /^\p{sc=Hangul}$/u;
const KOREAN_PARTICLE = /^(?:|[은는이가을를의에도만로]|[에으][서로게는].?|들.*)$/u;
const INFLECTION = /^[\p{sc=Hiragana}\p{sc=Hangul}]/u;
const VERB = /^(\p{sc=Han}.*)[うくぐすつぬぶむるい]$|^(\p{sc=Hangul}+)다$/u;
const LIGATURES = { œ: "oe", æ: "ae", ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss" };
const DIGRAPHS = { ä: "ae", ö: "oe", ü: "ue", ø: "oe", å: "aa" };
// How far a reading is from what was typed. Of all languages' readings, only the closest count.
const [AS_TYPED, INFLECTED, DIVIDED] = [0, 1, 2];

const withoutAccents = (key) =>
  key.normalize("NFD").replace(/[\u0300-\u036f]/g, "").replace(/[œæøłđıß]/g, (x) => LIGATURES[x]).normalize();

const withDigraphs = (key) => withoutAccents(key.replace(/[äöüøå]/g, (x) => DIGRAPHS[x]));
const withoutDigraphs = (key) => key.replace(/(?<=[aou])(?<!qu)e|(?<=a)a/g, "");

const bared = (chunk) => chunk.replace(/^[^\p{L}\p{N}]+|[^\p{L}\p{M}\p{N}]+$/gu, "");

function grouped(keys) {
  const places = new Map();
  keys.forEach((key, place) => (places.get(key) ?? places.set(key, []).get(key)).push(place));
  return places;
}

// A reading has `pieces`, each with its `text` and the `places` of its words, or none if it is unknown.
class Reader {
  constructor(lang, rules) {
    this.lang = lang;
    this.rules = rules;
    this.spellings = [...data.words[lang].words, ...rules.too_common];
    this.folded = this.spellings.map((word, n) => rules.folded[n] || word.toLowerCase());
    this.keys = this.spellings.map((word, n) => this.key(rules.folded[n] || word));
    this.exact = grouped(this.keys);
    this.lenient = grouped(this.keys.map(withoutAccents));
    this.digraphs = grouped(this.keys.map((key) => /[äöüøå]/.test(key) && withDigraphs(key)));
    this.forms = new Map(Object.entries(rules.forms ?? {}).map(([form, n]) => [this.key(form), [n]]));
    this.verbs = grouped(rules.is_analysed ? this.keys.map((key) => key.match(VERB)?.slice(1).join("")) : []);
    this.stopwords = new Set(rules.stopwords.map((word) => this.key(word)));
  }

  // Most queries need no stems, so they are made when one does.
  get stems() {
    if (this.madeStems) return this.madeStems;
    const stem = (cut, n) => (typeof cut === "string" ? cut : this.folded[n].slice(0, this.folded[n].length - cut));
    const keys = (this.rules.stems ?? []).map((cut, n) => this.key(stem(cut, n)));
    const endings = this.rules.endings ?? [];
    const plain = endings.map(([ending, replacement, root]) => [withoutAccents(ending), withoutAccents(replacement), root]);
    return (this.madeStems = {
      exact: { places: grouped(keys), endings },
      lenient: { places: grouped(keys.map(withoutAccents)), endings: plain },
    });
  }

  fold(text) {
    const letters = [...text.normalize("NFKC")].map((x) => this.rules.letters[x] ?? x.toLowerCase());
    const folded = letters.join("").replaceAll("ς", "σ").normalize();
    return folded.replace(/(?<=\p{sc=Cyrillic})\u0301|(?<=ه)\u0654|(?<=l)·(?=l)/gu, "");
  }

  key(text) {
    const key = this.fold(text).replace(INNER_SIGNS, "");
    // Vietnamese has two places for a tone's mark.
    return this.lang === "vi" ? key.normalize("NFD").replace(/([\u0300\u0301\u0303\u0309\u0323])([^_]*)/g, "$2$1") : key;
  }

  // The places of the words that the model reads a key as. Accents may be left out, but not added.
  words(key) {
    const found = this.exact.get(key) ?? this.forms.get(key);
    if (found || this.stopwords.has(key)) return found;
    const ofStem = this.rules.is_stemmed ? ofSameStem(key, this.stems.exact) : undefined;
    return ofStem ?? this.lenient.get(key) ?? this.digraphs.get(key);
  }

  // The places of its other forms, such as the singular of a plural.
  inflections(key) {
    const plain = withoutAccents(key);
    const spellings = this.digraphs.size > 1 ? [plain, withoutDigraphs(plain)] : [plain];
    const lenient = spellings.map((x) => ofSameStem(x, this.stems.lenient));
    const found = [ofSameStem(key, this.stems.exact), ...lenient].find(Boolean);
    return found?.some((n) => withoutAccents(this.keys[n]) === plain) ? undefined : found;
  }

  // A compound of known words, such as Diagrammachsen: the fewest parts, and then the commonest.
  divided(key) {
    const commonness = (pieces) => pieces.reduce((sum, { places }) => sum + Math.log(this.count(places[0])), 0);
    const modifier = (text) =>
      LINKS.filter((link) => text.endsWith(link) && text.length - link.length >= SHORTEST_PART)
        .map((link) => this.words(text.slice(0, text.length - link.length)))
        .find(Boolean) ?? this.words(`${text}e`);
    const divisions = (rest, parts) => {
      if (parts === 1) {
        const places = this.words(rest) ?? (rest.length > SHORTEST_PART + 1 && this.inflections(rest));
        return places ? [[{ text: rest, places }]] : [];
      }
      const found = [];
      for (let end = SHORTEST_PART; end <= rest.length - SHORTEST_PART; end++) {
        const first = { text: rest.slice(0, end), places: modifier(rest.slice(0, end)) };
        if (first.places) found.push(...divisions(rest.slice(end), parts - 1).map((others) => [first, ...others]));
      }
      return found;
    };
    const meanPart = UNSPACED.test(key) ? SHORTEST_PART : LEAST_MEAN_PART;
    const most = key.length > LONGEST_WORD ? 0 : Math.min(MOST_PARTS, key.length / meanPart);
    for (let parts = 2; parts <= most; parts++) {
      const [best] = divisions(key, parts).sort((a, b) => commonness(b) - commonness(a));
      if (best) return best;
    }
    return [{ text: key }];
  }

  // A word that was dropped as too common has no count.
  count(place) {
    return data.words[this.lang].counts[place] ?? data.words[this.lang].counts[0];
  }

  // The longest word that a run has at this place. A verb is known by its root.
  longest(run, at) {
    for (let end = Math.min(run.length, at + LONGEST_WORD); end > at; end--) {
      const [part, rest] = [run.slice(at, end), run.slice(end)];
      // One Korean syllable is a word only at the start, and before nothing but a particle.
      if (KOREAN_SYLLABLE.test(part) && (at || !KOREAN_PARTICLE.test(rest))) continue;
      const found = this.exact.get(part) ?? (INFLECTION.test(rest) && this.verbs.get(part));
      if (found || this.stopwords.has(part)) return { text: part, places: found || [] };
    }
    return { text: String.fromCodePoint(run.codePointAt(at)) };
  }

  // A run without spaces holds several words, and particles.
  segmented(run) {
    const pieces = [];
    for (let at = 0; at < run.length; ) {
      const text = run.slice(at).match(this.rules.is_analysed ? WHOLE_WHEN_ANALYSED : WHOLE)?.[0];
      const next = !text ? [this.longest(run, at)] : this.words(text) ? [{ text, places: this.words(text) }] : this.divided(text);
      pieces.push(...next);
      at += (text ?? next[0].text).length;
    }
    // Single characters side by side are rather a word that the model lacks.
    const isSingle = (piece) => piece && HAN.test(piece.text) && piece.places?.length !== 0;
    const joined = [];
    pieces.forEach((piece, n) => {
      const isKnown = piece.places && !(isSingle(piece) && (isSingle(pieces[n - 1]) || isSingle(pieces[n + 1])));
      if (isKnown) joined.push(piece);
      else if (joined.length && !joined.at(-1).places) joined.at(-1).text += piece.text;
      else joined.push({ text: piece.text });
    });
    const hasWord = joined.some(({ places }) => places?.length);
    return hasWord ? joined.filter(({ text, places }) => (places ? places.length : !PARTICLES.test(text))) : [{ text: run }];
  }

  // The places of the compound whose syllables a chunk joins.
  compound(chunk) {
    return this.rules.has_compounds && chunk.includes("_") && this.words(this.key(bared(chunk)));
  }

  // The places of a chunk that is one word with its signs, such as C++.
  whole(chunk) {
    const bare = bared(chunk);
    const hasSign = this.fold(bare).search(INNER_SIGNS) >= 0;
    const isWritten = (n) => !hasSign || this.spellings[n].search(INNER_SIGNS) >= 0;
    const same = [chunk, bare].map((text) => this.exact.get(this.key(text))?.filter(isWritten));
    return this.compound(chunk) || same.find((places) => places?.length);
  }

  // The pieces of a run of letters, at one distance from what was typed.
  read(run, distance) {
    const key = this.key(run);
    if (distance === DIVIDED) return UNSPACED.test(key) ? this.segmented(key) : this.divided(key);
    return [{ text: key, places: distance === AS_TYPED ? this.words(key) : this.inflections(key) }];
  }
}

function ofSameStem(key, { places, endings }) {
  for (const [ending, replacement, shortestRoot] of endings) {
    if (!key.endsWith(ending)) continue;
    const root = key.slice(0, key.length - ending.length);
    if (root.length >= shortestRoot && places.has(root + replacement)) return places.get(root + replacement);
  }
}
