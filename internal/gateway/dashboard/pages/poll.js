// Polls the gateway for the overview, and reports when the last one is out of date.

import { getOverview, NoResponseError, serializeRuns } from "./api.js";

/** @import {Overview} from "./types.js" */

// Each poll queries every peer, so the delay is twice the last poll's duration, within these bounds. Only an
// unsettled demo uses fastDelayMs.
const [fastDelayMs, idleDelayMs, maxDelayMs] = [200, 1000, 3000];
// Above the 3 s for which a responsive gateway waits for another peer's report.
const overdueMs = 4000;

/**
 * Starts polling, and returns a function that polls immediately.
 * @param {object} handlers
 * @param {(overview: Overview) => void} handlers.onOverview
 * @param {(error: unknown) => void} handlers.onFailure is called when a poll fails or becomes overdue
 * @param {() => void} handlers.onResume is called when polling resumes after the tab was hidden or suspended
 */
export function startPolling({ onOverview, onFailure, onResume }) {
  let [pollTimer, lastEndTime] = [0, Date.now()];
  let wasHung = false;
  let skippedLast = false;
  /** @param {unknown} error */
  const reportFailure = (error) => {
    wasHung ||= error instanceof NoResponseError;
    onFailure(error);
  };
  const poll = serializeRuns(async () => {
    clearTimeout(pollTimer);
    // Date.now, unlike performance.now, advances while the computer is suspended.
    if (Date.now() - lastEndTime > maxDelayMs + overdueMs) onResume();
    const startTime = performance.now();
    // The request continues when it is overdue, so that a gateway that resumes answers it at once.
    const overdueTimer = setTimeout(() => reportFailure(new NoResponseError("GET")), overdueMs);
    const overview = await getOverview().catch(reportFailure);
    clearTimeout(overdueTimer);
    lastEndTime = Date.now();
    const durationMs = performance.now() - startTime;
    // The duration of a hang says nothing about the cost of a poll.
    const backoffMs = durationMs < overdueMs ? Math.min(2 * durationMs, maxDelayMs) : 0;
    const minDelayMs = overview?.demo && !overview.ring.settled ? fastDelayMs : idleDelayMs;
    if (!document.hidden) pollTimer = setTimeout(poll, Math.max(minDelayMs, backoffMs));
    if (!overview) return;
    // A peer that has just resumed still suspects the others, so the next poll must confirm a fault that it reports.
    skippedLast = wasHung && overview.ring.degraded && !skippedLast;
    wasHung = false;
    if (!skippedLast) onOverview(overview);
  });
  document.addEventListener("visibilitychange", () => document.hidden || poll());
  void poll();
  return poll;
}
