// Builds the native half of the package into lib/, for this machine.
// PGTS_LIBRARY names one that has been built already.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";

function built() {
  const flags = "--release --locked --package pgts-node --message-format json-render-diagnostics";
  const messages = execFileSync("cargo", ["build", ...flags.split(" ")], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
    maxBuffer: Infinity,
  });
  return messages
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .find((message) => message.target?.name === "pgts_node").filenames[0];
}

const library = process.env.PGTS_LIBRARY || built();
rmSync("lib", { recursive: true, force: true });
mkdirSync("lib");
copyFileSync(library, `lib/pgts.${process.platform}-${process.arch}.node`);
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../${licence}`, licence);
