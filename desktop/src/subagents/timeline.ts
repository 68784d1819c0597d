// Lays executions out as lanes of bars on one time axis.

import type { BasicExecution, Execution } from '../server/wire'

export interface Bar {
  execution: Execution
  /** Shares of the axis, from 0 to 1. */
  left: number
  width: number
}

export interface Timeline {
  lanes: { childId: number; bars: Bar[] }[]
  /** The time during which any child ran. */
  busyMs: number
}

/** Time in which no child ran takes at most this share of the busy time, so a night's pause flattens nothing. */
const IDLE_SHARE = 0.06

export function spanOf(execution: BasicExecution, now: number): { start: number; end: number } {
  const start = Date.parse(execution.startedAt)
  // The browser's clock may be behind the server's.
  return { start, end: Math.max(start, execution.completedAt ? Date.parse(execution.completedAt) : now) }
}

export function layOut(executions: readonly Execution[], now: number): Timeline {
  const spans = executions.map((execution) => ({ execution, ...spanOf(execution, now), idleBefore: 0 }))
  spans.sort((a, b) => a.start - b.start)

  const origin = spans[0]?.start ?? 0
  let reach = origin
  let busyMs = 0
  for (const span of spans) {
    span.idleBefore = Math.max(0, span.start - reach)
    busyMs += Math.max(0, span.end - reach - span.idleBefore)
    reach = Math.max(reach, span.end)
  }

  const cutOf = (idle: number): number => Math.max(0, idle - busyMs * IDLE_SHARE)
  const length = Math.max(1, reach - origin - spans.reduce((sum, span) => sum + cutOf(span.idleBefore), 0))
  const lanes = new Map<number, Bar[]>()
  let cut = 0
  for (const { execution, start, end, idleBefore } of spans) {
    cut += cutOf(idleBefore)
    const bars = lanes.get(execution.childSessionId) ?? []
    bars.push({ execution, left: (start - origin - cut) / length, width: (end - start) / length })
    lanes.set(execution.childSessionId, bars)
  }
  return { lanes: [...lanes].map(([childId, bars]) => ({ childId, bars })), busyMs }
}
