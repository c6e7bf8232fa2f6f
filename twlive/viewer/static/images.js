// Raw beside clean, by azimuth and elevation, on one scale.
import { PIXELS, decode, paintRamp } from "./colours.js";
import { $, write } from "./dom.js";
import { Plot, ticks } from "./plot.js";
import { signed } from "./words.js";

const ROWS = 91, COLUMNS = 37;
/** A pixel for each degree, from −90 to +90. */
const SIDE = 181;
const ANGLES = { low: -90.5, high: 90.5, ticks: ticks(-60, 60, 30), label: (deg) => `${signed(deg)}°` };

const plots = ["raw", "clean"].map((name) => {
  const plot = new Plot($(name), "azimuth", "elevation");
  plot.setAxes(ANGLES, ANGLES);
  return { name, plot, shown: null };
});
paintRamp($("image-ramp"));

export function showImages(frame) {
  for (const each of plots) {
    const image = frame?.[each.name];
    if (image === each.shown) continue;
    each.shown = image;
    each.plot.paint(SIDE, SIDE, (pixels) => image && enlarge(decode(image), pixels));
  }
  write($("image-top"), `${frame?.top ?? "–"} × noise floor`);
  $("images-note").hidden = !frame?.flags.includes("uncalibrated");
}

/** Amplitudes are interpolated before they are coloured, so that every colour is on the scale. */
function enlarge(levels, pixels) {
  for (let y = 0; y < SIDE; y++) {
    const row = Math.min(Math.floor(y / 2), ROWS - 2), down = y / 2 - row;
    for (let x = 0; x < SIDE; x++) {
      const column = Math.min(Math.floor(x / 5), COLUMNS - 2), right = x / 5 - column;
      const above = row * COLUMNS + column, below = above + COLUMNS;
      const upper = levels[above] * (1 - right) + levels[above + 1] * right;
      const lower = levels[below] * (1 - right) + levels[below + 1] * right;
      pixels[y * SIDE + x] = PIXELS[Math.round(upper * (1 - down) + lower * down)];
    }
  }
}
