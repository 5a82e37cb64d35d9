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

// With X-Requested-With, the service goes by the token under Authorize alone, and not by the board's cookie.
function send(url, request, moreHeaders = {}) {
  const headers = { ...request.headers, ...moreHeaders, "X-Requested-With": "explorer" };
  return fetch(url, { ...request, headers });
}

function chooseSender(request) {
  const isClaim = request.method === "POST" && new URL(request.url, location).pathname === "/v1/claims";
  request.userFetch = isClaim && !request.headers["Idempotency-Key"] ? takeClaim : send;
  return request;
}

// The spec's examples name the demo's workspaces. On any other root, they get one of its own tasks instead.
// Those names need a token, so this is tried again after Authorize.
let areExamplesAdapted = false;

async function adaptExamples(token) {
  const headers = { "X-Requested-With": "board", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(new URL("/v1/tasks?all=true", location.origin), { headers });
  const tasks = response.ok ? (await response.json()).items : [];
  if (areExamplesAdapted || !tasks.length) return;
  areExamplesAdapted = true;
  const spec = ui.specSelectors.specJson().toJS();
  const operations = Object.values(spec.paths).flatMap(Object.values);
  const named = operations.flatMap((each) => each.parameters ?? []).filter((each) => each.name === "workspace" && each.example);
  if (named.every(({ example }) => tasks.some((task) => task.workspace === example))) return; // it is the demo
  const task = tasks.find((each) => each.status === "open") ?? tasks[0];
  for (const operation of operations) adaptOperation(operation, task);
  ui.specActions.updateSpec(JSON.stringify(spec));
}

// `handoff=auto` is added, since a workspace need not have a `latest.md`.
function adaptOperation(operation, { workspace, task }) {
  const parameters = Object.fromEntries((operation.parameters ?? []).map((each) => [each.name, each]));
  if (parameters.workspace?.example) {
    parameters.workspace.example = workspace;
    if (parameters.handoff) parameters.handoff.example ??= "auto";
  }
  const body = operation.requestBody?.content["application/json"];
  for (const { value } of Object.values(body?.examples ?? {})) {
    if (!value.workspace) continue;
    value.workspace = workspace;
    if (value.task) value.task = task;
    else value.handoff ??= "auto";
  }
}

const afterAuthorize = (authorize) => (given) => {
  adaptExamples(given.token?.value);
  return authorize(given);
};

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);
window.ui = SwaggerUIBundle({
  ...JSON.parse(document.getElementById("swagger-ui").dataset.config),
  requestInterceptor: chooseSender,
  plugins: [() => ({ statePlugins: { auth: { wrapActions: { authorize: afterAuthorize } } } })],
  onComplete: () => adaptExamples(),
});
