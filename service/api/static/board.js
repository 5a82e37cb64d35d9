document.getElementById("copy")?.addEventListener("click", async () => {
  const context = document.getElementById("context");
  const status = document.getElementById("copied");
  try {
    await navigator.clipboard.writeText(context.textContent);
    status.textContent = "Copied.";
  } catch {
    // Browsers offer the clipboard only on HTTPS and loopback.
    context.closest("details").open = true;
    getSelection().selectAllChildren(context);
    status.textContent = document.execCommand("copy") ? "Copied." : "Selected. Copy it with the keyboard.";
  }
});
