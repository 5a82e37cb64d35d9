"use strict";

// Swagger UI shows only the last response, so a second Execute would wipe out the only copy of a claim's id.
// With an Idempotency-Key, the second Execute gets the same claim back. Keys last as long as the tab.
async function takeClaim(url, request) {
  const name = keyName(request.body);
  const sendWithKey = () => {
    if (!sessionStorage.getItem(name)) sessionStorage.setItem(name, randomKey());
    return send(url, request, { "Idempotency-Key": sessionStorage.getItem(name) });
  };
  const response = await sendWithKey();
  if (response.status !== 409 || (await response.clone().json()).code !== "claim_expired") return response;
  sessionStorage.removeItem(name); // the key's claim has ended, so this Execute asks for a new one
  return sendWithKey();
}

// The service takes two claim requests for the same one if these three members agree.
function keyName(body) {
  try {
    const { workspace, holder, state_id } = JSON.parse(body);
    return `claim ${JSON.stringify([workspace, holder, state_id])}`;
  } catch {
    return "claim"; // the service says what is wrong with the body
  }
}

// crypto.randomUUID is missing on a page that is served over plain HTTP.
function randomKey() {
  return `explorer-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
}

// X-Requested-With makes the service refuse a missing token without the browser's password prompt.
function send(url, request, moreHeaders = {}) {
  const headers = { ...request.headers, ...moreHeaders, "X-Requested-With": "explorer" };
  return fetch(url, { ...request, headers });
}

function chooseSender(request) {
  const isClaim = request.method === "POST" && new URL(request.url, location).pathname === "/v1/claims";
  request.userFetch = isClaim && !request.headers["Idempotency-Key"] ? takeClaim : send;
  return request;
}

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);
window.ui = SwaggerUIBundle({
  ...JSON.parse(document.getElementById("swagger-ui").dataset.config),
  requestInterceptor: chooseSender,
});
