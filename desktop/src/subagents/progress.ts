// What a parent's running children have used and are waiting for, as a pure function of the parent's events.

import type { EventData, ModelWait, ServerEvent } from '../server/wire'

export type Progress = Partial<EventData<'subagent_progress'>> & { llmWait?: ModelWait }

/** By child. */
export type TreeProgress = ReadonlyMap<number, Progress>

export function reduceProgress(state: TreeProgress, event: ServerEvent): TreeProgress {
  const updated = (childId: number, change: Progress): TreeProgress =>
    new Map(state).set(childId, { ...state.get(childId), ...change })

  switch (event.type) {
    // The progress of each running child follows.
    case 'session_snapshot':
      return new Map()
    case 'subagent_progress':
      return updated(event.data.childSessionId, event.data)
    case 'subagent_llm_wait':
      return updated(event.data.childSessionId, { llmWait: event.data.wait ?? undefined })
    case 'subagent_execution_updated': {
      // An earlier execution is updated too when it is undone, but a child's run that begins has used nothing.
      const { status, childSessionId } = event.data.execution
      return status === 'RUNNING' ? new Map([...state].filter(([childId]) => childId !== childSessionId)) : state
    }
    default:
      return state
  }
}
