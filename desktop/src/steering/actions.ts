// What the user can do to a child's task, when each is on offer, and the request that does it.

import { t } from '../locales'
import { post } from '../server/rest'
import type { Execution, Rewound } from '../server/wire'

export type WordedAction = 'hint' | 'correct' | 'rewind' | 'followUp'
export type TaskAction = WordedAction | 'stop' | 'stopRewind' | 'undo' | 'redo' | 'apply' | 'discard'

const FOLLOW_UPS: Record<WordedAction, object> = {
  hint: { interrupt: false },
  correct: {},
  rewind: { rewind: true },
  // Should the child have started again meanwhile, this does not stop it.
  followUp: { interrupt: false },
}

export const takesWords = (action: string): action is WordedAction => action in FOLLOW_UPS

/** `executions` are those of its tree, oldest first. */
export function actionsOn(execution: Execution, executions: readonly Execution[]): TaskAction[] {
  if (execution.status === 'RUNNING') return ['hint', 'correct', 'rewind', 'stop', 'stopRewind']
  const latest = executions.findLast(({ childSessionId }) => childSessionId === execution.childSessionId)
  const isLatest = latest?.id === execution.id
  if (execution.branchState === 'discarded') return []
  const actions: TaskAction[] = isLatest ? ['followUp'] : []
  if (isLatest && execution.branchState === 'open') actions.push('apply', 'discard')
  // What a corrected execution changed is undone with the one that continued it.
  if (execution.undone) actions.push('redo')
  else if (execution.endReason !== 'CORRECTED') actions.push('undo')
  return actions
}

/** Only an action that puts files back says which. */
export function act(action: TaskAction, execution: Execution, task = ''): Promise<Partial<Rewound>> {
  const { id, parentSessionId, childSessionId } = execution
  const parent = `/sessions/${parentSessionId}`
  if (takesWords(action)) {
    return post(`${parent}/tools/subagent_followup?byUser=true`, {
      child_session_id: childSessionId,
      task,
      ...FOLLOW_UPS[action],
    })
  }
  if (action === 'stop' || action === 'stopRewind') {
    return post(`${parent}/tools/cancel_subagent?byUser=true`, { task_id: id, rewind: action === 'stopRewind' })
  }
  return post(`${parent}/executions/${id}/${action}`, {}, { 409: t('error.stillRunning') })
}
