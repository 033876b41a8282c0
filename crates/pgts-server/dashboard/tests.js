// Tests, which are sets of arms that were offered together, and their results.

import { asWarnings, byId, element, grid, intervalBars, paragraph, show, steady } from "./elements.js";
import { beside, between, count, moment, quoted, share, some, UNKNOWN, unitOf } from "./format.js";
import { call, linkTo, place, routeOf } from "./server.js";

const [LISTED_TESTS, MORE_TESTS, MOST_TESTS, NAMED_ARMS, SHOWN_FACTORS] = [10, 50, 999, 4, 4];

/** An arm is said to lead once it is at least this likely to be the best. */
const LEADING = 2 / 3;

const listedTests = () => Math.min(Math.max(Number.parseInt(place().listed, 10) || 0, LISTED_TESTS), MOST_TESTS);

/** The comparisons of a test: of its arms, or of the options of some of its factors. */
function questionsOf({ arms, factors }) {
  if (!factors) return [{ arms }];
  const names = contested(factors);
  return (names.includes(place().factor) ? [place().factor] : names.slice(0, SHOWN_FACTORS)).map((by) => ({
    factors,
    by,
  }));
}

const contested = (factors) => Object.keys(factors).filter((name) => factors[name].length > 1);

/** Lists the tests that match, and compares the arms of the one that is chosen, or is the only one. */
export async function loadTests(name) {
  const { tests: search = "", test: id } = place();
  const find = async (query) =>
    (await call(routeOf(name, `/tests?${new URLSearchParams({ search, ...query })}`))).tests;
  const tests = await find({ limit: listedTests() + 1 });
  // Newer tests may have pushed the chosen one off the list.
  const named = id && (tests.find((test) => test.id === id) ?? (await find({ id }))[0]);
  const chosen = named || (tests.length === 1 ? tests[0] : null);
  const results = [];
  // The server gives a bandit one comparison at a time.
  for (const body of chosen ? questionsOf(chosen) : []) {
    results.push({ factor: body.by, ...(await call(routeOf(name, "/compare"), { method: "POST", body })) });
  }
  return { tests, chosen, results };
}

function verdictOf({ winner, can_stop: canStop }, [leader, ...rest]) {
  if (winner != null)
    return `${quoted(winner)} has won: it is really better than the others.${canStop ? " You can stop and keep it." : ""}`;
  const untried = [leader, ...rest].filter((arm) => arm.trials === 0).map((arm) => quoted(arm.arm));
  if (untried.length > rest.length)
    return "No result yet: none of these arms has a trial. A decision counts once it has waited for its reward.";
  if (untried.length > 0) return `No winner yet: there is no trial of ${some(untried)}. It is worth running on.`;
  const standing =
    leader.chance_best >= LEADING
      ? `No winner yet. ${quoted(leader.arm)} leads, but that may be chance.`
      : "No winner yet, and no clear leader.";
  return `${standing} ${canStop ? `Little is left to gain, so you can stop and keep ${quoted(leader.arm)}.` : "It is worth running on."}`;
}

function testResult(result, unit) {
  const arms = result.arms.map((arm) => ({ ...arm, low: arm.value_low, high: arm.value_high }));
  const isTried = (arm) => arm.trials > 0;
  const sorted = arms.toSorted((a, b) => isTried(b) - isTried(a) || a.expected_loss - b.expected_loss);
  const bar = intervalBars(arms.filter(isTried));
  // Until every arm has been tried, the chances and losses only repeat the prior.
  const standing = (arm) =>
    arms.every(isTried)
      ? [share(arm.chance_best), unit.loss(beside(arm.value, arm.expected_loss)) + unit.gapUnit]
      : [UNKNOWN, UNKNOWN];
  const estimate = (arm) =>
    isTried(arm) ? [unit.mean(arm.value), between(unit.mean, arm), bar(arm)] : [UNKNOWN, UNKNOWN, ""];
  const row = (arm) => [arm.arm, count(arm.trials), ...estimate(arm), ...standing(arm)];
  const header = [
    result.factor == null ? "Arm" : "Option",
    "Trials",
    `Estimated ${unit.noun}`,
    "95% interval",
    "",
    "Chance of being best",
    "Expected loss if kept",
  ];
  return [
    result.factor != null && element("h3", {}, result.factor),
    paragraph("conclusion", verdictOf(result, sorted)),
    arms.some(isTried) && grid(header, sorted.map(row)),
  ];
}

/** What a test's results leave out of account. */
function caveats(settings, { factors }, hasContext) {
  return [
    factors && "Each option is judged with the rest of the page at its best.",
    hasContext &&
      "That is for one arm shown to everybody. Where requests have a context the bandit chooses for each visitor, which may earn more than any one arm.",
    Object.keys(settings.limits ?? {}).length > 0 &&
      "It goes by the goal alone, so keeping just one arm may break a limit.",
  ].filter(Boolean);
}

function showResults(settings, chosen, results, hasContext) {
  if (!chosen) return show("test");
  const unit = unitOf(
    settings,
    chosen.arms.some((arm) => arm.value != null || arm.price != null),
  );
  const hasTrials = results.some((result) => result.arms.some((arm) => arm.trials > 0));
  const others = contested(chosen.factors ?? {}).filter((factor) =>
    results.every((result) => result.factor !== factor),
  );
  show(
    "test",
    ...results.flatMap((result) => testResult(result, unit)),
    hasTrials && asWarnings([...new Set(results.flatMap((result) => result.warnings))]),
    hasTrials && caveats(settings, chosen, hasContext).map((caveat) => paragraph("note", caveat)),
    others.length > 0 &&
      paragraph(
        "note",
        "The other factors:",
        ...others.flatMap((factor) => [" ", element("a", { href: linkTo({ factor }) }, factor)]),
      ),
  );
}

let lastChosen = null;

export function showTests({ name, settings }, { tests, chosen, results }, hasContext) {
  const [{ tests: search, test: id }, most] = [place(), listedTests()];
  const newest = tests.slice(0, most);
  const rows = steady("tests-list", `${name} ${most} ${search}`, newest, (test) => test.id);
  const row = (test) => {
    const ids = test.factors ? Object.keys(test.factors) : test.arms.map((arm) => arm.id ?? arm);
    const more = ids.length > NAMED_ARMS ? ` and ${ids.length - NAMED_ARMS} more` : "";
    const link = { href: linkTo({ test: test.id, factor: null }), "aria-current": test.id === chosen?.id };
    return [
      element(
        "a",
        link,
        (test.factors ? "A layout of " : "") + ids.slice(0, NAMED_ARMS).join(test.factors ? " × " : " · ") + more,
      ),
      count(test.decisions),
      moment(test.latest),
    ];
  };
  const more =
    most < MOST_TESTS
      ? element("a", { href: linkTo({ listed: most + MORE_TESTS }) }, "Show more")
      : "Search to find an older one.";
  const isHeld = newest.some((test) => !rows.includes(test));
  byId("tests").hidden = tests.length === 0 && !search;
  show(
    "tests-list",
    rows.length > 0
      ? grid(["Arms", "Decisions", "Last offered"], rows.map(row))
      : paragraph("empty", `No test has an arm with ${quoted(search)}.`),
    tests.length > most &&
      paragraph(
        "note",
        `These are the last ${count(most)} to start. `,
        more,
        isHeld && " Newer ones are held back while you use this list.",
      ),
  );
  showResults(settings, chosen, results, hasContext);
  // Below a long list, the result of a click would be out of sight.
  if (id !== lastChosen && byId("tests-list").matches(":focus-within"))
    byId("test").scrollIntoView({ block: "nearest" });
  lastChosen = id;
}
