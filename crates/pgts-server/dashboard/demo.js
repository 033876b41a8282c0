// A bandit with no traffic, and the way from it to the demo, which writes to a bandit of its own.

import { byId, element, paragraph, show } from "./elements.js";
import { counted, quoted } from "./format.js";

const DEMO = "demo";

/** A demo that has sent nothing for this many seconds is not running. */
const DEMO_SILENCE = 10;

export const sizeOf = (bandit) => bandit.decisions + bandit.events;

/** The bandit whose page offers the demo, and the demo's count of decisions when that page opened. */
let offered = null;

/** Goes to the demo if it starts while it is on offer. One that was running already is left alone. */
function followDemo(name, demo) {
  const isRunning = demo?.last_decision > demo?.time - DEMO_SILENCE;
  if (offered?.name !== name) offered = { name, decisions: isRunning ? Infinity : (demo?.decisions ?? 0) };
  if (demo?.decisions > offered.decisions) location.hash = DEMO;
}

export function showEmpty(bandit, bandits) {
  const demo = bandits.find(({ name }) => name === DEMO);
  const isUnused = sizeOf(bandit) === 0 && bandit.learned === 0;
  byId("empty").hidden = sizeOf(bandit) > 0;
  if (!isUnused) {
    offered = null;
    return show(
      "empty",
      element("h2", {}, "A trained model is ready"),
      paragraph(
        "note",
        `It has learnt from ${counted(bandit.learned, "trial")}, and has made no decision on this server yet.`,
      ),
    );
  }
  followDemo(bandit.name, demo);
  const title = element("h2", {}, "No traffic yet");
  // The demo refuses any other server.
  if (!/^http:\/\/(localhost|127\.[\d.]+|\[::1\])(:\d+)?$/.test(location.origin))
    return show("empty", title, paragraph("note", "Send decisions to this bandit, and they show here."));
  const link = demo && sizeOf(demo) > 0 ? element("a", { href: `#${DEMO}` }, DEMO) : quoted(DEMO);
  const key = sessionStorage.getItem("key") ? ", with your key in PGTS_API_KEY" : "";
  show(
    "empty",
    title,
    paragraph(
      "note",
      `Send decisions to this bandit, or run this command${key}. It sends simulated visitors to the bandit `,
      link,
      ", and this page follows them there.",
    ),
    element("pre", {}, `pgts demo --server ${location.origin}`),
  );
}
