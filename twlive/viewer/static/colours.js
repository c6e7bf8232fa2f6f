// The palette of the pictures, and a colour for each person.
import { PALETTE } from "./shared.js";

const PEOPLE = ["#5cc8ff", "#7ee787", "#ff9bce", "#b9a3ff", "#5eead4", "#ffd866"];

/** Each level's colour as one opaque pixel of an `ImageData`. */
export const PIXELS = new Uint32Array(
  Uint8Array.from(PALETTE.flatMap((rgb) => [...rgb, 255])).buffer,
);

export const decode = (base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));

/** Gives `node` the colour of this person, wherever the style sheet asks for it. */
export function dye(node, id) {
  node.style.setProperty("--person", PEOPLE.at((id - 1) % PEOPLE.length));
  return node;
}

/** Paints a colour bar. `levelOf` maps a share of the bar's length to a level of the palette. */
export function paintRamp(node, levelOf = (share) => Math.round(255 * share)) {
  const stops = Array.from({ length: 33 }, (_, i) => `rgb(${PALETTE[levelOf(i / 32)]})`);
  node.style.background = `linear-gradient(to right, ${stops})`;
}
