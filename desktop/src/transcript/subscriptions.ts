// Subscribes to exactly the sessions that are on show, and routes their events to their feeds.

import { shallowReactive } from 'vue'
import { describeFailure } from '../server/failures'
import { onFrame, sendFrame } from '../server/socket'
import { report } from '../shell/alerts'
import { Feed } from './feed'

const feeds = shallowReactive(new Map<number, Feed>())

export const feedOf = (sessionId: number): Feed | undefined => feeds.get(sessionId)

export function subscribeOnly(sessionIds: readonly number[]): void {
  const wanted = new Set(sessionIds)
  for (const sessionId of [...feeds.keys()].filter((id) => !wanted.has(id))) {
    feeds.delete(sessionId)
    sendFrame({ type: 'unsubscribe', sessionId })
  }
  for (const sessionId of [...wanted].filter((id) => !feeds.has(id))) {
    feeds.set(sessionId, new Feed(`/sessions/${sessionId}/messages`))
    sendFrame({ type: 'subscribe', sessionId })
  }
}

onFrame((frame) => {
  if (frame.type === 'connected') {
    for (const sessionId of feeds.keys()) sendFrame({ type: 'subscribe', sessionId })
  }
  if (frame.sessionId == null) return
  const feed = feeds.get(frame.sessionId)
  if (feed && frame.type === 'error') report(describeFailure(503, frame.data))
  feed?.apply(frame)
  // The server subscribes a parent's watchers to each run of a child, even one whose tab was closed.
  if (!feed && frame.type === 'session_status') sendFrame({ type: 'unsubscribe', sessionId: frame.sessionId })
})
