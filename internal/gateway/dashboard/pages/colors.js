// One color for each peer or server.

// Lightness, chroma and hue. The hues nearest to red and amber, which indicate errors, come last.
const palette = [
  "0.62 0.14 255",
  "0.72 0.13 165",
  "0.6 0.15 305",
  "0.83 0.13 105",
  "0.76 0.13 355",
  "0.8 0.1 215",
  "0.54 0.11 145",
  "0.8 0.08 290",
  "0.56 0.07 60",
  "0.52 0.06 225",
  "0.55 0.15 350",
  "0.8 0.09 50",
];
const goldenAngle = 137.508;

/** @param {number} index */
export const getColorAt = (index) =>
  `oklch(${palette[index] ?? `${0.56 + (index % 4) * 0.08} 0.11 ${(index * goldenAngle) % 360}`})`;

/** @type {Map<string, string>} */
const assignedColors = new Map();

/** A peer's color is stable across membership changes. @param {string} peer */
export function getPeerColor(peer) {
  const color = assignedColors.get(peer) ?? getColorAt(assignedColors.size);
  assignedColors.set(peer, color);
  return color;
}
