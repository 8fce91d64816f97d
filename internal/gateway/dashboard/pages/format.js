// Formats text and numbers as the CLI does.

/** @param {number} value */
export const formatInteger = (value) => Math.round(value).toLocaleString("en");

/** @param {number} count @param {string} noun */
export const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} fraction */
export const formatPercent = (fraction) => (fraction > 0 && fraction < 0.001 ? "<0.1%" : `${(100 * fraction).toFixed(1)}%`);

/** @param {number} bytes */
export function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const size = bytes / 1024 ** power;
  return `${size.toFixed(power > 0 && size < 9.95 ? 1 : 0)} ${units[power]}`;
}

/** Peer IDs share a prefix, so this returns the suffix. @param {string} peer */
export const formatPeerName = (peer) => peer.slice(-8);

/** @param {string[]} peers */
export const formatPeerNames = (peers) => new Intl.ListFormat("en").format(peers.map(formatPeerName));

/** @param {string} point */
export const formatPoint = (point) => point.slice(0, 8);

/** Omits the peer ID. @param {string} multiaddress */
export const formatAddress = (multiaddress) => multiaddress.replace(/\/p2p\/\w+$/, "");

/** Returns the local time, with the date unless it is today. @param {Date} time */
export const formatTime = (time) =>
  time.toDateString() === new Date().toDateString()
    ? time.toLocaleTimeString("en-GB")
    : time.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** @param {unknown} error */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));
