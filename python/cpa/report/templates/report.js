// Strings only become text nodes, so user text can't inject markup.
const HTML_NAMESPACE = "http://www.w3.org/1999/xhtml";
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const VERB_COLUMNS = ["Verb", "Patterns", "Train", "Test"];
const SERIES_COLOUR_COUNT = 8;
const MAX_HEADER_LABEL_CHARS = 4;

const getById = (id) => document.getElementById(id);
const makeGroupKey = (system, verb) => `${system}\t${verb}`;
const groupBySystemAndVerb = (rows) => Map.groupBy(rows, ([system, verb]) => makeGroupKey(system, verb));
const compareNaturally = new Intl.Collator("en", { numeric: true }).compare;

const data = JSON.parse(getById("data").textContent);
const scoreGroups = groupBySystemAndVerb(data.scores);
const confusionGroups = groupBySystemAndVerb(data.confusions);
const errorGroups = groupBySystemAndVerb(data.errors);
const systemsBestFirst = [...new Set([data.best, ...data.systems])];
const state = { sortColumn: VERB_COLUMNS.indexOf("Test"), isDescending: true, selectedVerb: null };

function createElement(tagName, children = [], attributes = {}, namespace = HTML_NAMESPACE) {
  const element = document.createElementNS(namespace, tagName);
  element.append(...[children].flat());
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
const createSvgElement = (tagName, attributes, children) => createElement(tagName, children, attributes, SVG_NAMESPACE);
const createTableRow = (cellTagName, values) => createElement("tr", values.map((value) => createElement(cellTagName, value)));
const formatScore = (score) => (100 * score).toFixed(1);

/** Plots each system's F1 against a pattern's number of training lines. */
function renderTrainingSizeChart() {
  const bins = [...new Map(data.sizes.map(([, bin, patternCount]) => [bin, patternCount]))];
  const getX = (bin) => 36 + (510 * (bins.findIndex(([name]) => name === bin) + 0.5)) / bins.length;
  const getY = (f1) => 190 - 180 * f1;
  const yAxis = [0, 0.25, 0.5, 0.75, 1].flatMap((f1) => [
    createSvgElement("line", { class: "grid", x1: 36, x2: 550, y1: getY(f1), y2: getY(f1) }),
    createSvgElement("text", { x: 30, y: getY(f1) + 4, "text-anchor": "end" }, 100 * f1),
  ]);
  const xAxis = bins.flatMap(([bin, patternCount]) => [
    createSvgElement("text", { x: getX(bin), y: 207, "text-anchor": "middle" }, bin),
    createSvgElement("text", { x: getX(bin), y: 222, "text-anchor": "middle", opacity: 0.6 }, `${patternCount} patterns`),
  ]);
  const series = data.systems.map((system, index) => {
    const points = data.sizes
      .filter(([name]) => name === system)
      .map(([, bin, , f1]) => ({ x: getX(bin), y: getY(f1), f1 }));
    const polyline = createSvgElement("polyline", { points: points.map(({ x, y }) => `${x},${y}`).join(" ") });
    const markers = points.map(({ x, y, f1 }) => {
      const tooltip = createSvgElement("title", {}, `${system}: ${formatScore(f1)}`);
      return createSvgElement("circle", { cx: x, cy: y, r: 3.5 }, tooltip);
    });
    return createSvgElement("g", { class: `series${index % SERIES_COLOUR_COUNT}` }, [polyline, ...markers]);
  });
  getById("sizes").append(...yAxis, ...xAxis, ...series);
}

function createSortableHeader(name, column) {
  const isSortColumn = column === state.sortColumn;
  const attributes = isSortColumn ? { "aria-sort": state.isDescending ? "descending" : "ascending" } : {};
  const header = createElement("th", createElement("button", name), attributes);
  header.onclick = () => {
    // A numeric column is first sorted in descending order.
    state.isDescending = column === state.sortColumn ? !state.isDescending : column > 0;
    state.sortColumn = column;
    renderVerbTable();
  };
  return header;
}

function createVerbRow(values) {
  const [verb] = values;
  const cellValues = values.map((value, column) => (column < VERB_COLUMNS.length ? value : formatScore(value)));
  const row = createTableRow("td", cellValues);
  row.tabIndex = 0;
  row.classList.toggle("chosen", verb === state.selectedVerb);
  row.onclick = row.onfocus = () => {
    getById("verbs").querySelector(".chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    state.selectedVerb = verb;
    renderVerbDetails();
  };
  return row;
}

function renderVerbTable() {
  const query = getById("search").value.trim().toLowerCase();
  const metricIndex = Number(getById("measure").value);
  const getScore = (system, verb) => {
    const [, , ...metrics] = scoreGroups.get(makeGroupKey(system, verb))[0];
    return metrics[metricIndex];
  };
  const records = data.verbs
    .filter(([verb]) => verb.includes(query))
    .map(([verb, ...counts]) => [verb, ...counts, ...systemsBestFirst.map((system) => getScore(system, verb))]);
  const { sortColumn, isDescending } = state;
  const compareRecords = (a, b) => (sortColumn ? a[sortColumn] - b[sortColumn] : compareNaturally(a[0], b[0]));
  records.sort((a, b) => (isDescending ? -1 : 1) * compareRecords(a, b));
  state.selectedVerb ??= records[0]?.[0];
  const headers = [...VERB_COLUMNS, ...systemsBestFirst].map(createSortableHeader);
  getById("verbs").tHead.replaceChildren(createElement("tr", headers));
  getById("verbs").tBodies[0].replaceChildren(...records.map(createVerbRow));
}

/** A null prediction is an abstention, and gets the last column. */
function renderConfusionMatrix(confusions) {
  const cells = confusions.map(([, , gold, predicted, lineCount]) => ({ gold, predicted, lineCount }));
  const distinctLabels = new Set(cells.flatMap((cell) => [cell.gold, cell.predicted]));
  const labels = [...distinctLabels].filter((label) => label !== null).sort(compareNaturally);
  const columnLabels = cells.some((cell) => cell.predicted === null) ? [...labels, null] : labels;
  const hasShortLabels = labels.every((label) => label.length <= MAX_HEADER_LABEL_CHARS);
  const formatHeader = (label, index) => {
    if (label === null) return "none";
    return hasShortLabels ? label : `#${index + 1}`;
  };
  const rows = labels.map((gold, index) => {
    const rowCells = cells.filter((cell) => cell.gold === gold);
    const rowTotal = rowCells.reduce((sum, cell) => sum + cell.lineCount, 0);
    const createCell = (predicted) => {
      const lineCount = rowCells.find((cell) => cell.predicted === predicted)?.lineCount;
      if (!lineCount) return createElement("td", lineCount ?? "");
      const rgb = predicted === gold ? "0 114 178" : "213 94 0";
      const opacity = 0.1 + (0.6 * lineCount) / rowTotal;
      return createElement("td", lineCount, { style: `background: rgb(${rgb} / ${opacity})` });
    };
    const rowHeader = createElement("th", hasShortLabels ? gold : `${formatHeader(gold, index)} ${gold}`);
    return createElement("tr", [rowHeader, ...columnLabels.map(createCell)]);
  });
  getById("confusion").replaceChildren(createTableRow("th", ["", ...columnLabels.map(formatHeader)]), ...rows);
}

function renderErrorTable(errors) {
  const rows = errors.map(([, , lineId, gold, predicted, confidence]) =>
    createTableRow("td", [gold, predicted ?? "abstained", confidence?.toFixed(2) ?? "", ...data.lines[lineId]]));
  getById("errors").replaceChildren(createTableRow("th", ["True", "Predicted", "Confidence", "", "", ""]), ...rows);
}

function renderVerbDetails() {
  const groupKey = makeGroupKey(getById("system").value, state.selectedVerb);
  renderConfusionMatrix(confusionGroups.get(groupKey));
  getById("verb").textContent = state.selectedVerb;
  renderErrorTable(errorGroups.get(groupKey) ?? []);
}

getById("system").append(...data.systems.map((system) => new Option(system, system, false, system === data.best)));
getById("system").onchange = renderVerbDetails;
getById("search").oninput = getById("measure").onchange = renderVerbTable;
renderTrainingSizeChart();
renderVerbTable();
renderVerbDetails();
