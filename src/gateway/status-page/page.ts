import type { StatusReport } from "../admin/report.ts";
import { byId, element, ViewList } from "./dom.ts";
import { calls, count, span } from "./format.ts";
import { subscriptionView } from "./subscription-view.ts";

const REFRESH_MS = 1000;
const GIVE_UP_MS = 10_000;

const MODES = { enforce: "Enforcing", observe: "Observing only: nothing is delayed" };
const STORES = { memory: "Budget in memory", shared: "Shared budget", away: "Shared store away" };

const subscriptions = new ViewList(byId("subscriptions"), subscriptionView);

function show(status: StatusReport): void {
  const { times, stepSeconds } = status;
  const facts = [
    MODES[status.mode],
    STORES[status.store],
    `${count(status.callsUnderWay)} under way`,
    status.upstream,
  ];
  byId("facts").replaceChildren(...facts.map((fact) => element("span", "", fact)));
  byId("empty").hidden = status.subscriptions.length > 0 || status.totals.calls > 0;
  byId("problems").replaceChildren(...problemsIn(status).map((text) => element("p", "notice", text)));
  subscriptions.show(
    new Map(status.subscriptions.map((report) => [report.id, { report, times, stepSeconds }])),
  );
}

/** Calls with an unverified token may belong to no subscription on the page, so failures are also shown at the top. */
function problemsIn({ totals, unverified, upstream, times, stepSeconds }: StatusReport): string[] {
  const period = `in the last ${span(times.length * stepSeconds)}`;
  const problems = [
    [totals.failed, `failed ${period}: ${upstream} gave no answer, or a 5xx.`],
    [totals.unauthorized, `got a 401 ${period}: Azure rejected the token. Check its audience and expiry.`],
    [
      unverified.refused,
      `with a token that Azure had not yet accepted got a 429 from the gateway ${period}.`,
    ],
    [totals.abandoned, `ended ${period} because the client left first. Keep --max-wait below its time-out.`],
  ] as const;
  return problems.flatMap(([total, text]) => (total > 0 ? `${calls(total)} ${text}` : []));
}

function warningFor(status: StatusReport | undefined): string {
  if (!status) return "The gateway does not answer. These figures are old.";
  return status.store === "away"
    ? "The shared store does not answer, so this replica uses only a part of each limit."
    : "";
}

function warn(text: string): void {
  const alert = byId("alert");
  if (alert.textContent !== text) alert.textContent = text;
  alert.hidden = text === "";
}

async function fetchStatus(): Promise<StatusReport | undefined> {
  try {
    const reply = await fetch("status.json", { signal: AbortSignal.timeout(GIVE_UP_MS) });
    return reply.ok ? await reply.json() : undefined;
  } catch {
    return undefined;
  }
}

async function refresh(): Promise<void> {
  if (!document.hidden) {
    const status = await fetchStatus();
    warn(warningFor(status));
    // Redrawing would drop a selection, and people copy client ids from here.
    const isPaused = getSelection()?.type === "Range";
    byId("paused").hidden = !isPaused;
    if (status && !isPaused) show(status);
  }
  setTimeout(refresh, REFRESH_MS);
}

await refresh();
