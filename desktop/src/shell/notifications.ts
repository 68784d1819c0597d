// Tells a user who is looking elsewhere that a session needs them or has finished, if they allow it.

import { useLocalStorage } from '@vueuse/core'
import { computed, onScopeDispose, ref } from 'vue'
import { t } from '../locales'
import { onFrame } from '../server/socket'
import type { TreeStatus } from '../server/wire'
import { fetchSession, titleOf } from '../sessions/sessions'
import { report } from './alerts'
import { go, route } from './route'

/** A browser offers them only over HTTPS and on this machine. */
export const canNotify = isSecureContext && 'Notification' in window

const wanted = useLocalStorage('midcourse.notifications', false)
const granted = ref(canNotify && Notification.permission === 'granted')

export const notifies = computed(() => wanted.value && granted.value)

export async function toggleNotifications(): Promise<void> {
  wanted.value = !notifies.value
  if (!wanted.value) return
  granted.value = (await Notification.requestPermission()) === 'granted'
  if (!granted.value) report(t('notifications.blocked'))
}

async function notify(parentId: number, status: TreeStatus): Promise<void> {
  const id = status.parentSessionId ?? parentId
  const inSight = document.hasFocus() && route.value.page === 'session' && route.value.id === id
  if (!notifies.value || inSight) return
  const session = await fetchSession(parentId)
  // Whoever stopped it knows.
  if (!status.treeRunning && session.phase === 'CANCELLED') return
  const ended = session.phase === 'FAILED' ? 'notifications.failed' : 'notifications.finished'
  const body = t(status.treeRunning ? 'notifications.asking' : ended)
  // The tag makes one notification of those that several windows show.
  new Notification(titleOf(session), { body, tag: `session-${parentId}` }).onclick = () => {
    focus()
    go({ page: 'session', id })
  }
}

export function useNotifications(): void {
  // It outlasts a reconnect, so that a status that is only repeated is no news.
  const running = new Map<number, TreeStatus>()
  onScopeDispose(
    onFrame((frame) => {
      if (frame.type !== 'session_tree_status' || frame.sessionId == null) return
      const [before, now] = [running.get(frame.sessionId), frame.data]
      if (now.treeRunning) running.set(frame.sessionId, now)
      else running.delete(frame.sessionId)
      const asks = now.askingSessionIds.some((id) => !before?.askingSessionIds.includes(id))
      // The session may be gone by now, and some phones refuse to make a notification.
      if (asks || (before && !now.treeRunning)) notify(frame.sessionId, now).catch(() => undefined)
    }),
  )
}
