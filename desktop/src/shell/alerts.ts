// Tells the user about an action that failed, or whose effect does not show by itself.

import { refAutoReset } from '@vueuse/core'
import { shallowRef, watch } from 'vue'
import { failedWith, reasonOf, replies } from '../server/rest'

const MAX_ALERTS = 3
const CONFIRMATION_MS = 4000

export const confirmation = refAutoReset('', CONFIRMATION_MS)

export const alerts = shallowRef<{ text: string; unanswered: boolean }[]>([])

export function dismiss(text: string): void {
  alerts.value = alerts.value.filter((other) => other.text !== text)
}

export function report(error: unknown): void {
  const text = reasonOf(error)
  dismiss(text)
  alerts.value = [...alerts.value, { text, unanswered: failedWith(error, 0) }].slice(-MAX_ALERTS)
}

watch(replies, () => {
  if (alerts.value.some(({ unanswered }) => unanswered))
    alerts.value = alerts.value.filter(({ unanswered }) => !unanswered)
})
