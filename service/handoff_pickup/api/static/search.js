// Narrows the list while the person types. The address keeps the search, for Back and for bookmarks.
import { refresh } from "./live.js";

const TYPING_PAUSE_MS = 200;
let timer;

document.addEventListener("input", ({ target }) => {
  if (!target.closest("#search")) return;
  clearTimeout(timer);
  timer = setTimeout(() => {
    const filled = [...new FormData(target.form)].filter(([, value]) => value.trim());
    history.replaceState(null, "", filled.length ? `?${new URLSearchParams(filled)}` : location.pathname);
    refresh();
  }, TYPING_PAUSE_MS);
});
