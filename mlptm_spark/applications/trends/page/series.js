// A series is the whole collection or one value of one column. Its points are its figures.
const STEPS = 2 ** 16 - 1;

const valueName = (column, value) =>
  value === null ? "(none)" : column === data.language ? languageName(value) : value;
const hasStandardised = data.series.some((series) => series.standardised);

function seriesName({ column, value, standardised }) {
  if (column !== null) return valueName(column, value);
  return standardised ? "All, with the mix fixed" : hasStandardised ? "All, as counted" : "All documents";
}

// By their numbers, the series that the page has for this topic.
function seriesOf(topic) {
  const bytes = new DataView(Uint8Array.from(atob(topic.figures), (x) => x.charCodeAt(0)).buffer);
  let at = 0;
  const next = () => (bytes.getUint16(2 * at++, true) / STEPS) ** 2;
  return new Map(
    [...data.common, ...topic.further].map((number) => {
      const series = data.series[number];
      const points = series.documents.map((documents, n) => (
        { period: series.periods[n], documents, share: next(), low: next(), high: next() }
      ));
      const total = series.standardised ? null : points.pop();
      return [number, { ...series, number, name: seriesName(series), points, total }];
    }),
  );
}

// Two digits even below 1%, where all topics of a large model are.
const inPercent = (share) => (share < 0.01 ? `${(100 * share).toFixed(2)}%` : percent(share));
const interval = ({ low, high }) => `${inPercent(low)} to ${inPercent(high)}`;

const figureOf = (point) =>
  element(
    "span",
    { class: "figure" },
    element("b", {}, inPercent(point.share)),
    element("span", { class: "quiet" }, ` (${interval(point)}) of ${whole(point.documents)} document${point.documents === 1 ? "" : "s"}`),
  );
