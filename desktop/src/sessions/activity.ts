// Which of the user's trees are running or asking, whether or not they are on show.

import { computed, shallowReactive } from 'vue'
import { onFrame } from '../server/socket'
import type { Phase, TreeStatus } from '../server/wire'
import { stateOf, type State } from '../subagents/state'

/** By parent. A tree at rest has no entry. */
const active = shallowReactive(new Map<number, TreeStatus>())

const asking = computed(() => new Set([...active.values()].flatMap((status) => status.askingSessionIds)))

export const askingCount = computed(() => asking.value.size)

/** The sessions in whose own tree, or in a side task's, somebody asks. */
export const askingSessions = computed(() => [
  ...new Set(
    [...active].flatMap(([id, status]) => (status.askingSessionIds.length ? (status.parentSessionId ?? id) : [])),
  ),
])

/** A session's side tasks in whose trees somebody asks. */
export const askingSideTasks = (sessionId: number): number[] =>
  [...active].flatMap(([id, status]) =>
    status.parentSessionId === sessionId && status.askingSessionIds.length ? id : [],
  )

export const isAsking = (sessionId: number): boolean => asking.value.has(sessionId)

export const askingIn = (parentId: number): readonly number[] => active.get(parentId)?.askingSessionIds ?? []

export const isTreeRunning = (parentId: number): boolean => active.get(parentId)?.treeRunning ?? false

function sumUp(statuses: TreeStatus[], phase: Phase): State {
  if (statuses.some((status) => status.askingSessionIds.length > 0)) return 'ASKING'
  return statuses.some((status) => status.treeRunning) ? 'RUNNING' : stateOf(phase)
}

/** Where a parent stands, counting its children. */
export function stateOfTree(parentId: number, phase: Phase): State {
  const status = active.get(parentId)
  return sumUp(status ? [status] : [], phase)
}

/** Where a session stands, counting its children and its side tasks. */
export function stateOfSession(sessionId: number, phase: Phase): State {
  const trees = [...active].filter(([id, status]) => id === sessionId || status.parentSessionId === sessionId)
  return sumUp(
    trees.map(([, status]) => status),
    phase,
  )
}

onFrame((frame) => {
  // The server follows `connected` with the status of each tree that is not at rest.
  if (frame.type === 'connected') active.clear()
  if (frame.sessionId == null) return
  if (frame.type === 'session_deleted') active.delete(frame.sessionId)
  if (frame.type !== 'session_tree_status') return
  if (frame.data.treeRunning || frame.data.askingSessionIds.length > 0) active.set(frame.sessionId, frame.data)
  else active.delete(frame.sessionId)
})
