// The action that the user is being asked to confirm. It is kept here, since the card that offered it may scroll away.

import { shallowRef } from 'vue'
import { t } from '../locales'
import { fetchPaths, PATHS_SHOWN, type Paths } from '../review/changes'
import { post } from '../server/rest'
import type { Execution, Rewound } from '../server/wire'
import { confirmation } from '../shell/alerts'
import { feedOf } from '../transcript/subscriptions'
import { act, takesWords, type TaskAction, type WordedAction } from './actions'

export interface Offer {
  action: TaskAction | 'undoSince' | 'redoLast'
  /** Whom it concerns. */
  subject?: string
  files?: () => Promise<Paths>
  words?: string
  carryOut: (words: string) => Promise<Partial<Rewound>>
  onDone?: () => void
}

export const offer = shallowRef<Offer>()

export const nameOf = ({ agentType, childSessionId }: Execution): string =>
  `${agentType ?? t('subagents.one')} #${childSessionId}`

/** The chat shows what the user did only once the parent's model is told, which can be much later. */
export function confirmSent(action: WordedAction, execution: Execution): void {
  confirmation.value = t(action === 'hint' ? 'steer.hinted' : 'steer.sent', { name: nameOf(execution) })
}

export function offerAction(
  action: TaskAction,
  execution: Execution,
  rest: Pick<Offer, 'words' | 'onDone'> = {},
): void {
  const { id: taskId, childSessionId, parentSessionId } = execution
  // A branch holds the work of all its child's tasks.
  const scope = action === 'apply' || action === 'discard' ? { childSessionId } : { taskId }
  const files = (): Promise<Paths> => fetchPaths(parentSessionId, scope)
  async function carryOut(words: string): Promise<Partial<Rewound>> {
    const reply = await act(action, execution, words)
    if (takesWords(action)) confirmSent(action, execution)
    return reply
  }
  offer.value = { action, subject: nameOf(execution), files, carryOut, ...rest }
}

/** Without a message, since the user's latest. */
export function offerUndoSince(sessionId: number, messageId?: number): void {
  const messages = feedOf(sessionId)?.transcript.messages ?? []
  const start = messages.findLastIndex(({ id, role }) => (messageId ? id === messageId : role === 'USER'))
  const since = messages.slice(Math.max(start, 0))
  const paths = [...new Set(since.flatMap(({ fileChanges }) => fileChanges.map(({ path }) => path)))]
  offer.value = {
    action: 'undoSince',
    files: async () => ({ paths: paths.slice(0, PATHS_SHOWN), total: paths.length }),
    carryOut: () => post(`/sessions/${sessionId}/undo`, { messageId }, { 409: t('error.stillRunning') }),
  }
}

export function offerRedoLast(sessionId: number): void {
  offer.value = {
    action: 'redoLast',
    carryOut: () => post(`/sessions/${sessionId}/redo`, {}, { 409: t('error.noRedo') }),
  }
}
