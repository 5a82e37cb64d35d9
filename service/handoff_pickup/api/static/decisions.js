// Approves, withdraws, dismisses and undoes, and then says what stands.
//
// An update can land between reading and clicking. So after the state has changed, the first press of
// Approve or Dismiss only says so, and it takes a second one to act on the new state.
import { addressOf, refresh } from "./live.js";
import { localTime } from "./times.js";

const READING_MS = 1000; // a second press sooner than this is a double click
const ANSWER_MS = 60_000;
const FAILURES = { approve: "Not approved", dismiss: "Not dismissed", approvals: "Not withdrawn", dismissals: "Not undone" };

const decision = () => document.getElementById("decision");
const shownStateId = () => decision()?.dataset.stateId;
const textOf = (selector) => document.querySelector(selector)?.textContent.replace(/\s+/g, " ").trim() ?? "";
const standing = () => textOf("#standing");
const accountOf = (id) => textOf(`#history [data-key="${id}"] .account`);
const standingIds = () => [...document.querySelectorAll("button[data-ends]")].map((button) => button.dataset.id);

let seenStateId = shownStateId(); // what the person opened, or was last told to read
let last = { stateId: seenStateId, standing: standing(), ids: standingIds() };
let warnedAt = -Infinity;
let isSending = false;

// A form comes and goes with the task's state. The name stays, also for the tab's next page.
function fillInName() {
  for (const field of document.getElementsByName("person")) {
    if (field !== document.activeElement) field.value = sessionStorage.getItem("person") ?? field.value;
  }
}
fillInName();
document.addEventListener("board:updated", fillInName);
document.addEventListener("input", ({ target }) => {
  if (target.name !== "person") return;
  sessionStorage.setItem("person", target.value);
  fillInName();
});

// Tells of what somebody else has done, so that an earlier account never outlives its truth.
document.addEventListener("board:updated", () => {
  const now = { stateId: shownStateId(), standing: standing(), ids: standingIds() };
  const ended = last.ids.filter((id) => !now.ids.includes(id)).map(accountOf);
  if (!isSending && now.stateId !== last.stateId && document.getElementById("approve")) {
    say([`The workspace changed at ${localTime(Date.now())}.`, ...ended].join(" "), "warning");
  } else if (!isSending && (ended.length || now.standing !== last.standing)) {
    say(ended.join(" "));
  }
  last = now;
  seenStateId ??= now.stateId; // the page began as an error page
});

document.addEventListener("submit", async (event) => {
  const action = event.target.id;
  if (action !== "approve" && action !== "dismiss") return;
  event.preventDefault();
  if (isSending) return;
  if (shownStateId() !== seenStateId) return warnOfChange(action);
  if (performance.now() - warnedAt < READING_MS) return;

  const { person, reason } = Object.fromEntries(new FormData(event.target));
  const problem = await (action === "approve" ? approve(person.trim()) : dismiss(person.trim(), reason.trim()));
  if (problem?.code === "state_changed") warnOfChange(action);
  else report(action, problem, action === "approve" ? "Approved." : "Dismissed.");
});

function approve(person) {
  const subject = JSON.parse(decision().dataset.subject);
  return send("POST", "/v1/approvals", { ...subject, state_id: seenStateId, approved_by: person });
}

function dismiss(person, reason) {
  const { subject, task, taskLink } = decision().dataset;
  history.replaceState(null, "", addressOf(taskLink)); // or a page that follows `auto` would move on to another task
  const { workspace } = JSON.parse(subject);
  return send("POST", "/v1/dismissals", { workspace, task: JSON.parse(task), dismissed_by: person, ...(reason && { reason }) });
}

document.addEventListener("click", async ({ target, detail }) => {
  const { ends, id } = target.dataset;
  // The button takes the place of a form, so the second click of a double click could land on it.
  if (!ends || isSending || detail > 1) return;
  const problem = await send("DELETE", `/v1/${ends}/${id}`);
  report(ends, problem, accountOf(id)); // it may have been used or have lapsed first
});

// Returns the problem, or null on success. By then the page shows the result.
async function send(method, path, body) {
  isSending = true;
  say("Sending…");
  let problem;
  try {
    const response = await fetch(addressOf(path), {
      method,
      headers: { "Content-Type": "application/json", "X-Requested-With": "board" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(ANSWER_MS),
    });
    problem = response.ok ? null : await response.json();
  } catch {
    problem = { isUnanswered: true };
  }
  const isCurrent = await refresh();
  isSending = false;
  return problem ?? (isCurrent ? null : { isUnanswered: true });
}

function report(action, problem, account) {
  if (!problem) say(`${account} ${standing()}`, "done");
  else if (problem.isUnanswered) say("Pickup did not answer. This page will show whether it got the request.", "warning");
  else say(`${FAILURES[action]}: ${problem.detail}`, "warning");
  // The pressed button may be gone, and the keyboard should go on from here.
  if (document.activeElement === document.body) document.getElementById("news")?.focus({ preventScroll: true });
}

function warnOfChange(action) {
  seenStateId = shownStateId();
  warnedAt = performance.now();
  say(`${FAILURES[action]}: the workspace changed while this page was open. Read it again, then press again.`, "warning");
}

function say(text, tone = "quiet") {
  const news = document.getElementById("news");
  if (!news) return;
  news.textContent = text;
  news.className = text && `news ${tone}`;
}
