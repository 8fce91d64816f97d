// Formats a stored value, which may be any bytes.

const maxShownLength = 2000;
// Control characters other than tab and line breaks, private-use and unassigned code points have no glyph.
// Bidirectional overrides would reorder the text.
const unprintable = /[^\P{Cc}\t\n\r]|[\p{Co}\p{Cn}\u202d\u202e]/u;
const visible = /[^\s\p{Default_Ignorable_Code_Point}]/u;

/** @param {Uint8Array} bytes @returns {string | undefined} undefined if bytes is not printable UTF-8 */
function decodeText(bytes) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    return visible.test(text) && !unprintable.test(text) ? text : undefined;
  } catch {
    return undefined;
  }
}

/** @param {Uint8Array} bytes */
export function formatValue(bytes) {
  const text = decodeText(bytes);
  if (text === undefined) {
    const hex = Array.from(bytes.subarray(0, maxShownLength / 4), (byte) => byte.toString(16).padStart(2, "0"));
    return { isHex: true, text: `${hex.join(" ")}${bytes.length > hex.length ? " …" : ""}` };
  }
  // The replacement drops the first half of a split surrogate pair.
  return {
    isHex: false,
    text: text.length > maxShownLength ? `${text.slice(0, maxShownLength).replace(/\p{Cs}$/u, "")}…` : text,
  };
}
