// The page's address holds the token and the user's choices, so that they survive a reload.

/** Safari refuses to change the address more than a few times a second. */
const SETTLE_MS = 350;

const query = new URLSearchParams(location.search);
let timer = null, saved = query.toString();

export const recall = (name) => query.get(name);

export function remember(name, value) {
  query.set(name, value);
  if (timer === null) save();
}

function save() {
  timer = null;
  if (query.toString() === saved) return;
  saved = query.toString();
  history.replaceState(null, "", `?${saved}`);
  timer = setTimeout(save, SETTLE_MS);
}
