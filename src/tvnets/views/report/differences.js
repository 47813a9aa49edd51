// Two networks edge by edge, with how sure each difference is.

const signed = (edge) => (edge ? Math.sign(edge.weight) * edge.strength : 0);

/** The strength at the end of an edge's interval that is nearer to zero. */
const leastStrength = ({ low, high, weight, strength }) =>
  low * high > 0 ? (strength * Math.min(Math.abs(low), Math.abs(high))) / Math.abs(weight) : 0;

/** Every pair that either network has, the proven differences first and then the largest. */
function differencesOf(kind, periods) {
  const tested = data.networks[kind].tested[periods.join(" ")];
  const pairs = new Map();
  const entry = (source, target) => {
    const key = pairOf(source, target);
    return pairs.get(key) ?? pairs.set(key, { source, target, sides: [undefined, undefined] }).get(key);
  };
  periods.forEach((period, side) => {
    for (const edge of edgesOf(kind, period)) entry(edge.source, edge.target).sides[side] = edge;
  });
  for (const [source, target, chance] of tested ?? []) entry(source, target).chance = chance;
  const differences = [...pairs.values()].map((pair) => {
    const [before, after] = pair.sides;
    const [proven, verdict] = judge(kind, periods, pair, tested);
    const weight = (after?.weight ?? 0) - (before?.weight ?? 0);
    return { ...pair, weight, strength: Math.abs(signed(after) - signed(before)), unproven: !proven, verdict };
  });
  return differences.sort((a, b) => a.unproven - b.unproven || b.strength - a.strength);
}

/** Whether a pair surely differs, and why. The result's own test decides where there is one. */
function judge(kind, periods, { sides, chance }, tested) {
  if (chance !== undefined) return [true, `Differs by a test, p ${chance < 1e-30 ? "< 1e-30" : `= ${digits(chance)}`}`];
  const [before, after] = sides;
  if (before && after) {
    const apart = !tested && (before.low > after.high || after.low > before.high);
    return [apart, apart ? "Differs: the 95% intervals lie apart" : "In both, with no sure difference"];
  }
  const side = before ? 1 : 0;
  const lacking = ["the first", "the second"][side];
  if (isCut(kind, periods[side])) return [false, `Not among the edges of ${lacking} that this page holds`];
  if (!(leastStrength(before ?? after) > data.networks[kind].floors[periods[side]])) {
    return [false, `Cannot tell: ${lacking} may have too few rows to show it`];
  }
  if (tested) return [false, `Not found in ${lacking}, but no test proves a difference`];
  return [true, `Absent or weaker in ${lacking}, which would have shown it`];
}

function describeDifferences(kind, periods, differences) {
  const { counts, floors, tested } = data.networks[kind];
  const [first, second] = periods.map((period) => count(counts[period]));
  const [low, high] = periods.map((period) => floors[period].toFixed(2));
  const proven = differences.filter((pair) => !pair.unproven).length;
  const how = tested[periods.join(" ")] ? "by a test" : "by their intervals, since no test compares these two";
  return (
    `Edges: ${first} in the first network, and ${second} in the second. Pairs that differ ${how}: ${count(proven)}. ` +
    `An edge that is not drawn may still be there, with a strength of up to ${low} in the first and ${high} in the second.`
  );
}

function differenceTable(periods, differences) {
  const weight = (edge) => edge?.weight ?? { text: "not found", order: 0 };
  const rows = differences.map(({ source, target, sides, strength, verdict }) => ({
    cells: [data.names[source], data.names[target], ...sides.map(weight), strength, verdict],
    series: [source, target],
  }));
  return {
    name: "edges",
    heading: `Edges, ${periods.map((period) => data.labels[period]).join(" against ")}`,
    hint: "The sure differences come first. A change in strength has no units, so it compares edges.",
    columns: ["Source", "Target", "First weight", "Second weight", "Change in strength", "How sure"],
    rows,
  };
}

