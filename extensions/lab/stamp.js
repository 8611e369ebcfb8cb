// Notes which sources the built extension came from. tests/views/test_lab_extension.py works out the same hash.
import { createHash } from "node:crypto";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";

const files = [
  "package.json",
  ...readdirSync("src")
    .sort()
    .map((name) => `src/${name}`),
];
const hash = createHash("sha256");
for (const file of files) hash.update(readFileSync(file, "utf8").replaceAll("\r\n", "\n"));
writeFileSync("../prebuilt/smlab-lab/sources.sha256", `${hash.digest("hex")}\n`);
