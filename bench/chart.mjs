const [WIDTH, ROW, LABEL] = [300, 26, 52];

function panel([title, values], index) {
  const maximum = Math.max(...Object.values(values));
  const bars = Object.entries(values).map(([name, value], row) => {
    const y = 34 + row * ROW;
    const width = Math.max(1, Math.round((value / maximum) * (WIDTH - LABEL - 62)));
    return (
      `<text x="${LABEL - 8}" y="${y + 13}" text-anchor="end">${name}</text>` +
      `<rect x="${LABEL}" y="${y}" width="${width}" height="18" rx="2" fill="${name === "odd" ? "#0969da" : "#afb8c1"}"/>` +
      `<text x="${LABEL + width + 6}" y="${y + 13}">${value.toFixed(value < 100 ? 1 : 0)}</text>`
    );
  });
  return `<g transform="translate(${index * WIDTH + 8})"><text y="20" font-weight="600">${title}</text>\n${bars.join("\n")}</g>`;
}

/** Bars side by side: `panels` maps a title to the value of each runner. */
export function chart(panels) {
  const entries = Object.entries(panels);
  const size = `width="${entries.length * WIDTH}" height="${44 + Object.keys(entries[0][1]).length * ROW}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="system-ui, sans-serif" font-size="13" fill="#1f2328" role="img">`,
    `<title>${Object.keys(panels).join("; ")}. Less is better.</title>`,
    `<rect ${size} rx="6" fill="#fff"/>`,
    ...entries.map(panel),
    "</svg>\n",
  ].join("\n");
}
