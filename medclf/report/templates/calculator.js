// The page of `medclf export`: reads the form, and shows each label's result. MODEL is its data.

const byId = (id) => document.getElementById(id);
const short = (number, digits = 7) => String(Number(number.toPrecision(digits)));
const signed = (share) => `${share < 0 ? "\u2212" : "+"}${Math.abs(100 * share).toFixed(1)}%`;

function percent(risk) {
  if (risk >= 0.001 && risk <= 0.999) return `${(100 * risk).toFixed(1)}%`;
  return risk < 0.5 ? "under 0.1%" : "over 99.9%";
}

// Users' text enters the page only through here, as text.
function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

// What was typed in a numeric field: {value}, with a `note` if it was set aside; or an {error}.
function readNumber(typed, field) {
  let text = typed.normalize("NFKC").trim();
  if (MODEL.gaps.includes(text.toLowerCase())) return { value: NaN };
  if (field.missing.includes(text.toLowerCase())) return { value: NaN, note: "Counts as unknown." };
  const unit = field.unit.normalize("NFKC");
  if (unit && text.endsWith(unit)) text = text.slice(0, -unit.length);
  text = text.replace(/^([<>]=?|[\u2264\u2265])/, "").trim().replace("\u2212", "-");
  const grouped = /^[+-]?[1-9]\d{0,2}([.,\s'\u2019])\d{3}((?:\1\d{3})*)((?!\1)[.,]\d+)?$/.exec(text);
  if (grouped) {
    const [, mark, moreGroups, fraction] = grouped;
    if (moreGroups || fraction || !".,".includes(mark) || mark === field.thousands) {
      text = text.replaceAll(mark, "");
    } else if (mark !== field.decimal) {
      return { error: `Write ${text.replace(mark, "")} for thousands, or ${text}0 for a fraction.` };
    }
  }
  const value = Number(text.replace(",", "."));
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text) || Math.abs(value) > MODEL.largest) {
    return { error: "Give a number, or leave it empty." };
  }
  if (field.missing.some((gap) => Number(gap.replace(",", ".")) === value)) {
    return { value: NaN, note: "Counts as unknown." };
  }
  const [low, high] = field.limits;
  if (value < low || value > high) {
    return { value: NaN, note: `Outside ${low} to ${high}, so it counts as unknown.` };
  }
  return { value };
}

function readForm() {
  const row = Array(MODEL.width).fill(NaN);
  const [errors, others] = [[], []];
  for (const [index, field] of Object.entries(MODEL.fields)) {
    const input = byId(`field-${index}`);
    const { value, note, error } = field.values
      ? { value: Number.parseInt(input.value) }
      : readNumber(input.value, field);
    row[index] = value;
    if (error) errors.push(field.name);
    if (input.value === "other") others.push(Number(index));
    input.setAttribute("aria-invalid", Boolean(error));
    byId(`note-${index}`).textContent = error ?? note ?? "";
  }
  return { row, errors, others };
}

// As `Ranges` in learn/ranges.py. Columns that the form lacks count as known, but a verdict needs
// as large a share of the form as `predict` needs of the whole row.
function cautionsOf(row, others, ranges) {
  const asked = Object.keys(MODEL.fields).map(Number);
  const given = asked.filter((index) => !Number.isNaN(row[index]));
  const unseen = asked.filter((i) => others.includes(i) || ranges?.unseen[i]?.includes(row[i]));
  const cautions = unseen.map((i) => `${MODEL.fields[i].name} has a value that training never had.`);
  if (!ranges) return { cautions, unfit: false };
  const measured = given.filter((index) => row[index] !== 0 || !ranges.zeros[index]);
  const outside = (low, high) => measured.filter((i) => row[i] < low[i] || row[i] > high[i]);
  const [odd, far] = [outside(ranges.low, ranges.high), outside(ranges.floor, ranges.ceiling)];
  const tooFew = given.length * MODEL.width < ranges.least_known * asked.length;
  const sparse = tooFew || MODEL.width - asked.length + given.length < ranges.usual_known;
  const unfit = tooFew || far.length > ranges.most_far || odd.length > ranges.many_odd;
  if (unfit || sparse || unseen.length || far.length || odd.length > ranges.most_odd) {
    for (const index of odd) {
      const [value, least, most] = [row, ...ranges.usual].map((each) => short(each[index], 6));
      cautions.push(`${MODEL.fields[index].name} is ${value}, but was ${least} to ${most} in training.`);
    }
  }
  if (sparse) cautions.push("More is unknown than in training.");
  return { cautions, unfit };
}

function largestEffects(target, row, shown) {
  const effects = effectsOf(target.forms, row, target.used, shown);
  const size = (at) => Number(Math.abs(effects[at]).toFixed(12));
  const order = [...effects.keys()].sort((a, b) => size(b) - size(a)).slice(0, MODEL.reasons.most);
  const least = (best) => Math.max(MODEL.reasons.share * size(best), MODEL.reasons.least);
  return order
    .filter((at) => size(at) >= least(order[0]))
    .map((at) => {
      const [field, value] = [MODEL.fields[target.used[at]], row[target.used[at]]];
      const amount = field.values ? field.values[value] : `${short(value)} ${field.unit}`.trim();
      return [`${field.name} = ${amount}`, signed(effects[at])];
    });
}

// Fills one label's section, and gives its line of the summary.
function show(target, section, { row, errors, others }) {
  const part = (name) => section.querySelector(`.${name}`);
  const tables = (name, rows) =>
    part(name).replaceChildren(...rows.map((cells) => element("tr", ...cells.map((c) => element("td", c)))));
  const blank = row.every(Number.isNaN) && Object.keys(MODEL.fields).length > 0;
  const account = [];
  const p = errors.length ? [] : apply(target.forms, row, account);
  const { cautions, unfit } = errors.length || blank ? { cautions: [] } : cautionsOf(row, others, target.ranges);
  const called = errors.length || blank || unfit ? null : verdictOf(p, target);
  section.dataset.probabilities = JSON.stringify(p);
  section.dataset.verdict = target.classes[called] ?? "";
  section.classList.toggle("ill", called !== null && ![null, called].includes(target.healthy));
  part("cautions").replaceChildren(...cautions.map((text) => element("li", text)));
  part("answer").hidden = called === null;
  let verdict = blank ? "Fill in the form" : "No verdict";
  if (errors.length) verdict = `Correct ${errors[0]}`;
  part("verdict").textContent = called === null ? verdict : `Verdict: ${target.names[called]}`;
  if (called === null) return verdict;

  const shown = target.positive ?? called;
  const unknown = target.used.filter((index) => Number.isNaN(row[index]));
  const typical = percent(apply(target.forms, row.map(() => NaN))[shown]);
  part("of").textContent = `Probability of ${target.names[shown]}`;
  part("risk").textContent = percent(p[shown]);
  part("bar").style.width = `${100 * p[shown]}%`;
  tables("classes", p.length > 2 ? target.names.map((name, at) => [name, percent(p[at])]) : []);
  const own = target.own && (account.length > 1 ? account[called] : account[0]);
  tables("reasons", own || largestEffects(target, row, shown));
  part("against").textContent = own ? "" : `Changes from ${typical}, the probability with typical values.`;
  part("unknown").textContent = unknown.length
    ? `Unknown: ${unknown.map((index) => MODEL.fields[index].name).join(", ")}.`
    : "";
  const risk = `${percent(p[shown])} for ${target.names[shown]}`;
  return `Verdict: ${target.names[called]} (${risk})${cautions.length ? ", with a caution" : ""}`;
}

function update() {
  const read = readForm();
  const lines = MODEL.targets.map((target, at) => {
    const line = show(target, byId(`target-${at}`), read);
    return MODEL.targets.length > 1 ? `${target.name}. ${line}` : line;
  });
  const summary = lines.join("\n");
  if (byId("summary").textContent !== summary) byId("summary").textContent = summary;
}

const form = byId("patient");
form.addEventListener("input", update);
form.addEventListener("change", update);
form.addEventListener("reset", () => setTimeout(update));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  (form.querySelector('[aria-invalid="true"]') ?? byId("result")).focus();
});
window.addEventListener("pageshow", update);
