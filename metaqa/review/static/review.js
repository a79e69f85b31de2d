// Checking a row, the keys, and which view is shown. The server holds all that must last.

import { $, call, element, request, show } from "./common.js";
import { DocumentView } from "./document.js";
import { addField, drawFields, drawTable, turnPage, typedFields } from "./table.js";

const OPTION_KEYS = "abcdghijklm";
const POLL_MS = 700;
let state = null;
let view = "check";
let shown = null; // the DocumentView
let cells = new Map(); // its cells by field, as they were when they first appeared
let [active, isTyping, problem, notices] = [0, false, "", "[]"];
let queue = Promise.resolve();
const skipped = new Set();

// Actions run one after another, so that quick keys act on what the keys before them did.
function act(action) {
  queue = queue.then(async () => {
    try {
      problem = "";
      await action();
    } catch (error) {
      problem = error.message;
      $("#saved").textContent = "";
    }
    show("#problem", problem || state?.error);
  });
}

const field = () => state.fields[active];
const isChoice = ({ type }) => type === "choice" || type === "boolean";
const asGiven = ({ value, start, end }) => ({ text: value, place: start === null ? null : [start, end] });

function optionsOf(own) {
  const { values, runnersUp } = cells.get(own.name);
  const ordered = own.several ? [...values, ...runnersUp] : [...runnersUp];
  if (own.several) ordered.sort((a, b) => (a.start ?? -1) - (b.start ?? -1));
  // A date that can be read in two ways is offered as both.
  const readings = (value) => (own.type === "date" ? value.value.split(" or ") : [value.value]);
  const open = own.several ? [] : values.filter((value) => readings(value).length > 1);
  const each = [...open, ...ordered].flatMap((option) =>
    readings(option).length > 1 ? readings(option).map((value) => ({ ...option, value })) : [option]);
  return each.slice(0, OPTION_KEYS.length);
}

function drawCell(own, index) {
  const [cell, isActive] = [cells.get(own.name), index === active];
  const sure = cell && cell.status !== "yours" ? ` ${Math.round(100 * cell.confidence)}%` : "";
  const badge = element("span", { className: `badge ${cell?.status}` }, cell ? cell.status + sure : "reading…");
  const key = element(index < 9 ? "kbd" : "span", {}, index < 9 ? `${index + 1}` : "");
  const value = cell && (cell.shown && cell.shown !== "-" ? cell.shown : null);
  const line = element("li", { className: isActive ? "active" : "", title: own.question },
    element("div", { className: "top" }, key, element("span", {}, own.name), badge),
    element("div", { className: value ? "value" : "value faint" }, value ?? (cell ? "absent" : "…")));
  const sentence = cell && isChoice(own) && cell.values[0]?.sentence;
  if (sentence) line.append(element("p", {}, sentence));
  if (cell?.status === "yours" && !isChoice(own) && cell.values.some(({ start }) => start === null)) {
    line.append(element("p", {}, "This is not in the document, so it teaches nothing."));
  }
  if (!isActive) return Object.assign(line, { onclick: () => act(() => choose(index)) });
  const button = (letter, text, action, more) =>
    element("button", { onclick: () => act(action), ...more }, element("kbd", {}, letter), " ", text);
  const options = (cell ? optionsOf(own) : []).map((option, number) => {
    const more = own.several ? { ariaPressed: cell.values.includes(option) } : {};
    const text = (more.ariaPressed ? "✓ " : "") + option.value;
    return button(OPTION_KEYS[number], text, () => take(number), more);
  });
  const others = [button("e", "type", startTyping), button("x", "absent", () => correct([]))];
  line.append(element("div", { className: "options" }, ...options), element("div", { className: "options" }, ...others));
  if (isTyping) line.append(element("input", { id: "typed", ariaLabel: own.name, value: value ?? "" }));
  else if (!isChoice(own)) line.append(element("p", {}, "Or select the words in the document."));
  return line;
}

function drawRow(scrolls) {
  $("#cells").replaceChildren(...state.fields.map(drawCell));
  $("#cells .active")?.scrollIntoView({ block: "nearest" });
  $("#accept").disabled = !isComplete();
  const mark = (kind, key) => ({ start, end }) => ({ start, end, kind, key });
  const values = (own) => cells.get(own.name)?.values ?? [];
  const offered = cells.has(field().name) && !isChoice(field()) ? optionsOf(field()) : [];
  const marks = [
    ...values(field()).map(mark("active", `${active + 1}`)),
    ...state.fields.flatMap((own, index) => (isChoice(own) ? [] : values(own)).map(mark("", `${index + 1}`))),
    ...offered.map((option, number) => mark("other", OPTION_KEYS[number])(option)),
  ];
  shown.mark(marks.filter(({ start }) => start !== null), scrolls);
}

const isComplete = () => state.fields.every(({ name }) => cells.has(name));

// A cell of the model's stays as it was first shown, so that what is accepted is what was seen.
function takeRow(row, replaces = []) {
  for (const { name } of state.fields) {
    const cell = Object.hasOwn(row.cells, name) ? row.cells[name] : null;
    const isNew = !cells.has(name) || replaces.includes(name) || cell?.status === "yours";
    if (cell && isNew) cells.set(name, cell);
  }
}

async function open(number) {
  isTyping = false;
  if (number === null) {
    shown = null;
    state = await call("state");
    return setView("check");
  }
  const [found, row] = await Promise.all([call(`documents/${number}`), call(`rows/${number}`)]);
  cells = new Map();
  takeRow(row);
  history.replaceState(null, "", `#${number}`);
  shown = new DocumentView(found, (value) => act(() => pick(value)));
  $("#name").textContent = $("#name").title = found.name;
  [$("#ocr").hidden, $("#toggle").hidden] = [!found.ocr, !found.pages];
  show("#warnings", found.why ? `It was not read: ${found.why}.` : found.warnings.join(". "));
  active = Math.max(0, state.fields.findIndex(({ name }) => cells.get(name)?.status === "unsure"));
  await setView("check");
}

async function openNext() {
  let { number } = await call("next", [...skipped]);
  if (number === null && skipped.size) {
    skipped.clear();
    ({ number } = await call("next", []));
  }
  await open(number);
}

async function save(values) {
  const label = (cell) => (cell?.status === "yours" ? cell.shown : null);
  const seen = Object.fromEntries(Object.keys(values).map((name) => [name, label(cells.get(name))]));
  $("#saved").textContent = "Saving…";
  try {
    takeRow(await call(`rows/${shown.number}`, { cells: values, seen }), Object.keys(values));
  } catch (error) {
    if (error.status === 409) await open(shown.number);
    throw new Error(`Not saved. ${error.message}`);
  }
  $("#saved").textContent = `Saved in ${state.sheet}`;
  $("#undo").disabled = false;
}

async function correct(values) {
  await save({ [field().name]: values });
  isTyping = false;
  drawRow(true);
}

function pick(value) {
  if (isChoice(field())) return;
  const kept = field().several ? cells.get(field().name)?.values ?? [] : [];
  const apart = kept.filter(({ start, end }) => start === null || end <= value.place[0] || value.place[1] <= start);
  return correct([...apart.map(asGiven), value]);
}

function take(number) {
  const option = cells.has(field().name) && optionsOf(field())[number];
  if (!option) return;
  const { values } = cells.get(field().name);
  const others = values.filter((value) => value !== option && value.start !== option.start);
  if (!field().several) return correct([asGiven(option)]);
  return correct((values.includes(option) ? values.filter((v) => v !== option) : [...others, option]).map(asGiven));
}

// The model's places are not the person's choice, so an accepted value teaches wherever it stands.
async function accept() {
  if (!isComplete()) return;
  const open = state.fields.filter(({ name }) => cells.get(name).status !== "yours");
  const texts = (name) => cells.get(name).values.map(({ value }) => ({ text: value }));
  if (open.length) await save(Object.fromEntries(open.map(({ name }) => [name, texts(name)])));
  await openNext();
}

function choose(index) {
  if (index < 0 || index >= state.fields.length) return;
  [active, isTyping] = [index, false];
  drawRow(true);
}

function startTyping() {
  isTyping = true;
  drawRow(false);
  $("#typed").select();
}

async function undo() {
  await open((await call("undo", {})).number);
  $("#saved").textContent = `Undone, and saved in ${state.sheet}`;
}

function skip() {
  skipped.add(shown.number);
  return openNext();
}

async function setView(name) {
  view = state.fields.length ? name : "fields";
  const done = "Every row is checked. Open the table to download it, or to save the model.";
  const none = `${state.folder} holds no document that can be read. Add some, and run the command again.`;
  const isEmpty = !state.documents || (view === "check" && !shown);
  show("#empty", isEmpty ? (state.checked ? done : none) : "");
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaCurrent = button.dataset.view === view;
    $(`#${button.dataset.view}`).hidden = button.dataset.view !== view || isEmpty;
  }
  if (isEmpty) return;
  if (view === "fields") drawFields(state);
  if (view === "table") await drawTable(state, (number) => act(() => open(number)));
  if (view === "check") {
    drawRow(true);
    $("#document").focus();
  }
}

async function refresh() {
  const before = state && JSON.stringify(state.fields);
  state = await call("state");
  const work = state.learning ? "learning…" : state.read < state.documents ? `${state.read} read…` : "";
  const counts = [`${state.checked} of ${state.documents} rows checked`, `${state.unsure} cells unsure`];
  $("#progress").textContent = [...counts, state.fields.length && !state.error && work].filter(Boolean).join(" · ");
  $("#undo").disabled = !state.canUndo;
  if (notices !== (notices = JSON.stringify(state.notices))) show("#notice", state.notices.at(-1));
  if (before && before !== JSON.stringify(state.fields)) return shown ? open(shown.number) : openNext();
  if (view === "table") await drawTable(state, (number) => act(() => open(number)));
  if (view === "check" && shown && !isComplete() && !isTyping) {
    const known = cells.size;
    takeRow(await call(`rows/${shown.number}`));
    if (cells.size > known) drawRow(true);
  }
}

function poll() {
  queue = queue
    .then(refresh)
    .then(() => state.error, (error) => error.message)
    .then((error) => {
      show("#problem", problem || error);
      setTimeout(poll, POLL_MS);
    });
}

function rowAction(key) {
  if (key === "Enter") return accept;
  if (/^[1-9]$/.test(key)) return () => choose(key - 1);
  if (key.length === 1 && OPTION_KEYS.includes(key)) return () => take(OPTION_KEYS.indexOf(key));
  const absent = () => correct([]);
  const moves = { ArrowDown: () => choose(active + 1), ArrowUp: () => choose(active - 1) };
  return { ...moves, x: absent, "-": absent, n: skip, v: () => shown.toggle() }[key];
}

document.onkeydown = (event) => {
  const { key, target } = event;
  if (!state || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.id === "typed") {
    const text = target.value;
    if (key === "Enter") act(() => isTyping && correct([{ text }]));
    if (key === "Escape") act(() => choose(active));
    return;
  }
  if (target.matches("input, select")) {
    if (key === "Escape") target.blur();
    return;
  }
  if (key === "Enter" && (target.matches("button") || event.repeat)) return;
  const isRow = view === "check" && shown;
  const views = { r: "check", t: "table", f: "fields" };
  const action = views[key] ? () => setView(views[key]) : key === "u" ? undo : isRow && rowAction(key);
  if (isRow && key === "e") startTyping(); // at once, or the next letters would be taken for keys
  else if (action) act(action);
  else return;
  event.preventDefault();
};

for (const button of document.querySelectorAll("nav button")) {
  button.onclick = () => act(() => setView(button.dataset.view));
}
for (const button of document.querySelectorAll("[data-download]")) {
  button.onclick = () => act(async () => {
    const download = `table.${button.dataset.download}`;
    const href = URL.createObjectURL(await (await request(download)).blob());
    element("a", { href, download }).click();
  });
}
for (const [name, action] of Object.entries({ accept, skip, undo, toggle: () => shown.toggle() })) {
  $(`#${name}`).onclick = () => act(async () => {
    await action();
    $("#document").focus();
  });
}
$("#earlier").onclick = () => act(() => (turnPage(-1), setView("table")));
$("#later").onclick = () => act(() => (turnPage(1), setView("table")));
$("#add").onclick = () => addField(state.types).focus();
$("#fields form").onsubmit = (event) => {
  event.preventDefault();
  act(async () => {
    await call("fields", typedFields());
    await refresh();
    await (shown ? setView("check") : openNext());
  });
};
$("#model").onsubmit = (event) => {
  event.preventDefault();
  act(async () => {
    $("#saved").textContent = "Saving the model…";
    const { folder } = await call("model", event.target.folder.value);
    $("#saved").textContent = "Saved the model";
    show("#notice", `For new documents, run: metaqa extract --model "${folder}" --documents FOLDER --out table.xlsx`);
  });
};

act(async () => {
  try {
    await refresh();
    const number = Number(location.hash.slice(1) || NaN);
    await (number < state.documents ? open(number) : openNext());
  } finally {
    setTimeout(poll, POLL_MS);
  }
});
