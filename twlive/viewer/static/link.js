// The connection to the viewer: ask, show the answer, and ask again. It reconnects by itself.
import { recall, remember } from "./address.js";

const SILENCE_MS = 5000, RETRY_MS = 500, ERRAND_MS = 25000;
const LOST = "The viewer does not answer. This page will carry on once `twlive view` runs again.";
const REFUSED = "The viewer no longer accepts this page's token. Open the address that `twlive view` printed.";
const BLOCKED = "This page's WebSocket is refused. A reverse proxy must pass WebSockets on, and `twlive view` needs this page's address as `--url`.";

const get = (path) => fetch(path, { signal: AbortSignal.timeout(SILENCE_MS) });

/** It lets this page in again after a restart, which changes the token. It never leaves memory. */
let pageKey = null;

/** Proof that we have the token, which is of no use to anyone after this run of the viewer. */
async function prove(challenge) {
  // twlive has no service worker, so this one was left by whoever held the port, and would hear us.
  if (navigator.serviceWorker?.controller) throw new Error(REFUSED);
  const bytes = (text) => new TextEncoder().encode(text);
  const hmac = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", bytes(pageKey ?? recall("token")), hmac, false, ["sign"]);
  const proof = new Uint8Array(await crypto.subtle.sign(hmac, key, bytes(challenge)));
  return Array.from(proof, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Has the viewer ask the daemon behind `endpoint`. It throws a sentence for the user. */
export async function errand(name, endpoint, wish) {
  let answer;
  try {
    const query = new URLSearchParams({ endpoint, proof: await prove(await (await get("challenge")).text()) });
    const signal = AbortSignal.timeout(ERRAND_MS);
    answer = await fetch(`${name}?${query}`, { method: "POST", body: JSON.stringify(wish), signal });
    if (answer.ok) return await answer.json();
  } catch {
    throw new Error(LOST);
  }
  throw new Error(answer.status === 400 ? await answer.text() : answer.status === 403 ? REFUSED : LOST);
}

export class Link {
  #wish; #onSnapshot; #onLoss;
  #socket = null;
  #watchdog;
  #id = 0;
  /** The wish that is on its way, or null, and the last one that was answered. Both are JSON. */
  #asked = null; #answered = null;

  /** `wish()` says what to show. `onSnapshot` also gets the wish that the snapshot answers. */
  constructor({ wish, onSnapshot, onLoss }) {
    this.#wish = wish;
    this.#onSnapshot = onSnapshot;
    this.#onLoss = onLoss;
    this.#connect();
  }

  /** Call this when the wish has changed. A repeated ask may be waiting for news, so replace it. */
  nudge() {
    const waitsForNews = this.#asked !== null && this.#asked === this.#answered;
    if (waitsForNews && JSON.stringify(this.#wish()) !== this.#asked) this.#ask();
  }

  async #connect() {
    let path;
    try {
      const answer = await get("challenge");
      if (!answer.ok) return this.#lose(LOST);  // a proxy answers for a viewer that is down
      path = `live?proof=${await prove(await answer.text())}`;
    } catch (error) {
      return this.#lose(error.message === REFUSED ? REFUSED : LOST);
    }
    const socket = (this.#socket = new WebSocket(new URL(path, location).href.replace("http", "ws")));
    // A browser does not tell why a WebSocket failed, but a plain request shows whether the proof is good.
    socket.onclose = async () => {
      const answer = await get(path).catch(() => ({}));
      this.#lose({ 400: BLOCKED, 403: REFUSED }[answer.status] ?? LOST);
    };
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onopen = () => {
      socket.onclose = () => this.#lose(LOST);
      this.#ask();
    };
  }

  #ask() {
    if (this.#socket?.readyState !== WebSocket.OPEN) return;
    const wish = this.#wish();
    this.#asked = JSON.stringify(wish);
    this.#socket.send(JSON.stringify({ ...wish, id: ++this.#id }));
    clearTimeout(this.#watchdog);
    this.#watchdog = setTimeout(() => this.#lose(LOST), SILENCE_MS);
  }

  #receive(snapshot) {
    pageKey ??= snapshot.page_key;
    if (snapshot.token && snapshot.token !== recall("token")) remember("token", snapshot.token);
    if (snapshot.id !== this.#id) return this.#onSnapshot(snapshot, null);
    clearTimeout(this.#watchdog);
    [this.#answered, this.#asked] = [this.#asked, null];
    // A hidden tab has no animation frames, so it asks for nothing. This comes before the
    // drawing, so that a failure there cannot freeze the page.
    requestAnimationFrame(() => this.#asked === null && this.#ask());
    this.#onSnapshot(snapshot, this.#answered);
  }

  #lose(reason) {
    clearTimeout(this.#watchdog);
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
    }
    this.#socket = this.#asked = this.#answered = null;
    this.#onLoss(reason);
    setTimeout(() => this.#connect(), RETRY_MS);
  }
}
