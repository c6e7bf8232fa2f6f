// The page's address holds the token and the user's choices, so that they survive a reload.

/** Safari refuses to change the address more than a few times a second. */
const SETTLE_MS = 350;

const query = new URLSearchParams(location.search);
let timer = null, saved = query.toString();

export const recall = (name) => query.get(name);

/** A value of null is forgotten. What changes `often` is saved no faster than Safari allows. */
export function remember(name, value, often = false) {
  if (value === null) query.delete(name);
  else query.set(name, value);
  if (timer === null || !often) save();
}

/** The page as it opens with no choice made. */
export const plainAddress = () => `?${new URLSearchParams({ token: recall("token") })}`;

/**
 * Pins the address to what it first shows. From then on, says why a snapshot is of something
 * else: the viewer may have been restarted with another take or other sensors.
 */
export function mismatch({ name, endpoint, sensors = [] }) {
  if (!recall("take") && !recall("endpoint")) remember(name ? "take" : "endpoint", name ?? endpoint);
  const take = recall("take"), sensor = recall("endpoint");
  if (take && take !== name) {
    return `This address is for the take \`${take.replace(/~\w+$/, "")}\`, but the viewer now has ${name ? "another" : "a stream"}.`;
  }
  if (sensor && !sensors.some((each) => each.endpoint === sensor)) {
    return `This address is for the sensor at \`${sensor}\`, which the viewer no longer follows.`;
  }
}

function save() {
  clearTimeout(timer);
  timer = null;
  if (query.toString() === saved) return;
  saved = query.toString();
  history.replaceState(null, "", `?${saved}`);
  timer = setTimeout(save, SETTLE_MS);
}
