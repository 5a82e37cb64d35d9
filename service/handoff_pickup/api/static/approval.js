// Approves the state that the person has seen, and withdraws an approval.
//
// An update can land between reading and clicking. So after the state has changed, the first press of
// Approve only says so, and it takes a second one to approve the new state.
import { addressOf, refresh } from "./live.js";

const READING_MS = 1000; // a second press sooner than this is a double click
const ANSWER_MS = 60_000;
const CHANGED = "Not approved: the workspace changed while this page was open. Read it again, then press Approve.";

const decision = () => document.getElementById("decision");
const shownStateId = () => decision()?.dataset.stateId;

let seenStateId = shownStateId(); // what the person opened, or was last told to read
let lastShownStateId = seenStateId;
let lastWithdrawButton = document.getElementById("withdraw");
let warnedAt = -Infinity;
let isSending = false;
let typedName = "";

// The form goes away while the workspace is blocked or its handoff is being rewritten. The name stays.
document.addEventListener("input", ({ target }) => {
  if (target.id === "approver") typedName = target.value;
});
document.addEventListener("board:updated", () => {
  const field = document.getElementById("approver");
  if (field && !field.value) field.value = typedName;
});

document.addEventListener("board:updated", () => {
  const withdrawButton = document.getElementById("withdraw");
  if (shownStateId() !== lastShownStateId) {
    const needsYes = document.getElementById("approve");
    say(needsYes ? `The workspace changed at ${new Date().toLocaleTimeString()}.` : "", "warning");
  } else if (withdrawButton !== lastWithdrawButton && !isSending) {
    say(lastWithdrawButton ? "The approval has been used or withdrawn." : "");
  }
  lastShownStateId = shownStateId();
  lastWithdrawButton = withdrawButton;
  seenStateId ??= lastShownStateId; // the page began as an error page
});

document.addEventListener("submit", async (event) => {
  if (event.target.id !== "approve") return;
  event.preventDefault();
  if (isSending) return;
  if (shownStateId() !== seenStateId) return warnOfChange();
  if (performance.now() - warnedAt < READING_MS) return;

  const { workspace, handoff } = decision().dataset;
  const name = new FormData(event.target).get("approved_by").trim();
  const body = { workspace, handoff, state_id: seenStateId, approved_by: name };
  const problem = await send("POST", "/v1/approvals", JSON.stringify(body));
  if (problem?.code === "state_changed") warnOfChange();
  else report(problem, "Your approval was recorded.", "Not approved");
});

document.addEventListener("click", async ({ target, detail }) => {
  // The button takes the place of Approve, so the second click of a double click could land on it.
  if (target.id !== "withdraw" || isSending || detail > 1) return;
  const problem = await send("DELETE", `/v1/approvals/${target.dataset.approvalId}`);
  const isClaimed = decision()?.querySelector("[data-key=holder]");
  report(problem, isClaimed ? "An agent has claimed the workspace already." : "Withdrawn.", "Not withdrawn");
});

// Returns the problem, or null on success. By then the page shows the result.
async function send(method, path, body) {
  isSending = true;
  say("Sending…");
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(addressOf(path), { method, headers, body, signal: AbortSignal.timeout(ANSWER_MS) });
    return response.ok ? null : await response.json();
  } catch {
    return { isUnanswered: true };
  } finally {
    await refresh();
    isSending = false;
  }
}

function report(problem, success, failure) {
  if (!problem) say(success);
  else if (problem.isUnanswered) say("Pickup did not answer. This page will show whether it got the request.", "warning");
  else say(`${failure}: ${problem.detail}`, "warning");
  // The pressed button may be gone, and the keyboard should go on from here.
  if (document.activeElement === document.body) document.getElementById("approval-news")?.focus({ preventScroll: true });
}

function warnOfChange() {
  seenStateId = shownStateId();
  warnedAt = performance.now();
  say(CHANGED, "warning");
}

function say(text, tone = "") {
  const news = document.getElementById("approval-news");
  if (!news) return;
  news.textContent = text;
  news.className = text && tone;
}
