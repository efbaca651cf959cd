// Applies the forms of learn/forms.py to one row of numbers, in which NaN is a missing value.
// A form that can say why it answered so adds its reasons to `account`.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;
const rms = (values) => Math.sqrt(mean(values.map((value) => value * value)));
const logistic = (value) => 1 / (1 + Math.exp(-value));
const largest = (values) => values.indexOf(Math.max(...values));

const FUNCTIONS = {
  single: (value) => Math.fround(Math.min(Math.max(value, -1e38), 1e38)),
  // Halves go to the even neighbour.
  rint: (value) => (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value)),
  log: (value, floor) => Math.log(Math.max(value, floor)),
  logistic,
};

const STATISTICS = {
  mean,
  rms,
  meanabs: (values) => mean(values.map(Math.abs)),
  sd: (values) => rms(values.map((value) => value - mean(values))),
  range: (values) => Math.max(...values) - Math.min(...values),
  roughness: (values) => rms(values.map((value, at) => value - values.at(at - 1))),
  max: (values) => Math.max(...values),
  min: (values) => Math.min(...values),
};

const FORMS = {
  Encode: (form, x) =>
    form.sources.map((source, at) => {
      const known = form.seen[source]?.includes(x[source]) ?? !Number.isNaN(x[source]);
      const value = known ? x[source] : form.fill[source];
      const coded = form.codes[at] < 0 ? value : Number(value === form.codes[at]);
      return (coded - form.offset[at]) / form.scale[at];
    }),

  Linear: (form, x) =>
    form.terms.map((terms, at) => sum(terms.map(([i, weight]) => weight * x[i])) + form.bias[at]),

  Each: (form, x) => x.map((value) => FUNCTIONS[form.function](value, ...form.arguments)),

  Bins: (form, x) =>
    x.map((value, at) =>
      form.edges[at] && !Number.isNaN(value)
        ? form.edges[at].filter((edge) => value > edge).length
        : value,
    ),

  Statistics: (form, x) =>
    form.groups.map(([name, inputs]) => STATISTICS[name](inputs.map((i) => x[i]))),

  Trees(form, x, account) {
    const sums = Array(form.width).fill(0);
    const descend = (node, share, tree, path) => {
      const [children, cut, value] = [form.children[node], form.cuts[node], x[form.tests[node]]];
      if (form.tests[node] < 0) {
        const leaf = form.leaves[children[0]];
        leaf.forEach((each, at) => (sums[(tree * leaf.length + at) % form.width] += share * each));
      } else if (Number.isNaN(value)) {
        path?.push(["A value is unknown, so all its branches count by their size", ""]);
        for (const child of children) descend(child, share * form.shares[child], tree);
      } else {
        const child = children[Number.isNaN(cut) ? value : Number(value > cut)];
        path?.push([form.labels[child], ""]);
        descend(child, share, tree, path);
      }
    };
    const path = account && form.labels ? [] : undefined;
    form.roots.forEach((root, tree) => descend(root, 1, tree, path));
    if (path) account.push(path);
    return sums;
  },

  Points: (form, x, account) =>
    form.cards.map(({ lines, intercept, slope }) => {
      const reasons = [];
      let [total, floor] = [0, 0];
      for (const line of lines) {
        const meets = (i) => line.intervals.some(([low, high]) => low <= x[i] && x[i] <= high);
        if (!line.inputs.some(meets)) continue;
        const places = line.places.filter((_, at) => meets(line.inputs[at])).join(" and ");
        reasons.push([places ? `${places}: ${line.text}` : line.text, line.worth]);
        [total, floor] = [total + line.points, Math.max(floor, line.floor)];
      }
      account?.push([...reasons, ["Total", String(Number(total.toFixed(1)))]]);
      return Math.max(floor, logistic(intercept + slope * total));
    }),

  Blend(form, x) {
    const answers = form.members.map((member) => apply(member, x));
    return answers[0].map((_, at) => sum(answers.map((p, member) => form.weights[member] * p[at])));
  },

  Shares(form, x) {
    const most = Math.max(...x);
    const sizes = form.exponent ? x.map((value) => Math.exp(value - most)) : x;
    return sizes.map((size) => size / sum(sizes));
  },
};

function apply(forms, row, account) {
  return forms.reduce((x, form) => FORMS[form.form](form, x, account), row);
}

// The index of the verdict's class, as `call` in core/verdicts.py.
function verdictOf(p, { threshold, healthy }) {
  if (threshold === null || healthy === null) return largest(p);
  const ill = sum(p.filter((_, at) => at !== healthy)) >= threshold;
  return ill ? largest(p.map((each, at) => (at === healthy ? -1 : each))) : healthy;
}

// The part of each used value in the probability of one class, as `effects` in learn/reasons.py.
function effectsOf(forms, row, used, shown) {
  const [forward, backward] = [used, [...used].reverse()].map((order) => {
    const filled = row.map(() => NaN);
    const blank = apply(forms, filled);
    const answers = order.map((index) => {
      filled[index] = row[index];
      return apply(forms, filled);
    });
    return [blank, ...answers].map((p) => [p[shown], sum(p.filter((_, at) => at !== shown))]);
  });
  const graded = [...forward, ...backward].every(([p, rest]) => p > 0 && rest > 0);
  const score = ([p, rest]) => (graded ? Math.log(p) - Math.log(rest) : p);
  const step = (answers, at) => score(answers[at + 1]) - score(answers[at]);
  const [first, last] = [forward[0], forward.at(-1)];
  const whole = score(last) - score(first);
  const flat = graded ? first[0] * first[1] : 1;
  const slope = Math.abs(whole) > 1e-6 ? (last[0] - first[0]) / whole : flat;
  return used.map((_, at) => (slope * (step(forward, at) + step(backward, used.length - 1 - at))) / 2);
}
