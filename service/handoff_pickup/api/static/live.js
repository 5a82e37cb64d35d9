// Keeps the page true: it asks the server for itself again, and the server answers when something changes.
// After each update, the document gets the event `board:updated`.
import { morph } from "./morph.js";
import { localTime } from "./times.js";

const WAIT_SECONDS = 20;
const ANSWER_SECONDS = 15; // on top of any wait. A server that takes longer counts as gone.
const RETRY_MS = 2000;
const SHORTEST_ROUND_MS = 250; // a workspace that changes all the time must not keep the page busy
const WAITING_TABS = 3; // a browser opens six connections to a server, and links and buttons need some
const LABELS = { live: "Live", checking: "Checking…", "cut-off": "Cut off" };

const main = document.querySelector("main");
let tag = null; // the ETag of what the page shows. An error page has none.
let heardAt = new Date();
let following = new AbortController();

export function startFollowing() {
  if (main.dataset.follows !== "true") return;
  document.addEventListener("visibilitychange", resume);
  addEventListener("pageshow", (event) => event.persisted && resume());
  addEventListener("pagehide", suspend);
  addEventListener("online", resume);
  addEventListener("offline", resume);
  whenWokenFromSleep(resume);
  resume();
}

// Brings the page up to date now, and goes on following. False if the server could not be asked.
export async function refresh() {
  following.abort();
  following = new AbortController();
  const { signal } = following;
  const isCurrent = await check(signal);
  follow(signal, isCurrent);
  return isCurrent;
}

// `location.origin` leaves out a password in the address, which `fetch` would refuse.
export function addressOf(path) {
  return new URL(path, location.origin);
}

// A hidden tab holds no connection, so what it shows is in doubt until it has asked again.
function suspend() {
  following.abort();
  if (document.body.dataset.link !== "cut-off") show("checking");
}

function resume() {
  suspend();
  if (!document.hidden) refresh();
}

// Timers stand still while a computer sleeps, and its connections die without an error.
function whenWokenFromSleep(callback) {
  let lastTick = Date.now();
  setInterval(() => {
    if (Date.now() - lastTick > 5000) callback();
    lastTick = Date.now();
  }, 1000);
}

async function follow(signal, isCurrent) {
  while (!signal.aborted && !document.hidden) {
    if (isCurrent && tag && (await waitForChange(signal))) {
      await sleep(SHORTEST_ROUND_MS);
    } else {
      await sleep(RETRY_MS);
      isCurrent = await check(signal);
    }
  }
}

async function check(signal) {
  try {
    await take(await ask(signal, 0), signal);
    return true;
  } catch {
    if (!signal.aborted) cutOff();
    return false;
  }
}

// False if this tab could not wait. It then asks at intervals.
function waitForChange(signal) {
  return withWaitingSlot(async () => {
    try {
      const response = await ask(signal, WAIT_SECONDS);
      if (response.status === 503) return false; // too many are waiting
      await take(response, signal);
      return true;
    } catch {
      if (!signal.aborted) cutOff();
      return false;
    }
  });
}

// Windows side by side are all visible, so they share a few slots.
async function withWaitingSlot(wait) {
  if (!navigator.locks) return document.hasFocus() && wait(); // plain HTTP has no locks
  for (let slot = 0; slot < WAITING_TABS; slot++) {
    const result = await navigator.locks.request(`wait-${slot}`, { ifAvailable: true }, (lock) => lock && wait());
    if (result !== null) return result;
  }
  return false;
}

function ask(signal, waitSeconds) {
  const address = addressOf(location.pathname + location.search);
  address.searchParams.delete("wait");
  if (waitSeconds) address.searchParams.set("wait", waitSeconds);
  return fetch(address, {
    // With `X-Requested-With`, a refusal brings up no password prompt.
    headers: { Accept: "text/html", "X-Requested-With": "board", ...(tag && { "If-None-Match": tag }) },
    cache: "no-store",
    signal: AbortSignal.any([signal, AbortSignal.timeout((waitSeconds + ANSWER_SECONDS) * 1000)]),
  });
}

async function take(response, signal) {
  if (response.status === 401) {
    following.abort();
    return location.reload(); // the session has ended, so this brings up the form to sign in
  }
  if (response.status !== 304) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const content = page.querySelector("main[data-follows]"); // a proxy's error page has none
    if (response.status >= 500 || !content) throw new Error(`The server answered ${response.status}.`);
    signal.throwIfAborted();
    morph(main, content);
    document.title = page.title;
    tag = response.headers.get("ETag");
    document.dispatchEvent(new Event("board:updated"));
  }
  heardAt = new Date();
  show("live");
}

function cutOff() {
  show("cut-off", `Cut off from Pickup. This page is from ${localTime(heardAt)} and may be out of date. Trying again…`);
}

function show(state, warning = "") {
  document.body.dataset.link = state;
  document.getElementById("link-state").textContent = LABELS[state];
  const banner = document.getElementById("cut-off");
  if (banner.textContent !== warning) banner.textContent = warning; // a screen reader repeats each write
}

function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
