// What the user has typed to each session, kept until the server has stored it.

import { useSessionStorage } from '@vueuse/core'
import { nanoid } from 'nanoid'
import { post } from '../server/rest'
import { report } from '../shell/alerts'

export const drafts = useSessionStorage<Record<number, string>>('midcourse.drafts', {})

/** A send that failed may still have arrived. Sent again under the same id, it is stored once. */
const unacknowledged = new Map<number, { content: string; eventId: string }>()
/** Each session's messages are sent one after another, to arrive in the order typed. */
const queues = new Map<number, Promise<void>>()

export function sendMessage(sessionId: number, content: string): void {
  const earlier = queues.get(sessionId) ?? Promise.resolve()
  queues.set(
    sessionId,
    earlier.then(() => deliver(sessionId, content)),
  )
}

async function deliver(sessionId: number, content: string): Promise<void> {
  const failed = unacknowledged.get(sessionId)
  const message = failed?.content === content ? failed : { content, eventId: nanoid() }
  try {
    await post(`/sessions/${sessionId}/messages`, message)
    unacknowledged.delete(sessionId)
  } catch (error) {
    unacknowledged.set(sessionId, message)
    drafts.value[sessionId] = [content, drafts.value[sessionId]].filter(Boolean).join('\n\n')
    report(error)
  }
}
