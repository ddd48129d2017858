// One tenant's figures, out of the admin's status. That has a history only for the totals, so each
// tenant's is put together here, from the growth of its counts between polls.

const trails = new Map();

function followTenants({ tenants = {}, history }) {
  for (const [name, counts] of Object.entries(tenants)) {
    const { last, steps } = trails.get(name) ?? { last: counts, steps: [] };
    const step = (time) =>
      steps.find((each) => each.time === time) ?? { time, decisions: 0, escalations: 0 };
    const kept = history.map(({ time }) => step(time));
    for (const count of ["decisions", "escalations"]) {
      kept.at(-1)[count] += Math.max(0, counts[count] - last[count]);
    }
    trails.set(name, { last: counts, steps: kept });
  }
}

/** The totals, unless `tenant` names one of the status's tenants. */
function viewOf(status, tenant) {
  const { tenants = {}, ...shared } = status;
  if (!Object.hasOwn(tenants, tenant)) return status;
  return { ...shared, ...tenants[tenant], tenant, history: trails.get(tenant).steps };
}
