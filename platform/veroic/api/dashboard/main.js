// The polling loop, the key and the choice of tenant.

const POLL_MS = 1000;
const TIMEOUT_MS = 10000;
const TENANT_ITEM = "veroic-tenant";

let polling = new AbortController();
let timer;
let updatedAt = null;

const chosenTenant = () => sessionStorage.getItem(TENANT_ITEM) ?? "";

function chooseTenant(name) {
  sessionStorage.setItem(TENANT_ITEM, name);
  forgetDecisions();
  refresh();
}

/** Poll now. A poll in flight is dropped, as it may be for another key. */
async function refresh() {
  clearTimeout(timer);
  polling.abort();
  const { signal } = (polling = new AbortController());
  let status;
  try {
    const path = `v1/status?history_of=${encodeURIComponent(chosenTenant())}`;
    status = await call(path, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) return askForKey();
    showTrouble(error);
  }
  timer = setTimeout(refresh, POLL_MS);
  if (!status) return;
  showLive(status);
  refreshDecisions(byId("tenant").value);
}

function showState(state, text) {
  document.body.dataset.state = state;
  fill("connection", text);
  byId("sign-in").hidden = state !== "locked";
  byId("sign-out").hidden = !sessionStorage.getItem(KEY_ITEM);
  byId("board").hidden = updatedAt === null;
}

function showLive(status) {
  const { tenants, removed_tenants, ...shared } = status;
  const everyone = new Map(Object.entries({ ...tenants, ...removed_tenants }));
  const tenant = chosenTenant();
  const isChosen = hasTenantTable(status) && everyone.has(tenant);
  const view = isChosen ? { ...shared, ...everyone.get(tenant), tenant } : status;
  const failing = failingPools(status);
  updatedAt = Date.now() / 1000;
  if (failing.length === 0) showState("live", "Live");
  else if (failing.length === 1) showState("failing", headline(failing[0]));
  else showState("failing", `${failing.length} models are failing`);
  fill("failures", failing.map(failureNotice));
  fill("trouble");
  showPanels(status, view);
  byId("tenant").value = view.tenant ?? "";
}

function showTrouble(error) {
  const age = updatedAt !== null && ` The figures are from ${clock(updatedAt)}.`;
  showState("lost", "Reconnecting");
  fill("trouble", notice("failure", "No live figures.", explain(error), age));
}

/** Also wipes the page, so that nothing of one key's is left for the next. */
function askForKey() {
  const wasRefused = sessionStorage.getItem(KEY_ITEM) !== null;
  sessionStorage.removeItem(KEY_ITEM);
  sessionStorage.removeItem(TENANT_ITEM);
  cancelQuestion();
  byId("ask").reset();
  byId("look-up").reset();
  forgetDecisions();
  for (const slot of document.querySelectorAll("[data-slot]")) slot.replaceChildren();
  byId("picker").hidden = true;
  updatedAt = null;
  showState("locked", "Signed out");
  fill("key-problem", wasRefused && "That key is not valid. It may have been revoked.");
  byId("key").focus();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(KEY_ITEM, byId("key").value.trim());
  event.target.reset();
  refresh();
});
byId("sign-out").addEventListener("click", () => {
  sessionStorage.removeItem(KEY_ITEM);
  askForKey();
  refresh();
});
byId("tenant").addEventListener("change", ({ target }) => chooseTenant(target.value));
byId("tenants").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  byId("tenant").value = target.value;
  byId("tenant").focus();
  chooseTenant(target.value);
});
byId("decisions").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  showDecision(decisionPanel(decisions[target.value]));
  byId("decision").scrollIntoView({ block: "nearest" });
});
byId("look-up").addEventListener("submit", lookUp);
byId("send").addEventListener("click", (event) => {
  if (event.detail > 1) event.preventDefault(); // A quick answer is back within a double click.
});
byId("ask").addEventListener("submit", ask);
byId("cancel").addEventListener("click", cancelQuestion);
byId("question").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("send").click();
});
refresh();
