// Moves each report from inbox/ to the folder of its label.
import fs from "node:fs";

const proposals = JSON.parse(process.env.PROPOSALS);
for (const [index, report] of JSON.parse(process.env.REPORTS).entries()) {
  const { label, reason } = proposals[index];
  const target = `triaged/${label}/${report}`;
  if (fs.existsSync(target)) {
    console.log(`${report}: left in inbox/, since ${target} exists.`);
    continue;
  }
  fs.mkdirSync(`triaged/${label}`, { recursive: true });
  fs.renameSync(`inbox/${report}`, target);
  console.log(`${report}: ${label}. ${reason}`);
}
