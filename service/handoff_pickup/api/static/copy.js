// Copies the next agent's context, as it is at the moment of the click.
import { refresh } from "./live.js";

let copiedText = null;

document.addEventListener("click", async ({ target }) => {
  if (target.id !== "copy") return;
  copiedText = null;
  say("Checking…");
  if (!(await refresh())) return say("Not copied: Pickup could not confirm that this context is the present one.");
  const context = document.getElementById("context");
  if (!context) return; // the page now says what became of the handoff
  copiedText = context.textContent;
  say((await copy(context)) ? "Copied." : "Selected. Copy it with the keyboard.");
});

document.addEventListener("board:updated", () => {
  if (copiedText !== null && copiedText !== document.getElementById("context")?.textContent) {
    copiedText = null;
    say("The context has changed since you copied it.");
  }
});

async function copy(context) {
  try {
    await navigator.clipboard.writeText(context.textContent);
    return true;
  } catch {
    // Browsers offer the clipboard only on HTTPS and loopback.
    context.closest("details").open = true;
    getSelection().selectAllChildren(context);
    return document.execCommand("copy");
  }
}

function say(text) {
  document.getElementById("copied")?.replaceChildren(text);
}
