// What the user has typed to each session, kept until the server has stored it.

import { nanoid } from 'nanoid'
import { shallowRef } from 'vue'
import { useOwnStorage } from '../account/storage'
import { attach, dataUrlOf } from '../images/attachments'
import { t } from '../locales'
import { post } from '../server/rest'
import { onFrame } from '../server/socket'
import { report } from '../shell/alerts'

interface Outgoing {
  sessionId: number
  content: string
  images: readonly File[]
  eventId: string
}

export const drafts = useOwnStorage<Record<number, string>>('drafts', {})

/** The messages that are on their way. */
export const outbox = shallowRef<readonly Outgoing[]>([])

/** A send that failed may still have arrived. Sent again under the same id, it is stored once. */
const unacknowledged = new Map<number, Outgoing>()
/** Each session's messages are sent one after another, to arrive in the order typed. */
const queues = new Map<number, Promise<void>>()

export function sendMessage(sessionId: number, content: string, images: readonly File[] = []): void {
  const failed = unacknowledged.get(sessionId)
  const isRepeat =
    failed?.content === content &&
    failed.images.length === images.length &&
    failed.images.every((image) => images.includes(image))
  const message = isRepeat ? failed : { sessionId, content, images, eventId: nanoid() }
  unacknowledged.delete(sessionId)
  outbox.value = [...outbox.value, message]
  const earlier = queues.get(sessionId) ?? Promise.resolve()
  queues.set(
    sessionId,
    earlier.then(() => deliver(message)),
  )
}

function leaveOutbox(eventId: string): void {
  outbox.value = outbox.value.filter((message) => message.eventId !== eventId)
}

async function deliver(message: Outgoing): Promise<void> {
  const { sessionId, content, images, eventId } = message
  try {
    await post(
      `/sessions/${sessionId}/messages`,
      { content, eventId, images: await Promise.all(images.map(dataUrlOf)) },
      images.length ? { 400: t('images.refused') } : {},
    )
  } catch (error) {
    unacknowledged.set(sessionId, message)
    drafts.value[sessionId] = [content, drafts.value[sessionId]].filter(Boolean).join('\n\n')
    attach(sessionId, images)
    report(error)
  }
  leaveOutbox(eventId)
}

onFrame(({ type, data }) => {
  if (type === 'user_message_saved' && data.tempEventId) leaveOutbox(data.tempEventId)
})
