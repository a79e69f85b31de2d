// The whole table with each column's score, and the form for the fields.

import { $, call, element, show } from "./common.js";

const ROWS_A_PAGE = 100;
const TRUST = { yes: "can be trusted", no: "cannot be trusted yet" };
let first = 0;
let drawn = "";

export function turnPage(pages) {
  first = Math.max(0, first + pages * ROWS_A_PAGE);
}

export async function drawTable(state, open) {
  const rows = await call(`table?first=${first}`);
  const behind = state.documents - (state.learning ? 0 : state.fresh);
  show("#behind", behind ? `${behind} rows have yet to be filled from your latest labels.` : "");
  if (drawn === (drawn = JSON.stringify([rows, state.scores, state.fields]))) return;
  const heading = ({ name }) => {
    const score = Object.hasOwn(state.scores, name) && state.scores[name];
    const verdict = score && (TRUST[score.trusted] ?? score.trusted);
    const said = score ? `${score.right} of ${score.cells} right; ${verdict}` : "not scored yet";
    return element("th", {}, name, element("div", { className: "faint" }, said));
  };
  const line = ({ number, name, why, cells }) => {
    const button = element("button", { onclick: () => open(number) }, name);
    const note = why ? element("div", { className: "faint" }, why) : null;
    const values = state.fields.map((field) => {
      const cell = Object.hasOwn(cells, field.name) ? cells[field.name] : { status: "", shown: "" };
      return element("td", { className: cell.status, title: cell.status }, cell.shown);
    });
    return element("tr", {}, element("td", {}, number === null ? name : button, note), ...values);
  };
  const buttons = () => [...document.querySelectorAll("#table td button")];
  const focused = buttons().indexOf(document.activeElement);
  const headings = [element("th", {}, "document"), ...state.fields.map(heading)];
  $("#table thead").replaceChildren(element("tr", {}, ...headings));
  $("#table tbody").replaceChildren(...rows.map(line));
  buttons()[focused]?.focus();
  $("#earlier").disabled = !first;
  $("#later").disabled = rows.length < ROWS_A_PAGE;
}

export function addField(types, field = { name: "", question: "", type: "text" }) {
  const input = (ariaLabel, more) => element("input", { ariaLabel, ...more });
  const options = [...new Set([...types, field.type])].map((type) => element("option", {}, type));
  const inputs = {
    name: input("Name", { value: field.name, required: true, placeholder: "total" }),
    question: input("Question", { value: field.question, required: true, placeholder: "How much is due?" }),
    type: element("select", { ariaLabel: "Type" }, ...options),
    several: input("Several", { type: "checkbox", checked: Boolean(field.several) }),
    form: input("Choices or pattern", { value: field.choices?.join("; ") ?? field.pattern ?? "" }),
  };
  inputs.type.value = field.type;
  inputs.type.onchange = () => (inputs.form.disabled = !["text", "choice"].includes(inputs.type.value));
  inputs.type.onchange();
  const remove = element("button", { type: "button", onclick: () => line.remove() }, "Remove");
  const line = element("tr", {}, ...[...Object.values(inputs), remove].map((own) => element("td", {}, own)));
  line.field = () => {
    const [type, form] = [inputs.type.value, inputs.form.value];
    const typed = form.split(";").map((choice) => choice.trim()).filter(Boolean);
    const choices = form === field.choices?.join("; ") ? field.choices : typed;
    const own = { question: inputs.question.value, type, several: inputs.several.checked };
    const forms = { choices: type === "choice" ? choices : [], pattern: type === "text" ? form : "" };
    return { ...field, ...own, ...forms, name: inputs.name.value.trim() };
  };
  $("#fields tbody").append(line);
  return inputs.name;
}

export function drawFields(state) {
  $("#fields tbody").replaceChildren();
  const names = state.fields.map((field) => addField(state.types, field));
  (names[0] ?? addField(state.types)).focus();
}

export const typedFields = () => [...$("#fields tbody").children].map((line) => line.field());
