// Links a call that starts a child's run to that child and that run.

import type { Execution } from '../server/wire'
import { asCount, fieldsOf } from '../transcript/json'
import type { Call } from '../transcript/rows'

/** The last two are no longer tools, and are found only in imported history. */
const STARTERS = ['spawn_subagent', 'subagent_followup', 'delegate', 'delegate_followup']

export const startsChild = (call: Call): boolean => STARTERS.includes(call.name)

export interface Link {
  childId?: number
  execution?: Execution
}

/** Until the call has a result, its execution or its own arguments name the child. */
export function linkOf(call: Call, executions: readonly Execution[]): Link {
  const result = fieldsOf(call.result?.text)
  const taskId = asCount(result.task_id)
  const named = asCount(result.child_session_id)
  const execution = executions.findLast((candidate) =>
    taskId === undefined
      ? candidate.parentToolCallId === call.id && (named ?? candidate.childSessionId) === candidate.childSessionId
      : candidate.id === taskId,
  )
  const asked = asCount(fieldsOf(call.arguments).child_session_id)
  // A refused follow-up may name a session that is not this parent's child.
  const isChild = !call.result?.failed || executions.some(({ childSessionId }) => childSessionId === asked)
  return { childId: named ?? execution?.childSessionId ?? (isChild ? asked : undefined), execution }
}
